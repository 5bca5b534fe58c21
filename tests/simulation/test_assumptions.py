"""A bound or a link that the user did not give is the environment's."""

import dataclasses

import equinox as eqx
import jax
import jax.numpy as jnp
import numpy as np
import pytest

import nsbjax as nsb
from nsbjax.environments import LinearBandit, Piecewise, Rotation
from nsbjax.simulation.assumptions import with_declared

ARMS = 2 * np.array([[1.0, 0.0], [0.6, 0.8], [-0.8, 0.6], [0.0, -1.0]])
BARE = nsb.RestartUCB(epoch=40, noise_std=0.1)


def bandit(radius=5.0, arms=ARMS):
    return LinearBandit(120, Rotation(0.02, radius=radius), 0.1, arms)


def bounded(theta_norm=5.0, arm_norm=2.0):
    return nsb.RestartUCB(epoch=40, noise_std=0.1, theta_norm=theta_norm, arm_norm=arm_norm)


def regret(learner, env):
    return nsb.simulate(learner, env, seeds=3, checkpoints=1, engine="scan").regret[..., 0]


def assert_same(got, expected):
    np.testing.assert_allclose(got, expected, rtol=1e-4)


@pytest.mark.slow
def test_bounds_left_out_are_the_environments_and_given_ones_are_kept():
    right, wrong = regret(bounded(), bandit()), regret(bounded(1.0, 1.0), bandit())
    assert not np.allclose(right, wrong, rtol=0.05)
    np.testing.assert_array_equal(regret(BARE, bandit()), right)
    assert_same(regret(dataclasses.replace(BARE, reg=1), bandit()), right)
    assert_same(regret(eqx.tree_at(lambda x: x.reg, BARE, 1.0), bandit()), right)
    assert_same(regret(dataclasses.replace(BARE, theta_norm=1, arm_norm=1), bandit()), wrong)
    ones = eqx.tree_at(lambda x: (x.theta_norm, x.arm_norm), BARE, (1.0, 1.0))
    assert_same(regret(ones, bandit()), wrong)
    sweep = regret(nsb.grid(BARE, theta_norm=[1, 5]), bandit())
    assert_same(sweep, [regret(bounded(1.0), bandit()), right])


@pytest.mark.parametrize("arms", [ARMS, np.tile(ARMS, (120, 1, 1)), nsb.Ball(2, 2.0)])
def test_under_jit_with_both_traced(arms):
    learner = jax.jit(with_declared)(BARE, bandit(arms=arms))
    assert_same((learner.theta_norm, learner.arm_norm), (5, 2))


def test_a_long_traced_path_is_measured_to_its_last_round_in_little_memory():
    def theta_norm(horizon):
        env = LinearBandit(horizon, Piecewise([[1, 0], [0, 2], [3, 0]], [9999, 10_000]), 0.1)
        return jax.jit(lambda env: env.theta_norm).lower(env).compile(), env

    assert [f(env) for f, env in map(theta_norm, (9999, 10_000, 10_001))] == [1, 2, 3]
    assert theta_norm(10**9)[0].memory_analysis().temp_size_in_bytes < 10**7


@pytest.mark.slow
def test_under_vmap_and_grad():
    radii = jnp.array([1.0, 5.0])
    got = jax.vmap(lambda r: regret(BARE, bandit(r)))(radii)
    assert_same(got, [regret(bounded(float(r)), bandit(float(r))) for r in radii])

    assert_same(jax.grad(lambda r: with_declared(BARE, bandit(r)).theta_norm)(5.0), 1.0)


@pytest.mark.slow
def test_on_a_grid_of_environments():
    sweep = nsb.grid(bandit(), noise_std=[0.1, 1.0])
    assert_same(regret(BARE, sweep), regret(bounded(), sweep))


def test_a_bound_that_differs_along_a_grid_of_environments():
    radii, noises, epochs = (1.0, 5.0, 3.0), (0.1, 0.5), (20, 40)
    path = nsb.grid(Rotation(0.02), radius=radii)
    sweep = nsb.grid(LinearBandit(120, path, 0.1, ARMS), noise_std=noises)
    run = nsb.simulate(nsb.grid(BARE, epoch=epochs), sweep, seeds=3, engine="fused")
    for i, j, k in np.ndindex(2, 3, 2):
        learner = dataclasses.replace(bounded(radii[j]), epoch=epochs[i])
        env = dataclasses.replace(bandit(radii[j]), noise_std=noises[k])
        alone = nsb.simulate(learner, env, seeds=3, engine="fused")
        np.testing.assert_array_equal(run.regret[i, j, k], alone.regret)


@pytest.mark.slow
def test_on_a_traced_grid_of_environments():
    sweep = LinearBandit(120, nsb.grid(Rotation(0.02), radius=[1, 5]), 0.1, ARMS)
    assert_same(jax.jit(regret)(BARE, sweep), [regret(bounded(r), bandit(r)) for r in (1.0, 5.0)])


