"""The excess of the best fixed point on each of many intervals of rounds."""

import abc
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np

from nsbjax.analysis.metrics.pieces import MANY, Pieces, loss_in
from nsbjax.environments.convex.moving import Averageable
from nsbjax.numerics import minimum
from nsbjax.numerics.batches import map_rows

_AT_ONCE = 2**16  # Pieces evaluated together.


class BestFixed(abc.ABC):
    """Intervals are half-open, [start, stop)."""

    def __init__(self, pieces: Pieces) -> None:
        self.pieces = pieces

    def excess(self, start: np.ndarray, stop: np.ndarray) -> np.ndarray:
        """Lower and upper bounds, [2, intervals]."""
        bounds, mixed = np.zeros((2, len(start))), self._span(start, stop)[1] > 1
        if mixed.any():
            bounds[:, mixed] = np.maximum(self._solve(start[mixed], stop[mixed]), 0)
        return bounds

    def work(self, start: np.ndarray, stop: np.ndarray) -> np.ndarray:
        """What each interval costs, in the units of `pieces.WORK`."""
        span = self._span(start, stop)[1]
        return 200 + np.where(span > 1, self._work(span), 0)

    def _span(self, start: np.ndarray, stop: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """The first piece of each interval, and how many it touches."""
        first = np.searchsorted(self.pieces.bounds, start, side="right") - 1
        return first, np.searchsorted(self.pieces.bounds, stop) - first

    @abc.abstractmethod
    def _solve(self, start: np.ndarray, stop: np.ndarray) -> np.ndarray: ...

    @abc.abstractmethod
    def _work(self, span: np.ndarray) -> Any: ...


class ByAveraging(BestFixed):
    """In closed form, from running totals."""

    def __init__(self, pieces: Pieces) -> None:
        super().__init__(pieces)
        statistics, at_centre = map_rows(_summary, pieces.env, pieces.worlds)
        self._statistics, self._at_centre = map(
            self._totals, (statistics, at_centre - pieces.floors)
        )

    def _totals(self, values: np.ndarray) -> np.ndarray:
        rounds = np.repeat(values, self.pieces.rounds, axis=0)
        return np.cumsum(np.insert(rounds, 0, 0, axis=0), axis=0)

    def _solve(self, start: np.ndarray, stop: np.ndarray) -> np.ndarray:
        totals = self._statistics[stop] - self._statistics[start]
        saved = map_rows(_saved, self.pieces.env, totals, stop - start, most=_AT_ONCE)
        return self._at_centre[stop] - self._at_centre[start] - saved

    def _work(self, span: np.ndarray) -> int:
        return 100 * self._statistics[0].size


def _summary(env: Averageable, centre: jax.Array) -> tuple[jax.Array, jax.Array]:
    return env.statistic(centre), env.loss_at(env.domain.centre, centre)


def _saved(env: Averageable, total: jax.Array, rounds: jax.Array) -> jax.Array:
    """By the interval's best point, against the domain's centre."""
    return rounds * env.regret(env.centre_of(total / rounds), env.domain.centre)


class BySearch(BestFixed):
    """By the ellipsoid method, on a window of pieces whose width is one of a few."""

    def _solve(self, start: np.ndarray, stop: np.ndarray) -> np.ndarray:
        pieces, (first, span) = self.pieces, self._span(start, stop)
        widths, bounds = self._width(span), np.empty((2, len(start)))
        for width in np.unique(widths).tolist():
            these, tolerance = widths == width, self._tolerance(len(start))
            shared = pieces.env, pieces.worlds, pieces.floors, pieces.bounds, width, tolerance
            offset = np.minimum(first[these], len(pieces) - width)
            most = max(1, _AT_ONCE // (4 * width * pieces.domain.dim))
            found = map_rows(_search, shared, offset, start[these], stop[these], most=most)
            bounds[:, these] = found.lower, found.upper
        return bounds

    def _width(self, span: np.ndarray) -> np.ndarray:
        """The number of pieces, quartered while the interval still fits, but not to a few."""
        count = len(self.pieces)
        quarters = np.floor(np.log2(count / np.maximum(span, min(count, 4))) / 2)
        return np.ceil(count / 4**quarters).astype(int)

    def _tolerance(self, intervals: int) -> int:
        """As a negative power of 10."""
        return 11 if len(self.pieces) <= MANY or intervals == 1 else 4

    def _work(self, span: np.ndarray) -> np.ndarray:
        dim = self.pieces.domain.dim
        steps = minimum.steps_needed(dim, 10.0 ** -self._tolerance(2)) // 2
        return steps * dim * (self._width(span) + 8 * dim)


def _search(shared: tuple, offset: jax.Array, start: jax.Array, stop: jax.Array) -> minimum.Minimum:
    env, worlds, floors, bounds, width, digits = shared

    def window(leaf: jax.Array) -> jax.Array:
        return jax.lax.dynamic_slice_in_dim(leaf, offset, width)

    worlds, floors = jax.tree.map(window, (worlds, floors))
    rounds = jnp.clip(window(bounds[1:]), start, stop) - jnp.clip(window(bounds), start, stop)

    def excess(x: jax.Array) -> jax.Array:
        return jnp.sum(rounds * (jax.vmap(lambda world: loss_in(env, world, x))(worlds) - floors))

    domain = env.actions(jax.tree.map(lambda leaf: leaf[0], worlds))
    return minimum.minimise(excess, domain, 10.0**-digits)
