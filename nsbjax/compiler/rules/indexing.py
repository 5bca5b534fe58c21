"""Reading and writing at indices. Every index is clamped, so no kernel can leave its memory."""

import functools
import operator
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np
from jax.lax import GatherScatterMode

from nsbjax.compiler.arrays import Array, Index, Shape, Stored, Unrolled
from nsbjax.compiler.errors import UnsupportedError
from nsbjax.compiler.ir import BOOL, I64, Value
from nsbjax.compiler.loops import all_indices
from nsbjax.compiler.rules.context import Context, Rule
from nsbjax.compiler.rules.elementwise import add, maximum, minimum, multiply
from nsbjax.compiler.strips import has_strips


def _clamped(start: Value, room: int) -> tuple[Value, Value]:
    """The nearest index from 0 to `room`, and whether that is `start`."""
    index, end = start.builder.ranges.get(start, (None, 0))
    if index is not None and end <= room + 1:
        return index, start.builder.constant(True, BOOL)
    nearest = start.clamp(0, min(room, np.iinfo(start.dtype).max))
    return nearest.to(I64) if room else start.builder.index(0), nearest.eq(start)


def _corner(starts: Sequence[Array], shape: Shape, sizes: Sequence[int]) -> Index:
    axes = zip(starts, shape, sizes, strict=True)
    return tuple(_clamped(start.item(), length - size)[0] for start, length, size in axes)


def _moved(index: Index, corner: Index) -> Index:
    return tuple(map(operator.add, corner, index))


def _dynamic_slice(context: Context, x: Array, *starts: Array, slice_sizes: Sequence[int]) -> Array:
    def element(index: Index, x: Array, *corner: Array) -> Value:
        return x.at(_moved(index, tuple(start.item() for start in corner)))

    corner = _corner(starts, x.shape, slice_sizes)
    return context.derive(element, x, *map(Unrolled.scalar, corner))


def _dynamic_update_slice(context: Context, x: Array, update: Array, *starts: Array) -> Array:
    corner = _corner(starts, x.shape, update.shape)
    update = _apart_from(context, update, x)
    is_piecemeal = isinstance(update, Unrolled) and not has_strips(context.builder, update.size)
    if not (isinstance(x, Stored) and is_piecemeal):
        draft = context.planner.revision(x, update, corner)
        draft.paste(update, lambda index: _moved(index, corner))
        return draft.finished()
    with context.builder.glancing(at_few=True):  # A masked update gives some elements back.
        indices = all_indices(context.builder, update.shape)
        changed = [i for i in indices if update.at(i) is not x.at(_moved(i, corner))]
    draft = context.planner.revision(x, update, corner)
    for index in changed:
        draft.put(_moved(index, corner), update.at(index))
    return draft.finished()


def _apart_from(context: Context, array: Array, target: Array) -> Array:
    """`array` in a form that outlives an update of `target`. Copying it beats copying that."""
    return context.planner.copy(array) if array.sources & target.sources else array


def _locate(
    context: Context,
    index: Index,
    indices: Array,
    shape: Shape,
    sizes: Sequence[int],
    *,
    window_axes: Sequence[int],
    collapsed_axes: Sequence[int],
    indexed_axes: Sequence[int],
    batch_axes: dict[int, int],
    clamped: bool = False,
) -> tuple[Index, Value]:
    """Where an element of a gather's result or a scatter's update lies, and if its window fits."""
    builder = context.builder
    position = tuple(i for axis, i in enumerate(index) if axis not in window_axes)
    offsets = iter(index[axis] for axis in window_axes)
    place = [
        position[batch_axes[axis]]
        if axis in batch_axes
        else builder.index(0)
        if axis in collapsed_axes
        else next(offsets)
        for axis in range(len(shape))
    ]
    fitting = [builder.constant(True, BOOL)]
    for number, axis in enumerate(indexed_axes):
        start = indices.at((*position, builder.index(number)))
        nearest, fits = _clamped(start, shape[axis] - sizes[axis])
        place[axis] = (start.to(I64) if clamped else nearest) + place[axis]
        fitting.append(fits)
    return tuple(place), functools.reduce(operator.and_, fitting)


def _gather(
    context: Context,
    x: Array,
    indices: Array,
    *,
    dimension_numbers: Any,
    slice_sizes: Sequence[int],
    unique_indices: bool,
    indices_are_sorted: bool,
    mode: GatherScatterMode,
    fill_value: Any,
) -> Array:
    axes = dimension_numbers
    batch = dict(zip(axes.operand_batching_dims, axes.start_indices_batching_dims, strict=True))
    filled = mode == GatherScatterMode.FILL_OR_DROP
    # Clamping the indices apart does it once for all rounds, if they never change.
    if clamped := len(axes.start_index_map) == 1 and not filled:
        (axis,) = axes.start_index_map
        room = min(x.shape[axis] - slice_sizes[axis], np.iinfo(indices.dtype).max)
        indices = context.planner.derive(
            indices.dtype, indices.shape, lambda i, v: v.at(i).clamp(0, room), [indices], cost=2
        )

    def element(index: Index, x: Array, indices: Array) -> Value:
        place, fits = _locate(
            *(context, index, indices, x.shape, slice_sizes),
            window_axes=axes.offset_dims,
            collapsed_axes=axes.collapsed_slice_dims,
            indexed_axes=axes.start_index_map,
            batch_axes=batch,
            clamped=clamped,
        )
        return fits.where(x.at(place), fill_value) if filled else x.at(place)

    return context.derive(element, x, indices, cost=4)


def _scatter(combine: Callable[[Value, Value], Value]) -> Rule:
    def rule(
        context: Context,
        x: Array,
        indices: Array,
        updates: Array,
        *,
        update_jaxpr: Any,
        update_consts: Any,
        dimension_numbers: Any,
        indices_are_sorted: bool,
        unique_indices: bool,
        mode: GatherScatterMode,
    ) -> Array:
        if combine is _replace and update_jaxpr is not None:
            raise UnsupportedError(".at[].apply is not implemented")
        axes = dimension_numbers
        batch = dict(
            zip(axes.operand_batching_dims, axes.scatter_indices_batching_dims, strict=True)
        )
        extents = iter(updates.shape[axis] for axis in axes.update_window_dims)
        single = (*axes.inserted_window_dims, *batch)
        sizes = [1 if axis in single else next(extents) for axis in range(len(x.shape))]
        indices, updates = _apart_from(context, indices, x), _apart_from(context, updates, x)
        draft = context.planner.revision(x, updates, indices)

        def update(index: Index) -> None:
            place, fits = _locate(
                *(context, index, indices, x.shape, sizes),
                window_axes=axes.update_window_dims,
                collapsed_axes=axes.inserted_window_dims,
                indexed_axes=axes.scatter_dims_to_operand_dims,
                batch_axes=batch,
            )
            old = draft.at(place)
            new = combine(old, updates.at(index))
            draft.put(place, new if mode == GatherScatterMode.CLIP else fits.where(new, old))

        draft.along(updates, update)
        return draft.finished()

    return rule


def _replace(old: Value, new: Value) -> Value:
    return new


RULES: dict[str, Rule] = {
    "dynamic_slice": _dynamic_slice,
    "dynamic_update_slice": _dynamic_update_slice,
    "gather": _gather,
    "scatter": _scatter(_replace),
    "scatter-add": _scatter(add),
    "scatter-max": _scatter(maximum),
    "scatter-min": _scatter(minimum),
    "scatter-mul": _scatter(multiply),
    "scatter-sub": _scatter(operator.sub),
}
