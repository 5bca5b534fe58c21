"""Paths that each seed draws for itself: their laws, and the budgets that they declare."""

import numpy as np
import pytest

import nsbjax as nsb
from nsbjax import environments as envs
from nsbjax.measures import Each, truth

T, SEEDS = 200, 400


def points(path, engine="fused", learner=None, seeds=SEEDS):
    """[seeds, T, d]"""
    env, learner = envs.LinearBandit(T, path, 0.1, arms=3), learner or nsb.UniformRandom()
    run = nsb.simulate(learner, env, seeds=seeds, measure={"at": Each(truth)}, engine=engine)
    return np.asarray(run.measures["at"], float)


def steps(thetas):
    return np.linalg.norm(np.diff(thetas, axis=1), axis=2)


@pytest.mark.parametrize("dim", [1, 3])
@pytest.mark.parametrize("make", [envs.random_walk, envs.random_tour])
def test_every_seed_covers_the_length_that_was_asked_for(make, dim):
    path = make(T, 6.0, dim, per_seed=True)
    thetas = points(path)
    np.testing.assert_allclose(steps(thetas).sum(1), 6.0, rtol=1e-3)
    assert envs.LinearBandit(T, path, 0.1).path_length == pytest.approx(6.0)
    assert np.linalg.norm(thetas, axis=2).max() < 1 + 1e-5
    assert abs(thetas[:, -1].mean(0)).max() < 0.12 < 0.4 < thetas[:, -1].std(0).min()


@pytest.mark.parametrize(("dim", "length"), [(1, None), (2, None), (5, None), (3, 2.0)])
def test_switches(dim, length):
    path = envs.random_switches(T, 4, dim, length=length, per_seed=True)
    moves = steps(points(path))
    assert ((moves > 0).sum(1) == 4).all()
    assert moves.sum(1).mean() == pytest.approx(path.length(T), rel=0.05)
    rounds = 1 + np.nonzero(moves)[1].reshape(SEEDS, 4)
    shared = [envs.irregular_change_points(T, 4, seed) for seed in range(SEEDS)]
    np.testing.assert_allclose(rounds.mean(0), np.mean(shared, 0), atol=4)
    np.testing.assert_allclose(rounds.std(0), np.std(shared, 0), rtol=0.2)


def test_corners():
    path = envs.random_corners(T, 30, 4, 0.25, per_seed=True)
    thetas = points(path)
    assert (abs(thetas) == 0.25).all()
    assert set(1 + np.nonzero(steps(thetas))[1]) == set(range(30, T, 30))
    assert steps(thetas).sum(1).mean() == pytest.approx(path.length(T), rel=0.03)


def test_autoregressive():
    path = envs.Autoregressive(2, persistence=0.8, std=0.5)
    thetas = points(path)
    np.testing.assert_allclose(thetas[:, [0, -1]].std(0), 0.5, rtol=0.12)
    for lag in (1, 5):
        products = thetas[:, lag:] * thetas[:, :-lag]
        assert products.mean() == pytest.approx(0.25 * 0.8**lag, abs=0.006)
    assert steps(thetas).sum(1).mean() == pytest.approx(path.length(T), rel=0.01)


@pytest.mark.slow
def test_a_seeds_path_is_the_same_for_every_learner_engine_and_batch():
    path = envs.random_switches(T, 4, 2, per_seed=True)
    other = points(path, "scan", nsb.StaticUCB(noise_std=0.1), seeds=[5, 2])
    np.testing.assert_allclose(other, points(path)[[5, 2]], atol=1e-6)
    assert not np.allclose(
        points(envs.random_switches(T, 4, 2, seed=1, per_seed=True)), points(path)
    )


def test_tuning_reads_the_budget():
    shared, own = (
        envs.LinearBandit(5000, envs.random_tour(5000, 4.0, 2, per_seed=each), 0.1)
        for each in (False, True)
    )
    assert nsb.RestartUCB.tuned(own).epoch == nsb.RestartUCB.tuned(shared).epoch
    with pytest.raises(ValueError, match="own draw"):
        nsb.OracleRestartUCB.tuned(
            envs.LinearBandit(T, envs.random_switches(T, 3, 2, per_seed=True), 0.1)
        )


def test_a_convex_problem():
    path = envs.random_switches(T, 3, 2, radius=0.5, per_seed=True)
    env = envs.QuadraticBandit(T, path, 0.1, nsb.Ball(2))
    measure = {"gap": lambda r: r.regret - r.env.regret(truth(r), r.x), "at": truth}
    run = nsb.simulate(nsb.TewaSE.tuned(env), env, seeds=50, measure=measure, engine="fused")
    np.testing.assert_allclose(run.measures["gap"], 0, atol=1e-6)
    assert run.measures["at"][:, -1].std(0).min() > 0.2
