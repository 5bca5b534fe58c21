"""What a run returns, against float64 NumPy."""

import jax
import numpy as np
import pytest

import nsbjax as nsb
from nsbjax.environments import LinearBandit, Piecewise
from tests.simulation.learners import Fixed

FEATURES = np.array([[0.6, 0.8], [1, 0], [-0.28, 0.96]])
both_engines = pytest.mark.parametrize("engine", ["fused", "scan"])
EVERYTHING = ["actions", "losses", "states", "diagnostics"]


def switching(horizon, at):
    return LinearBandit(horizon, Piecewise([[1, 0], [0, 1]], [at]), 0.1, arms=FEATURES)


@both_engines
def test_regret_is_counted_up_to_each_checkpoint(engine):
    run = nsb.simulate(Fixed(0), switching(10, at=4), seeds=2, checkpoints=3, engine=engine)
    assert (run.engine, run.rounds.tolist()) == (engine, [4, 7, 10])
    np.testing.assert_allclose(run.regret, [[1.6, 2.08, 2.56]] * 2, rtol=1e-6)


def test_a_short_run_has_a_checkpoint_in_every_round():
    assert nsb.simulate(Fixed(0), switching(10, at=4), seeds=1).rounds.tolist() == [*range(1, 11)]


@both_engines
def test_a_long_total_is_good_to_a_part_in_a_million(engine):
    horizon = 10**7 if engine == "fused" else 10**6
    run = nsb.simulate(Fixed(0), switching(horizon, at=333_333), seeds=1, engine=engine)
    before = np.minimum(np.asarray(run.rounds), 333_333)
    exact = 0.4 * before + 0.16 * (np.asarray(run.rounds) - before)
    np.testing.assert_allclose(run.regret[0], exact, rtol=1e-6)


@both_engines
@pytest.mark.slow
def test_records_describe_the_run_and_do_not_change_it(engine):
    env = LinearBandit(400, Piecewise([[1, 0], [0, 1]], [150]), 0.3, arms=FEATURES)
    learner = nsb.StaticUCB.tuned(env)
    plain = nsb.simulate(learner, env, seeds=5, engine=engine)
    run = nsb.simulate(learner, env, seeds=5, engine=engine, record=EVERYTHING)
    np.testing.assert_array_equal(run.regret, plain.regret)
    assert plain.actions is plain.losses is plain.states is None

    theta = np.eye(2)[(np.arange(400) >= 150).astype(int)]
    means = np.einsum("std,td->st", np.asarray(run.actions, float), theta)
    regret = np.cumsum((theta @ FEATURES.T).max(axis=1) - means, axis=1)
    np.testing.assert_allclose(
        run.regret, regret[:, np.asarray(run.rounds) - 1], rtol=1e-5, atol=1e-5
    )
    np.testing.assert_allclose(run.losses, -means, atol=1e-6)
    np.testing.assert_allclose(run.mean_losses, -means.mean(axis=0), atol=1e-6)
    final = jax.vmap(learner.estimate)(run.states)
    np.testing.assert_allclose(run.diagnostics["estimate"][:, -1], final, atol=1e-6)


@both_engines
@pytest.mark.parametrize("name", ["RestartUCB", "TewaSE"])
@pytest.mark.slow
def test_recording_changes_no_bit_of_a_chaotic_run(engine, name):
    env = (
        nsb.scenarios.gradual(1500) if "UCB" in name else nsb.scenarios.switching_quadratic(1500, 2)
    )
    learner = getattr(nsb, name).tuned(env)
    plain = nsb.simulate(learner, env, seeds=9, engine=engine)
    run = nsb.simulate(learner, env, seeds=9, engine=engine, record=EVERYTHING)
    np.testing.assert_array_equal(run.regret, plain.regret)


def test_float64_is_honoured_and_meets_the_same_worlds():
    env = nsb.scenarios.gradual(50)
    single = nsb.simulate(Fixed(3), env, seeds=4)
    with jax.enable_x64(True):
        double = nsb.simulate(Fixed(3), env, seeds=4)
    assert (single.regret.dtype, double.regret.dtype, double.engine) == ("f4", "f8", "fused")
    np.testing.assert_allclose(single.regret, double.regret, rtol=1e-5, atol=1e-6)


@pytest.mark.parametrize("dtype", ["bool", "uint8"])
def test_a_learner_sees_any_reward_as_a_float(dtype):
    class Clicks(nsb.environments.QuadraticBandit):
        def reward(self, key, world, x):
            return (x[0] < 2).astype(dtype)

    env = Clicks(1, nsb.environments.Piecewise([[0.0]]), 0.0, nsb.Ball(1))
    learner = nsb.BGD(step=0.1, perturbation=0.5, centred=True)
    assert nsb.simulate(learner, env, seeds=1, record="states").states.level == -1
