"""Minimising a convex function on a ball or a box, with a proof of how well.

The ellipsoid method needs no smoothness, no step size and no conditioning, and each subgradient
bounds the minimum from below. Its cost grows as d⁴, which suits the dimensions of convex bandits.
It needs float64.
"""

import math
from collections.abc import Callable
from typing import NamedTuple

import jax
import jax.numpy as jnp
import numpy as np

from nsbjax.core.domains import ConvexSet
from nsbjax.core.vectors import dot, squared_norm
from nsbjax.numerics.convex_sets import farthest_along

_ROUNDING = 5e-15  # How far, for the domain's size, projection may move a point that is inside.


class Minimum(NamedTuple):
    point: jax.Array
    upper: jax.Array  # The value at `point`.
    lower: jax.Array  # No point of the domain has less.


class _Search(NamedTuple):
    """A minimiser lies in {centre + axes·u : ‖u‖ ≤ 1}."""

    centre: jax.Array
    axes: jax.Array
    found: Minimum
    scale: jax.Array  # About the function's range.
    steps: jax.Array


def steps_needed(dim: int, tolerance: float) -> int:
    """At worst: each step leaves at most exp(−1/(2(d + 1))) of the volume."""
    return math.ceil(2 * dim * (dim + 1) * math.log(10 / tolerance))


def minimise(function: Callable, domain: ConvexSet, tolerance: float, steps: int = 0) -> Minimum:
    """Stop once the bounds are within `tolerance` of the range of `function`, or after `steps`."""
    dim, steps = domain.dim, steps or steps_needed(domain.dim, tolerance)
    widening = dim / math.sqrt(dim**2 - 1) if dim > 1 else 1.0

    def unfinished(search: _Search) -> jax.Array:
        gap = search.found.upper - search.found.lower
        return (gap > tolerance * search.scale) & (search.steps < steps)

    def cut(search: _Search) -> _Search:
        centre, axes, found, scale, _ = search
        # The margin avoids a kink on the boundary, where a norm's derivative can be NaN.
        point = domain.project(centre, margin=2 * _ROUNDING * domain.inradius)
        value, slope = jax.value_and_grad(function)(point)
        outside = squared_norm(centre - point) > (_ROUNDING * domain.inradius) ** 2

        in_ellipsoid = dot(slope, centre - point) - jnp.sqrt(squared_norm(dot(axes.T, slope)))
        in_domain = dot(slope, farthest_along(domain, -slope) - point)
        scale = jnp.where(search.steps == 0, abs(value) - in_domain, scale)
        # Near a smooth minimum values tie, and the later point is the nearer.
        better = value <= found.upper + 1e-15 * scale
        found = Minimum(
            jnp.where(better, point, found.point),
            jnp.where(better, value, found.upper),
            jnp.maximum(found.lower, value + jnp.maximum(in_ellipsoid, in_domain)),
        )

        normal = dot(axes.T, jnp.where(outside, centre - point, slope))
        normal /= jnp.sqrt(squared_norm(normal)) + 1e-300
        shift = dot(axes, normal)
        axes = widening * axes + (dim / (dim + 1) - widening) * jnp.outer(shift, normal)
        return _Search(centre - shift / (dim + 1), axes, found, scale, search.steps + 1)

    # An irregular start keeps the search off kinks at round numbers.
    offset = np.sin(np.arange(1, dim + 1)) / math.sqrt(dim)
    centre = domain.centre + 0.01 * domain.inradius * offset
    nothing = Minimum(centre, jnp.full((), jnp.inf, float), jnp.full((), -jnp.inf, float))
    first = _Search(
        centre, 0.51 * domain.diameter * jnp.eye(dim), nothing, jnp.zeros(()), jnp.int32(0)
    )
    found = jax.lax.while_loop(unfinished, cut, first).found
    return found._replace(lower=jnp.minimum(found.lower, found.upper))
