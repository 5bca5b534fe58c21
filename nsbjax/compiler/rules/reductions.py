"""Primitives that combine elements along axes."""

import dataclasses
import math
import operator
from collections.abc import Callable, Sequence
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np

from nsbjax.compiler import tiles
from nsbjax.compiler.arrays import MAX_UNROLLED_AXIS, Array, Index, Shape, is_small
from nsbjax.compiler.errors import UnsupportedError
from nsbjax.compiler.ir import BOOL, I32, Value
from nsbjax.compiler.jaxprs import opened
from nsbjax.compiler.loops import SHORT_AXIS, copies_in_fold, fold, is_long_vector, stranded_sum
from nsbjax.compiler.rules.context import Context, Rule, in_jax
from nsbjax.compiler.rules.elementwise import add, convert, multiply
from nsbjax.compiler.rules.shapes import inserted
from nsbjax.compiler.teams import Partial

_FEW_TERMS, _MOST_TERMS = 256, 4096

Combine = Callable[[Value, Value], Value]


def _merged(*parts: tuple[Sequence[int], Index]) -> Index:
    """One index from several, each given with the axes that it is for."""
    by_axis = {axis: i for axes, index in parts for axis, i in zip(axes, index, strict=True)}
    return tuple(by_axis[axis] for axis in range(len(by_axis)))


def _reduce(
    context: Context,
    x: Array,
    axes: Sequence[int],
    start: Callable[[Value, Index], Partial],
    combine: Callable[[Partial, Partial], Partial],
    finish: Callable[[Partial], Value] = operator.itemgetter(0),
    merge: Callable[[Partial, Partial], Partial] | None = None,
) -> Array:
    axes = sorted(axes)
    kept = [axis for axis in range(len(x.shape)) if axis not in axes]
    shape = tuple(x.shape[axis] for axis in axes)

    def element(index: Index, x: Array) -> Value:
        def term(along: Index) -> Partial:
            return start(x.at(_merged((kept, index), (axes, along))), along)

        return finish(fold(context.builder, shape, term, combine, merge))

    copies = copies_in_fold(shape)
    team, storage = context.builder.team, context.builder.storage
    along_rows = axes == [len(x.shape) - 1] and x.shape[-1] > max(team, MAX_UNROLLED_AXIS)
    along_rows &= not storage.turns(x.shape, team)
    work = {"cost": copies, "reads": math.prod(shape), "copies": copies}
    return context.derive(element, x, **work, in_turn=merge is not None and along_rows)


def _is_long_line(shape: Shape, axis: int) -> bool:
    """Whether sums along that axis of a vector or a matrix are few and long."""
    others = shape[:axis] + shape[axis + 1 :]
    return len(others) <= 1 and is_long_vector((shape[axis],)) and shape[axis] > math.prod(others)


def _sums_of_lines(
    context: Context, shape: Shape, axis: int, term: Callable[..., Value], *operands: Array
) -> Array:
    """Of `term(index, *operands)`, for the indices of `shape` along that axis."""
    builder, length, copies = context.builder, shape[axis], copies_in_fold((shape[axis],))

    def element(index: Index, *operands: Array) -> Value:
        def nth(i: Value) -> Value:
            return term(inserted(index, axis, i), *operands)

        return stranded_sum(builder, context.dtype, length, nth)

    work = {"cost": copies, "reads": length, "copies": copies}
    are_adjacent = axis == 1 or builder.storage.turns(shape, builder.team)
    return context.derive(element, *operands, **work, in_turn=are_adjacent)


def _filled(context: Context, number: Any) -> Array:
    value = context.builder.constant(np.array(number).astype(context.dtype), context.dtype)
    return context.derive(lambda _: value)


def _total(combine: Combine, identity: int) -> Rule:
    def rule(context: Context, x: Array, *, axes: Sequence[int]) -> Array:
        if not x.size:
            return _filled(context, identity)

        def both(a: Partial, b: Partial) -> Partial:
            return [combine(a[0], b[0])]

        exact = x.dtype.kind != "f"
        if combine is add and not exact and len(axes) == 1 and _is_long_line(x.shape, axes[0]):
            return _sums_of_lines(context, x.shape, axes[0], lambda index, x: x.at(index), x)
        return _reduce(context, x, axes, lambda v, _: [v], both, merge=both if exact else None)

    return rule


