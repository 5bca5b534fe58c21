"""Puts each block's values and statements in the order that suits a processor.

Two things decide a kernel's speed beyond its count of operations: how many values are alive at
once, since there are few registers, and whether there is other work to do while a long chain of
dependent operations (a hash, an exponential) runs. No order changes any result.
"""

import collections
from collections.abc import Iterable

from nsbjax.compiler.analysis import Graph, Node
from nsbjax.compiler.ir import (
    Block,
    Branch,
    Buffer,
    Load,
    Loop,
    Program,
    Statement,
    Store,
    Subscript,
    Value,
)

Step = Value | Store | Loop | Branch
Schedule = dict[Block, list[Step]]

_LATENCY = {"div": 11, "sqrt": 14, "fma": 4, "load": 5, "lookup": 5, "rounded": 0, "bitcast": 0}
_FLOAT_LATENCY = {"add": 3, "sub": 3, "mul": 3, "convert": 3}
_STEPS_PER_CYCLE = 4
_TEAM_PACE = 2  # Its steps are mostly one chain of scalars.
_LOOKAHEAD = 80  # A processor overlaps this many steps unaided.
_UNWOVEN = 0.6  # Where later passes' work is woven in, the share of the steps that is this one's.
_CROWDED = 20  # With more values alive, an early start costs more in spills than it saves.
_STRETCH = 0.9  # The share of a pass that later ones' longest chain is spread over.


def schedule(program: Program, needed: Graph, varying: set[Node]) -> Schedule:
    """Of the steps that are needed."""
    scheduler = _Scheduler(needed, varying, program.team)
    scheduler.arrange(program.body, exits=[])
    return scheduler.orders


class _Scheduler:
    def __init__(self, needed: Graph, varying: set[Node], team: int) -> None:
        self._needed, self._varying = needed, varying
        self._pace = _TEAM_PACE if team else _STEPS_PER_CYCLE
        self.orders: Schedule = {}

    def arrange(self, block: Block, exits: list[Value]) -> tuple[list[Value], list[Buffer]]:
        """Order a block that yields `exits`. Gives the outer values and buffers that it uses."""
        before, effects, touched = self._constraints(block)
        inputs: dict[Step, list[Step]] = {}
        outer: dict[Value, None] = {}
        pending: list[Step] = [*effects, *exits]
        while pending:
            step = pending.pop()
            if isinstance(step, Value) and step.block is not block:
                outer[step] = None
            elif step not in inputs:
                sources = [*before.get(step, ()), *getattr(step, "args", ())]
                inputs[step] = [
                    s for s in dict.fromkeys(sources) if getattr(s, "block", block) is block
                ]
                pending += sources
        kept = [value for value in exits if value.block is block]
        clocks = [s for step in inputs if step in block.ahead for s in inputs[step]]
        clocks = [source for source in clocks if source not in block.ahead]
        order = _frugal_order(inputs, [*clocks, *effects], kept, self._varying)
        ahead: list[Step] = [step for step in order if step in block.ahead]
        order = [step for step in order if step not in block.ahead]
        if block.lockstep or _alive(order) <= _CROWDED:
            order = _spread(order, inputs, *self._leeway(block))
        self.orders[block] = _woven(order, ahead, inputs) if ahead else order
        return list(outer), touched

    def _leeway(self, block: Block) -> tuple[float, float]:
        """How many of its steps a cycle takes, and how many of them are overlapped unaided."""
        if block.lockstep:
            return 3 * self._pace, 0
        share = _UNWOVEN if block.ahead else 1
        return share * self._pace, share * _LOOKAHEAD

    def _constraints(self, block: Block) -> tuple[dict[Step, list[Step]], list[Step], list[Buffer]]:
        """What each step must follow besides its arguments; the statements; and their buffers."""
        before: dict[Step, list[Step]] = {}
        last_write: dict[Buffer, Step] = {}
        unread: dict[Buffer, dict[Step, Subscript]] = collections.defaultdict(dict)
        effects: list[Step] = []
        barrier: list[Step] = []  # The last statement that no store may pass,
        stores: list[Step] = []  # and those since.
        for statement in filter(self._is_needed, block.statements):
            if isinstance(statement, Load):
                buffer, loaded = statement.buffer, statement.result
                before[loaded] = [last_write[buffer]] if buffer in last_write else []
                unread[buffer][loaded] = loaded.args[0].position
                continue
            operands, buffers = self._uses(statement)
            if isinstance(statement, Store):
                before[statement] = [*barrier, *operands]
                stores.append(statement)
            else:
                before[statement] = [*barrier, *stores, *operands]
                barrier, stores = [statement], []
            for buffer in buffers:
                before[statement] += self._overwritten(statement, unread[buffer])
                before[statement] += [last_write[buffer]] if buffer in last_write else []
            last_write |= dict.fromkeys(buffers, statement)
            before |= {result: [statement] for result in getattr(statement, "results", ())}
            effects.append(statement)
        return before, effects, list(unread)

    def _overwritten(self, statement: Step, unread: dict[Step, Subscript]) -> list[Step]:
        """Takes from `unread` the loads whose elements `statement` may change."""
        loads = list(unread)
        if isinstance(statement, Store) and not statement.index.in_lane:
            place = statement.index.position
            loads = [load for load in loads if place.may_equal(unread[load])]
        for load in loads:
            del unread[load]
        return loads

    def _is_needed(self, statement: Statement) -> bool:
        if isinstance(statement, Loop | Branch):
            return statement.condition in self._needed
        return (
            statement.result if isinstance(statement, Load) else statement.buffer
        ) in self._needed

    def _live(self, values: list[Value], like: list[Value]) -> list[Value]:
        return [value for value, other in zip(values, like, strict=True) if other in self._needed]

    def _uses(self, statement: Store | Loop | Branch) -> tuple[list[Value], list[Buffer]]:
        """The values and the buffers. Blocks inside the statement are arranged on the way."""
        if isinstance(statement, Store):
            return [statement.index, statement.value], [statement.buffer]
        if isinstance(statement, Loop):
            following = self._live(statement.following, statement.carried)
            for_body, buffers = self.arrange(statement.body, following)
            values, more = self.arrange(statement.test, [statement.condition, *for_body])
            return values + self._live(statement.initial, statement.carried), buffers + more
        values, buffers = [statement.condition], []
        for arm, results in statement.arms:
            used, touched = self.arrange(arm, self._live(results, statement.results))
            values, buffers = values + used, buffers + touched
        return values, buffers


