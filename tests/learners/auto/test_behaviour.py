"""What the learners with nothing to tune promise, each against another learner or problem."""

from typing import Any

import jax.numpy as jnp
import numpy as np
import pytest
from scipy import signal

import nsbjax as nsb
from nsbjax import environments as envs

T = 3000
ARMS = np.random.default_rng(0).normal(size=(15, 2))
ARMS /= np.linalg.norm(ARMS, axis=1, keepdims=True)
THETAS = envs.random_switches(T, 3, 2, seed=1).points_in(np.arange(T))


def regret(learner, env, seeds=16, checkpoints=1):
    run = nsb.simulate(learner, env, seeds=seeds, checkpoints=checkpoints, engine="fused")
    return np.squeeze(np.asarray(run.regret).mean(axis=-2))


class Distorted(nsb.Learner):
    """Shows the learner its rewards in other units, and wild ones."""

    learner: nsb.Learner
    scale: float = 1.0
    offset: float = 0.0
    wild_round: float = -1.0
    wild: float = 0.0
    second_wild_round: float = -1.0

    def init(self, actions):
        return self.learner.init(actions), 0

    def act(self, key, state, actions):
        return self.learner.act(key, state[0], actions)[0], state

    def update(self, state, actions, x, reward):
        inner, t = state
        is_wild = (t == self.wild_round) | (t == self.second_wild_round)
        reward = jnp.where(is_wild, self.wild, self.scale * reward + self.offset)
        return self.learner.update(inner, actions, x, reward), t + 1


PROBLEMS = {
    "numbers": lambda: (nsb.AutoLinear(), envs.LinearBandit(T, envs.Trajectory(THETAS), 0.3, ARMS)),
    "clicks": lambda: (
        nsb.AutoLinear(),
        envs.LinearBandit(T, envs.Trajectory(3 * THETAS), arms=ARMS, link="logistic"),
    ),
    "convex": lambda: (nsb.AutoConvex(), nsb.scenarios.switching_quadratic(T)),
}


@pytest.mark.parametrize("name", PROBLEMS)
@pytest.mark.slow
def test_the_rewards_units_and_one_wild_reward_hardly_matter(name):
    learner, env = PROBLEMS[name]()
    cases = [(1, 0, -1, 0), (1e-6, 0, -1, 0), (1e6, 0, -1, 0), (1, 1e3, -1, 0)]
    cases += [(1, 0, 0, 1e6), (1, 0, 2, -1e30), (1, 0, 20, 1e6), (1, 0, 1000, -1e30)]
    names = "scale", "offset", "wild_round", "wild"
    axis = dict(zip(names, np.array(cases, float).T, strict=True))
    plain, *others = regret(nsb.grid(Distorted(learner), axis), env, seeds=48)
    assert plain < 0.2 * regret(nsb.UniformRandom(), env)
    np.testing.assert_allclose(others[:3], plain, rtol=0.15)
    assert max(others[3:]) < 1.5 * plain


@pytest.mark.parametrize("name", ["numbers", "convex"])
@pytest.mark.slow
def test_two_wild_rewards_do_no_lasting_harm(name):
    learner, env = PROBLEMS[name]()
    twice = Distorted(learner, wild_round=200.0, second_wild_round=500.0)
    wild = regret(nsb.grid(twice, wild=[-1e20, 1e3]), env, seeds=48)
    assert wild.max() < 1.5 * regret(learner, env, seeds=48)


def test_the_features_units_and_basis_hardly_matter():
    def in_basis(basis):
        path = envs.Trajectory(THETAS @ np.linalg.inv(basis).T)
        return regret(nsb.AutoLinear(), envs.LinearBandit(T, path, 0.3, ARMS @ basis), seeds=64)

    others = [np.diag([1e-4, 1e5]), np.diag([0.03, 30]) @ [[0.6, 0.8], [-0.8, 0.6]]]
    np.testing.assert_allclose(list(map(in_basis, others)), in_basis(np.eye(2)), rtol=0.25)


