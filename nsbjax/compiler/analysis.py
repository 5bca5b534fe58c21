"""Which values and buffers are needed at all, and which may differ between lanes."""

import collections
import functools
import graphlib
from collections.abc import Iterable, Iterator, Mapping
from typing import Any

from nsbjax.compiler.ir import Block, Branch, Buffer, Load, Loop, Program, Statement, Store, Value

Node = Value | Buffer
Graph = Mapping[Node, Iterable[Node]]


def blocks_of(statement: Statement) -> list[Block]:
    if isinstance(statement, Loop):
        return [statement.test, statement.body]
    return [arm for arm, _ in statement.arms] if isinstance(statement, Branch) else []


def statements(
    block: Block, conditions: tuple[tuple[Block, Value], ...] = ()
) -> Iterator[tuple[Statement, tuple]]:
    """Those in nested blocks too, each with those blocks and the conditions on which they run."""
    for statement in block.statements:
        yield statement, conditions
        if isinstance(statement, Loop | Branch):
            for inner in blocks_of(statement):
                yield from statements(inner, (*conditions, (inner, statement.condition)))


def dependencies(program: Program) -> dict[Node, list[Node]]:
    """Everything that the outputs need, with what each needs in turn."""
    sources: dict[Node, list[Node]] = collections.defaultdict(list)
    for statement, conditions in statements(program.body):
        match statement:
            case Store(buffer, index, value):
                # Lanes that skip a buffer's whole scope never read it.
                within = (each for block, each in conditions if block.depth > buffer.scope.depth)
                sources[buffer] += [index, value, *within]
            case Loop(initial, carried, _, condition, _, following, results):
                for start, current, then, end in zip(
                    initial, carried, following, results, strict=True
                ):
                    sources[current], sources[end] = [start, then, condition], [current]
            case Branch(condition, [(_, if_true), (_, if_false)], results):
                for a, b, result in zip(if_true, if_false, results, strict=True):
                    sources[result] = [a, b, condition]
    needed: dict[Node, list[Node]] = {}
    pending: list[Node] = list(program.outputs)
    while pending:
        node = pending.pop()
        if node not in needed:
            needed[node] = sources.get(node, [])
            if isinstance(node, Value):
                needed[node] += [*node.args, node.data] if node.op == "load" else node.args
            pending += needed[node]
    return needed


def stages(program: Program, needed: Graph) -> dict[Value, tuple[int, int]]:
    """How far into its block each value comes: after how many effects, and then operations."""
    effects: dict[Value, int] = {}
    nested = (block for each, _ in statements(program.body) for block in blocks_of(each))
    for block in (program.body, *nested):
        count = 0
        for statement in block.statements:
            count += not isinstance(statement, Load)
            made = [statement.result] if isinstance(statement, Load) else []
            effects |= dict.fromkeys(getattr(statement, "results", made), count)

    def earlier(value: Value) -> list[Value]:
        """A constant that is added to an address is no step."""
        args = [value.args[0].position.base] if value.op in ("load", "lookup") else value.args
        return [arg for arg in args if arg is not None and arg.block is value.block]

    graph = {value: earlier(value) for value in needed if isinstance(value, Value)}
    found: dict[Value, tuple[int, int]] = {}
    for value in graphlib.TopologicalSorter(graph).static_order():
        after = ((found[arg][0], found[arg][1] + 1) for arg in graph[value])
        found[value] = max([(effects.get(value, 0), 0), *after])
    return found


def between_calls(program: Program, needed: Graph, *origins: Value) -> set[Node]:
    """What may differ between lanes that are calls, if `origins` do."""
    found = dependants(_without_lane_reads(needed), [*origins, program.lane, *program.outputs])
    return found | _masks(needed, found)


def within_team(needed: Graph, lane: Value) -> set[Node]:
    """What may differ between the lanes of a team, which share their buffers."""
    values: Graph = {n: each for n, each in needed.items() if isinstance(n, Value)}
    return dependants(_without_lane_reads(values), [lane])


def _without_lane_reads(needed: Graph) -> Graph:
    """What is taken from one lane is the same for all."""
    return {n: each for n, each in needed.items() if getattr(n, "op", None) != "from_lane"}


def strides(varying: set[Node], lane: Value) -> dict[Value, int]:
    """The integers that rise by the same amount from each lane of a team to the next."""

    @functools.cache
    def stride(value: Value) -> int | None:
        if value is lane or value not in varying:
            return int(value is lane)
        if value.op not in ("add", "sub", "mul", "convert") or value.dtype.kind not in "iu":
            return None
        steps: list[Any] = [stride(arg) for arg in value.args]
        if None in steps:
            return None
        if value.op == "convert":  # Widening could follow a wrap-round.
            return steps[0] if value.dtype.itemsize <= value.args[0].dtype.itemsize else None
        if value.op == "mul":
            return steps[0] * int(value.args[1].data) if value.args[1].is_constant else None
        return steps[0] + steps[1] if value.op == "add" else steps[0] - steps[1]

    in_lane = (node for node in varying if isinstance(node, Value) and node.in_lane)
    return {value: step for value in in_lane if (step := stride(value)) is not None}


def dependants(needed: Graph, origins: Iterable[Node]) -> set[Node]:
    users = collections.defaultdict(list)
    for node, sources in needed.items():
        for source in sources:
            users[source].append(node)
    found: set[Node] = set()
    pending = list(origins)
    while pending:
        node = pending.pop()
        if node not in found:
            found.add(node)
            pending += users[node]
    return found


def _masks(needed: Graph, varying: set[Node]) -> set[Node]:
    """Shared comparisons that only choose between vectors, and so are cheaper made as vectors."""
    candidates: set[Node] = {
        value
        for value in needed.keys() - varying
        if isinstance(value, Value) and value.op in ("eq", "lt", "le")
        if value.args[0].dtype.itemsize == 4 and value.block.depth > 1  # In an array's loop.
    }
    for node, sources in needed.items():
        if not (isinstance(node, Value) and node.op == "select" and node in varying):
            candidates.difference_update(sources)
    return candidates
