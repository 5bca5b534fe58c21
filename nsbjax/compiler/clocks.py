"""What follows from a loop's clocks alone, such as a round's noise, and can so be found early.

A clock is an integer that the loop carries, and that depends only on clocks.
"""

import graphlib
from collections.abc import Collection, Iterator
from typing import Any

from nsbjax.compiler import analysis
from nsbjax.compiler.ir import Block, Branch, Loop, Program, Value
from nsbjax.compiler.schedule import latency

LEAST_WAIT = 30
"""In cycles. A processor overlaps a shorter chain unaided."""

_IMPURE = {"parameter", "load", "exchange", "from_lane"}


def outermost_loops(program: Program, needed: analysis.Graph) -> Iterator[Loop]:
    for loop in program.body.statements:
        if isinstance(loop, Loop) and not loop.over_array and loop.condition in needed:
            yield loop


def clocked(
    loop: Loop, needed: analysis.Graph, branches: Collection[Branch] = ()
) -> dict[Value, int]:
    """In order, each with the cycles that it takes from the clocks, and through those `branches`.

    An int64 may be an index that is not clamped, and would leave its array after the last pass.
    """
    blocks = {loop.test, loop.body, *(arm for branch in branches for arm, _ in branch.arms)}
    own = [value for value in needed if isinstance(value, Value) and value.block in blocks]
    clocks = {
        value: (then,)
        for value, then in zip(loop.carried, loop.following, strict=True)
        if value.dtype.kind in "iu" and value.dtype.itemsize < 8
    }
    chosen = {r: tuple(needed[r]) for branch in branches for r in branch.results if r in needed}
    inputs: dict[Value, tuple[Any, ...]] = {value: chosen.get(value, value.args) for value in own}
    known = clocks.keys() | chosen.keys()
    others = [v for v in own if v.in_lane or (v.op in _IMPURE and v not in known)]
    unclocked = analysis.dependants({v: clocks.get(v, inputs[v]) for v in own}, others)
    found = {value: inputs[value] for value in own if value not in unclocked}
    waits: dict[Value, int] = {}
    for value in graphlib.TopologicalSorter(found).static_order():
        if value in found:
            waits[value] = latency(value) + max((waits.get(a, 0) for a in found[value]), default=0)
    return waits


def awaited(waits: dict[Value, int], readers: analysis.Graph) -> list[Value]:
    """Those that keep some other reader waiting long."""
    read = {source for node, sources in readers.items() if node not in waits for source in sources}
    return [value for value in waits if value in read and waits[value] > LEAST_WAIT]


def copy_of(old: Value, block: Block, made: dict[Value, Value]) -> Value:
    """On the copies that are `made` of its arguments. The builder could round it in another way."""
    args = tuple(made.get(arg, arg) for arg in old.args)
    return Value(old.builder, block, old.op, args, old.dtype, old.data)
