"""Visiting every index of a shape, in code whose size does not grow with the shape."""

import functools
import itertools
import math
import operator
from collections.abc import Callable, Iterator, Sequence

import numpy as np

from nsbjax.compiler.arrays import Index, Shape, is_small
from nsbjax.compiler.builder import Builder
from nsbjax.compiler.ir import Value
from nsbjax.compiler.strips import has_strips, reduce_strips
from nsbjax.compiler.teams import (
    Combine,
    Partial,
    across_lanes,
    can_share,
    in_first_lanes,
    reduce_together,
    share_out,
)

SHORT_AXIS = 4
"""An axis up to this long is written out inside the loops over the others."""

_MAX_WRITTEN_OUT = 8
_BODY_COST = 100  # A cheaper body takes several elements, whose instructions can overlap.
_CHAIN_COST = 480  # A costly one is mostly a long chain, such as a hash, which gains even more.
_ROW_COST = 60  # A team writes out a matrix's row of so many instructions.
_RUN = 4  # Within a run every product fuses into the sum; between runs the chain stays short.
_STRANDS = 8
_MAX_RUNS = 256  # A longer axis is summed in pieces, to keep its rounding error small.


def all_indices(builder: Builder, shape: Shape) -> Iterator[Index]:
    return itertools.product(*([builder.index(i) for i in range(length)] for length in shape))


def _as_in_loop(builder: Builder, i: int) -> Value:
    """An index that is no constant. Folding would round its element unlike a team's loop does."""
    return builder.index(0).apply("rounded") + i


def _long_axes(shape: Shape) -> list[int]:
    """Those that are loops. The others are written out inside them."""
    axes, written_out = [], 1
    for axis in reversed(range(len(shape))):
        if shape[axis] <= SHORT_AXIS and shape[axis] * written_out <= _MAX_WRITTEN_OUT:
            written_out *= shape[axis]
        else:
            axes.append(axis)
    return axes[::-1]


def long_shape(shape: Shape) -> Shape:
    return tuple(shape[axis] for axis in _long_axes(shape))


def indices_within(builder: Builder, shape: Shape, *positions: Index) -> Iterator[Index]:
    """The indices of `shape` that are at one of `positions` on its long axes."""
    choices = [list(map(builder.index, range(min(length, SHORT_AXIS)))) for length in shape]
    for position in positions:
        for axis, i in zip(_long_axes(shape), position, strict=True):
            choices[axis] = [i]
        yield from itertools.product(*choices)