@pytest.mark.slow
def test_a_boxs_units_do_not_matter():
    def on(low, high):
        low, half = np.array(low), (np.array(high) - low) / 2
        path = envs.Trajectory(np.c_[0.5 * THETAS, np.tile([*(low + half), *half], (T, 1))])
        env = envs.ConvexBandit(
            T,
            path,
            0.1,
            nsb.Box(low, high),
            scaled_square,
            minimiser=scaled_optimum,
            loss_bound=5.0,
        )
        return regret(nsb.AutoConvex(), env, seeds=32)

    assert on([100.0, -1e-3], [5000.0, 2e-3]) == pytest.approx(on([-1.0, -1], [1.0, 1]), rel=0.1)


def scaled_square(x, theta):
    return (((x - theta[2:4]) / theta[4:] - theta[:2]) ** 2).sum()


def scaled_optimum(theta):
    return theta[2:4] + theta[4:] * theta[:2]


TURNED = np.linalg.qr(np.random.default_rng(4).normal(size=(3, 3)))[0]


@pytest.mark.parametrize(
    "arms", [np.eye(3), pytest.param(TURNED, marks=pytest.mark.slow)], ids=["one-hot", "turned"]
)
def test_it_finds_an_arm_that_improved_while_another_was_played(arms):
    path = envs.Piecewise(np.array([[0.5, 0.0, 0.2], [0.5, 0.9, 0.2]]) @ arms, [1000])
    totals = regret(nsb.AutoLinear(), envs.LinearBandit(T, path, 0.3, arms), checkpoints=3)
    assert totals[2] - totals[1] < 0.1 * 0.4 * 1000


@pytest.mark.slow
@pytest.mark.parametrize("noise_std", [0.0, 0.03, 0.1])
def test_quiet_rewards_do_not_hide_the_first_rise_of_an_arm_far_behind(noise_std):
    path = envs.Piecewise([[0.5, -0.3, 0.0], [0.5, 0.9, 0.0]], [T])
    env = envs.LinearBandit(2 * T, path, noise_std, "one-hot")
    assert regret(nsb.AutoLinear(), env, 64) < 0.5 * 0.4 * T


@pytest.mark.slow
def test_quiet_rewards_do_not_hide_arms_that_keep_coming_back():
    path = envs.Sinusoid([0.1, 0, 0.1, 0.3], [0, 0.9, -0.5, 0], 1e5)
    exact, quiet, loud = (
        regret(nsb.AutoLinear(), envs.LinearBandit(10**6, path, noise_std, "one-hot"))
        for noise_std in (0.0, 0.03, 0.3)
    )
    assert max(exact, quiet) < loud


class Shaken(Distorted):
    """Adds each round's shock to the reward, whichever arm was played."""

    shocks: Any = None

    def update(self, state, actions, x, reward):
        return super().update(state, actions, x, reward + jnp.asarray(self.shocks)[state[1]])


@pytest.mark.slow
def test_shocks_that_changing_arms_share_cost_less_if_they_last():
    rng = np.random.default_rng(3)
    lasting = signal.lfilter([1], [1, -0.95], 0.3 * rng.normal(size=T))
    env = envs.LinearBandit(T, envs.random_tour(T, 2.0, 4), 0.3, 10, redraw=True)
    with_lasting, with_shuffled = (
        regret(Shaken(nsb.AutoLinear(), shocks=shocks), env, 32)
        for shocks in (lasting, rng.permutation(lasting))
    )
    assert with_lasting < 0.7 * with_shuffled