def _frugal_order(
    inputs: dict[Step, list[Step]], effects: list[Step], exits: Iterable[Value], varying: set[Node]
) -> list[Step]:
    """Depth first, but a value comes as soon as it can if it frees another's register.

    So does an integer that all lanes share: it has registers of its own, and holds up loads.
    """
    users: dict[Step, list[Step]] = {step: [] for step in inputs}
    for step, sources in inputs.items():
        for source in sources:
            users[source].append(step)
    waiting = {step: len(sources) for step, sources in inputs.items()}
    uses_left = {step: len(users[step]) for step in inputs}
    for value in exits:
        uses_left[value] += 1
    order: dict[Step, None] = {}

    def is_eager(step: Step) -> bool:
        if step in order or waiting[step]:
            return False
        if not isinstance(step, Value):
            return isinstance(step, Store)
        is_index = step not in varying and step.dtype.kind != "f"
        return is_index or any(uses_left.get(arg) == 1 for arg in step.args)

    def place(first: Step) -> None:
        eager = [first]
        while eager:
            if (step := eager.pop()) not in order:
                order[step], candidates = None, list(users[step])
                for user in users[step]:
                    waiting[user] -= 1
                for source in inputs[step]:
                    uses_left[source] -= 1
                    candidates += users[source] if uses_left[source] == 1 else []
                eager += filter(is_eager, candidates)

    stack = [*effects, *exits][::-1]
    while stack:
        if waiting[stack[-1]]:
            stack += [source for source in reversed(inputs[stack[-1]]) if source not in order]
        else:
            place(stack.pop())
    return list(order)


def _alive(order: list[Step]) -> float:
    """How many of its values are waiting to be used, on average."""
    made = {step: i for i, step in enumerate(order)}
    lifetimes: dict[Step, int] = {}
    for i, step in enumerate(order):
        used = [step.value] if isinstance(step, Store) else getattr(step, "args", ())
        lifetimes |= {value: i - made[value] for value in used if value in made}
    return sum(lifetimes.values()) / max(len(order), 1)


def _spread(
    order: list[Step], inputs: dict[Step, list[Step]], pace: float, lookahead: float
) -> list[Step]:
    """Start a long chain earlier, so that its steps alternate with the work before it."""
    position = {step: i for i, step in enumerate(order)}
    deadline: dict[Step, float] = dict(position)
    for step in reversed(order):
        for source in inputs[step]:
            deadline[source] = min(deadline[source], deadline[step] - pace * latency(source))
    return sorted(order, key=lambda step: min(position[step], deadline[step] + lookahead))


def _woven(order: list[Step], ahead: list[Step], inputs: dict[Step, list[Step]]) -> list[Step]:
    """Stretch later passes' chains over this one, so that no step of theirs has to wait."""
    to_go = dict.fromkeys([*order, *ahead], 0)
    for step in reversed(ahead):
        for source in inputs[step]:
            to_go[source] = max(to_go[source], to_go[step] + latency(source))
    end = _STRETCH * len(order)
    pace = end / max(*to_go.values(), 1)
    place: dict[Step, float] = {step: i for i, step in enumerate(order)}
    for step in ahead:
        place[step] = max([end - pace * to_go[step], *map(place.__getitem__, inputs[step])])
    return sorted(place, key=place.__getitem__)


def latency(step: Step) -> int:
    """In cycles."""
    if not isinstance(step, Value):
        return 1
    usual = _FLOAT_LATENCY.get(step.op, 1) if step.dtype.kind == "f" else 1
    return _LATENCY.get(step.op, usual)
