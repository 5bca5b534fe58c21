"""Linear problems and the named scenarios."""

import dataclasses
import math
import operator

import jax
import numpy as np
import pytest
from scipy import special

import nsbjax as nsb
from nsbjax.environments import Bernoulli, LinearBandit, Piecewise, Poisson, ScheduledArms
from nsbjax.measures import Each

SWITCH = Piecewise([[1.0, 0.25], [-0.5, 0.75]], [4])
FEATURES = np.array([[1.0, 0.0], [0.0, 1.0], [3.0, 3.0]])


def regret_by_round(env, action):
    learner = nsb.BestFixedAction([action], is_action=True)
    return np.diff(nsb.simulate(learner, env, seeds=1).regret[0], prepend=0)


@pytest.mark.parametrize(
    ("link", "mean"), [("identity", float), ("logistic", special.expit), ("probit", special.ndtr)]
)
def test_regret_around_a_switch_ignores_a_masked_arm(link, mean):
    env = LinearBandit(7, SWITCH, 0.1, nsb.Arms(FEATURES, mask=[1, 1, 0]), link=link)
    regret = regret_by_round(env, [1.0, 0.0])
    assert regret[:4].tolist() == [0, 0, 0, 0]
    np.testing.assert_allclose(regret[4:], mean(0.75) - mean(-0.5), rtol=1e-5)
    assert env.arm_norm == 1


def test_regret_on_a_ball():
    regret = regret_by_round(LinearBandit(7, SWITCH, 0.1, nsb.Ball(2, 2.0)), [0.0, 1.0])
    expected = 2 * math.hypot(1, 0.25) - 0.25, 2 * math.hypot(0.5, 0.75) - 0.75
    np.testing.assert_allclose(regret[3:5], expected, rtol=1e-5)


def test_scheduled_arms_are_offered_in_their_own_rounds():
    features = FEATURES * np.arange(1, 8)[:, None, None]
    mask = np.array([[1, 1, t == 2] for t in range(7)])
    env = LinearBandit(7, SWITCH, 0.1, ScheduledArms(features, mask))
    np.testing.assert_allclose(regret_by_round(env, [1.0, 0.0]), [0, 0, 8.25, 0, 6.25, 7.5, 8.75])
    assert env.arm_norm == pytest.approx(9 * math.sqrt(2))


@pytest.mark.parametrize("redraw", [False, True])
def test_regret_is_never_negative_and_arms_are_redrawn_only_if_asked(redraw):
    env = nsb.scenarios.abrupt(200, arms=7, dim=3, redraw=redraw)
    run = nsb.simulate(nsb.UniformRandom(), env, seeds=5, record="actions")
    assert np.all(np.diff(run.regret, prepend=0) >= 0)
    np.testing.assert_allclose(np.linalg.norm(run.actions, axis=-1), 1, rtol=1e-6)
    assert len(np.unique(np.reshape(run.actions, (-1, 3)), axis=0)) == 5 * (200 if redraw else 7)


def test_the_papers_scenarios():
    abrupt, gradual = nsb.scenarios.abrupt(), nsb.scenarios.gradual()
    assert abrupt.change_points.tolist() == [6250, 12_500, 18_750, 25_000]
    assert abrupt.path_length == pytest.approx(4 + 2 * math.sqrt(2))
    assert gradual.path_length == pytest.approx(math.pi)
    np.testing.assert_allclose(gradual.path.points(50_000)[[0, -1]], [[1, 0], [-1, 0]], atol=1e-12)
    assert nsb.scenarios.stationary().path_length == 0
    assert abrupt.noise_std**2 == pytest.approx(0.1)


@pytest.mark.parametrize(
    ("link", "noise", "std"),
    [("logistic", Bernoulli, 0.5), ("probit", Bernoulli, 0.5), ("poisson", Poisson, math.e**0.5)],
)
def test_a_link_brings_its_noise(link, noise, std):
    env = nsb.scenarios.gradual(link=link)
    assert type(env.noise) is noise
    assert env.noise_std == pytest.approx(std)


def test_a_scenario_can_be_made_under_jit():
    env = jax.jit(lambda std: nsb.scenarios.abrupt(80, noise_std=std))(0.25)
    assert env.noise_std == 0.25
    assert jax.jit(lambda: nsb.scenarios.gradual(80, link="poisson").noise_std)() > 1


@pytest.mark.parametrize(("horizon", "dim", "budget"), [(20_000, 2, 3.0), (10**6, 10, 50.0)])
def test_the_hard_instance_keeps_its_budget_and_costs_the_minimax_rate(horizon, dim, budget):
    for seed in range(5):
        env = nsb.scenarios.hard_linear(horizon, dim, budget, seed=seed)
        assert 0.4 * budget < env.path_length <= budget
    rate = nsb.bounds.linear.minimax_rate(horizon, dim, budget)
    assert horizon * env.theta_norm == pytest.approx(rate / 2, rel=0.01)  # The regret of x = 0.


def test_even_an_oracle_learns_little_of_the_hard_instance():
    env = nsb.scenarios.hard_linear(20_000, 4, 30.0)
    regret = nsb.simulate(nsb.OracleRestartUCB.tuned(env), env, seeds=8).regret[:, -1].mean()
    assert regret > 0.25 * nsb.bounds.linear.minimax_rate(20_000, 4, 30.0)


