"""What `.tuned` asks of a path, from one pass over it in bounded memory."""

from collections.abc import Iterable
from typing import NamedTuple

import numpy as np

from nsbjax.core.vectors import length_along
from nsbjax.environments.paths.pieces import Pieces


class Survey(NamedTuple):
    length: float
    pieces: int
    mean: np.ndarray
    extremes: np.ndarray


def survey(blocks: Iterable[Pieces], horizon: int) -> Survey:
    """From a path's `piece_blocks`."""
    length, pieces, of_earlier_pieces = 0.0, 1, np.zeros(1)
    extremes: list[np.ndarray] = []
    for starts, points in blocks:
        length += length_along(points)
        pieces += len(starts) - 1
        shares = np.diff(starts, append=horizon) / horizon  # As if the block were the last.
        mean = of_earlier_pieces + shares @ points
        of_earlier_pieces = of_earlier_pieces + shares[:-1] @ points[:-1]
        extremes = [_extremes(np.concatenate([*extremes, _extremes(points)]))]
    return Survey(length, pieces, mean, *extremes)


def _extremes(points: np.ndarray) -> np.ndarray:
    longest = np.linalg.norm(points, axis=1).argmax()
    return points[np.unique([*points.argmin(axis=0), *points.argmax(axis=0), longest])]
