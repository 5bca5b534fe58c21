"""A path that jumps."""

from collections.abc import Iterator
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np

from nsbjax.core.ranges import ROUNDS, finite, is_traced
from nsbjax.core.settings import bookkeeping, setting
from nsbjax.core.sweeps import is_sweep
from nsbjax.environments.paths.base import Path
from nsbjax.environments.paths.pieces import Pieces, without_repeats

_FEW = 16  # Change points that are quicker to count than to search.


class Piecewise(Path):
    """A path that stays constant between its change points.

    It is `values[0]` at first, and `values[i + 1]` from round `change_points[i]` on.

    Attributes:
        values: a row for each piece.
        change_points: the first round of each piece but the first, counted from 0.

    >>> path = Piecewise([[0, 0], [3, 4], [3, 0]], change_points=[10, 20])
    >>> path.length(horizon=15), path.length(horizon=100), path.changes(horizon=15).tolist()
    (5.0, 9.0, [10])
    """

    values: Any = setting(finite("a [pieces, d] array of finite numbers", ndim=2))
    change_points: Any = setting(ROUNDS, default=())
    _drawn: bool = bookkeeping(default=False, kw_only=True)

    def check(self) -> None:
        if is_sweep(self.values) or is_sweep(self.change_points):
            raise ValueError("Piecewise: a grid cannot vary a path's pieces; loop over paths")
        if (rows := len(self.values)) != (pieces := len(self.change_points) + 1):
            demand = f"have a row for each piece, and change_points makes {pieces}"
            raise self._must("values", demand, rows)
        if not is_traced(self.change_points) and np.any(np.diff(self.change_points) < 0):
            raise self._must("change_points", "be in order", self.change_points)

    @property
    def dim(self) -> int:
        return self.values.shape[1]

    def at(self, t: jax.Array) -> jax.Array:
        return jnp.asarray(self.values)[self.piece(t, ())]

    def piece(self, t: jax.Array, hidden: Any) -> jax.Array:
        if len(self.change_points) <= _FEW:
            return jnp.sum(t >= self.change_points)
        return jnp.searchsorted(jnp.asarray(self.change_points), t, "right", method="scan_unrolled")

    def piece_blocks(self, horizon: int) -> Iterator[Pieces]:
        starts = np.union1d([0], self.change_points)
        starts = starts[starts < horizon]
        yield without_repeats(starts, self.points_in(starts))

    def changes(self, horizon: int) -> np.ndarray:
        return self.pieces(horizon)[0][1:]

    def points_in(self, rounds: np.ndarray) -> np.ndarray:
        pieces = np.searchsorted(self.change_points, rounds, side="right")
        return np.asarray(self.values, np.float64)[pieces]
