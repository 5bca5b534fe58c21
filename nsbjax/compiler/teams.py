"""What the lanes of a team do together, where they share one call's arrays.

They take an array's elements side by side, and all repeat the work on single numbers. Each element
is computed as a lane on its own would compute it, so the bits are the same.
"""

import functools
import math
from collections.abc import Callable, Sequence

from nsbjax.compiler.builder import Builder
from nsbjax.compiler.ir import Buffer, Table, Value

_FEWEST = 6
_LONG, _TOGETHER = 32, 4  # A loop over so many vectors takes a few of them at a time.

Partial = Sequence[Value]
"""What a reduction has found so far."""
Combine = Callable[[Partial, Partial], Partial]


def can_share(builder: Builder, length: int) -> bool:
    """Whether there is a team, which is free and has enough to do."""
    return builder.team > 1 and length >= _FEWEST and not builder.block.spread


def share_out(
    builder: Builder, length: int, visit: Callable[[Value], None], *, written_out: bool = False
) -> None:
    """Visit each index once. What is `written_out` has no loop, and can share loads with others."""

    def step(i: Value, nothing: Partial) -> Partial:
        visit(i)
        return nothing

    start = length - length % builder.team if written_out else 0
    with builder.spreading():
        for first in range(0, start, builder.team):
            visit(builder.lane + first)
    _sweep(builder, start, length, step, [])


def _sweep(
    builder: Builder,
    start: int,
    length: int,
    step: Callable[[Value, Partial], Partial],
    total: Partial,
) -> Partial:
    """Each lane takes `total` through its elements. Only some have one in the last pass."""

    def passes(vectors: int, first: Value, total: Partial) -> Partial:
        builder.block.spread = True
        for k in range(vectors):
            total = step(first + k * builder.team + builder.lane, total)
        return total

    for vectors in (_TOGETHER, 1) if length >= _LONG * builder.team else (1,):
        stride = vectors * builder.team
        end = length - (length - start) % stride
        total = builder.counted(start, end, stride, functools.partial(passes, vectors), total)
        start = end
    last = functools.partial(passes, 1, builder.index(start), total)
    return in_first_lanes(builder, length - start, last, total)


def in_first_lanes(
    builder: Builder, count: int, work: Callable[[], Partial], otherwise: Partial
) -> Partial:
    if count == builder.team:
        with builder.spreading():
            return work()

    def in_some() -> Partial:
        builder.block.spread, builder.block.live = True, count
        return work()

    return builder.branch(builder.lane < count, in_some, lambda: otherwise) if count else otherwise


def reduce_together(
    builder: Builder,
    length: int,
    element: Callable[[Value], Partial],
    combine: Combine,
    merge: Combine,
) -> Partial:
    """`combine` takes a lane's own elements in order, and `merge` two lanes' in either order.

    Each lane must have at least one.
    """
    with builder.spreading():
        total = element(builder.lane)
    total = _sweep(builder, builder.team, length, lambda i, old: combine(old, element(i)), total)
    return across_lanes(total, builder.team, merge)


def across_lanes(total: Partial, lanes: int, merge: Combine) -> Partial:
    """Merge so many first lanes, a power of two: each half with the other, and so on."""
    for bit in reversed(range(lanes.bit_length() - 1)):
        total = merge(total, [value.exchanged(1 << bit) for value in total])
    return [value.from_lane(0) for value in total]


def turned_copy(
    builder: Builder, memory: Table | Buffer, shape: Sequence[int], axis: int, padding: int
) -> Buffer:
    """With that axis last, so that lanes along it read adjacent elements. It is made only once."""
    key = memory, tuple(shape), axis, len(getattr(memory, "writers", ()))
    if key not in builder.turned:
        length, inner, root = shape[axis], math.prod(shape[axis + 1 :]), builder.root
        pitch = length + padding
        size = math.prod(shape) // length * pitch
        copy = builder.turned[key] = Buffer(memory.dtype, size, root, root)

        def line(outer: Value, within: Value) -> None:
            def move(i: Value) -> None:
                source = (outer * length + i) * inner + within
                value = (
                    builder.lookup(memory, source)
                    if isinstance(memory, Table)
                    else builder.load(memory, source)
                )
                builder.store(copy, (outer * inner + within) * pitch + i, value)

            if can_share(builder, length):
                share_out(builder, length, move)
            else:
                builder.each(0, length, 1, move)

        def plane(outer: Value) -> None:
            builder.each(0, inner, 1, lambda within: line(outer, within))

        with builder.within(root):
            builder.each(0, math.prod(shape[:axis]), 1, plane)
    return builder.turned[key]
