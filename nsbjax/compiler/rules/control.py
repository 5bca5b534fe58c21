"""Calls, branches and loops."""

from collections.abc import Callable, Sequence
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from jax.extend.core import jaxpr_as_fun

from nsbjax.compiler.arrays import MAX_UNROLLED_AXIS, Array, Unrolled, element_type
from nsbjax.compiler.ir import I32, Value
from nsbjax.compiler.jaxprs import opened
from nsbjax.compiler.loops import SHORT_AXIS
from nsbjax.compiler.overwriting import homes_for
from nsbjax.compiler.rules.columns import by_columns, goes_by_columns
from nsbjax.compiler.rules.context import Context, Rule
from nsbjax.compiler.rules.crossing import CALLS, Crossing, needs_home, origin_of
from nsbjax.compiler.rules.elementwise import CHEAP
from nsbjax.compiler.rules.shapes import layer, stacked
from nsbjax.compiler.strips import note_carried

_TINY_BODY = 8


def _loop(
    context: Context,
    body_jaxpr: Any,
    constants: int,
    initial: Sequence[Array],
    condition: Callable[[Value, list[Array]], Value],
    step: Callable[[Value, list[Array]], list[Array]],
) -> list[Array]:
    """A loop over the first results of `body_jaxpr`, which it takes back after so many `constants`.

    Both functions get the steps done so far. What no step changes is not carried.
    """
    planner, types = context.planner, [var.aval for var in opened(body_jaxpr).outvars]
    moving = [i for i in range(len(initial)) if origin_of(body_jaxpr, i) != constants + i]
    housed = {k: initial[i] for k, i in enumerate(moving) if needs_home(body_jaxpr, i)}
    unhoused = [initial[i] for k, i in enumerate(moving) if k not in housed]
    values = [value for array in unhoused for value in planner.elements(array)]
    crossing = Crossing(planner, [types[i] for i in moving], homes_for(planner, housed))

    def unpacked(values: Sequence[Value]) -> list[Array]:
        moved = dict(zip(moving, crossing.unpack(values), strict=True))
        return [moved.get(i, array) for i, array in enumerate(initial)]

    def following(carried: list[Value]) -> list[Value]:
        arrays = unpacked(carried[1:])
        for i in moving:
            if isinstance(array := arrays[i], Unrolled):
                note_carried(context.builder, array.values)
        arrays = step(carried[0], arrays)
        return [carried[0] + 1, *crossing.pack([arrays[i] for i in moving])]

    _, *results = context.builder.loop(
        [context.builder.index(0), *values],
        lambda carried: condition(carried[0], unpacked(carried[1:])),
        following,
    )
    return unpacked(results)


def _entering(context: Context, operands: Sequence[Array]) -> tuple[Array, ...]:
    """An outermost loop rounds alike whether its operands were just made or are resumed."""
    is_outermost = context.builder.block is context.builder.root
    return tuple(map(context.planner.settled, operands) if is_outermost else operands)


def _while(
    context: Context,
    *operands: Array,
    cond_nconsts: int,
    cond_jaxpr: Any,
    body_nconsts: int,
    body_jaxpr: Any,
) -> list[Array]:
    for_test, for_body = slice(cond_nconsts), slice(cond_nconsts, cond_nconsts + body_nconsts)

    def until_all_stop(*arrays: jax.Array) -> Any:
        """Under `vmap`, each element of the batch stops in its own time."""

        def going(carry: Any) -> jax.Array:
            return jaxpr_as_fun(cond_jaxpr)(*arrays[for_test], *carry)[0]

        def step(carry: Any) -> Any:
            mask, following = going(carry), jaxpr_as_fun(body_jaxpr)(*arrays[for_body], *carry)
            return [
                jnp.where(mask.reshape(mask.shape + (1,) * (old.ndim - mask.ndim)), new, old)
                for new, old in zip(following, carry, strict=True)
            ]

        return jax.lax.while_loop(lambda c: going(c).any(), step, list(arrays[for_body.stop :]))

    if opened(cond_jaxpr).outvars[0].aval.shape:
        return context.expand(until_all_stop)
    operands = _entering(context, operands)
    return _loop(
        *(context, body_jaxpr, body_nconsts, operands[for_body.stop :]),
        lambda _, carry: context.call(cond_jaxpr, [*operands[for_test], *carry])[0].item(),
        lambda _, carry: context.call(body_jaxpr, [*operands[for_body], *carry]),
    )


