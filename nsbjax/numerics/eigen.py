"""Eigenvalues of a small symmetric matrix.

A kernel's `eigh` is as quick. On scan it calls LAPACK for each seed, which can double a round.
"""

import itertools
from typing import Any

import jax
import jax.numpy as jnp

_MAX_JACOBI_DIM = 6
_NEGLIGIBLE = 1e-36  # Where nothing is left to turn, it keeps the angle and its slope finite.
_SWEEPS = 7  # Convergence is quadratic, and this reaches float64's rounding.


def symmetric_eigen(matrix: jax.Array) -> tuple[jax.Array, jax.Array]:
    """The eigenvalues, in no order, and the eigenvectors as columns: by Jacobi's rotations."""
    dim = len(matrix)
    if dim > _MAX_JACOBI_DIM:
        return jnp.linalg.eigh(matrix)

    def sweep(_: int, carry: Any) -> Any:
        a, basis = carry
        for p, q in itertools.combinations(range(dim), 2):
            half_gap, off = (a[q, q] - a[p, p]) / 2, a[p, q]
            size = abs(half_gap) + jnp.sqrt(half_gap**2 + off**2 + _NEGLIGIBLE)
            tangent = jnp.where(half_gap < 0, -off, off) / size
            turn = p, q, tangent, 1 / jnp.sqrt(1 + tangent**2)
            a, basis = _turned(_turned(a, *turn).T, *turn), _turned(basis, *turn)
        return a, basis

    start = matrix, jnp.eye(dim, dtype=matrix.dtype)
    a, basis = sweep(0, start) if dim <= 2 else jax.lax.fori_loop(0, _SWEEPS, sweep, start)
    return jnp.stack([a[i, i] for i in range(dim)]), basis


def _turned(matrix: jax.Array, p: int, q: int, tangent: jax.Array, cosine: jax.Array) -> jax.Array:
    """With columns p and q rotated."""
    columns = list(jnp.unstack(matrix, axis=1))
    left, right = columns[p], columns[q]
    columns[p], columns[q] = cosine * (left - tangent * right), cosine * (right + tangent * left)
    return jnp.stack(columns, axis=1)
