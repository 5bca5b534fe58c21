"""A small typed program over scalars, as one lane sees it.

Pure values form a graph and have no order: the printer emits each when it is first needed.
Only what touches a buffer, and control flow, are statements in a block.
"""

from __future__ import annotations

import dataclasses
from typing import Any, NamedTuple

import numpy as np

BOOL, I32, I64, U32, U64, F32, F64 = map(np.dtype, ("?", "i4", "i8", "u4", "u8", "f4", "f8"))


class Subscript(NamedTuple):
    """An index, as a value and a constant that is added to it."""

    base: Value | None
    offset: int

    def may_equal(self, other: Subscript) -> bool:
        return self.base is not other.base or self.offset == other.offset

    def moved(self, by: int) -> Subscript:
        return Subscript(self.base, self.offset + by)


class Value:
    """One scalar. `data` is a constant's number, or the memory that a read comes from.

    The operators ask its `Builder` for new values; a Python number takes the other operand's dtype.
    """

    __slots__ = ("args", "block", "builder", "data", "dtype", "in_lane", "op")
    __array_ufunc__ = None  # So that `numpy_number * value` comes here.

    def __init__(
        self, builder: Any, block: Block, op: str, args: tuple, dtype: np.dtype, data: Any
    ) -> None:
        self.builder, self.block, self.op = builder, block, op
        self.args: tuple[Value, ...] = args
        self.dtype, self.data = dtype, data
        # Made from a team's lane number.
        self.in_lane: bool = op != "from_lane" and any(arg.in_lane for arg in args)

    @property
    def is_constant(self) -> bool:
        return self.op == "constant"

    @property
    def position(self) -> Subscript:
        """Of an index. The builder moves every constant that is added to the outside."""
        if self.op == "add" and self.args[1].is_constant:
            return Subscript(self.args[0], int(self.args[1].data))
        return Subscript(None, int(self.data)) if self.is_constant else Subscript(self, 0)

    def like(self, number: Any) -> Value:
        """`number` as a value of this dtype."""
        return number if isinstance(number, Value) else self.builder.constant(number, self.dtype)

    def apply(self, op: str, *others: Any) -> Value:
        return self.builder.apply(op, self, *map(self.like, others))

    def to(self, dtype: np.dtype) -> Value:
        """Convert the number. A float outside an integer dtype's range gives garbage."""
        return self if dtype == self.dtype else self.builder.apply("convert", self, dtype=dtype)

    def view(self, dtype: np.dtype) -> Value:
        """Keep the bits."""
        return self if dtype == self.dtype else self.builder.apply("bitcast", self, dtype=dtype)

    def rounded(self) -> Value:
        """The number as computed: a product will not be fused into a later addition."""
        return self.apply("rounded") if self.op == "mul" and self.dtype.kind == "f" else self

    def where(self, if_true: Any, if_false: Any) -> Value:
        typed = if_true if isinstance(if_true, Value) else if_false
        return self.builder.apply(
            "select", self, typed.like(if_true), typed.like(if_false), dtype=typed.dtype
        )

    def exchanged(self, distance: int) -> Value:
        """As it is in the lane whose number differs by this bit."""
        return self._moved("exchange", self.builder.index(distance))

    def from_lane(self, lane: int) -> Value:
        """As it is in that lane, for all of them."""
        return self._moved("from_lane", self.builder.index(lane))

    def _moved(self, op: str, by: Value) -> Value:
        return self if self.is_constant else self.builder.apply(op, self, by)

    def clamp(self, low: Any, high: Any) -> Value:
        """NaN stays NaN."""
        raised = (self < low).where(low, self)
        return (raised > high).where(high, raised)

    def eq(self, other: Any) -> Value:
        return self.apply("eq", other)

    def is_nan(self) -> Value:
        return self.apply("unordered", self)

    def __add__(self, other: Any) -> Value:
        return self.apply("add", other)

    def __radd__(self, other: Any) -> Value:
        return self.like(other) + self

    def __sub__(self, other: Any) -> Value:
        return self.apply("sub", other)

    def __rsub__(self, other: Any) -> Value:
        return self.like(other) - self

    def __mul__(self, other: Any) -> Value:
        return self.apply("mul", other)

    def __rmul__(self, other: Any) -> Value:
        return self.like(other) * self

    def __truediv__(self, other: Any) -> Value:
        return self.apply("div", other)

    def __rtruediv__(self, other: Any) -> Value:
        return self.like(other) / self

    def __neg__(self) -> Value:
        return self.apply("neg") if self.dtype.kind == "f" else 0 - self

    def __abs__(self) -> Value:
        return self.apply("abs") if self.dtype.kind == "f" else (self < 0).where(-self, self)

    def __and__(self, other: Any) -> Value:
        return self.apply("and", other)

    def __or__(self, other: Any) -> Value:
        return self.apply("or", other)

    def __xor__(self, other: Any) -> Value:
        return self.apply("xor", other)

    def __invert__(self) -> Value:
        return self ^ ~np.zeros((), self.dtype)

    def __lshift__(self, other: Any) -> Value:
        return self.apply("shift_left", other)

    def __rshift__(self, other: Any) -> Value:
        """Arithmetic for a signed dtype, logical for an unsigned one."""
        return self.apply("shift_right", other)

    def __lt__(self, other: Any) -> Value:
        return self.apply("lt", other)

    def __le__(self, other: Any) -> Value:
        return self.apply("le", other)

    def __gt__(self, other: Any) -> Value:
        return self.like(other) < self

    def __ge__(self, other: Any) -> Value:
        return self.like(other) <= self

    def __bool__(self) -> bool:
        raise TypeError("a kernel's value is not known while it is being compiled")


