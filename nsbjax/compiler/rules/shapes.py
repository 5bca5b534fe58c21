"""Primitives that only rearrange elements."""

import dataclasses
import itertools
from collections.abc import Sequence
from typing import Any

from nsbjax.compiler.arrays import Array, Index, Shape, Unrolled, is_small
from nsbjax.compiler.forms import VIEW
from nsbjax.compiler.ir import BOOL, Value
from nsbjax.compiler.rules.context import Context, Rule

Axes = Sequence[int]


def inserted(index: Index, axis: int, i: Value) -> Index:
    return (*index[:axis], i, *index[axis:])


def _shifted(index: Index, axis: int, offset: int) -> Index:
    return (*index[:axis], index[axis] + offset, *index[axis + 1 :])


def _reshaped(context: Context, x: Array) -> Array:
    shape, zero = context.shape, context.builder.index(0)
    if is_small(shape) and (is_small(x.shape) or x.cost):
        return Unrolled.of(context.builder, x.dtype, shape, context.planner.elements(x))
    if x.cost and [n for n in shape if n != 1] == [n for n in x.shape if n != 1]:

        def element(index: Index, x: Array) -> Value:
            moving = iter(i for i, length in zip(index, shape, strict=True) if length != 1)
            return x.at(tuple(zero if length == 1 else next(moving) for length in x.shape))

        return context.derive(element, x)
    stored = context.planner.stored(x)
    if stored.placement.by_columns or shape[-1:] != x.shape[-1:]:
        stored = context.planner.stored_densely(stored)
    return dataclasses.replace(stored, shape=shape)


def _reshape(context: Context, x: Array, *, new_sizes: Axes, dimensions: Axes | None) -> Array:
    if dimensions is not None:
        x = _transpose(context, x, permutation=dimensions)
    return _reshaped(context, x)


def _transpose(context: Context, x: Array, *, permutation: Axes) -> Array:
    def element(index: Index, x: Array) -> Value:
        return x.at(tuple(index[permutation.index(axis)] for axis in range(len(index))))

    shape = tuple(x.shape[axis] for axis in permutation)
    return context.planner.derive(x.dtype, shape, element, [x], cost=VIEW)


def _broadcast(context: Context, x: Array, *, shape: Axes, broadcast_dimensions: Axes) -> Array:
    def element(index: Index, x: Array) -> Value:
        axes = zip(broadcast_dimensions, x.shape, strict=True)
        return x.at(tuple(zero if length == 1 else index[axis] for axis, length in axes))

    zero = context.builder.index(0)
    return context.derive(element, x)


def _slice(
    context: Context, x: Array, *, start_indices: Axes, limit_indices: Axes, strides: Axes | None
) -> Array:
    def element(index: Index, x: Array) -> Value:
        axes = zip(index, start_indices, strides or [1] * len(index), strict=True)
        return x.at(tuple(i * stride + start for i, start, stride in axes))

    return context.derive(element, x)


def _reverse(context: Context, x: Array, *, dimensions: Axes) -> Array:
    def element(index: Index, x: Array) -> Value:
        axes = enumerate(zip(index, x.shape, strict=True))
        return x.at(tuple(n - 1 - i if axis in dimensions else i for axis, (i, n) in axes))

    return context.derive(element, x)


def _tile(context: Context, x: Array, *, reps: Axes) -> Array:
    def element(index: Index, x: Array) -> Value:
        return x.at(tuple(i.apply("rem", n) for i, n in zip(index, x.shape, strict=True)))

    return context.derive(element, x)


def _pad(context: Context, x: Array, fill: Array, *, padding_config: Any) -> Array:
    def element(index: Index, x: Array, fill: Array) -> Value:
        nearest, inside = [], context.builder.constant(True, BOOL)
        for i, length, (low, _, gap) in zip(index, x.shape, padding_config, strict=True):
            nearest.append((i - low).apply("div", gap + 1).clamp(0, length - 1))
            inside &= (nearest[-1] * (gap + 1) + low).eq(i)
        return inside.where(x.at(tuple(nearest)), fill.item())

    if not x.size:
        return context.derive(lambda _, fill: fill.item(), fill)
    return context.derive(element, x, fill, cost=2)


def _concatenate(context: Context, *xs: Array, dimension: int) -> Array:
    draft, start = context.planner.blank(context.dtype, context.shape), 0
    for x in xs:
        draft.paste(x, lambda index, start=start: _shifted(index, dimension, start))  # type: ignore[misc]
        start += x.shape[dimension]
    return draft.finished()


def stacked(context: Context, shape: Shape, xs: Sequence[Array], axis: int) -> Array:
    draft = context.planner.blank(xs[0].dtype, shape)
    for number, x in enumerate(xs):
        i = context.builder.index(number)
        draft.paste(x, lambda index, i=i: inserted(index, axis, i))  # type: ignore[misc]
    return draft.finished()


def layer(context: Context, x: Array, axis: int, i: Value) -> Array:
    """`x` at index `i` of that axis."""
    return context.planner.derive(
        x.dtype,
        x.shape[:axis] + x.shape[axis + 1 :],
        lambda index, x, i: x.at(inserted(index, axis, i.item())),
        [x, Unrolled.scalar(i)],
        cost=VIEW,
    )


def _unstack(context: Context, x: Array, *, axis: int) -> list[Array]:
    return [layer(context, x, axis, context.builder.index(i)) for i in range(x.shape[axis])]


def _split(context: Context, x: Array, *, sizes: Axes, axis: int) -> list[Array]:
    def part(start: int, size: int) -> Array:
        shape = (*x.shape[:axis], int(size), *x.shape[axis + 1 :])
        return context.planner.derive(
            x.dtype, shape, lambda index, x: x.at(_shifted(index, axis, start)), [x], cost=VIEW
        )

    return list(map(part, itertools.accumulate(sizes, initial=0), sizes))


def _iota(context: Context, *, dtype: Any, shape: Axes, dimension: int) -> Array:
    return context.derive(lambda index: index[dimension].to(context.dtype))


def _empty(context: Context, *, dtype: Any, shape: Axes = (), memory_space: Any = None) -> Array:
    return context.derive(lambda _: context.builder.constant(0, context.dtype))


def _unchanged(context: Context, *operands: Array) -> list[Array]:
    return list(operands)


def _barrier(context: Context, *operands: Array) -> list[Array]:
    """As in XLA, each is computed once and for all."""
    return [context.planner.stored(x) if x.cost else x for x in operands]


RULES: dict[str, Rule] = {
    "broadcast_in_dim": _broadcast,
    "concatenate": _concatenate,
    "copy": _unchanged,
    "empty": _empty,
    "empty2": _empty,  # A scalar, for what one branch of a derivative keeps and another does not.
    "iota": _iota,
    "optimization_barrier": _barrier,
    "pad": _pad,
    "reshape": _reshape,
    "rev": _reverse,
    "slice": _slice,
    "split": _split,
    "squeeze": lambda context, x, *, dimensions: _reshaped(context, x),
    "stack": lambda context, *xs, axis: stacked(context, context.shape, xs, axis),
    "stop_gradient": _unchanged,
    "tile": _tile,
    "transpose": _transpose,
    "unstack": _unstack,
}
