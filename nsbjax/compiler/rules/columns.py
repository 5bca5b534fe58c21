"""A `fori_loop` that has a pass for each column of the arrays that it carries.

If each pass keeps to its own column, they may come in any order, and a team gives each to a lane.
"""

from collections.abc import Collection, Sequence
from typing import Any

from jax.extend.core import Literal

from nsbjax.compiler.analysis import statements
from nsbjax.compiler.arrays import Array, RetryError, Unrolled, is_small
from nsbjax.compiler.ir import Load, Statement, Store, Value
from nsbjax.compiler.jaxprs import opened
from nsbjax.compiler.loops import SHORT_AXIS, all_indices
from nsbjax.compiler.overwriting import homes_for
from nsbjax.compiler.partial_arrays import StoredDraft
from nsbjax.compiler.rules.context import Context
from nsbjax.compiler.rules.crossing import Crossing
from nsbjax.compiler.teams import can_share, share_out


def goes_by_columns(jaxpr: Any, carry: Sequence[Array], length: int) -> bool:
    """For the body of a scan that takes and gives no rows. Its first carry must count from 0."""
    if length <= SHORT_AXIS or len(carry) < 2 or carry[0].shape or carry[0].dtype.kind != "i":
        return False
    body, start = opened(jaxpr), carry[0].item()
    counts = any(
        each.primitive.name == "add"
        and each.outvars[0] is body.outvars[0]
        and each.invars[0] is body.invars[-len(carry)]
        and isinstance(each.invars[1], Literal)
        and each.invars[1].val == 1
        for each in body.eqns
    )
    start = start.args[0] if start.op == "rounded" else start
    has_columns = all(array.shape[-1:] == (length,) for array in carry[1:])
    return counts and has_columns and start.is_constant and start.data == 0


def by_columns(
    context: Context, jaxpr: Any, fixed: Sequence[Array], carry: Sequence[Array], length: int
) -> list[Array]:
    planner, builder, (start, *arrays) = context.planner, context.builder, carry
    homes = homes_for(planner, dict(enumerate(arrays)))
    crossing = Crossing(planner, [var.aval for var in opened(jaxpr).outvars[1:]], homes)
    lesson = "in turn", planner.equation

    def visit(i: Value) -> None:
        counter, outside = i.to(start.dtype), builder.ranges
        builder.ranges = outside | dict.fromkeys([i, counter], (i, length))
        given = [*fixed, Unrolled.scalar(counter), *crossing.unpack([])]
        crossing.pack(context.call(jaxpr, given)[1:])
        builder.ranges = outside

    def visit_in_lane(i: Value) -> None:
        earlier = {id(each) for each, _ in statements(builder.block)}  # Of other columns.
        visit(i)
        steps = [each for each, _ in statements(builder.block) if id(each) not in earlier]
        if not _keeps_to(steps, i, homes.values()):
            raise RetryError(lesson)

    is_light = all(is_small(array.shape[:-1]) for array in arrays)
    if is_light and can_share(builder, length) and not planner.has_learnt(lesson):
        share_out(builder, length, visit_in_lane)
    else:
        builder.each(0, length, 1, visit)
    return [Unrolled.scalar(builder.constant(length, start.dtype)), *crossing.unpack([])]


def _keeps_to(steps: Sequence[Statement], column: Value, homes: Collection[StoredDraft]) -> bool:
    """Whether they write nothing but that column, and read no other."""
    own = {
        (home.buffer, home.position((*index, column)))
        for home in homes
        for index in all_indices(column.builder, home.shape[:-1])
    }
    buffers = {home.buffer for home in homes}
    return all(
        (each.buffer, each.index) in own
        for each in steps
        if isinstance(each, Store) or (isinstance(each, Load) and each.buffer in buffers)
    )
