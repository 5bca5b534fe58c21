"""The three forms that a JAX array takes in a kernel. Each gives an element for an index.

A small array is `Unrolled`: a value for each element, which LLVM keeps in registers. A large one
is `Stored` in memory, or is an `ElementFormula` that is evaluated inside whichever loop needs it.
"""

import abc
import dataclasses
import functools
import math
from collections.abc import Callable, Iterable, Sequence
from typing import Any

import jax
import numpy as np

from nsbjax.compiler.builder import Builder
from nsbjax.compiler.errors import UnsupportedError
from nsbjax.compiler.ir import U64, Block, Buffer, Table, Value
from nsbjax.compiler.jaxprs import is_key_type
from nsbjax.compiler.storage import AS_IN_JAX, Placement
from nsbjax.compiler.strips import has_strips, store_all
from nsbjax.compiler.teams import turned_copy

Shape = tuple[int, ...]
Index = tuple[Value, ...]
"""An int64 for each axis. Whoever makes one keeps it within bounds."""

MAX_UNROLLED_AXIS = 24
_MAX_TURNED = 2**22  # A larger table is more likely to be read once, a row in each round.
_MAX_UNROLLED_SIZE = 128


class RetryError(Exception):
    """A short cut proved unsafe, as when an array is needed after it was overwritten in place.

    The lowering starts again with this `precaution`, which is usually the equation that wrote.
    """

    def __init__(self, precaution: Any) -> None:
        self.precaution = precaution


def is_small(shape: Sequence[int]) -> bool:
    size = math.prod(shape)
    return not size or (size <= _MAX_UNROLLED_SIZE and max(shape, default=0) <= MAX_UNROLLED_AXIS)


def element_type(dtype: Any) -> np.dtype:
    """The IR's dtype for a JAX one. A random key's two words make one uint64."""
    if is_key_type(dtype):
        if dtype != jax.random.key_dtype("threefry2x32"):
            raise UnsupportedError(f"only threefry keys are implemented, not {dtype}")
        return U64
    dtype = np.dtype(dtype)
    if dtype.kind not in "biu" and dtype.name not in ("float32", "float64"):
        raise UnsupportedError(f"{dtype} is not implemented")
    return dtype


def flat_index(builder: Builder, shape: Shape, index: Index) -> Value:
    """The position in row-major order."""
    position = builder.index(0)
    for length, i in zip(shape, index, strict=True):
        position = position * length + i
    return position


@dataclasses.dataclass(frozen=True, eq=False)
class Array(abc.ABC):
    """`block` is the outermost one in which all that it depends on exists."""

    dtype: np.dtype
    shape: Shape
    block: Block

    @property
    def size(self) -> int:
        return math.prod(self.shape)

    @abc.abstractmethod
    def at(self, index: Index) -> Value: ...

    def item(self) -> Value:
        """Of a scalar."""
        return self.at(())

    @property
    def cost(self) -> float:
        """Roughly the instructions that `at` adds, not counting a load."""
        return 0

    @property
    def sources(self) -> frozenset[Buffer]:
        """The buffers that `at` reads."""
        return frozenset()


@dataclasses.dataclass(frozen=True, eq=False)
class Unrolled(Array):
    values: np.ndarray
    _copies: list[Buffer] = dataclasses.field(default_factory=list, init=False)

    @classmethod
    def of(
        cls, builder: Builder, dtype: np.dtype, shape: Shape, values: Sequence[Value]
    ) -> "Unrolled":
        blocks = [builder.root, *(value.block for value in values)]
        boxed = np.fromiter(values, object, len(values)).reshape(shape)
        return cls(dtype, shape, max(blocks, key=lambda block: block.depth), boxed)

    @classmethod
    def scalar(cls, value: Value) -> "Unrolled":
        return cls.of(value.builder, value.dtype, (), [value])

    def at(self, index: Index) -> Value:
        candidates = _candidates(self.values, index)
        if isinstance(candidates, Value):
            return candidates
        builder = index[0].builder
        # For a team, a row's number is the same in all the lanes, so it is as cheap as an address.
        if not has_strips(builder, len(set(candidates.flat))):
            return choose(self.values, index)
        if not self._copies or not builder.sees(self._copies[-1].scope):
            with builder.within(block := builder.outermost([self.block])):
                self._copies.append(Buffer(self.dtype, self.size, block, block))
                positions = list(map(builder.index, range(self.size)))
                store_all(builder, self._copies[-1], positions, self.values)
        copy = self._copies[-1]
        return builder.load(copy, flat_index(builder, self.shape, index), copy.scope)


