"""Computes one pass ahead what follows from a loop's clocks alone, such as a round's noise.

A hash or a logarithm is a long chain of dependent operations, which the rest of a pass would wait
for. A pass ahead, nothing waits for it, and its steps can fill the gaps between the others.
"""

import graphlib

from nsbjax.compiler import analysis
from nsbjax.compiler.ir import Block, Loop, Program, Value
from nsbjax.compiler.schedule import latency

_LEAST_WAIT = 30  # In cycles. A processor overlaps a shorter chain unaided.
_MOST_VALUES = 1500  # Among so many, the chains already overlap each other.
_IMPURE = {"parameter", "load", "exchange", "from_lane"}


def work_ahead(program: Program) -> None:
    """Rewrite the outermost loops. The same operations are applied, so no bit changes."""
    needed = analysis.dependencies(program)
    for loop in program.body.statements:
        if isinstance(loop, Loop) and not loop.over_array and loop.condition in needed:
            _rotate(loop, needed, program.body)


def _rotate(loop: Loop, needed: analysis.Graph, outside: Block) -> None:
    waits = _clocked(loop, needed)
    sources = (sources for node, sources in needed.items() if node not in waits)
    read = {source for each in sources for source in each}
    awaited = [value for value in waits if value in read and waits[value] > _LEAST_WAIT]
    if not awaited or len(waits) > _MOST_VALUES:
        return

    def copies(block: Block, clocks: list[Value]) -> dict[Value, Value]:
        made = dict(zip(loop.carried, clocks, strict=True))
        for old in (value for value in waits if value not in made):
            args = tuple(made.get(arg, arg) for arg in old.args)
            made[old] = Value(old.builder, block, old.op, args, old.dtype, old.data)
        return made

    first, following = copies(outside, loop.initial), copies(loop.body, loop.following)
    loop.body.ahead = set(following.values()).difference(loop.following)
    for value in awaited:
        loop.carried.append(value)
        loop.initial.append(first[value])
        loop.following.append(following[value])
        loop.results.append(Value(value.builder, outside, "parameter", (), value.dtype, None))
        value.op, value.args, value.data, value.block = "parameter", (), None, loop.test


def _clocked(loop: Loop, needed: analysis.Graph) -> dict[Value, int]:
    """What follows from the clocks, in order, each with the cycles that it takes from them.

    A clock is an integer that depends only on clocks. An int64 may be an index that is not
    clamped, and would leave its array after the last pass.
    """
    own = [v for v in needed if isinstance(v, Value) and v.block in (loop.test, loop.body)]
    integers = {
        value: (then,)
        for value, then in zip(loop.carried, loop.following, strict=True)
        if value.dtype.kind in "iu" and value.dtype.itemsize < 8
    }
    others = [v for v in own if v.in_lane or (v.op in _IMPURE and v not in integers)]
    sources: analysis.Graph = {value: integers.get(value, value.args) for value in own}
    unclocked = analysis.dependants(sources, others)
    clocked = {value: value.args for value in own if value not in unclocked}
    waits: dict[Value, int] = {}
    for value in graphlib.TopologicalSorter(clocked).static_order():
        if value in clocked:
            waits[value] = latency(value) + max((waits.get(a, 0) for a in value.args), default=0)
    return waits