def for_each(
    builder: Builder,
    shape: Shape,
    visit: Callable[[list[Index]], None],
    cost: float,
    *,
    in_order: bool = False,
    single: bool = False,
) -> None:
    """A loop for each axis, visiting a few indices at a time, of about `cost` instructions each.

    `single` says that a visit makes one value, so that it needs few registers.
    Unless they must come `in_order`, a team shares out the last axis that is long enough.
    """
    is_chain = cost > _BODY_COST / 2 and single
    together = int(min(_RUN, max(1, (_CHAIN_COST if is_chain else _BODY_COST) // (cost + 1))))
    shared = [] if in_order else [axis for axis, n in enumerate(shape) if can_share(builder, n)]
    shared = [axis for axis in shared if shape[axis] >= builder.team] or shared
    if builder.storage.turns(shape, builder.team):
        shared = shared[:1]

    def nest(outer: Index) -> None:
        if len(outer) == len(shape):
            visit([outer])
            return
        length, innermost = shape[len(outer)], len(outer) + 1 == len(shape)
        if shared[-1:] == [len(outer)]:
            is_short_row = bool(outer) and innermost and cost * length <= _ROW_COST * builder.team
            share_out(builder, length, lambda i: nest((*outer, i)), written_out=is_short_row)
            return
        stride = together if innermost else 1

        def step(start: Value) -> None:
            indices = [(*outer, start + offset) for offset in range(stride)]
            builder.block.lockstep = stride > 1
            visit(indices) if innermost else nest(*indices)

        looped = length - length % stride
        builder.each(0, looped, stride, step)
        if looped < length:
            visit([(*outer, _as_in_loop(builder, i)) for i in range(looped, length)])

    builder.begin_sweep()
    nest(())


def copies_in_fold(shape: Shape) -> int:
    """About how many times `fold` writes out an element's code."""
    return math.prod(shape) if is_small(shape) else 8 * _RUN


def fold(
    builder: Builder,
    shape: Shape,
    element: Callable[[Index], Partial],
    combine: Combine,
    merge: Combine | None = None,
) -> Partial:
    """Combine the elements in row-major order. How they are bracketed depends on `shape` alone.

    With `merge`, which takes two results in either order, the bracketing does not matter.
    """
    if is_small(shape):
        items = [element(index) for index in all_indices(builder, shape)]
        if merge and has_strips(builder, len(items)):
            return _fold_strips(builder, items, shape[-1], combine, merge)
        return tree_reduce(combine, items)
    length, rest = shape[0], shape[1:]
    if merge and can_share(builder, max(shape)) and max(shape) >= builder.team:
        return _fold_together(builder, shape, element, combine, merge)
    run = 1 if math.prod(rest) > SHORT_AXIS else _RUN
    if length > _MAX_RUNS * _RUN:
        run = -(-length // (_MAX_RUNS // _RUN))

    def piece(start: Value, count: int) -> Partial:
        if count == 1:
            return fold(builder, rest, lambda i: element((start, *i)), combine)
        return fold(builder, (count, *rest), lambda i: element((start + i[0], *i[1:])), combine)

    head = length % run or run
    first = piece(_as_in_loop(builder, 0), head)
    return builder.counted(head, length, run, lambda i, sum_: combine(sum_, piece(i, run)), first)


def _fold_strips(
    builder: Builder, items: Sequence[Partial], width: int, combine: Combine, merge: Combine
) -> Partial:
    found = reduce_strips(builder, items, width, merge)
    if found[0].dtype.kind != "f":
        return found
    # Which of two zeros wins depends on the order.
    return builder.branch(found[0].eq(0), lambda: tree_reduce(combine, items), lambda: found)


def _fold_together(
    builder: Builder,
    shape: Shape,
    element: Callable[[Index], Partial],
    combine: Combine,
    merge: Combine,
) -> Partial:
    def row(i: Value) -> Partial:
        return fold(builder, shape[1:], lambda rest: element((i, *rest)), combine, merge)

    if shape[0] >= builder.team > max(shape[1:], default=0):
        return reduce_together(builder, shape[0], row, combine, merge)
    first = row(_as_in_loop(builder, 0))
    return builder.counted(1, shape[0], 1, lambda i, total: combine(total, row(i)), first)


def is_long_vector(shape: Shape) -> bool:
    return len(shape) == 1 and not is_small(shape) and shape[0] <= _STRANDS * _MAX_RUNS


def stranded_sum(
    builder: Builder, dtype: np.dtype, length: int, term: Callable[[Value], Value]
) -> Value:
    """Of a long vector, as eight sums of every eighth term. A team gives each to a lane."""
    whole, left_over = length - length % _STRANDS, length % _STRANDS

    def strands(offsets: Sequence[Value]) -> list[Value]:
        def step(start: Value, sums: list[Value]) -> list[Value]:
            return [total + term(start + k) for k, total in zip(offsets, sums, strict=True)]

        firsts = [term(_as_in_loop(builder, 0) + k) for k in offsets]
        return builder.counted(_STRANDS, whole, _STRANDS, step, firsts)

    if can_share(builder, length) and builder.team >= _STRANDS:
        nothing = [builder.constant(0, dtype)]
        (total,) = in_first_lanes(builder, _STRANDS, lambda: strands([builder.lane]), nothing)
        last = lambda: [total + term(whole + builder.lane)]  # noqa: E731
        in_lanes = in_first_lanes(builder, left_over, last, [total])
        return across_lanes(in_lanes, _STRANDS, lambda a, b: [a[0] + b[0]])[0]
    sums = strands(list(map(builder.index, range(_STRANDS))))
    for k in range(left_over):
        sums[k] += term(_as_in_loop(builder, whole + k))
    for distance in 4, 2, 1:
        sums = list(map(operator.add, sums[:distance], sums[distance:]))
    return sums[0]


def tree_reduce(combine: Combine, items: Sequence[Partial]) -> Partial:
    if len(items) <= _RUN:
        return functools.reduce(combine, items)
    half = len(items) // 2
    return combine(tree_reduce(combine, items[:half]), tree_reduce(combine, items[half:]))
