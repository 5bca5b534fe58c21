"""Strips: a few scalars of a small array, side by side in the lanes of a team.

The lowering only asks for a strip. `packing.py` then finds how to compute it all at once.
"""

from collections.abc import Sequence
from typing import Any

import numpy as np

from nsbjax.compiler.builder import Builder
from nsbjax.compiler.ir import BOOL, Buffer, Value
from nsbjax.compiler.teams import Combine, Partial, can_share, in_first_lanes

FEWEST = 2
"""So many scalars are worth one operation on vectors."""

_SHORT_LINE = 3  # The strips of an array with no longer rows lie across them.


def has_strips(builder: Builder, count: int) -> bool:
    """Whether so many scalars should go side by side here. What runs only once need not."""
    return can_share(builder, count) and builder.block is not builder.root


def strip_of(scalars: Sequence[Value]) -> Value:
    """The lanes past the last may hold anything."""
    first, builder = scalars[0], scalars[0].builder
    if len(set(scalars)) == 1:
        return first
    return builder.apply("strip", builder.lane, *scalars, dtype=first.dtype)


def lane_constants(builder: Builder, numbers: Sequence[Any], dtype: np.dtype = BOOL) -> Value:
    contents = np.array(numbers, dtype)
    with builder.within(builder.root):
        return builder.lookup(builder.table_of(contents), builder.lane)


def _pieces(builder: Builder, items: Sequence[Any], width: int) -> list[Sequence[Any]]:
    """Of a team's size at most. None has items of two rows of this width."""
    rows = (items[i : i + width] for i in range(0, len(items), width))
    return [row[i : i + builder.team] for row in rows for i in range(0, width, builder.team)]


def note_carried(builder: Builder, scalars: np.ndarray) -> None:
    """That a loop carries this array, whose strips lie along its last axis that is long enough."""
    axes = [axis for axis, length in enumerate(scalars.shape) if length > _SHORT_LINE]
    if axes and has_strips(builder, scalars.size):
        in_lines = list(np.moveaxis(scalars, axes[-1], -1).flat)
        builder.carried_strips += _pieces(builder, in_lines, scalars.shape[axes[-1]])


def store_all(
    builder: Builder, buffer: Buffer, positions: Sequence[Value], scalars: np.ndarray
) -> None:
    """A strip at a time, where a row's positions are adjacent."""
    pairs = list(zip(positions, scalars.flat, strict=True))
    is_shared = has_strips(builder, scalars.size)
    for piece in _pieces(builder, pairs, scalars.shape[-1]) if is_shared else [pairs]:
        starts = {position.position.moved(-k) for k, (position, _) in enumerate(piece)}
        if is_shared and len(piece) >= FEWEST and len(starts) == 1:
            _store_strip(builder, buffer, piece[0][0] + builder.lane, [v for _, v in piece])
        else:
            for position, scalar in piece:
                builder.store(buffer, position, scalar)


def _store_strip(builder: Builder, buffer: Buffer, index: Value, scalars: Sequence[Value]) -> None:
    def store() -> Partial:
        builder.store(buffer, index, strip)
        return []

    strip = strip_of(scalars)
    in_first_lanes(builder, len(scalars), store, [])


def reduce_strips(
    builder: Builder, items: Sequence[Partial], width: int, merge: Combine
) -> Partial:
    """Of an array with rows of this width. `merge` takes two results in either order."""

    def merged(total: Partial, other: Partial, lanes: int, of: int) -> Partial:
        """In so many of the lanes that matter."""
        both = merge(total, other)
        if lanes == of:
            return both
        mask = lane_constants(builder, [k < lanes for k in range(builder.team)])
        return list(map(mask.where, both, total))

    def strips(piece: Sequence[Partial]) -> Partial:
        return list(map(strip_of, zip(*piece, strict=True)))

    first, *others = _pieces(builder, items, width if width > _SHORT_LINE else len(items))
    total, count = strips(first), len(first)
    for piece in others:
        total = merged(total, strips(piece), len(piece), count)
    while count > 1:
        half = 1 << (count - 1).bit_length() - 1
        total, count = merged(total, [v.exchanged(half) for v in total], count - half, half), half
    return [value.from_lane(0) for value in total]