@pytest.mark.parametrize(
    ("build", "message"),
    [
        *((lambda h=h: nsb.scenarios.abrupt(h), "horizon must be") for h in (0, 2.5, 10**10, "9")),
        (lambda: nsb.scenarios.stationary(math.nan), "horizon must be"),
        *(
            (lambda a=a: nsb.scenarios.gradual(arms=a), "arms must be")
            for a in (0, 1.5, "x", [1, 2], None)
        ),
        (lambda: nsb.scenarios.gradual(noise_std=-1), "noise_std must be"),
        (lambda: nsb.scenarios.gradual(dim=1), "dim must be"),
        (lambda: nsb.scenarios.gradual(redraw="no"), "redraw must be True or False"),
        (lambda: nsb.scenarios.gradual(arms="one-hot", redraw=True), "redraw needs a number"),
        (lambda: nsb.scenarios.gradual(link="logit"), "link must be a function or one of"),
        (lambda: nsb.scenarios.gradual(noise_std=0.1, link="logistic"), "sets its own noise_std"),
        (lambda: nsb.grid(nsb.scenarios.gradual(link="probit"), noise_std=[1]), "cannot vary"),
        (lambda: nsb.scenarios.hard_linear(path_length=0), "path_length must be"),
        (lambda: LinearBandit(9, SWITCH), "noise_std must be"),
        (lambda: LinearBandit(9, [[1, 0]], 0.1), "path must be a Path"),
        (lambda: LinearBandit(9, SWITCH, 0.1, noise="t"), "noise must be a Noise"),
        (lambda: LinearBandit(9, SWITCH, 0.1, np.eye(3)), "the same dimension as path, 2; got 3"),
        (lambda: LinearBandit(9, SWITCH, 0.1, np.ones((8, 3, 2))), "cover all 9 rounds"),
        (lambda: LinearBandit(9, SWITCH, 0.1, nsb.Box([0, 0], [1, 1])), "arms must be"),
        (lambda: LinearBandit(9, SWITCH, 0.1, [[1, math.nan]]), "finite numbers"),
        (lambda: LinearBandit(9, SWITCH, arms="one-hot", noise=Bernoulli()), "from -0.5 to 1"),
        (lambda: LinearBandit(9, SWITCH, noise=Poisson()), "use link='poisson'"),
        (lambda: ScheduledArms(np.ones((2, 1, 2)), [[1], [0]]), "round 1 has none"),
        (lambda: ScheduledArms(np.ones((2, 1, 2)), [1, 1]), "mask must have shape"),
    ],
)
def test_bad_input(build, message):
    with pytest.raises(ValueError, match=message):
        build()


@pytest.mark.filterwarnings("error")
def test_numpy_integers_set_shapes_without_a_warning():
    env = nsb.scenarios.gradual(np.int64(9), arms=np.int32(3), dim=np.uint8(4))
    assert env.init(jax.random.key(0)).drawn.shape == (3, 4)
    assert type(nsb.WindowUCB(5, capacity=np.int64(7), noise_std=1).capacity) is int


def test_a_grid_of_paths_under_noise_that_sets_its_own_spread():
    e = nsb.environments
    paths = nsb.grid(e.Rotation(0.0), radius=[0.0, 1.0])
    env = e.LinearBandit(9, paths, link="logistic", noise=e.Bernoulli())
    flat, steep = nsb.simulate(nsb.UniformRandom(), env, seeds=2).regret[..., -1].sum(axis=1)
    assert flat == 0 < steep
    with pytest.raises(ValueError, match="Poisson noise sets noise_std from the means"):
        e.LinearBandit(9, paths, link="poisson", noise=e.Poisson())


@pytest.mark.parametrize(
    ("link", "noise"), [("logistic", "Bernoulli"), ("probit", "Bernoulli"), ("poisson", "Poisson")]
)
def test_a_link_brings_its_own_noise_unless_another_is_stated(link, noise):
    assert type(LinearBandit(9, SWITCH, link=link).noise).__name__ == noise
    assert type(LinearBandit(9, SWITCH, 0.1, link=link).noise).__name__ == "Gaussian"


def test_a_copy_keeps_a_subclass_of_random_arms():
    env = nsb.scenarios.russac_2019(10)
    key = jax.random.key(0)
    for copy in dataclasses.replace(env, horizon=5), dataclasses.replace(env, redraw=False):
        np.testing.assert_array_equal(copy.init(key).drawn, env.init(key).drawn)
    assert copy.fixed_arms
    assert not env.fixed_arms


@pytest.mark.parametrize("engine", ["scan", "fused"])
@pytest.mark.parametrize("dim", [2, 12])
def test_rewards_and_regrets_on_fixed_arms_follow_each_jump(engine, dim):
    rng = np.random.default_rng(0)
    arms, thetas = rng.normal(size=(7, dim)), rng.normal(size=(3, dim))
    scores = np.repeat(thetas, 40, axis=0) @ arms.T
    mask = np.arange(7) != scores[0].argmax()
    env = LinearBandit(120, Piecewise(thetas, [40, 80]), 0.0, nsb.Arms(arms, mask))
    measures = {name: Each(operator.attrgetter(name)) for name in ("arm", "reward", "regret")}
    learner = nsb.RestartUCB(40, noise_std=0.0, radius_scale=0.3)
    run = nsb.simulate(learner, env, seeds=1, engine=engine, measure=measures)
    arm, reward, regret = (np.asarray(run.measures[name][0]) for name in measures)
    gaps = scores[:, mask].max(axis=1) - (means := scores[np.arange(120), arm])
    np.testing.assert_allclose(reward, means, atol=1e-5)
    np.testing.assert_allclose(regret, gaps, atol=1e-5)
    assert 0 < np.sum(gaps == 0) == np.sum(regret == 0) < 120
