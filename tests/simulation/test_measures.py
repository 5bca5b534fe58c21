"""Measures against the same sums over recorded rounds, in NumPy."""

import jax.numpy as jnp
import numpy as np
import pytest

import nsbjax as nsb
from nsbjax import measures
from tests.simulation.learners import Faulty

T, ROUNDS = 100, [1, 7, 60, 100]
ENV = nsb.environments.LinearBandit(T, nsb.environments.Rotation(0.02), 0.3, arms=6)
LEARNER = nsb.WindowUCB(window=15, noise_std=0.3)
THETAS = np.stack([np.cos(0.02 * np.arange(T)), np.sin(0.02 * np.arange(T))], 1)


def means_between(values):
    pieces = np.split(np.asarray(values, float), ROUNDS[:-1], axis=1)
    return np.stack([piece.mean(axis=1) for piece in pieces], 1)


@pytest.mark.parametrize("engine", ["fused", "scan"])
@pytest.mark.slow
def test_each_reduction(engine):
    run = nsb.simulate(
        LEARNER,
        ENV,
        seeds=6,
        engine=engine,
        checkpoints=ROUNDS,
        record=["actions", "diagnostics"],
        measure={
            "x": lambda r: r.x,
            "error": measures.estimation_error,
            "best": measures.best_arm,
            "total": measures.Total(lambda r: r.regret),
            "last": measures.Last(lambda r: {"t": r.t, "theta": r.world.theta}),
            "regret": measures.Each(lambda r: r.regret),
            "row": measures.Each(lambda r: r.actions.features[r.arm]),
        },
    )
    found, close = run.measures, {"rtol": 1e-5, "atol": 1e-5}
    errors = np.linalg.norm(run.diagnostics["estimate"] - THETAS, axis=-1)
    assert run.rounds.tolist() == ROUNDS
    np.testing.assert_allclose(found["x"], means_between(run.actions), **close)
    np.testing.assert_allclose(found["error"], means_between(errors), **close)
    np.testing.assert_allclose(found["best"], means_between(found["regret"] == 0), **close)
    np.testing.assert_allclose(found["total"], run.regret, **close)
    np.testing.assert_array_equal(found["row"], run.actions)
    assert (found["last"]["t"] + 1 == np.array(ROUNDS)).all()
    np.testing.assert_allclose(found["last"]["theta"][0], THETAS[np.array(ROUNDS) - 1], **close)
    assert 0 < found["best"].mean() < 1


def test_measuring_changes_no_regret_and_has_a_grids_axes():
    sweep = nsb.grid(LEARNER, reg=[0.1, 1.0, 3.0])
    run = nsb.simulate(sweep, ENV, seeds=4, checkpoints=5, measure={"reg": lambda r: r.learner.reg})
    np.testing.assert_array_equal(
        run.regret, nsb.simulate(sweep, ENV, seeds=4, checkpoints=5).regret
    )
    np.testing.assert_allclose(run.measures["reg"][:, 3, 4], [0.1, 1.0, 3.0], rtol=1e-6)


def test_a_mean_over_ten_million_rounds_is_right_in_float32():
    env = nsb.scenarios.stationary(10**7, arms=2)
    measure = {"tenth": lambda r: jnp.float32(0.1)}
    run = nsb.simulate(nsb.UniformRandom(), env, seeds=1, checkpoints=1, measure=measure)
    np.testing.assert_allclose(run.measures["tenth"], [[0.1]], rtol=1e-6)


def test_checkpoints_that_end_before_the_horizon():
    every = nsb.simulate(LEARNER, ENV, seeds=3, checkpoints=T).regret
    early = nsb.simulate(LEARNER, ENV, seeds=3, checkpoints=[2, 50], measure={"r": measures.reward})
    np.testing.assert_array_equal(early.regret, every[:, [1, 49]])
    assert early.measures["r"].shape == (3, 2)


def test_a_failure_after_the_last_checkpoint_is_still_raised():
    with pytest.raises(nsb.SimulationError, match="round 5"):
        nsb.simulate(Faulty("nan"), ENV, seeds=8, checkpoints=[2])


@pytest.mark.parametrize(
    "options",
    [
        {"measure": measures.reward},
        {"measure": {"a": 3}},
        {"checkpoints": [5, 5]},
        {"checkpoints": [0, 5]},
        {"checkpoints": [5, T + 1]},
        {"checkpoints": [2.5]},
        {"checkpoints": []},
    ],
)
def test_bad_arguments(options):
    with pytest.raises(nsb.SettingError) as caught:
        nsb.simulate(LEARNER, ENV, seeds=2, **options)
    assert [caught.value.field] == list(options)


@pytest.mark.parametrize("engine", ["fused", "scan"])
@pytest.mark.parametrize("options", [{}, {"redraw": True, "dim": 5}, {"dim": 40}])
@pytest.mark.slow
def test_the_best_arm_has_no_regret_however_its_score_is_rounded(options, engine):
    def is_best(r):
        return r.arm == jnp.argmax(r.actions.features @ r.world.theta)

    env, measure = nsb.scenarios.stationary(50, **options), {"a": measures.best_arm, "b": is_best}
    run = nsb.simulate(nsb.StaticUCB.tuned(env), env, seeds=32, measure=measure, engine=engine)
    np.testing.assert_array_equal(run.measures["a"], run.measures["b"])
    assert run.measures["a"].any()


def test_a_measure_may_ask_for_the_regret_in_another_world():
    def mirrored(r):
        return r.env.regret(r.world._replace(theta=-r.world.theta), r.x)

    path = nsb.environments.Piecewise([[0.9, 0.2, 0.5]])
    env = nsb.environments.LinearBandit(20, path, 0.1, "one-hot")
    measure = {"regret": nsb.measures.Each(mirrored), "arm": nsb.measures.Each(lambda r: r.arm)}
    kept = nsb.simulate(nsb.UniformRandom(), env, seeds=2, measure=measure).measures
    np.testing.assert_allclose(kept["regret"], np.array([0.7, 0, 0.3])[kept["arm"]], atol=1e-6)
