"""Arrays that are being written, an element at a time."""

import abc
import dataclasses
import functools
import itertools
import math
import operator
from collections.abc import Callable

import numpy as np

from nsbjax.compiler.arrays import (
    Array,
    Index,
    Shape,
    Stored,
    Unrolled,
    choose,
    narrowest,
)
from nsbjax.compiler.builder import Builder
from nsbjax.compiler.ir import Buffer, Value
from nsbjax.compiler.loops import all_indices, for_each, indices_within, long_shape
from nsbjax.compiler.strips import store_all


class Draft(abc.ABC):
    builder: Builder

    @abc.abstractmethod
    def at(self, index: Index) -> Value:
        """What is there now."""

    @abc.abstractmethod
    def put(self, index: Index, value: Value) -> None: ...

    @abc.abstractmethod
    def finished(self) -> Array: ...

    def along(self, source: Array, visit: Callable[[Index], None], in_order: bool = True) -> None:
        """Visit each index of `source`, to write something. Two visits may write the same place."""
        builder, shape = self.builder, source.shape

        def visit_short_axes(positions: list[Index]) -> None:
            for index in indices_within(builder, shape, *positions):
                visit(index)

        if isinstance(self, UnrolledDraft) or isinstance(source, Unrolled) or not source.size:
            for index in all_indices(builder, shape):
                visit(index)
        else:
            visits = source.size / math.prod(long_shape(shape))
            for_each(
                builder,
                long_shape(shape),
                visit_short_axes,
                source.cost * visits,
                in_order=in_order,
                single=visits == 1,
            )

    def paste(self, source: Array, place: Callable[[Index], Index] = lambda index: index) -> None:
        self.along(source, lambda index: self.put(place(index), source.at(index)), in_order=False)


class UnrolledDraft(Draft):
    def __init__(self, builder: Builder, dtype: np.dtype, shape: Shape) -> None:
        self.builder, self._dtype, self._values = builder, dtype, np.empty(shape, object)

    def at(self, index: Index) -> Value:
        return choose(self._values, index)

    def put(self, index: Index, value: Value) -> None:
        axes = zip(index, self._values.shape, strict=True)
        for place in itertools.product(*([i.data] if i.is_constant else range(n) for i, n in axes)):
            matches = [
                narrowest(i).eq(j) for i, j in zip(index, place, strict=True) if not i.is_constant
            ]
            self._values[place] = (
                functools.reduce(operator.and_, matches).where(value, self._values[place])
                if matches
                else value
            )

    def finished(self) -> Unrolled:
        return Unrolled.of(self.builder, self._dtype, self._values.shape, list(self._values.flat))


class StoredDraft(Draft):
    """Writes into `target`'s buffer, on behalf of the equation `writer`."""

    def __init__(self, target: Stored, writer: object) -> None:
        assert isinstance(target.memory, Buffer)
        self.builder, self.buffer, self.shape = target.builder, target.memory, target.shape
        self._target, self._writer, self.position = target, writer, target.position

    def at(self, index: Index) -> Value:
        return self.builder.load(self.buffer, self.position(index))

    def put(self, index: Index, value: Value) -> None:
        self.builder.store(self.buffer, self.position(index), value)

    def paste(self, source: Array, place: Callable[[Index], Index] = lambda index: index) -> None:
        if not isinstance(source, Unrolled):
            return super().paste(source, place)
        indices = map(place, all_indices(self.builder, source.shape))
        positions = list(map(self.position, indices))
        return store_all(self.builder, self.buffer, positions, source.values)

    def finished(self) -> Stored:
        """The contents as they are here. Every earlier view of the buffer is now stale."""
        self.buffer.writers.append(self._writer)
        self.buffer.owner = self.builder.block
        return dataclasses.replace(
            self._target, block=self.builder.block, version=len(self.buffer.writers)
        )
