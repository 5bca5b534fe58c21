"""A matrix with waiting terms, against one that takes each at once in float64."""

import jax
import numpy as np
import pytest

from nsbjax.numerics.downdated import Downdated


@pytest.mark.parametrize("size", [5, 30])
def test_a_row_includes_every_term_so_far(size):
    rng = np.random.default_rng(0)
    vectors, weights, rows = rng.normal(size=(11, size)), rng.random(11), rng.integers(5, size=11)

    def step(matrix, given):
        weight, vector, row, count = given
        matrix = matrix.less(weight, vector, count)
        return matrix, matrix.row(row)

    given = weights, vectors, rows, np.arange(3, 14)
    _, found = jax.lax.scan(step, Downdated.of(np.eye(size)), given)
    exact = np.eye(size) - np.einsum("t,ti,tj->tij", weights, vectors, vectors).cumsum(axis=0)
    np.testing.assert_allclose(found, exact[np.arange(11), rows], atol=1e-5)
