"""Ridge regression, held as a square-root-free Cholesky factor.

With V = λI + Σ w x xᵀ and b = Σ w r x, the estimate is θ̂ = V⁻¹b. We keep V = UᵀDU, with U unit
upper triangular and D diagonal, and z = Uθ̂. Unlike Sherman–Morrison's V⁻¹, this form cannot lose
positive definiteness, and with Kahan sums it keeps learning after 1e7 rounds in float32.
"""

from collections.abc import Callable
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp

from nsbjax.core.vectors import dot
from nsbjax.numerics.compensated import Kahan

# Unrolled elimination is faster, and touches only the triangle, but its code grows with d.
_MAX_UNROLLED_DIM = 16
_ROUNDINGS = 4  # By about so many of its last places, a diagonal moment is uncertain.


def _each_row(step: Callable, carry: Any, dim: int, rows: Any = None) -> tuple[Any, Any]:
    return jax.lax.scan(step, carry, (jnp.arange(dim), rows), unroll=dim <= _MAX_UNROLLED_DIM)


class Ridge(NamedTuple):
    """`pivots` [d] is D. `rows` [d, d + 1] is [U | z], of which we use what is right of D."""

    pivots: jax.Array
    rows: jax.Array

    @classmethod
    def from_moments(cls, moments: jax.Array, reg: jax.Array) -> "Ridge":
        """Factor from `moments` = Σ w x [xᵀ | r], by Gaussian elimination, in O(d³).

        Where λ is below the rounding of a diagonal moment, that rounding takes its place. Otherwise
        V could be indefinite, and noise would decide the estimate in a direction not yet played.
        """
        dim = len(moments)
        rounding = _ROUNDINGS * jnp.finfo(moments.dtype).eps
        penalties = jnp.maximum(reg, rounding * jnp.diagonal(moments))

        def eliminate(system: jax.Array, step: Any) -> tuple[jax.Array, Any]:
            i, penalty = step
            pivot = jnp.maximum(system[i, i], penalty)  # As an exact one would be.
            row = system[i] / pivot
            return system - jnp.outer(system[i, :dim], row), (pivot, row)

        system = jnp.where(jnp.eye(dim, dim + 1, dtype=bool), moments + penalties[:, None], moments)
        return cls(*_each_row(eliminate, system, dim, penalties)[1])

    def whiten(self, features: jax.Array) -> tuple[jax.Array, jax.Array]:
        """For each row x of `features` [K, d]: u = U⁻ᵀx as [d, K], and xᵀθ̂ = u·z as [K]."""
        dim = len(self.pivots)

        def substitute(v: jax.Array, step: Any) -> tuple[jax.Array, None]:
            i, row = step
            later = jnp.arange(dim + 1) > i
            return jnp.where(later[:, None], v - row[:, None] * v[i], v), None

        v, _ = _each_row(substitute, jnp.pad(features.T, ((0, 1), (0, 0))), dim, self.rows)
        return v[:dim], -v[dim]

    def predict(self, features: jax.Array) -> tuple[jax.Array, jax.Array]:
        """xᵀθ̂ and xᵀV⁻¹x for each row x of `features` [K, d]."""
        whitened, means = self.whiten(features)
        return means, dot(whitened.T**2, 1 / self.pivots)

    def estimate(self) -> jax.Array:
        """θ̂."""
        return self.whiten(jnp.eye(len(self.pivots)))[1]

    def width_matrix(self) -> jax.Array:
        """V⁻¹."""
        whitened, _ = self.whiten(jnp.eye(len(self.pivots)))
        return whitened.T @ (whitened / self.pivots[:, None])

    def dividing(self, matrix: jax.Array) -> jax.Array:
        """`matrix`·V⁻¹. Going through V⁻¹ would lose V's large eigenvalues to its small."""
        whitened, _ = self.whiten(jnp.eye(len(self.pivots)))
        return (matrix @ whitened.T / self.pivots) @ whitened

    def root(self) -> jax.Array:
        """The upper triangular R with RᵀR = V."""
        dim = len(self.pivots)
        return jnp.sqrt(self.pivots)[:, None] * (jnp.triu(self.rows[:, :dim], 1) + jnp.eye(dim))


class RecursiveRidge(NamedTuple):
    """Recursive least squares: a `Ridge` that takes one observation at a time, in O(d²)."""

    pivots: Kahan
    rows: Kahan

    @classmethod
    def prior(cls, dim: int, reg: jax.Array) -> "RecursiveRidge":
        return cls(Kahan.of(jnp.full(dim, reg, float)), Kahan.of(jnp.zeros((dim, dim + 1))))

    @property
    def ridge(self) -> Ridge:
        return Ridge(self.pivots.total, self.rows.total)

    def add(self, x: jax.Array, reward: jax.Array) -> "RecursiveRidge":
        """Rotate the row [xᵀ | r] into the factor (Gentleman 1973)."""
        return self.add_with_residual(x, reward)[0]

    def add_with_residual(
        self, x: jax.Array, reward: jax.Array
    ) -> tuple["RecursiveRidge", jax.Array]:
        """Also the recursive residual (r − xᵀθ̂)/√(1 + xᵀV⁻¹x), from before the update."""
        dim = len(x)

        def rotate(carry: Any, step: Any) -> tuple[Any, Any]:
            v, weight = carry
            i, (pivot, row) = step
            later = jnp.arange(dim + 1) > i
            grown = pivot.add(weight * v[i] ** 2)
            residual = v - v[i] * row.total
            moved = row.add(weight * v[i] / grown.total * residual)
            row = Kahan(*(jnp.where(later, part, 0) for part in moved))
            return (residual, weight * pivot.total / grown.total), (grown, row)

        start = jnp.append(x, reward).astype(float), jnp.ones(())
        (left, weight), factor = _each_row(rotate, start, dim, (self.pivots, self.rows))
        return RecursiveRidge(*factor), left[dim] * jnp.sqrt(weight)