@dataclasses.dataclass(frozen=True, eq=False)
class Stored(Array):
    """The contents of `memory` after its first `version` overwrites."""

    builder: Builder
    memory: Table | Buffer
    placement: Placement = AS_IN_JAX
    version: int = 0

    def at(self, index: Index) -> Value:
        builder, memory = self.builder, self.memory
        if isinstance(memory, Buffer):
            self.require_current()
            memory.readers.add(builder.sweep)
        stored, index = self._along_lanes(index)
        if isinstance(stored.memory, Table):
            return builder.lookup(stored.memory, stored.position(index))
        return builder.load(stored.memory, stored.position(index), unchanged_since=self.block)

    def position(self, index: Index) -> Value:
        builder, padding = self.builder, self.placement.padding
        extents, index = self.placement.extents(self.shape), self.placement.ordered(index)
        position = flat_index(builder, extents, index)
        if padding and index[-1].position == (builder.lane, extents[-1] - builder.team):
            assert isinstance(self.memory, Buffer)
            self.memory.line_ends[position] = builder.team - padding
        return position

    def _along_lanes(self, index: Index) -> tuple["Stored", Index]:
        """A turned copy and its index, if a team reads elements that lie apart and never change."""
        builder, placement = self.builder, self.placement
        shape, ordered = placement.extents(self.shape), placement.ordered(index)
        axes = [axis for axis, i in enumerate(ordered) if i.in_lane]
        is_fixed = self.block is builder.root and self.size <= _MAX_TURNED
        if len(axes) != 1 or not is_fixed or math.prod(shape[axes[0] + 1 :]) == 1:
            return self, index
        order = [*(axis for axis in range(len(shape)) if axis not in axes), *axes]
        turned = tuple(shape[axis] for axis in order)
        padding = builder.storage.padding(turned, builder.team)
        memory = turned_copy(builder, self.memory, shape, axes[0], padding)
        copy = Stored(self.dtype, turned, self.block, builder, memory, Placement(padding=padding))
        return copy, tuple(ordered[axis] for axis in order)

    def require_current(self) -> None:
        if isinstance(self.memory, Buffer) and len(self.memory.writers) > self.version:
            raise RetryError(self.memory.writers[self.version])

    @property
    def sources(self) -> frozenset[Buffer]:
        return frozenset([self.memory] if isinstance(self.memory, Buffer) else [])


@dataclasses.dataclass(frozen=True, eq=False)
class ElementFormula(Array):
    """`element(index, *operands)`.

    It is rounded as if it were stored, unless it is a `product` that an addition may absorb.
    """

    builder: Builder
    element: Callable[..., Value]
    operands: Sequence[Array]
    own_cost: float
    product: bool
    _known: dict[Index, Value] = dataclasses.field(default_factory=dict)

    def at(self, index: Index) -> Value:
        value = self._known.get(index)
        if value is None or not self.builder.sees(value.block):
            value = self.element(index, *self.operands)
            value = self._known[index] = value if self.product else value.rounded()
        return value

    def rounded(self) -> "ElementFormula":
        return dataclasses.replace(self, product=False, _known={}) if self.product else self

    @functools.cached_property
    def cost(self) -> float:
        return cost_of([self])

    @functools.cached_property
    def sources(self) -> frozenset[Buffer]:
        return frozenset().union(*(operand.sources for operand in self.operands))


def cost_of(arrays: Iterable[Array]) -> float:
    """Of an element of each. A formula that several of them use counts once."""
    formulas, pending = set(), list(arrays)
    while pending:
        if isinstance(array := pending.pop(), ElementFormula) and array not in formulas:
            formulas.add(array)
            pending += array.operands
    return sum(formula.own_cost for formula in formulas)


def _candidates(values: np.ndarray, index: Index) -> Any:
    return values[tuple(i.data if i.is_constant else slice(None) for i in index)]


def choose(values: np.ndarray, index: Index) -> Value:
    """`values[index]`, by selection along each axis whose index is not a constant."""
    remaining = _candidates(values, index)
    unknown = tuple(i for i in index if not i.is_constant)
    if not unknown:
        return remaining
    candidates = [choose(row, unknown[1:]) for row in remaining] if unknown[1:] else list(remaining)
    i, bit = narrowest(unknown[0]), 1
    while len(candidates) > 1:  # Each bit of the index halves the candidates.
        clear = (i & bit).eq(0)
        pairs = zip(candidates[::2], candidates[1::2], strict=False)
        unpaired = candidates[-1:] if len(candidates) % 2 else []
        candidates, bit = [clear.where(even, odd) for even, odd in pairs] + unpaired, 2 * bit
    return candidates[0]


def narrowest(i: Value) -> Value:
    """An index as it was before it became an int64, which fills twice the registers."""
    return i.args[0] if i.op == "convert" else i
