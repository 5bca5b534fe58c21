"""The convex losses against which the exploration-by-optimisation step is solved.

A dictionary [blocks, functions, points] stands for the sums of one mixture from each block.
"""

import itertools
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np

_MAX_LEVELS = 16  # Of the hinges along one direction, in two or more dimensions.


class Listed(NamedTuple):
    """A dictionary of one block, with no structure to use."""

    losses: np.ndarray

    def mixed(self, weights: jax.Array) -> jax.Array:
        """The loss at each point, from weights [block, function]."""
        return weights[0] @ self.losses[0]

    def products(self, slopes: jax.Array) -> jax.Array:
        """[block, function]: each one's inner product with `slopes` [point]."""
        return (self.losses[0] @ slopes)[None]


class Line(NamedTuple):
    """The same for a line's two blocks of hinges, in O(n): a hinge is a step, summed twice."""

    losses: np.ndarray
    orders: np.ndarray  # [block, rank]: the points, from the end at which the block's hinges are 1.
    gaps: np.ndarray  # [block, rank]: to the next point, or 0.
    scales: np.ndarray  # [block, function]: each hinge's slope.

    @classmethod
    def of(cls, cover: np.ndarray) -> "Line":
        depths = np.stack([cover[:, 0], -cover[:, 0]]) / np.ptp(cover)
        heights = np.sort(depths) - depths.min(axis=1, keepdims=True)
        return cls(
            losses=np.stack([_hinges(side * cover[:, 0], len(cover)) for side in (-1, 1)]),
            orders=np.argsort(depths),
            gaps=np.diff(heights, append=heights[:, -1:]),
            scales=1 / np.where(heights > 0, heights, 1),
        )

    def mixed(self, weights: jax.Array) -> jax.Array:
        blocks = zip(weights * self.scales, self.gaps, self.orders, strict=True)
        left, right = (
            _summed_twice(rows, np.roll(gaps, 1), reverse=True)[np.argsort(order)]
            for rows, gaps, order in blocks
        )
        return left + right

    def products(self, slopes: jax.Array) -> jax.Array:
        blocks = zip(self.gaps, self.orders, strict=True)
        return self.scales * jnp.stack(
            [_summed_twice(slopes[order], gaps) for gaps, order in blocks]
        )


Dictionary = Listed | Line


def dictionary(cover: np.ndarray) -> Dictionary:
    """Convex losses in [0, 1] on `cover` [n, d]. On a line its mixtures are all of them."""
    if cover.shape[1] == 1:
        return Line.of(cover)
    span = np.ptp(cover, axis=0)
    cover = cover / np.where(span > 0, span, 1)
    axes = np.eye(cover.shape[1])
    diagonals = [a + sign * b for a, b in itertools.combinations(axes, 2) for sign in (1, -1)]
    directions = [side * direction for direction in [*axes, *diagonals] for side in (1, -1)]
    hinges = [_hinges((cover @ direction).round(12), _MAX_LEVELS) for direction in directions]
    cones = [np.linalg.norm(cover[:, None] - cover, order, axis=-1) for order in (1, 2, np.inf)]
    losses = np.concatenate([np.ones((1, len(cover))), *hinges, *map(_to_unit_height, cones)])
    return Listed(np.unique(losses.round(12), axis=0)[None])


def _summed_twice(rows: jax.Array, gaps: np.ndarray, reverse: bool = False) -> jax.Array:
    """For each row, the sum of the earlier ones times their distances. `gaps` lead to the next."""

    def step(carry: tuple[jax.Array, jax.Array], given: Any) -> Any:
        (slope, height), (row, gap) = carry, given
        return (slope + row, height + gap * (slope + row)), height

    zeros = jnp.zeros_like(rows[0])
    return jax.lax.scan(step, (zeros, zeros), (rows, gaps), reverse=reverse)[1]


def dictionary_size(points: int, dim: int) -> int:
    """At least the number of functions in a dictionary, without building it."""
    return 2 * points if dim == 1 else 1 + 2 * dim**2 * min(points, _MAX_LEVELS) + 3 * points


def worst_convex(cover: np.ndarray, slopes: np.ndarray) -> np.ndarray:
    """For each row c of `slopes` [m, n], the largest ⟨c, f⟩ over all convex f in [0, 1].

    Values f at the points x extend to a convex function exactly when there are subgradients s
    with f_j ≥ f_i + s_i·(x_j − x_i), so this is a linear program in f and s.
    """
    from scipy import optimize, sparse

    n, dim = cover.shape
    i, j = np.nonzero(~np.eye(n, dtype=bool))
    columns = np.c_[i, j, n + dim * i[:, None] + np.arange(dim)]
    entries = np.c_[np.ones(len(i)), -np.ones(len(i)), cover[j] - cover[i]]
    rows = np.repeat(np.arange(len(i)), dim + 2)
    convexity = sparse.csr_array((entries.ravel(), (rows, columns.ravel())))
    limits = [(0, 1)] * n + [(None, None)] * (n * dim)

    def best(slope: np.ndarray) -> float:
        cost = np.r_[-slope, np.zeros(n * dim)]
        result = optimize.linprog(cost, convexity, np.zeros(len(i)), bounds=limits)
        if not result.success:
            raise RuntimeError(f"the search for the worst convex loss failed: {result.message}")
        return -result.fun

    return np.array([best(slope) for slope in slopes])


def _hinges(position: np.ndarray, most: int) -> np.ndarray:
    """max(position − level, 0) for each level that occurs, highest first, so the first is 0."""
    levels = np.unique(position)[::-1]
    kept = np.linspace(0, len(levels) - 1, min(most, len(levels))).round().astype(int)
    return _to_unit_height(np.maximum(position - levels[kept, None], 0))


def _to_unit_height(losses: np.ndarray) -> np.ndarray:
    height = losses.max(axis=1, keepdims=True)
    return losses / np.where(height > 0, height, 1)
