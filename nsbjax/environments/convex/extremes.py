"""Searching a domain for the largest value of a function that need not be concave."""

from collections.abc import Callable

import jax
import jax.numpy as jnp
import numpy as np

from nsbjax.core.domains import ConvexSet
from nsbjax.numerics.convex_sets import farthest_along

Function = Callable[[jax.Array], jax.Array]

_CLIMBS = 4
_MAX_AXES = 8


def greatest_value(function: Function, domain: ConvexSet, hints: jax.Array) -> jax.Array:
    """The largest value seen while climbing from `hints` [n, d] and from the ends of the axes.

    Each step goes to the best point for the tangent plane. So one step maximises an affine
    function, and no step lowers a convex one.
    """
    axes = np.eye(min(domain.dim, _MAX_AXES), domain.dim)
    points = jnp.concatenate([hints, farthest_along(domain, np.concatenate([axes, -axes]))])

    def climb(points: jax.Array, _: None) -> tuple[jax.Array, jax.Array]:
        values, slopes = jax.vmap(jax.value_and_grad(function))(points)
        return farthest_along(domain, jnp.nan_to_num(slopes)), values.max()

    return jax.lax.scan(climb, points, length=_CLIMBS + 1)[1].max()


def greatest_change(difference: Function, domain: ConvexSet, hints: jax.Array) -> jax.Array:
    """The same for |`difference`|."""
    both = jax.vmap(lambda sign: greatest_value(lambda x: sign * difference(x), domain, hints))
    return both(jnp.array([1.0, -1.0])).max()
