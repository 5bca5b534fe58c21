"""Evaluating a path on the host, in float64 and a block of rounds at a time."""

import math
from collections.abc import Hashable, Iterator
from typing import Any

import equinox as eqx
import jax
import numpy as np
from jax.extend.core import jaxpr_as_fun

from nsbjax.core.tracing import Trace, traced
from nsbjax.core.tracing.fingerprint import array_digest
from nsbjax.core.tracing.jaxprs import equations
from nsbjax.environments.paths.pieces import Pieces, finite_points

_BLOCK = 2**19  # Numbers in the largest array that a block's evaluation makes.


class Sampler:
    """`path.at` as it is now, for about `rounds` rounds. It serves one pass, and is not stored.

    Attributes:
        size: the rounds in a block.
    """

    def __init__(self, path: Any, rounds: int) -> None:
        self._name = type(path).__name__
        self._arrays = list(filter(eqx.is_array, jax.tree.leaves(path)))
        self.size = max(2, min(2 ** (rounds - 1).bit_length(), _BLOCK // path.dim))
        self._trace = _trace(path, self.size)
        if (widest := _widest(self._trace)) > 4 * _BLOCK:
            self.size = max(2, self.size * _BLOCK // widest)
            self._trace = _trace(path, self.size)

    @property
    def identity(self) -> Hashable:
        """Equal only for samplers that give the same points."""
        return self._trace, *map(array_digest, self._arrays)

    def __call__(self, rounds: np.ndarray) -> np.ndarray:
        """The points [n, d] in `rounds` [n]."""
        starts = range(0, len(rounds), self.size)
        blocks = [self._block(rounds[start : start + self.size]) for start in starts]
        return blocks[0] if len(blocks) == 1 else np.concatenate(blocks)

    def every_round(self, horizon: int) -> Iterator[Pieces]:
        """Rounds and their points in blocks, each of which starts with the last one's end."""
        for start in range(0, max(horizon - 1, 1), self.size - 1):
            rounds = np.arange(start, min(start + self.size, horizon))
            yield rounds, self._block(rounds)

    def _block(self, rounds: np.ndarray) -> np.ndarray:
        padded = np.pad(rounds.astype(np.int32), (0, self.size - len(rounds)), "edge")
        # Not compiled as a whole, which each new path would pay for.
        with jax.enable_x64(True), jax.core.eval_context():
            (columns,) = jaxpr_as_fun(self._trace.jaxpr)(*self._arrays, padded)
        return finite_points(self._name, rounds, np.asarray(columns, np.float64).T[: len(rounds)])


def _trace(path: Any, size: int) -> Trace:
    with jax.enable_x64(True):
        return traced(_columns, path, jax.ShapeDtypeStruct((size,), np.int32))


def _columns(path: Any, rounds: jax.Array) -> jax.Array:
    """[d, n], since NumPy is slow along a short last axis."""
    return jax.vmap(path.at, out_axes=1)(rounds)


def _widest(trace: Trace) -> int:
    made = (variable.aval for equation in equations(trace.jaxpr) for variable in equation.outvars)
    return max((math.prod(getattr(aval, "shape", ())) for aval in made), default=0)