@pytest.mark.parametrize("kind", [nsb.AutoLinear, nsb.AutoConvex])
def test_tuning_changes_nothing_and_the_wrong_actions_are_refused(kind):
    linear, convex = (
        nsb.scenarios.abrupt(10),
        envs.QuadraticBandit(10, envs.Piecewise([[0.0]], []), 0.1, nsb.Box(-1, 1)),
    )
    own, other = (linear, convex) if kind is nsb.AutoLinear else (convex, linear)
    assert kind.tuned(own) == kind()
    assert kind.tuned(own).label == kind.__name__
    with pytest.raises(ValueError, match="actions must be"):
        nsb.simulate(kind(), other, seeds=1)


def masked_arms():
    rng = np.random.default_rng(1)
    features, mask = rng.normal(size=(T, 8, 2)) * [1, 50], rng.random((T, 8)) < 0.6
    features[:200, :, 1], mask[:, 0] = 0, True  # A feature that only appears later.
    path = envs.Trajectory(THETAS / [1, 50])
    return envs.LinearBandit(T, path, 0.3, envs.ScheduledArms(features, mask))


def tuned_in_hindsight(env):
    discounts, radii = 1 - 1 / np.geomspace(10, 10_000, 7), [0.003, 0.01, 0.03, 0.1, 0.3, 1]
    rival = nsb.grid(nsb.LBWeightUCB(0.9, noise_std=0.3), discount=discounts, radius_scale=radii)
    return regret(rival, env, 32).min()


HARD = {
    "ball": lambda: envs.LinearBandit(T, envs.Trajectory(THETAS), 0.3, "ball"),
    "masks": masked_arms,
    "contexts": lambda: envs.LinearBandit(T, envs.random_tour(T, 3.0, 6), 0.2, envs.ContextArms(3)),
    "fast turn": lambda: envs.LinearBandit(T, envs.Rotation(0.04), 0.1, 12, redraw=True),
    "counts": lambda: nsb.scenarios.abrupt(T, link="poisson"),
    "steep link": lambda: envs.LinearBandit(T, envs.Trajectory(8 * THETAS), link="logistic"),
}


@pytest.mark.slow
@pytest.mark.parametrize("name", HARD)
def test_linear_is_near_a_learner_tuned_in_hindsight(name):
    env = HARD[name]()
    assert regret(nsb.AutoLinear(), env, 32) < 1.2 * tuned_in_hindsight(env)


@pytest.mark.slow
def test_it_follows_rare_clicks():
    path = envs.Piecewise([[0.01, 0.04, 0.02], [0.04, 0.01, 0.02]], [4 * T])
    env = envs.LinearBandit(10 * T, path, arms="one-hot", noise=envs.Bernoulli())
    assert regret(nsb.AutoLinear(), env, 128) < 1.5 * tuned_in_hindsight(env)


def lopsided(x, theta, slope=5):
    return jnp.maximum(x - theta, slope * (theta - x)).sum()


def valley(x, bottom):
    return 100 * (x - bottom).mean() ** 2 + ((x - bottom) ** 2).sum()


def still_at(*theta):
    return envs.Piecewise([theta], [])


HARD_LOSSES = {
    "valley": lambda: envs.ConvexBandit(
        10 * T, still_at(0.5, -0.3), 0.01, nsb.Box([-1, -1], [1, 1]), valley, lambda c: c, 300.0
    ),
    "kink": lambda: nsb.scenarios.drifting_convex(T, 2, "absolute", segments=3),
    "lopsided": lambda: envs.ConvexBandit(
        T, envs.Trajectory(0.6 * THETAS[:, :1]), 0.1, nsb.Box(-1, 1), lopsided, lambda c: c, 8.0
    ),
    "corner": lambda: envs.QuadraticBandit(
        T, envs.Trajectory(2 * THETAS), 0.1, nsb.Box([-1, -1], [1, 1]), 0.3
    ),
    "still": lambda: nsb.scenarios.drifting_convex(T, 2, segments=1),
    "fast circle": lambda: envs.QuadraticBandit(T, envs.Rotation(0.008, 2, 0.6), 0.03, nsb.Ball(2)),
}


