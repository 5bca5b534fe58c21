"""Observations that a ridge regression's factor has yet to take in.

Rotating a row into the factor is one long chain of divisions. Sherman–Morrison's update is only
products, but loses as many digits as V's condition number has. So we use it for a while in the
coordinates w = R⁻ᵀx, where RᵀR is the factor's V. There V starts as I, and the caller merges the
observations into the factor before it can have grown by more than a few hundred times.
"""

import functools
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp

from nsbjax.core.vectors import dot
from nsbjax.numerics.ridge import RecursiveRidge, Ridge

_matmul = functools.partial(jnp.matmul, precision="highest")


class Pending(NamedTuple):
    """The changes to V⁻¹ and θ̂. Kept apart from I and from θ̂, they lose no digits when small."""

    explained: jax.Array  # I − V⁻¹.
    shift: jax.Array

    @classmethod
    def none(cls, dim: int) -> "Pending":
        return cls(jnp.zeros((dim, dim)), jnp.zeros(dim))

    def gain(self, w: jax.Array) -> jax.Array:
        """V⁻¹w, for a vector [d] or for each row of a matrix."""
        return w - _matmul(w, self.explained)

    def add(self, gain: jax.Array, weight: jax.Array, step: jax.Array) -> "Pending":
        """`weight` is 1/(1 + wᵀV⁻¹w), and `step` is that times the forecast's error."""
        return Pending(self.explained + jnp.outer(weight * gain, gain), self.shift + step * gain)

    def merged_into(self, fit: RecursiveRidge) -> RecursiveRidge:
        """In O(d³), by eliminating V⁻¹ from its last row up.

        Each change is found as such, and not as a difference, so that the compensated sums keep it.
        """
        dim, (pivots, rows) = len(self.shift), fit.ridge
        index, scales, whole = jnp.arange(dim), jnp.sqrt(pivots), rows + jnp.eye(dim, dim + 1)

        def eliminate(now: Any, j: jax.Array) -> tuple[Any, jax.Array]:
            explained, change = now
            row, target = jax.lax.optimization_barrier((explained[j], whole[j] + change[j]))
            pivot = 1 - row[j]
            shares = jnp.where(index < j, row / pivot, 0)
            change += jnp.outer(shares * scales[j] / scales, target)
            return (explained + jnp.outer(shares, row), change), row[j] / pivot

        moved = jnp.where(jnp.arange(dim + 1) == dim, (self.shift / scales)[:, None], 0)
        (_, change), growth = jax.lax.scan(eliminate, (self.explained, moved), index, reverse=True)
        return RecursiveRidge(fit.pivots.add(pivots * growth), fit.rows.add(change))


def standardised(ridge: Ridge, features: jax.Array) -> jax.Array:
    """w for each row x of `features` [K, d], as [d, K]."""
    return ridge.whiten(features) * jax.lax.rsqrt(ridge.pivots)[:, None]


def coefficients_of(ridge: Ridge) -> jax.Array:
    """Rθ̂, so that xᵀθ̂ is its inner product with w."""
    return jnp.sqrt(ridge.pivots) * ridge.rows[:, -1]


class Amended(NamedTuple):
    """The estimator that a factor and its pending observations make together."""

    ridge: Ridge
    pending: Pending

    @property
    def coefficients(self) -> jax.Array:
        return coefficients_of(self.ridge) + self.pending.shift

    def estimate(self) -> jax.Array:
        shift = self.pending.shift * jax.lax.rsqrt(self.ridge.pivots)
        return self.ridge.unwhiten(self.ridge.rows[:, -1] + shift)

    def predict(self, features: jax.Array) -> tuple[jax.Array, jax.Array]:
        w = standardised(self.ridge, features).T
        return dot(w, self.coefficients), dot(w, self.pending.gain(w))

    def width_matrix(self) -> jax.Array:
        w = standardised(self.ridge, jnp.eye(len(self.ridge.pivots)))
        return _matmul(self.pending.gain(w.T), w)
