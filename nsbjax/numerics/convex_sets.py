"""The geometry of balls and boxes that only the convex side needs."""

from typing import Any

import jax
import jax.numpy as jnp
import numpy as np

from nsbjax.core.domains import Ball, Box, ConvexSet
from nsbjax.core.errors import must
from nsbjax.core.vectors import squared_norm


def radius_of(domain: ConvexSet) -> Any:
    """Of a set that is no box. A user's own is refused, since a ball's formulas would be wrong."""
    if not isinstance(domain, Ball):
        raise must("domain", "be a Ball or a Box", type(domain).__name__)
    return domain.radius


def farthest_along(domain: ConvexSet, direction: Any) -> jax.Array:
    """A point of `domain` with the largest inner product with `direction` [..., d]."""
    if isinstance(domain, Box):
        return domain.centre + jnp.sign(direction) * (domain.high - domain.low) / 2
    squared = squared_norm(direction)[..., None]
    return direction * (radius_of(domain) / jnp.sqrt(jnp.where(squared > 0, squared, 1)))


def unit_grid(domain: ConvexSet, points: int) -> np.ndarray:
    """[n, d]: `points` values along each axis of [−1, 1]ᵈ, to be placed by `stretched`.

    For a ball, those outside move to the sphere, which brings each nearer to every point inside.
    """
    axes = np.meshgrid(*[np.linspace(-1, 1, points)] * domain.dim, indexing="ij")
    grid = np.stack(axes, axis=-1).reshape(-1, domain.dim)
    if isinstance(domain, Box):
        return grid
    grid /= np.maximum(np.linalg.norm(grid, axis=1, keepdims=True), 1)
    return grid[np.sort(np.unique(grid.round(12), axis=0, return_index=True)[1])]


def stretched(domain: ConvexSet, unit_points: Any) -> jax.Array:
    """The images in `domain` of points of the unit ball, or for a box of [−1, 1]ᵈ."""
    return domain.centre + half_widths(domain) * jnp.asarray(unit_points)


def half_widths(domain: ConvexSet) -> Any:
    """Of the least box that holds it: one for each axis, or one for all."""
    return (domain.high - domain.low) / 2 if isinstance(domain, Box) else radius_of(domain)