def _scan(
    context: Context,
    *operands: Array,
    jaxpr: Any,
    length: int,
    reverse: bool,
    unroll: int,
    num_consts: Any = None,
    num_carry: Any = None,
    ft_in: Any = None,
    ft_out: Any = None,
) -> list[Array]:
    # JAX's releases describe the operands' roles in different ways; their ranks always tell.
    def count_stacked(outer: Sequence[Any], inner: Sequence[Any]) -> int:
        return sum(a.aval.ndim != b.aval.ndim for a, b in zip(outer, inner, strict=True))

    planner, equation = context.planner, context.equation
    # A lone round is still a loop, so that it is rounded as it would be among others.
    is_lone = length == 1 and context.builder.block is context.builder.root
    is_wanted = unroll == 0 or unroll >= length or (length <= MAX_UNROLLED_AXIS and _is_tiny(jaxpr))
    is_unrolled = length and is_wanted and not is_lone
    operands = operands if is_unrolled else _entering(context, operands)
    carries = len(equation.outvars) - count_stacked(equation.outvars, opened(jaxpr).outvars)
    first_x = len(operands) - count_stacked(equation.invars, opened(jaxpr).invars)
    fixed, carry = operands[: first_x - carries], list(operands[first_x - carries : first_x])
    xs, y_types = operands[first_x:], [var.aval for var in equation.outvars[carries:]]

    def call(i: Value, carry: Sequence[Array]) -> tuple[list[Array], list[Array]]:
        results = context.call(jaxpr, [*fixed, *carry, *(layer(context, x, 0, i) for x in xs)])
        return results[:carries], results[carries:]

    if is_unrolled:
        steps: list[Any] = [None] * length
        for i in reversed(range(length)) if reverse else range(length):
            carry, steps[i] = call(context.builder.index(i), carry)
        by_result = zip(y_types, zip(*steps, strict=True), strict=True)
        return carry + [stacked(context, y.shape, rows, 0) for y, rows in by_result]

    if not (xs or y_types) and goes_by_columns(jaxpr, carry, length):
        return by_columns(context, jaxpr, fixed, carry, length)

    ys = [planner.allocate(element_type(y.dtype), y.shape) for y in y_types]
    xs = tuple(map(planner.swept, xs))

    def step(done: Value, carry: list[Array]) -> list[Array]:
        i = length - 1 - done if reverse else done
        following, rows = call(i, carry)
        for y, row in zip(ys, rows, strict=True):
            y.paste(row, lambda index: (i, *index))
        return following

    if length:
        carry = _loop(context, jaxpr, len(fixed), carry, lambda done, _: done < length, step)
    return [*carry, *(y.finished() for y in ys)]


def _is_tiny(jaxpr: Any) -> bool:
    """A few operations on scalars, as in a running sum, whose rows had better stay in registers."""
    equations = opened(jaxpr).eqns
    return len(equations) <= _TINY_BODY and all(
        each.primitive.name in CHEAP and not each.outvars[0].aval.shape for each in equations
    )


def _cond(
    context: Context, index: Array, *operands: Array, branches: Any, branches_platforms: Any = None
) -> list[Array]:
    planner, which = context.planner, index.item()
    if which.is_constant:
        return context.call(branches[np.clip(which.data, 0, len(branches) - 1)], operands)

    # An operand that some branch leaves as it is becomes that result's home, and is not copied.
    types, homes, taken = [var.aval for var in context.equation.outvars], {}, {}
    for i, type_ in enumerate(types):
        kept = [j for j in _passed_through(branches, i) if j not in taken]
        if kept and planner.owns(operands[kept[0]]) and type_.size > SHORT_AXIS:
            homes[i] = taken[kept[0]] = planner.claim(operands[kept[0]])
        elif any(needs_home(branch, i) for branch in branches):
            homes[i] = planner.allocate(element_type(type_.dtype), type_.shape)
    crossing = Crossing(planner, types, homes)

    def from_branch(number: int) -> list[Value]:
        def arm() -> list[Value]:
            given = [taken[j].finished() if j in taken else x for j, x in enumerate(operands)]
            return crossing.pack(context.call(branches[number], given))

        if number == len(branches) - 1:
            return arm()
        return context.builder.branch(which <= number, arm, lambda: from_branch(number + 1))

    return crossing.unpack(from_branch(0))


def _passed_through(branches: Any, position: int) -> list[int]:
    """The operands that some branch returns at that position."""
    return [
        j
        for branch in map(opened, branches)
        for j, operand in enumerate(branch.invars)
        if operand is branch.outvars[position]
    ]


def _platform_index(context: Context, *, platforms: Sequence[Sequence[str] | None]) -> Array:
    """A branch named "fused", or else the CPU's: on every target, so all give the same bits."""
    chosen = next(
        i
        for wanted in ("fused", "cpu", "default")
        for i, names in enumerate(platforms)
        if wanted in (names or ["default"])
    )
    return Unrolled.scalar(context.builder.constant(chosen, I32))


def _high_level(context: Context, *_: Array, **parameters: Any) -> list[Array]:
    """One of those that JAX itself expands before it compiles."""
    expansion = context.equation.primitive.to_lojax
    return context.expand(lambda *operands: expansion(*operands, **parameters))


def _call(parameter: str) -> Rule:
    # The other parameters say how to compile or differentiate, not what to compute.
    return lambda context, *operands, **parameters: context.call(parameters[parameter], operands)


RULES: dict[str, Rule] = {name: _call(parameter) for name, parameter in CALLS.items()} | {
    "call_hi_primitive": _high_level,
    "cond": _cond,
    "platform_index": _platform_index,
    "scan": _scan,
    "while": _while,
}