def _extreme(beats: Combine) -> Rule:
    def better(a: Partial, b: Partial) -> Partial:
        best = beats(a[0], b[0]).where(a[0], b[0])
        if best.dtype.kind != "f":
            return [best, a[1]]
        # One comparison looks for NaN in two elements.
        if a[1].op == b[1].op == "unordered" and a[1].args[0] is a[0] and b[1].args[0] is b[0]:
            return [best, a[0].apply("unordered", b[0])]
        return [best, a[1] | b[1]]

    def rule(context: Context, x: Array, *, axes: Sequence[int]) -> Array:
        if x.dtype.kind != "f":
            return _reduce(context, x, axes, lambda v, _: [v, v.like(0)], better, merge=better)

        def finish(found: Partial) -> Value:
            best, spoilt = found
            if not is_small([x.shape[axis] for axis in axes]):
                best = best.eq(0).where(0, best)  # Which zero wins would depend on the order.
            return spoilt.where(math.nan, best)

        # Looking for NaN apart takes fewer instructions than carrying it through each comparison.
        return _reduce(context, x, axes, lambda v, _: [v, v.is_nan()], better, finish, better)

    return rule


def _position(beats: Combine) -> Rule:
    """The first best element, where NaN beats everything."""

    def better(a: Partial, b: Partial) -> Partial:
        if a[0].dtype == BOOL and beats is operator.gt:
            return [a[0] | b[0], a[0].where(a[1], b[1])]
        wins = beats(b[0], a[0])
        if a[0].dtype.kind == "f":
            wins = wins | (b[0].is_nan() & ~a[0].is_nan())
        return [wins.where(b[0], a[0]), wins.where(b[1], a[1])]

    def merge(a: Partial, b: Partial) -> Partial:
        in_order, pairs = a[1] < b[1], list(zip(a, b, strict=True))
        return better(
            [in_order.where(*p) for p in pairs], [in_order.where(*p[::-1]) for p in pairs]
        )

    def rule(context: Context, x: Array, *, axes: Sequence[int], index_dtype: Any) -> Array:
        def finish(found: Partial) -> Value:
            best, position = found
            if best.dtype == BOOL and beats is operator.gt:
                position = best.where(position, 0)
            return position.to(context.dtype)

        return _reduce(
            context, x, axes, lambda v, index: [v, index[0].to(I32)], better, finish, merge
        )

    return rule


def _cumulative(combine: Callable[[jax.Array, jax.Array], jax.Array]) -> Rule:
    def accumulate(x: jax.Array, *, axis: int, reverse: bool) -> jax.Array:
        def step(carry: Any, row: jax.Array) -> tuple[Any, jax.Array]:
            started, total = carry
            total = jnp.where(started, combine(total, row), row)
            return (True, total), total

        rows = jnp.moveaxis(x, axis, 0)
        start, unroll = (False, jnp.zeros(rows.shape[1:], x.dtype)), len(rows) <= MAX_UNROLLED_AXIS
        _, totals = jax.lax.scan(step, start, rows, reverse=reverse, unroll=unroll)
        return jnp.moveaxis(totals, 0, axis)

    return in_jax(accumulate)


