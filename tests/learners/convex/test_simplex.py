import cvxpy as cp
import jax.numpy as jnp
import numpy as np
import pytest

from nsbjax.learners.convex import simplex


@pytest.mark.parametrize(
    ("weights", "expected"),
    [
        ([0.7, 0.2, 0.095, 0.005], [0.622222, 0.177778, 0.1, 0.1]),
        ([0.6, 0.295, 0.104, 0.001], [0.536313, 0.263687, 0.1, 0.1]),  # One clipping is not enough.
        ([0.0, 1.0, 0.0, 0.0], [0.1, 0.7, 0.1, 0.1]),
    ],
)
def test_worked_projections(weights, expected):
    np.testing.assert_allclose(
        simplex.project_clipped(jnp.array(weights), 0.1), expected, atol=1e-6
    )


@pytest.mark.parametrize("floor", [1e-4, 0.03, 0.12, 1 / 7])
def test_it_is_the_kl_projection(floor):
    weights, q = np.random.default_rng(0).dirichlet(np.full(7, 0.5)), cp.Variable(7)
    cp.Problem(cp.Minimize(cp.sum(cp.rel_entr(q, weights))), [cp.sum(q) == 1, q >= floor]).solve()
    np.testing.assert_allclose(simplex.project_clipped(weights, floor), q.value, atol=1e-4)