@pytest.mark.slow
def test_inside_wrappers():
    def wrapped(learner):
        inner = nsb.RestartOnChange(learner, 120, 0.1)
        return nsb.BanditOverBandit(inner, {"threshold_scale": [1, 2]}, 60, 100.0, 0.5)

    expected = regret(wrapped(bounded()), bandit())
    assert_same(regret(wrapped(BARE), bandit()), expected)
    assert_same(regret(wrapped(BARE), nsb.grid(bandit(), noise_std=[0.1, 1]))[0], expected)


def test_a_link_is_the_environments_unless_given_even_under_one_jit():
    env = nsb.scenarios.gradual(60, arms=5, link="poisson")
    slopes = jax.jit(lambda learner, env: with_declared(learner, env).slope_range())
    bare = nsb.RestartGLB(30, noise_std=1.0)
    assert_same(slopes(bare, env), (1 / np.e, np.e))
    assert_same(slopes(dataclasses.replace(bare, link="logistic"), env), (0.19661, 0.25))


def test_the_best_fixed_action_takes_the_link():
    # Under exp the first arm earns most, though its mean score is the lower.
    thetas, arms = [[3.0, 0.5], [-3.0, 0.5]], np.eye(2)
    env = LinearBandit(10, Piecewise(thetas, [5]), arms=arms, link="poisson")
    run = nsb.simulate(nsb.BestFixedAction(thetas, [0.5, 0.5]), env, seeds=1, record="actions")
    np.testing.assert_array_equal(run.actions[0, 0], arms[0])


def test_thompson_sampling_takes_the_bound_on_rewards():
    env, bare = bandit(), nsb.DLinTS(0.9, noise_std=0.1)
    thetas = 5 * np.c_[np.cos(0.02 * np.arange(120)), np.sin(0.02 * np.arange(120))]
    for fill in (with_declared, jax.jit(with_declared)):
        assert_same(fill(bare, env).perturbation, abs(thetas @ ARMS.T).max())


class Silent(nsb.Environment):
    """A user's environment that declares nothing."""

    inner: nsb.Environment

    def init(self, key):
        return self.inner.init(key)

    def advance(self, key, world, t):
        return self.inner.advance(key, world, t)

    def actions(self, world):
        return self.inner.actions(world)

    def mean_reward(self, world, x):
        return self.inner.mean_reward(world, x)

    def reward(self, key, world, x):
        return self.inner.reward(key, world, x)

    def regret(self, world, x):
        return self.inner.regret(world, x)


def test_where_nothing_is_declared_the_defaults_hold():
    assert_same(regret(BARE, Silent(120, bandit())), regret(bounded(1.0, 1.0), bandit()))
    assert (BARE.theta_norm, nsb.RestartGLB(5, noise_std=0.5).link) == (1.0, "logistic")
    arms = nsb.Arms(ARMS)
    assert_same(*(each.scores(each.init(arms), arms) for each in (BARE, bounded(1.0, 1.0))))


def test_a_learner_with_all_its_settings_asks_nothing():
    class Guarded(Silent):
        @property
        def theta_norm(self):
            raise AssertionError("it was asked")

    assert_same(regret(bounded(), Guarded(120, bandit())), regret(bounded(), bandit()))


def test_in_replay():
    rng = np.random.default_rng(0)
    arms = rng.integers(4, size=800)
    rewards = ARMS[arms] @ [4.0, 3.0] + rng.normal(size=800)
    logs = nsb.data.logs_from_arrays(arms, rewards, np.full(800, 0.25), ARMS)
    bare, right, wrong = (
        nsb.data.replay(learner, logs, seeds=2, engine="scan").reward
        for learner in (BARE, bounded(logs.theta_norm), bounded(1.0, 1.0))
    )
    assert bare == right != wrong


@pytest.mark.slow
def test_in_the_checker():
    class Particular(nsb.StaticUCB):
        def check_problem(self, actions, horizon):
            seen.append(float(self.theta_norm))

    seen = []
    nsb.testing.check_learner(Particular(noise_std=0.1), bandit(), rounds=3)
    assert_same(seen, [5.0] * max(len(seen), 1))


@pytest.mark.slow
def test_in_a_study(tmp_path):
    learners = [{"use": BARE, "name": "bare"}, {"use": bounded(), "name": "bounded"}]
    study = nsb.Study(name="s", seeds=2, engine="scan", scenarios=[bandit()], learners=learners)
    bare, right = study.run(out=tmp_path, quiet=True).final_regret.values[0]
    np.testing.assert_array_equal(bare, right)


def test_a_formula_that_closes_over_a_traced_value_declares_its_bound():
    def bound(size):
        path = nsb.environments.Formula(lambda t: size * jnp.stack([t, 0.0]))
        return with_declared(BARE, nsb.environments.LinearBandit(5, path, 0.1)).theta_norm

    assert jax.jit(bound)(3.0) == 12