def _dot_general(
    context: Context,
    a: Array,
    b: Array,
    *,
    dimension_numbers: Any,
    precision: Any,
    preferred_element_type: Any,
) -> Array:
    (summed_a, summed_b), (batch_a, batch_b) = dimension_numbers
    free_a = [axis for axis in range(len(a.shape)) if axis not in (*summed_a, *batch_a)]
    free_b = [axis for axis in range(len(b.shape)) if axis not in (*summed_b, *batch_b)]
    shape, dtype = tuple(a.shape[axis] for axis in summed_a), context.dtype

    def element(index: Index, a: Array, b: Array) -> Value:
        batch, free = index[: len(batch_a)], index[len(batch_a) :]

        def term(along: Index) -> Partial:
            u = a.at(_merged((batch_a, batch), (free_a, free[: len(free_a)]), (summed_a, along)))
            v = b.at(_merged((batch_b, batch), (free_b, free[len(free_a) :]), (summed_b, along)))
            return [multiply(convert(u, dtype), convert(v, dtype))]

        return fold(context.builder, shape, term, lambda s, t: [add(s[0], t[0])])[0]

    if 0 in shape:
        return _filled(context, 0)
    in_floats = a.dtype == b.dtype == dtype and dtype.kind == "f"
    for vector, lines, axes in (a, b, summed_b), (b, a, summed_a):
        weighs_lines = in_floats and len(axes) == 1 and vector.shape == shape
        if weighs_lines and _is_long_line(lines.shape, *axes):
            return _weighted_sums(context, vector, lines, *axes)
    if in_floats and _suits_tiles(a, b, shape) and not batch_a:
        planner = context.planner
        left = tiles.Matrix(planner.stored(a), transposed=summed_a[0] == 0)
        right = tiles.Matrix(planner.stored(b), transposed=summed_b[0] == 1)
        if len(b.shape) == 1:  # A team shares out the columns.
            left, right = (
                tiles.Matrix(right.array, True),
                tiles.Matrix(left.array, not left.transposed),
            )
        return dataclasses.replace(tiles.product(planner, left, right), shape=context.shape)
    copies = copies_in_fold(shape)
    return context.derive(element, a, b, cost=copies, reads=math.prod(shape), copies=copies)


def _weighted_sums(context: Context, weights: Array, lines: Array, axis: int) -> Array:
    def term(index: Index, weights: Array, lines: Array) -> Value:
        return weights.at((index[axis],)) * lines.at(index)

    return _sums_of_lines(context, lines.shape, axis, term, weights, lines)


def _suits_tiles(a: Array, b: Array, summed: Shape) -> bool:
    """A tile's sums are plain ones, which a very long axis would make inexact."""
    if max(len(a.shape), len(b.shape)) != 2 or len(summed) != 1:
        return False
    long_enough = min(*a.shape, *b.shape) > SHORT_AXIS and a.size * b.size > _FEW_TERMS * summed[0]
    return long_enough and summed[0] <= _MOST_TERMS


def _by_comparison(
    context: Context, x: Array, start: Array, *, computation: Any, jaxpr: Any, dimensions: Any
) -> Array:
    """`lax.reduce` by `lax.select(a > b, a, b)`: a maximum that need not look for NaN."""
    equations, (a, b) = opened(jaxpr).eqns, opened(jaxpr).invars
    steps = [(each.primitive.name, list(each.invars)) for each in equations]
    if steps != [("gt", [a, b]), ("select_n", [equations[0].outvars[0], b, a])] or not x.size:
        raise UnsupportedError("it is implemented only for lax.select(a > b, a, b)")

    def larger(a: Partial, b: Partial) -> Partial:
        return [(a[0] > b[0]).where(a[0], b[0])]

    def finish(found: Partial) -> Value:
        (best,) = larger([start.item()], found)
        return best if is_small(x.shape) else best.eq(0).where(0, best)

    if start.block is not context.builder.root:
        raise UnsupportedError("it is implemented only for a fixed initial value")
    return _reduce(context, x, dimensions, lambda v, _: [v], larger, finish, larger)


RULES: dict[str, Rule] = {
    "argmax": _position(operator.gt),
    "argmin": _position(operator.lt),
    "cumlogsumexp": _cumulative(jnp.logaddexp),
    "cummax": _cumulative(jax.lax.max),
    "cummin": _cumulative(jax.lax.min),
    "cumprod": _cumulative(jax.lax.mul),
    "cumsum": _cumulative(jax.lax.add),
    "dot_general": _dot_general,
    "reduce": _by_comparison,
    "reduce_and": _total(operator.and_, -1),
    "reduce_max": _extreme(operator.gt),
    "reduce_min": _extreme(operator.lt),
    "reduce_or": _total(operator.or_, 0),
    "reduce_prod": _total(multiply, 1),
    "reduce_sum": _total(add, 0),
    "reduce_xor": _total(operator.xor, 0),
}
