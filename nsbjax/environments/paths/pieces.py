"""The stretches of rounds in which a path is still."""

from collections.abc import Iterable, Iterator

import numpy as np

Pieces = tuple[np.ndarray, np.ndarray]  # Each one's first round [n] and point [n, d].


def finite_points(name: str, rounds: np.ndarray, points: np.ndarray) -> np.ndarray:
    """`points`, or a ValueError that names the first of `rounds` in which one is not finite."""
    if not (finite := np.isfinite(points)).all():
        raise ValueError(f"{name} is not finite in round {rounds[finite.all(axis=1).argmin()]}")
    return points


def without_repeats(starts: np.ndarray, points: np.ndarray) -> Pieces:
    moved = np.append(True, np.any(points[1:] != points[:-1], axis=1))
    return (starts, points) if moved.all() else (starts[moved], points[moved])


def merged(blocks: Iterable[Pieces]) -> Iterator[Pieces]:
    """`without_repeats` across blocks, each of which starts with the end of the one before."""
    latest = 0
    for block in blocks:
        starts, points = without_repeats(*block)
        starts = np.append(latest, starts[1:])
        yield starts, points
        latest = starts[-1]
