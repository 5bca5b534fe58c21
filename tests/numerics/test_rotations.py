"""Recursive least squares against NumPy in float64, with no band, one and several."""

import jax
import numpy as np
import pytest

from nsbjax.numerics.ridge import RecursiveRidge
from tests.compiler.harness import assert_same, fused, in_team, normals, reference


def fitted(xs, rewards):
    def step(fit, observed):
        after = fit.add(*observed)
        return after.fit, (after.error, after.weight)

    fit, effects = jax.lax.scan(step, RecursiveRidge.prior(xs.shape[1], 2.0), (xs, rewards))
    return fit.ridge.estimate(), *(effect[-1] for effect in effects)


@pytest.mark.parametrize("dim", [3, 8, 11, 21])
@pytest.mark.slow
def test_a_step_and_its_effects(dim):
    xs, rewards = normals(30, dim, lanes=1), normals(30, seed=1, lanes=1)
    x, r = xs[0].astype(float), rewards[0].astype(float)
    before, after = (2 * np.eye(dim) + seen.T @ seen for seen in (x[:-1], x))
    expected = (
        np.linalg.solve(after, x.T @ r),
        r[-1] - x[-1] @ np.linalg.solve(before, x[:-1].T @ r[:-1]),
        1 / (1 + x[-1] @ np.linalg.solve(before, x[-1])),
    )
    expected, got = tuple(np.float32([each]) for each in expected), fused(fitted, xs, rewards)
    assert_same(got, expected)
    assert_same(reference(fitted, xs, rewards), expected)
    assert_same(in_team(fitted, xs, rewards), got, tolerance=0)
