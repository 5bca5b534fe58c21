"""Chooses each array's form: what is unrolled, what is fused into a loop, and what is stored.

These choices set the speed and the size of the code. None that depends on how often an array is
used, or on which loop it is in, may change its rounding, or recording more of a run would change
the run.
"""

import dataclasses
import math
from collections.abc import Callable, Sequence
from typing import Any

import jax
import numpy as np

from nsbjax.compiler.arrays import (
    Array,
    ElementFormula,
    RetryError,
    Shape,
    Stored,
    Unrolled,
    cost_of,
    element_type,
    is_small,
)
from nsbjax.compiler.builder import Builder
from nsbjax.compiler.errors import UnsupportedError
from nsbjax.compiler.ir import BOOL, U64, Buffer, Table, Value
from nsbjax.compiler.jaxprs import is_key_type
from nsbjax.compiler.loops import SHORT_AXIS, all_indices
from nsbjax.compiler.partial_arrays import Draft, StoredDraft, UnrolledDraft
from nsbjax.compiler.storage import AS_IN_JAX

VIEW = 0.125
"""The cost of only rearranging elements. It is above 0 so that a chain of views has an end."""

MAX_SELECTED = 32
"""A larger array goes to memory when it is updated at an index that is not a constant."""

_CHEAP = 2.5  # Repeating this much work is no slower than a store and a load.
_EXCERPT = 4  # An array is one if it is so many times smaller than its source.
_GLANCE = 16  # So small a part of an array is better computed again than stored with the rest.
_MAX_FOLDED_COST = 12
_MAX_FORMULA_COST = 96
_MAX_UNROLLED_COST = 1024  # Of a whole array.
_MAX_SPECULATIVE_SIZE = 2**16  # A larger formula may be a view of data that all lanes share.
_MAX_LOADED_VIEW = 100
_MAX_CONSTANT_BYTES = 2**24


@dataclasses.dataclass
class Lessons:
    """What one attempt at lowering a function has taught the next."""

    precautions: set[Any] = dataclasses.field(default_factory=set)
    worth_storing: set[int] | None = None  # At first, every shared array that is not cheap.
    expansions: dict[int, Any] = dataclasses.field(default_factory=dict)


def _is_in_buffer(operands: Sequence[Array]) -> bool:
    return len(operands) == 1 and isinstance(operands[0], Stored) and bool(operands[0].sources)


def _blaming(lesson: Any, element: Callable[..., Value]) -> Callable[..., Value]:
    def blamed(*arguments: Any) -> Value:
        try:
            return element(*arguments)
        except RetryError:
            raise RetryError(lesson) from None

    return blamed


