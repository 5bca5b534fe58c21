"""The most optimistic action of a ball, under a confidence ellipsoid."""

from typing import Any

import jax
import jax.numpy as jnp

from nsbjax.core.draws import normal
from nsbjax.core.vectors import dot, squared_norm, unit
from nsbjax.numerics.eigen import symmetric_eigen


def most_optimistic(key: jax.Array, centre: jax.Array, shape: jax.Array) -> jax.Array:
    """The unit vector x that maximises x·centre + √(xᵀ·shape·x): the global maximum, not a local.

    It points at the farthest point from the origin of the ellipsoid with that centre and shape.
    With `shape`'s eigenvalues a and the centre c in its eigenbasis, x ∝ c/(ν − a) for the one
    ν > max(a) at which Σ a·c²/(ν − a)² = 1. Ties are broken at random.
    """
    precision = jnp.finfo(centre.dtype)
    size = jnp.sqrt(squared_norm(centre) + jnp.trace(shape))
    size = jnp.where(size == 0, 1, size)
    eigenvalues, basis = symmetric_eigen(shape / size**2)
    # Computed once: if XLA rounded them anew for each use, none might equal their maximum.
    eigenvalues = jax.lax.optimization_barrier(jnp.maximum(eigenvalues, precision.eps**2))
    # A nudge the size of rounding settles ties, and the case where c has no part along the
    # longest axis, in which there would be no such ν.
    c = dot(basis.T, centre / size) + precision.eps * normal(key, centre.shape)
    pull, gaps = jnp.sqrt(eigenvalues) * abs(c), eigenvalues.max() - eigenvalues
    gaps = jnp.where(gaps > 0, gaps, 0)  # Or its huge derivative would swallow the others'.
    shift = _shift(pull, gaps)
    return unit(dot(basis, c * (shift / (shift + gaps))))


@jax.custom_jvp
def _shift(pull: jax.Array, gaps: jax.Array) -> jax.Array:
    """The ν − max(a) at which ‖pull/(ν − max(a) + gaps)‖ = 1, by bisection."""
    precision = jnp.finfo(pull.dtype)

    def halve(_: int, bracket: tuple[jax.Array, jax.Array]) -> tuple[jax.Array, jax.Array]:
        low, high = bracket
        middle = jnp.sqrt(low) * jnp.sqrt(high)  # ν − max(a) spans many orders of magnitude.
        outside = squared_norm(pull / (middle + gaps)) > 1
        return jnp.where(outside, middle, low), jnp.where(outside, high, middle)

    bracket = jnp.maximum((pull - gaps).max(), precision.eps**3), pull.sum() + precision.eps**3
    return jax.lax.fori_loop(0, precision.nmant + 2, halve, bracket)[1]


@_shift.defjvp
def _shift_slope(primals: Any, tangents: Any) -> tuple[jax.Array, jax.Array]:
    """That of the root. The bisection's own would only follow the ends of its first bracket."""
    (pull, gaps), (pull_step, gaps_step) = primals, tangents
    shift = _shift(pull, gaps)
    ratios = pull / (shift + gaps)
    weights = ratios / (shift + gaps)
    return shift, dot(weights / dot(weights, ratios), pull_step - ratios * gaps_step)
