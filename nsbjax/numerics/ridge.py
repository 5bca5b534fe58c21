"""Ridge regression, held as a square-root-free Cholesky factor.

With V = λI + Σ w x xᵀ and b = Σ w r x, the estimate is θ̂ = V⁻¹b. We keep V = UᵀDU, with U unit
upper triangular and D diagonal, and z = Uθ̂. Unlike Sherman–Morrison's V⁻¹, this form cannot lose
positive definiteness, and with Kahan sums it keeps learning after 1e7 rounds in float32.
"""

import itertools
from collections.abc import Callable
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp

from nsbjax.core.vectors import dot
from nsbjax.numerics.compensated import Kahan
from nsbjax.numerics.trees import change_if

_MAX_UNROLLED_DIM = 15  # Unrolled steps are faster, but their code grows with d.
_MAX_OWN_DIM = 10  # Above it, JAX's solves are faster: both engines work on them a tile at a time.
_MOST_PANELS = 8
_ROUNDINGS = 4  # By about so many of its last places, a diagonal moment is uncertain.


def _each_row(step: Callable, carry: Any, count: int, rows: Any, dim: int = 0) -> tuple[Any, Any]:
    unrolled = max(dim, count) <= _MAX_UNROLLED_DIM
    return jax.lax.scan(step, carry, (jnp.arange(count), rows), unroll=unrolled)


def _divided(upper: jax.Array, columns: jax.Array, *, transposed: bool) -> jax.Array:
    """U⁻¹ or U⁻ᵀ times `columns`, for the U right of `upper`'s diagonal."""
    square = upper[:, : len(upper)]
    options = {"left_side": True, "lower": False, "unit_diagonal": True}
    return jax.lax.linalg.triangular_solve(square, columns, transpose_a=transposed, **options)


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

        def eliminated() -> "Ridge":
            return cls(*_each_row(eliminate, system, dim, penalties)[1])

        if dim <= _MAX_OWN_DIM:
            return eliminated()
        root = jax.lax.linalg.cholesky(system[:, :dim], symmetrize_input=False)
        scales = 1 / jnp.diagonal(root)
        z = jax.lax.linalg.triangular_solve(root, system[:, dim], left_side=True, lower=True)
        last = jnp.arange(dim + 1) == dim
        rows = jnp.where(last, z[:, None], jnp.pad(root.T, ((0, 0), (0, 1)))) * scales[:, None]
        quick = cls(jnp.diagonal(root) ** 2, rows)
        return change_if(~jnp.all(quick.pivots >= penalties / 2), lambda _: eliminated(), quick)

    def whiten(self, features: jax.Array) -> tuple[jax.Array, jax.Array]:
        """For each row x of `features` [K, d]: u = U⁻ᵀx as [d, K], and xᵀθ̂ = u·z as [K]."""
        dim = len(self.pivots)
        if dim > _MAX_OWN_DIM:
            whitened = _divided(self.rows, features.T, transposed=True)
            return whitened, dot(whitened.T, self.rows[:, dim])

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
        return self.unwhiten(self.rows[:, -1])

    def unwhiten(self, vector: jax.Array) -> jax.Array:
        """U⁻¹ times a vector."""
        if len(vector) > _MAX_OWN_DIM:
            return _divided(self.rows, vector, transposed=False)
        solved = list(vector)
        for i, j in itertools.combinations(reversed(range(len(vector))), 2):
            solved[j] -= self.rows[j, i] * solved[i]
        return jnp.stack(solved)

    def width_matrix(self) -> jax.Array:
        """V⁻¹."""
        whitened, _ = self.whiten(jnp.eye(len(self.pivots)))
        return whitened.T @ (whitened / self.pivots[:, None])

    def dividing(self, matrix: jax.Array) -> jax.Array:
        """`matrix`·V⁻¹. Going through V⁻¹ would lose V's large eigenvalues to its small."""
        if len(matrix) > _MAX_OWN_DIM:
            scaled = self.whiten(matrix)[0] / self.pivots[:, None]
            return _divided(self.rows, scaled, transposed=False).T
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

    def add(self, x: jax.Array, reward: jax.Array) -> "RidgeStep":
        """Rotate the row [xᵀ | r] into the factor (Gentleman 1973)."""

        def rotate(carry: Any, step: Any) -> tuple[Any, Any]:
            v, weight = carry
            i, (pivot, row) = step
            later = jnp.arange(len(v)) > i
            grown = pivot.add(weight * v[i] ** 2)
            residual, pull = v - v[i] * row.total, weight * v[i] / grown.total
            row = Kahan(*(jnp.where(later, part, 0) for part in row.add(pull * residual)))
            return (residual, weight * pivot.total / grown.total), (grown, row, pull)

        # A panel of rows at a time, each without the empty columns to its left.
        dim, (pivots, rows) = len(x), self
        height = dim if dim <= _MAX_UNROLLED_DIM else max(8, -(-dim // _MOST_PANELS))
        v, weight, pulls = jnp.append(x, reward).astype(float), jnp.ones(()), []
        for top in range(0, dim, height):
            own = slice(top, min(top + height, dim))
            panel = Kahan(*(p[own] for p in pivots)), Kahan(*(r[own, top:] for r in rows))
            count = own.stop - top
            (v, weight), (grown, moved, pull) = _each_row(rotate, (v, weight), count, panel, dim)
            pivots, rows = _pasted(pivots, grown, top), _pasted(rows, moved, top)
            v, pulls = v[count:], [*pulls, pull]
        return RidgeStep(RecursiveRidge(pivots, rows), v[0], weight, jnp.concatenate(pulls))


class RidgeStep(NamedTuple):
    """What one observation did to a `RecursiveRidge`."""

    fit: RecursiveRidge
    error: jax.Array  # r − xᵀθ̂, from before it.
    weight: jax.Array  # 1/(1 + xᵀV⁻¹x), likewise.
    pull: jax.Array  # U·V⁻¹x, from after it.


def _pasted(whole: Kahan, part: Kahan, corner: int) -> Kahan:
    if whole.total.shape == part.total.shape:
        return part
    at = (corner,) * part.total.ndim
    return jax.tree.map(lambda old, new: jax.lax.dynamic_update_slice(old, new, at), whole, part)
