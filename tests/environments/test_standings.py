"""What an episode remembers of fixed arms gives the regret that scoring them all would."""

import jax
import numpy as np
import pytest

import nsbjax as nsb
from nsbjax.environments import LinearBandit, Piecewise, Rotation, Sinusoid
from nsbjax.environments.linear.standings import Leader

T = 700


def swinging(dim, period):
    centre, amplitude = np.random.default_rng(dim).normal(size=(2, dim))
    return Sinusoid(centre, 2 * amplitude, period)


@pytest.mark.parametrize(
    ("path", "engine"),
    [
        (Rotation(0.002), "fused"),
        pytest.param(Rotation(0.002), "scan", marks=pytest.mark.slow),
        pytest.param(Rotation(0.3, 3), "fused", marks=pytest.mark.slow),
        pytest.param(Rotation(0.1, radius=0), "fused", marks=pytest.mark.slow),
        pytest.param(swinging(1, 900), "fused", marks=pytest.mark.slow),
        pytest.param(swinging(12, 20_000), "fused", marks=pytest.mark.slow),
        pytest.param(swinging(12, 64), "fused", marks=pytest.mark.slow),
    ],
)
def test_each_rounds_regret_on_a_gliding_path(path, engine):
    measure = {
        "regret": nsb.measures.Each(lambda r: r.regret),
        "arms": nsb.measures.Last(lambda r: r.actions.features),
    }
    options = {"seeds": 19, "checkpoints": 1, "engine": engine, "record": "actions"}
    run = nsb.simulate(
        nsb.UniformRandom(), LinearBandit(T, path, 0.1, 30), measure=measure, **options
    )
    thetas, arms = path.points(T), np.float64(run.measures["arms"][:, 0])
    expected = (arms @ thetas.T).max(axis=1) - np.vecdot(np.float64(run.actions), thetas)
    np.testing.assert_allclose(run.measures["regret"], expected, atol=1e-4)


@pytest.mark.parametrize("dim", [2, 5])
def test_a_leaders_reach_ends_where_the_nearest_arm_overtakes_it(dim):
    rng = np.random.default_rng(dim)
    rows, thetas = np.tile(rng.normal(size=(9, dim)), (2, 1)), rng.normal(size=(50, dim))
    leaders = jax.vmap(lambda theta: Leader.of(nsb.Arms(rows), theta))(thetas)
    for theta, row, squared_reach in zip(thetas, leaders.row, leaders.squared_reach, strict=True):
        best = rows[np.argmax(rows @ theta)]
        normals = (best - rows)[(best != rows).any(axis=1)]
        distance = (normals @ theta / np.linalg.norm(normals, axis=1)).min()
        np.testing.assert_allclose(row, best, rtol=1e-6)
        np.testing.assert_allclose(np.sqrt(squared_reach), distance, atol=1e-5)


@pytest.mark.slow
def test_a_stop_between_two_reviews_changes_no_bit():
    env = LinearBandit(T, swinging(12, 20_000), 0.1, 30)
    whole = nsb.simulate(nsb.UniformRandom(), env, seeds=19, checkpoints=[T])
    first = nsb.simulate(nsb.UniformRandom(), env, seeds=19, until=70)
    rest = nsb.simulate(nsb.UniformRandom(), env, resume=first, checkpoints=[T])
    np.testing.assert_array_equal(rest.regret, whole.regret)


@pytest.mark.slow
@pytest.mark.parametrize("order", [1, -1])
def test_a_run_resumes_on_another_kind_of_path(order):
    paths = [Rotation(0.0), Piecewise([[1, 0], [1, 0]], change_points=[300])][::order]
    before, after = (LinearBandit(T, path, 0.1, 30) for path in paths)
    whole = nsb.simulate(nsb.UniformRandom(), before, seeds=5, checkpoints=[T])
    first = nsb.simulate(nsb.UniformRandom(), before, seeds=5, until=70)
    rest = nsb.simulate(nsb.UniformRandom(), after, resume=first, checkpoints=[T])
    np.testing.assert_allclose(rest.regret, whole.regret, rtol=1e-5)