@pytest.mark.slow
@pytest.mark.parametrize("name", HARD_LOSSES)
def test_convex_beats_gradient_descent_tuned_in_hindsight(name):
    env = HARD_LOSSES[name]()
    steps, radii = np.geomspace(1e-4, 0.1, 10), np.geomspace(0.015, 0.4, 8)
    rival = nsb.grid(nsb.BGD.tuned(env, centred=True), step=steps, perturbation=radii)
    assert regret(nsb.AutoConvex(), env) < regret(rival, env).min()


@pytest.mark.slow
@pytest.mark.parametrize("dim", [1, 2])
def test_it_leaves_a_corner_whose_own_loss_never_changes(dim):
    path, box = envs.Piecewise([[1.0] * dim, [-1.0] * dim], [T]), nsb.Box([0] * dim, [1] * dim)
    env = envs.ConvexBandit(2 * T, path, 0.01, box, jnp.dot, lambda g: 1.0 * (g < 0), 2.0)
    assert regret(nsb.AutoConvex(), env) < 0.1 * dim * T


@pytest.mark.slow
def test_a_steep_wall_does_not_keep_throwing_it_back():
    def steep(x, theta):
        return lopsided(x, theta, slope=19)

    env = envs.ConvexBandit(4 * T, still_at(0.2), 0.01, nsb.Box(-1, 1), steep, lambda c: c, 25.0)
    totals = regret(nsb.AutoConvex(), env, checkpoints=2)
    assert totals[1] - totals[0] < 0.02 * 2 * T


@pytest.mark.slow
@pytest.mark.parametrize("noise_std", [0.0, 0.3])
def test_float32_lasts_on_arms_that_do_not_span_the_space(noise_std):
    arms, horizon = np.c_[ARMS, ARMS @ [1, -1]], 10**7
    env = envs.LinearBandit(
        horizon, envs.Sinusoid([0.1, 0, 0.1], [0, 0.9, 0], 1e5), noise_std, arms
    )
    by_quarter = np.diff(regret(nsb.AutoLinear(), env, 8, 4), prepend=0)
    assert by_quarter[-1] < min(1.3 * by_quarter[0], 0.005 * horizon / 4)


@pytest.mark.slow
@pytest.mark.parametrize("noise_std", [0.0, 0.1])
def test_float32_lasts_on_a_loss_that_stays(noise_std):
    env = nsb.scenarios.drifting_convex(10**7, 1, segments=1, noise_std=noise_std)
    by_quarter = np.diff(regret(nsb.AutoConvex(), env, 8, 4), prepend=0)
    assert by_quarter[-1] < min(1.3 * by_quarter[0], 0.001 * env.horizon / 4)


@pytest.mark.slow
@pytest.mark.parametrize("name", ["numbers", "convex"])
def test_late_feedback_costs_little(name):
    learner, env = PROBLEMS[name]()
    assert regret(nsb.Delayed(learner, delay=5), env) < 2.5 * regret(learner, env)


@pytest.mark.slow
@pytest.mark.parametrize("wrapper", [nsb.Master, nsb.RestartOnChange])
def test_it_still_learns_under_a_wrapper_that_restarts_it(wrapper):
    learner, env = PROBLEMS["numbers"]()
    assert regret(wrapper.tuned(env, learner), env) < 0.5 * regret(nsb.UniformRandom(), env)


@pytest.mark.slow
def test_replay_finds_that_it_learns_the_best_arm():
    rng = np.random.default_rng(2)
    arms = rng.integers(3, size=6000)
    clicks = rng.random(len(arms)) < np.array([0.2, 0.7, 0.4])[arms]
    logs = nsb.data.logs_from_arrays(arms, clicks, 1 / 3)
    assert nsb.data.replay(nsb.AutoLinear(), logs, seeds=8).reward == pytest.approx(0.69, abs=0.04)
