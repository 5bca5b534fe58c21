"""Where an array's elements lie in its buffer. This changes only the speed."""

import enum
import math
from collections.abc import Sequence
from typing import Any, NamedTuple

_MAX_PADDED = 2**18  # A larger array is more likely to be a record, which must end up dense.


class Placement(NamedTuple):
    """A *line* is a run along the last axis, or along the first if the array is `by_columns`."""

    by_columns: bool = False
    padding: int = 0  # After each line.

    def ordered(self, axes: Sequence[Any]) -> tuple[Any, ...]:
        """A shape or an index, with the axis of the lines last."""
        return tuple(axes[::-1] if self.by_columns else axes)

    def extents(self, shape: Sequence[int]) -> tuple[int, ...]:
        """The shape in memory."""
        shape = self.ordered(shape)
        return (*shape[:-1], shape[-1] + self.padding) if self.padding else shape


AS_IN_JAX = Placement()


class Storage(enum.Enum):
    """How a team keeps the arrays that it makes."""

    DENSE = "as JAX does"
    PADDED = "with each long line padded to whole vectors, which are then aligned"
    BY_COLUMNS = "padded, and tall matrices a column at a time"

    def turns(self, shape: Sequence[int], team: int) -> bool:
        is_tall = len(shape) == 2 and shape[0] > shape[1] > 1
        return self is Storage.BY_COLUMNS and is_tall and shape[0] >= team

    def padding(self, shape: Sequence[int], team: int) -> int:
        """For lines along the last axis."""
        has_lines = len(shape) > 1 and shape[-1] < math.prod(shape) <= _MAX_PADDED
        is_padded = self is not Storage.DENSE and has_lines and shape[-1] > team
        return -shape[-1] % team if is_padded else 0

    def placement(self, shape: Sequence[int], team: int) -> Placement:
        turned = self.turns(shape, team)
        return Placement(turned, self.padding(shape[::-1] if turned else shape, team))
