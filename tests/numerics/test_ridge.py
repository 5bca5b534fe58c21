import numpy as np
import pytest

from nsbjax.numerics.ridge import Ridge


@pytest.mark.parametrize("dim", [1, 2, 5, 12])
def test_confidence_bounds_are_those_of_the_normal_equations(dim):
    rng = np.random.default_rng(dim)
    seen, arms = rng.normal(size=(2, 40, dim)) * np.geomspace(0.1, 10, dim)
    rewards, reg, beta = rng.normal(size=40), 0.3, 1.7
    ridge = Ridge.from_moments(np.float32(seen.T @ np.c_[seen, rewards]), reg)
    spread = np.linalg.solve(seen.T @ seen + reg * np.eye(dim), arms.T).T
    expected = spread @ seen.T @ rewards + beta * np.sqrt(np.vecdot(spread, arms))
    np.testing.assert_allclose(ridge.bounds(np.float32(arms), beta), expected, atol=1e-4)