class Planner:
    """Makes arrays for the equation `equation`.

    JAX arrays are immutable, but copying a ring buffer in every round would cost more than the
    round. So an update overwrites its operand, unless its equation is in `precautions`. If the old
    contents turn out to be needed, `RetryError` says which equation to add before a retry.
    If only an excerpt is needed, such as a row, it is that which is copied.
    """

    def __init__(self, builder: Builder, lessons: Lessons) -> None:
        self.builder = builder
        self.equation: Any = None
        self._lessons = lessons
        self._copies: dict[Array, Stored] = {}
        self._shares = 0  # Numbers the calls of `shared`, which are the same in every attempt.
        self._shared: dict[int, tuple[Any, int]] = {}  # The buffer and the sweep that filled it.

    def constant(self, value: Any) -> Array:
        if isinstance(value, jax.core.Tracer):
            raise UnsupportedError("a traced value is closed over; pass it as a field")
        if is_key_type(getattr(value, "dtype", bool)):
            element_type(value.dtype)
            with jax.ensure_compile_time_eval():
                words = np.asarray(jax.random.key_data(value)).astype(U64)
            value = words[..., 0] << np.uint64(32) | words[..., 1]
        value = np.asarray(value)
        dtype = element_type(value.dtype)
        if value.ndim == 0:
            return Unrolled.scalar(self.builder.constant(value, dtype))
        if value.nbytes > _MAX_CONSTANT_BYTES:
            raise UnsupportedError("a very large array is closed over; pass it as a field")
        return self.table(Table(dtype, value.size, contents=value.ravel()), value.shape)

    def table(self, table: Table, shape: Shape) -> Stored:
        return Stored(table.dtype, shape, self.builder.root, self.builder, table)

    def derive(
        self,
        dtype: np.dtype,
        shape: Shape,
        element: Callable[..., Value],
        operands: Sequence[Array],
        *,
        cost: float,
        reads: int = 1,
        copies: int = 1,
        product: bool = False,
        in_turn: bool = False,
    ) -> Array:
        """The array of `element(index, *operands)`, made outside every loop that allows it.

        An element costs `cost`, and takes `reads` elements of each operand, whose code it writes
        out `copies` times. It must use no value but the operands'. A team takes elements
        `in_turn` if it had better share the reads of each, which would otherwise be gathers.
        """
        builder, size = self.builder, math.prod(shape)
        with builder.within(builder.outermost(operand.block for operand in operands)):
            product |= cost == VIEW and any(getattr(x, "product", False) for x in operands)
            operands = [self._prepared(operand, size, reads) for operand in operands]
            cost += (copies - 1) * cost_of(operands)
            among_small = all(is_small(operand.shape) for operand in operands)
            affordable = size * (cost + cost_of(operands)) <= _MAX_UNROLLED_COST and (
                among_small or reads == 1
            )
            # Loading all of a view would only lead to storing it again.
            in_place = cost == VIEW and size > _MAX_LOADED_VIEW and _is_in_buffer(operands)
            must_store = is_small(shape) and not in_place
            if must_store and (size <= SHORT_AXIS or affordable):
                # The columns of a narrow matrix are each small, but together they are all of it.
                whole = max((operand.size for operand in operands), default=0)
                is_few = size <= SHORT_AXIS or size * _GLANCE <= whole
                with builder.glancing(reads == 1 and is_few):
                    values = [element(index, *operands) for index in all_indices(builder, shape)]
                if not among_small:
                    values = [value.rounded() for value in values]
                return Unrolled.of(builder, dtype, shape, values)
            operands = [self.indexable(operand) for operand in operands]
            formula = ElementFormula(
                dtype, shape, builder.block, builder, element, operands, cost, product
            )
            if in_turn and builder.team:
                return self._stored_in_turn(formula)
            return self.stored(formula) if must_store else self._if_excerpt(formula)

    def _stored_in_turn(self, formula: ElementFormula) -> Array:
        draft = self.allocate(formula.dtype, formula.shape)
        draft.along(formula, lambda index: draft.put(index, formula.at(index)))
        return draft.finished()

    def _if_excerpt(self, formula: ElementFormula) -> Array:
        """Copies a small part of an array, if an earlier attempt read it after an overwrite."""
        if formula.product or all(x.size < _EXCERPT * formula.size for x in formula.operands):
            return formula
        if self.has_learnt(lesson := ("excerpt", self.equation)):
            return self.stored(formula)
        return dataclasses.replace(formula, element=_blaming(lesson, formula.element))

    def _prepared(self, operand: Array, size: int, reads: int) -> Array:
        """`operand`, stored if that beats evaluating it for each read by `size` elements."""
        if not isinstance(operand, ElementFormula):
            return operand
        uses = size * reads / max(operand.size, 1)
        if uses > 1:
            operand = operand.rounded()
        elif operand.product:
            if self._is_hoisted(operand):
                return self._with_cheap_factors(operand, VIEW)
            return self._with_cheap_factors(operand, _MAX_FOLDED_COST) if reads > 1 else operand
        # Along a short axis, the reads of an element-wise consumer share one evaluation.
        repeated = uses > SHORT_AXIS or (uses > 1 and reads > 1 and operand.cost > _CHEAP)
        limit = _MAX_FOLDED_COST if reads > 1 else _MAX_FORMULA_COST
        bulky = uses >= 1 and operand.cost > limit
        worthwhile = repeated or bulky or self._is_hoisted(operand)
        return self.stored(operand) if operand.cost >= 1 and worthwhile else operand

    def _is_hoisted(self, array: Array) -> bool:
        invariant = self.builder.outermost([array.block]) is not self.builder.block
        return invariant and array.size <= _MAX_SPECULATIVE_SIZE

    def _with_cheap_factors(self, array: Array, limit: float) -> Array:
        """A sum may absorb a product, so it is the factors that are stored if they cost more."""
        if not isinstance(array, ElementFormula) or array.cost <= limit:
            return array
        if array.own_cost != VIEW and not array.product:
            return self.stored(array)
        factors = [self._with_cheap_factors(factor, limit) for factor in array.operands]
        return dataclasses.replace(array, operands=factors, _known={})

    def shared(self, array: Array) -> Array:
        """`array`, in a form that suits several consumers."""
        self._shares += 1
        if not isinstance(array, ElementFormula):
            return array
        cheap = _MAX_FOLDED_COST if array.dtype == BOOL else _CHEAP  # Booleans are slow to store.
        worthwhile = self._lessons.worth_storing
        if worthwhile is None:
            store = array.cost > cheap and array.size <= _MAX_SPECULATIVE_SIZE
        else:
            store = self._shares in worthwhile
        if not store:
            return array.rounded()
        stored = self.stored(array)
        self._shared[self._shares] = stored.memory, self.builder.sweep
        return stored

    def learn_what_to_store(self) -> bool:
        """A shared array is better left a formula if all its consumers end up in one loop.

        Says whether that is news, so that another attempt would do better.
        """
        if self._lessons.worth_storing is not None:
            return False
        joins: dict[int, int] = {}
        self._lessons.worth_storing = set()
        for share, (buffer, sweep) in reversed(self._shared.items()):
            loops = {joins.get(reader, reader) for reader in buffer.readers if reader}
            if len(loops) == 1 and len(buffer.writers) == 1:
                joins[sweep] = loops.pop()
            else:
                self._lessons.worth_storing.add(share)
        return bool(joins)

    def settled(self, array: Array) -> Array:
        """`array` as if it were read from memory: no later operation can see how it was made."""
        if isinstance(array, ElementFormula):
            return array.rounded()
        if not isinstance(array, Unrolled):
            return array
        values = [v.apply("rounded") if v.is_constant else v.rounded() for v in array.values.flat]
        return Unrolled.of(self.builder, array.dtype, array.shape, values)

    def indexable(self, array: Array) -> Array:
        """`array`, in a form that a loop can read cheaply."""
        if isinstance(array, Unrolled) and max(array.shape, default=0) > SHORT_AXIS:
            return self.stored(array) if len(set(array.values.flat)) > 1 else array
        return array

    def swept(self, array: Array) -> Array:
        """As `indexable`, for a loop that reads only a little in each pass, but in the end all."""
        for buffer in array.sources:
            buffer.readers.add(self.builder.sweep)
        return self.indexable(array)

    def elements(self, array: Array) -> list[Value]:
        self.builder.afford(array.size)
        return [array.at(index) for index in all_indices(self.builder, array.shape)]

    def stored(self, array: Array) -> Stored:
        """The same contents in memory, to be read."""
        if isinstance(array, Stored):
            return array
        copy = self._copies.get(array)
        if copy is None or not self.builder.sees(copy.block):
            with self.builder.within(self.builder.outermost([array.block])):
                copy = self._copies[array] = self.copy(array)
        return copy

    def stored_densely(self, array: Array) -> Stored:
        stored = self.stored(array)
        return stored if stored.placement == AS_IN_JAX else self.copy(stored, dense=True)

    def copy(self, array: Array, dense: bool = False) -> Stored:
        draft = self.allocate(array.dtype, array.shape, dense)
        with self.builder.filling([draft.buffer]):
            draft.paste(array)
        return draft.finished()

    def allocate(self, dtype: np.dtype, shape: Shape, dense: bool = False) -> StoredDraft:
        builder, block = self.builder, self.builder.block
        placement = AS_IN_JAX if dense else builder.storage.placement(shape, builder.team)
        buffer = Buffer(
            dtype, math.prod(placement.extents(shape)), block, block, (shape, placement)
        )
        return StoredDraft(Stored(dtype, shape, block, builder, buffer, placement), self.equation)

    def blank(self, dtype: np.dtype, shape: Shape) -> Draft:
        """To be filled at constant corners."""
        if is_small(shape):
            return UnrolledDraft(self.builder, dtype, shape)
        return self.allocate(dtype, shape)

    def revision(self, array: Array, update: Array, starts: Array | Sequence[Value]) -> Draft:
        """A draft of `array`, into which `update` will go at `starts`."""
        is_column = not isinstance(starts, Array) and any(i in self.builder.ranges for i in starts)
        has_home = self.owns(array) and (array.size > MAX_SELECTED or is_column)
        if is_small(array.shape) and is_small(update.shape) and not has_home:
            if isinstance(starts, Array):
                starts = self.elements(starts)
            if array.size <= MAX_SELECTED or all(start.is_constant for start in starts):
                draft = self.blank(array.dtype, array.shape)
                draft.paste(array)
                return draft
        return self.claim(array)

    def claim(self, array: Array) -> StoredDraft:
        """The same contents, in a buffer that the caller may overwrite."""
        if not self.may_overwrite(array):
            array = self.copy(array)
        assert isinstance(array, Stored)
        array.require_current()
        # Marked as overwritten at once, in case the update reads the array that it changes.
        return StoredDraft(StoredDraft(array, self.equation).finished(), self.equation)

    def may_overwrite(self, array: Array) -> bool:
        return self.owns(array) and not self.has_learnt(self.equation)

    def has_learnt(self, lesson: Any) -> bool:
        """Whether an earlier attempt ended in `RetryError(lesson)`."""
        return lesson in self._lessons.precautions

    def owns(self, array: Array) -> bool:
        memory = array.memory if isinstance(array, Stored) else None
        return isinstance(memory, Buffer) and memory.owner is self.builder.block
