"""A path that is a function of another, as a minimiser is of θ."""

from collections.abc import Callable, Iterator
from typing import Any

import equinox as eqx
import jax
import numpy as np

from nsbjax.environments.paths.base import Path
from nsbjax.environments.paths.pieces import Pieces, finite_points, merged
from nsbjax.numerics.batches import map_rows


class Mapped(Path):
    """`function(shared, point)` for each point of `source`, with no table."""

    source: Path
    function: Callable[[Any, jax.Array], jax.Array] = eqx.field(static=True)
    shared: Any
    dim: int = eqx.field(static=True)

    def at(self, t: jax.Array) -> jax.Array:
        return self.function(self.shared, self.source.at(t))

    def points_in(self, rounds: np.ndarray) -> np.ndarray:
        return self._images(rounds, self.source.points_in(rounds))

    def piece_blocks(self, horizon: int) -> Iterator[Pieces]:
        blocks = self.source.piece_blocks(horizon)
        return merged((starts, self._images(starts, points)) for starts, points in blocks)

    def _images(self, rounds: np.ndarray, points: np.ndarray) -> np.ndarray:
        images = map_rows(self.function, self.shared, points, most=65536)
        return finite_points("The minimiser", rounds, images)
