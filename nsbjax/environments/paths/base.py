"""What every path provides."""

import abc
from collections.abc import Iterator
from typing import TYPE_CHECKING, Any, ClassVar, NamedTuple

import equinox as eqx
import jax
import jax.numpy as jnp
import numpy as np

from nsbjax.core.settings import Settings, modules_in
from nsbjax.core.tracing import Trace, traced
from nsbjax.core.tracing.fingerprint import array_digest
from nsbjax.core.tracing.jaxprs import arrays_made
from nsbjax.core.tracing.traces import remembered
from nsbjax.environments.paths.pieces import Pieces, finite_points, merged
from nsbjax.environments.paths.survey import Survey, survey
from nsbjax.numerics.batches import map_rows

MAX_NUMBERS = 10**8  # In a path's table, which is then 800 MB.
_BLOCK = 2**19  # Numbers in the largest array that is made while points are listed.
_LONG = 10**7  # Numbers in a path whose survey is remembered: `.tuned` asks for several.


class Position(NamedTuple):
    """Where a path is. An environment's world has these two fields, to carry it between rounds."""

    theta: jax.Array  # [d]
    hidden: Any = ()  # Whatever else a seed's own path must remember.


class Path(Settings):
    """A point of dimension `dim` for each round. What takes a horizon runs on the host.

    A subclass needs only `dim` and `at`. The rest is measured from the points of all the rounds,
    a block at a time, unless the subclass knows a formula.
    """

    if TYPE_CHECKING:  # Type checkers take an AbstractVar for a field.

        @property
        def dim(self) -> int: ...

    else:
        dim: eqx.AbstractVar[int]

    per_seed: ClassVar[bool] = False  # Whether each seed meets its own draw.
    _drawn = False  # Whether it is one random draw, which all seeds share.

    @abc.abstractmethod
    def at(self, t: jax.Array) -> jax.Array:
        """The point in round `t`, an int32 counted from 0."""

    def first_position(self, key: jax.Array) -> Position:
        return Position(self.at(jnp.int32(0)))

    def next_position(self, key: jax.Array, world: Any, t: jax.Array) -> Position:
        return Position(self.at(t))

    def piece(self, t: jax.Array, hidden: Any) -> jax.Array:
        """A number from 0 that is the same only in rounds with the same point."""
        return t

    def points(self, horizon: int) -> np.ndarray:
        """Every round's point, [horizon, d], in float64."""
        self.check_horizon(horizon)
        return np.ascontiguousarray(self.points_in(np.arange(horizon)))

    def points_in(self, rounds: np.ndarray) -> np.ndarray:
        """The points [n, d] in `rounds` [n], in float64."""
        widest = max([self.dim, *(array.size for array in arrays_made(self._code.jaxpr))])
        points = map_rows(_at, self, np.asarray(rounds, np.int32), most=_BLOCK // widest)
        # NumPy is slow along a short last axis, unless that is the outer one in memory.
        return finite_points(type(self).__name__, rounds, np.asfortranarray(points, np.float64))

    def pieces(self, horizon: int) -> Pieces:
        """The first round [n] and the point [n, d] of each stretch in which the path is still."""
        self._require_listable(horizon, self.dim)
        first, *later = self.piece_blocks(horizon)
        starts, points = zip(first, *((s[1:], p[1:]) for s, p in later), strict=True)
        return np.concatenate(starts), np.concatenate(points)

    def piece_blocks(self, horizon: int) -> Iterator[Pieces]:
        """`pieces` in blocks, each of which starts with the last piece of the one before."""
        step = max(1, _BLOCK // self.dim - 1)
        blocks = (
            np.arange(t, min(t + step + 1, horizon)) for t in range(0, horizon - 1 or 1, step)
        )
        return merged((rounds, self.points_in(rounds)) for rounds in blocks)

    def piece_count(self, horizon: int) -> int:
        """The number of stretches in which the path is still."""
        return self._survey(horizon).pieces

    def length(self, horizon: int) -> float:
        """The sum of the distances between consecutive rounds' points."""
        return self._survey(horizon).length

    def mean_point(self, horizon: int) -> np.ndarray:
        """The point averaged over the rounds."""
        return self._survey(horizon).mean.copy()

    def changes(self, horizon: int) -> np.ndarray | None:
        """The rounds in which the point jumps, or None if it moves in all of them."""
        if (pieces := self.piece_count(horizon)) in (1, horizon):
            return np.zeros(0, int) if pieces == 1 else None
        self._require_listable(horizon, 1)
        return np.concatenate([starts[1:] for starts, _ in self.piece_blocks(horizon)])

    def outline(self, horizon: int) -> np.ndarray:
        """Points [n, d] of the path that reach as far as it does in every direction."""
        return self.pieces(horizon)[1]

    def outline_blocks(self, horizon: int) -> Iterator[np.ndarray]:
        """`outline` in blocks, which may overlap."""
        if self._knows_outline:
            return iter([self.outline(horizon)])
        return (points for _, points in self.piece_blocks(horizon))

    def extremes(self, horizon: int) -> np.ndarray:
        """A few points [n, d] that reach as far as the path does in norm and along each axis."""
        return (
            self.outline(horizon) if self._knows_outline else self._survey(horizon).extremes.copy()
        )

    def check_horizon(self, horizon: int) -> None:
        """Raise ValueError if the path ends before `horizon` rounds."""

    @property
    def _knows_outline(self) -> bool:
        return type(self).outline is not Path.outline

    @property
    def _code(self) -> Trace:
        """The trace of `at`, with the user's code as it is now."""
        return traced(_at, self, np.int32(0))

    def _survey(self, horizon: int) -> Survey:
        def measure() -> Survey:
            return survey(self.piece_blocks(horizon), horizon)

        if horizon * self.dim <= _LONG:
            return measure()
        arrays = filter(eqx.is_array, jax.tree.leaves(self))
        return remembered((self._code, horizon, *map(array_digest, arrays)), measure)

    def _require_listable(self, horizon: int, width: int) -> None:
        if horizon * width > MAX_NUMBERS and self.piece_count(horizon) * width > MAX_NUMBERS:
            raise ValueError(
                f"{type(self).__name__} has {self.piece_count(horizon):,} pieces within the "
                f"horizon, and this needs a list of them, of at most {MAX_NUMBERS:,} numbers"
            )


def _at(path: Path, t: jax.Array) -> jax.Array:
    return path.at(t)


def shares_one_draw(env: Any) -> bool:
    """Whether all seeds meet one draw of a random path, so an interval is for that draw alone."""
    return any(isinstance(part, Path) and part._drawn for part in modules_in(env))
