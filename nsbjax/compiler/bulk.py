"""Computes for several passes at once what all the lanes share, if it follows from the clocks.

Such work, as for a path or a confidence radius, would use one lane of a vector. So now and then
each lane does it for one of the coming passes, and a pass takes its values from that lane.
On a CPU they go by way of tapes, so a thread's later groups need only read what its first recorded.
"""

import dataclasses
from collections.abc import Iterable
from itertools import compress

import numpy as np

from nsbjax.compiler import analysis
from nsbjax.compiler.clocks import awaited, clocked, copy_of, outermost_loops
from nsbjax.compiler.ir import BOOL, I32, I64, Block, Branch, Loop, Program, Tape, Value

_PASSES = 8  # Their clocks are found one after another, so more would gain little.
_TAPED_BYTES = 2**22  # For each thread. Every group works out the passes beyond that for itself.
_WIDEST = 64  # A vector of so many lanes may be written at the end of a tape.


def work_in_bulk(program: Program) -> None:
    """Rewrite the outermost loops. The same operations are applied, so no bit changes."""
    needed = analysis.dependencies(program)
    apart = analysis.dependants(needed, [] if program.team else [program.row, program.column])
    for loop in outermost_loops(program, needed):
        if loop.condition in apart:  # The lanes would then differ in their counts of passes.
            continue
        branches = [s for s in loop.body.statements if isinstance(s, Branch) and _only_computes(s)]
        waits = {v: wait for v, wait in clocked(loop, needed, branches).items() if v not in apart}
        if dear := [value for value in awaited(waits, needed) if value.block is loop.body]:
            _Bulk(program, loop, needed, list(waits), branches).supply(dear)


def _only_computes(branch: Branch) -> bool:
    return not any(arm.statements for arm, _ in branch.arms)


@dataclasses.dataclass
class _Bulk:
    program: Program
    loop: Loop
    needed: dict[analysis.Node, list[analysis.Node]]
    shared: list[Value]  # In order, all that follows from the clocks and is the same in all lanes.
    branches: list[Branch]

    def supply(self, values: list[Value]) -> None:
        """Take them from lanes. What they were made from is dropped with the other dead work."""
        loop, body = self.loop, self.loop.body
        renewing, keeping, length = _arm_in(body), _arm_in(body), self._tape_length(values)
        is_due, lane, place = self._timing(length)
        tapes = [Tape(value.dtype, length + _WIDEST) for value in values]
        computed = self._copied(values, renewing, self._clocks_in_lanes(renewing))
        fresh = [
            Value(value.builder, renewing, "record", (value, place), value.dtype, tape)
            for value, tape in zip(computed, tapes, strict=True)
        ]
        kept, current = ([_vector_like(v, block) for v in values] for block in (loop.test, body))
        body.statements.insert(0, Branch(is_due, [(renewing, fresh), (keeping, kept)], current))
        for value, last, now, tape in zip(values, kept, current, tapes, strict=True):
            loop.carry(last, value.like(0), now)
            value.op, value.args, value.data = "from_lane", (now, lane, place), tape
        for branch in self.branches:
            branch.results = [
                _vector_like(result, body) if result.op == "from_lane" else result
                for result in branch.results
            ]

    def _tape_length(self, values: list[Value]) -> int:
        """A team has none to speak of, since its values may depend on its call."""
        room = 0 if self.program.team else _TAPED_BYTES // sum(v.dtype.itemsize for v in values)
        return min(room, (self.loop.passes or room) + _PASSES) // _PASSES * _PASSES

    def _timing(self, length: int) -> tuple[Value, Value, Value]:
        """Whether this pass must compute; the lane that has its values; and their place on tape."""
        body, builder = self.loop.body, self.program.lane.builder
        count = Value(builder, self.loop.test, "parameter", (), I64, None)
        zero, one, end = map(count.like, (0, 1, length))
        self.loop.carry(count, zero, _made(body, "add", I64, count, one))
        lanes = Value(builder, self.program.body, "lanes", (), I64, _PASSES)
        lane = _made(body, "and", I64, count, _made(self.program.body, "sub", I64, lanes, one))
        fits, spare = _made(body, "lt", BOOL, count, end), _made(body, "add", I64, lane, end)
        is_repeat = Value(builder, self.program.body, "are_recorded", (), BOOL, None)
        recorded = _made(self.program.body, "select", I64, is_repeat, end, zero)
        is_new, is_first = (
            _made(body, "le", BOOL, recorded, count),
            _made(body, "eq", BOOL, lane, zero),
        )
        is_due = _made(body, "and", BOOL, is_new, is_first)
        return is_due, lane, _made(body, "select", I64, fits, count, spare)

    def _clocks_in_lanes(self, block: Block) -> dict[Value, Value]:
        """In lane j, each clock as it will be j passes on."""
        pairs, shared = zip(self.loop.carried, self.loop.following, strict=True), set(self.shared)
        steps = {clock: then for clock, then in pairs if clock in shared}
        lane = _made(self.program.body, "convert", I32, self.program.lane)
        in_lanes = now = {clock: clock for clock in steps}
        for j in range(1, _PASSES):
            now = dict(zip(steps, self._copied(list(steps.values()), block, now), strict=True))
            here = _made(block, "eq", BOOL, lane, lane.like(j))
            in_lanes = {c: _made(block, "select", c.dtype, here, now[c], in_lanes[c]) for c in now}
        for clock, then in steps.items():  # A plain counter needs none of those steps.
            if then.op == "add" and then.args[0] is clock and then.args[1].is_constant:
                passes = _made(block, "convert", clock.dtype, lane)
                lead = _made(block, "mul", clock.dtype, passes, then.args[1])
                in_lanes[clock] = _made(block, "add", clock.dtype, clock, lead)
        return in_lanes

    def _copied(self, wanted: list[Value], block: Block, clocks: dict[Value, Value]) -> list[Value]:
        """What `wanted` would be at those `clocks`."""
        made, sources = dict(clocks), set[analysis.Node](wanted)
        for value in reversed(self.shared):
            if value in sources and value not in clocks:
                sources.update(self.needed[value])
        branches = [branch for branch in self.branches if sources.intersection(branch.results)]
        arms = {arm: _arm_in(block) for branch in branches for arm, _ in branch.arms}
        for old in self.shared:
            if old in sources and old not in made:
                made[old] = copy_of(old, arms.get(old.block, block), made)

        def copies(values: Iterable[Value]) -> list[Value]:
            return [made.get(value, value) for value in values]

        for branch in branches:
            taken = [result in made for result in branch.results]
            sides = [(arms[arm], copies(compress(given, taken))) for arm, given in branch.arms]
            condition, *results = copies([branch.condition, *compress(branch.results, taken)])
            block.statements.append(Branch(condition, sides, results))
        return copies(wanted)


def _made(block: Block, op: str, dtype: np.dtype, *args: Value) -> Value:
    return Value(args[0].builder, block, op, args, dtype, None)


def _vector_like(value: Value, block: Block) -> Value:
    """One that a loop or a branch will define."""
    vector = Value(value.builder, block, "parameter", (), value.dtype, None)
    vector.in_lane = True
    return vector


def _arm_in(block: Block) -> Block:
    return Block(block.depth + 1, floor=None)