@dataclasses.dataclass(eq=False)
class Block:
    """Statements that run in order. `floor` is the outermost block that its values may move to."""

    depth: int
    floor: Block | None
    statements: list[Statement] = dataclasses.field(default_factory=list)
    guarded: Block | None = None  # For a loop's test: its body.
    lockstep: bool = False  # Whether it does the same to a few elements of an array.
    spread: bool = False  # Whether the lanes of a team are each at an element of their own.
    live: int = 0  # If set, the lanes from this one on are past the end of their arrays.
    ahead: set[Value] = dataclasses.field(default_factory=set)  # What is for a loop's next pass.
    fills: list[Fill] = dataclasses.field(default_factory=list)


class Fill(NamedTuple):
    """Statements of a block, as it was lowered, that write each element of some buffers once."""

    places: range
    buffers: list[Buffer]


@dataclasses.dataclass(eq=False)
class Table:
    """Read-only memory: an argument of the kernel, or a constant that is built into it.

    With `selector`, the argument holds one table for each row or column, and that picks it.
    """

    dtype: np.dtype
    size: int
    selector: Value | None = None
    contents: np.ndarray | None = None


@dataclasses.dataclass(eq=False)
class Buffer:
    """Memory of which each lane has its own, and whose contents last for one run of `scope`.

    `owner` is the block that may overwrite it, and `writers` lists who has done so. `form` is equal
    for buffers that keep each element in the same place. `readers` has the builder's sweeps that
    read it. `line_ends` has the positions of a team's last vectors in padded lines, with their
    numbers of elements.
    """

    dtype: np.dtype
    size: int
    scope: Block
    owner: Block
    form: Any = None
    writers: list[Any] = dataclasses.field(default_factory=list)
    readers: set[int] = dataclasses.field(default_factory=set)
    line_ends: dict[Value, int] = dataclasses.field(default_factory=dict)


@dataclasses.dataclass(eq=False)
class Tape:
    """A number for each pass of a loop, which a CPU's thread keeps from one group to the next."""

    dtype: np.dtype
    size: int


@dataclasses.dataclass(eq=False)
class Load:
    buffer: Buffer
    result: Value

    @property
    def index(self) -> Value:
        return self.result.args[0]


@dataclasses.dataclass(eq=False)
class Store:
    buffer: Buffer
    index: Value
    value: Value


class Count(NamedTuple):
    counter: Value
    first: Value
    limit: Value
    step: int


@dataclasses.dataclass(eq=False)
class Loop:
    """carried = initial; while condition: carried = following; results = carried."""

    initial: list[Value]
    carried: list[Value]
    test: Block
    condition: Value
    body: Block
    following: list[Value]
    results: list[Value]
    over_array: bool = False  # Whether it only goes along an axis.

    def carry(self, value: Value, first: Value, then: Value) -> None:
        """One more value, which nothing reads after the loop."""
        unread = Value(value.builder, value.builder.root, "parameter", (), value.dtype, None)
        self.carried.append(value)
        self.initial.append(first)
        self.following.append(then)
        self.results.append(unread)

    @property
    def count(self) -> Count | None:
        """If a constant step takes a counter up to a limit."""
        if self.condition.op != "lt" or self.condition.args[0] not in self.carried:
            return None
        counter, limit = self.condition.args
        if counter.dtype.kind not in "iu":
            return None
        place = self.carried.index(counter)
        base, step = self.following[place].position
        rises = base is counter and step > 0
        return Count(counter, self.initial[place], limit, step) if rises else None

    @property
    def passes(self) -> int | None:
        """How often the body runs, if that is a constant."""
        if (count := self.count) and count.first.is_constant and count.limit.is_constant:
            return len(range(count.first.data, count.limit.data, count.step))
        return None


@dataclasses.dataclass(eq=False)
class Branch:
    """results = the values of the first arm if `condition`, and otherwise of the second."""

    condition: Value
    arms: list[tuple[Block, list[Value]]]
    results: list[Value]


Statement = Load | Store | Loop | Branch


@dataclasses.dataclass(eq=False)
class Program:
    """What runs for each (row, column). Lanes that run together share their row."""

    body: Block
    row: Value
    column: Value
    lane: Value  # Its number within the team.
    team: int  # How many lanes share a call, or 0 if each has its own.
    inputs: list[Table]
    outputs: list[Buffer]

    def pads(self, memory: Table | Buffer) -> bool:
        """Whether a team's vector may reach past its end. The caller's memory has no such room."""
        return memory not in self.inputs and memory not in self.outputs
