"""Ridge regression, held as a square-root-free Cholesky factor.

With V = λI + Σ w x xᵀ and b = Σ w r x, the estimate is θ̂ = V⁻¹b. We keep V = UᵀDU, with U unit
upper triangular and D diagonal, and z = Uθ̂. Unlike Sherman–Morrison's V⁻¹, this form cannot lose
positive definiteness, and with Kahan sums it keeps learning after 1e7 rounds in float32.
"""

import itertools
import operator
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
from jax.extend.core.primitives import cholesky_p

from nsbjax.numerics.compensated import Kahan
from nsbjax.numerics.rotations import rotate_in
from nsbjax.numerics.trees import change_if

_MAX_OWN_DIM = 10  # Above it, JAX's solves are faster: both engines work on them a tile at a time.
_ROUNDINGS = 4  # By about so many of its last places, a diagonal moment is uncertain.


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
            steps = jnp.arange(dim), penalties
            return cls(*jax.lax.scan(eliminate, system, steps, unroll=dim <= _MAX_OWN_DIM)[1])

        if dim <= _MAX_OWN_DIM:
            return eliminated()
        # The primitive itself, which does not spend time on clearing the other triangle.
        root = cholesky_p.bind(system[:, :dim])
        diagonal = jnp.diagonal(root)
        z = jax.lax.linalg.triangular_solve(root, moments[:, dim], left_side=True, lower=True)
        quick = cls(diagonal**2, jnp.column_stack([root.T * (1 / diagonal)[:, None], z / diagonal]))
        return change_if(~jnp.all(quick.pivots >= penalties / 2), lambda _: eliminated(), quick)

    def whiten(self, features: jax.Array) -> jax.Array:
        """u = U⁻ᵀx for each row x of `features` [K, d], as [d, K]."""
        if len(self.pivots) > _MAX_OWN_DIM:
            return _divided(self.rows, features.T, transposed=True)
        return jnp.stack(self._whitened(features))

    def _whitened(self, features: jax.Array) -> list[jax.Array]:
        """As a list, so that what follows can be fused with it."""
        u = list(jnp.unstack(features, axis=1))
        for i, j in itertools.combinations(range(len(u)), 2):
            u[j] -= self.rows[i, j] * u[i]
        return u

    def predict(self, features: jax.Array) -> tuple[jax.Array, jax.Array]:
        """xᵀθ̂ = u·z and xᵀV⁻¹x = uᵀD⁻¹u for each row x of `features` [K, d]."""
        return self._predicted(features, 1 / self.pivots)

    def bounds(self, features: jax.Array, beta: jax.Array) -> jax.Array:
        """xᵀθ̂ + β·√(xᵀV⁻¹x). With the last pivot taken out, no row waits for a division by it."""
        last = self.pivots[-1]
        means, squares = self._predicted(features, jnp.append(last / self.pivots[:-1], 1))
        return means + beta / jnp.sqrt(last) * jnp.sqrt(squares)

    def _predicted(self, features: jax.Array, scales: jax.Array) -> tuple[jax.Array, jax.Array]:
        if len(z := self.rows[:, -1]) > _MAX_OWN_DIM:
            whitened = self.whiten(features).T
            return (whitened * z).sum(axis=1), (whitened**2 * scales).sum(axis=1)
        u = self._whitened(features)
        squares = [part**2 for part in u]
        return sum(map(operator.mul, u, z)), sum(map(operator.mul, squares, scales))

    def estimate(self) -> jax.Array:
        """θ̂."""
        return self.unwhiten(self.rows[:, -1])

    def unwhiten(self, vector: jax.Array) -> jax.Array:
        """U⁻¹ times a vector [d], or each column of a matrix [d, n]."""
        if len(vector) > _MAX_OWN_DIM:
            return _divided(self.rows, vector, transposed=False)
        solved = list(vector)
        for i, j in itertools.combinations(reversed(range(len(vector))), 2):
            solved[j] -= self.rows[j, i] * solved[i]
        return jnp.stack(solved)

    def width_matrix(self) -> jax.Array:
        """V⁻¹."""
        return self.dividing(jnp.eye(len(self.pivots)))

    def dividing(self, matrix: jax.Array) -> jax.Array:
        """`matrix`·V⁻¹. Going through V⁻¹ would lose V's large eigenvalues to its small."""
        return self.unwhiten(self.whiten(matrix) / self.pivots[:, None]).T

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

    def add(self, x: jax.Array, reward: jax.Array, *, rare: bool = False) -> "RidgeStep":
        """V ← V + xxᵀ and b ← b + rx. A `rare` one is slower, and quicker to compile."""
        x, reward = jnp.asarray(x, float), jnp.asarray(reward, float)
        pivots, rows, *effects = rotate_in(*self, x, reward, rare)
        return RidgeStep(RecursiveRidge(pivots, rows), *effects)


class RidgeStep(NamedTuple):
    """What one observation did to a `RecursiveRidge`."""

    fit: RecursiveRidge
    error: jax.Array  # r − xᵀθ̂, from before it.
    weight: jax.Array  # 1/(1 + xᵀV⁻¹x), likewise.
