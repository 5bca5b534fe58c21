"""Shares among a team the work on small arrays, which was written out element by element.

It starts from the strips that are stored, reduced or carried round a loop. Scalars of a strip that
are made alike become a *pack*: one operation, on strips of their operands. Whatever else reads such
a scalar then takes it from its lane. Each goes through the same operation, so no bit changes.
"""

import collections
import dataclasses
from collections.abc import Hashable
from typing import Any

from nsbjax.compiler import analysis
from nsbjax.compiler.ir import I64, Block, Branch, Buffer, Load, Loop, Program, Subscript, Value
from nsbjax.compiler.strips import FEWEST, lane_constants

_READS = {"load", "lookup"}
_UNPACKABLE = {"constant", "from_lane", "rem"}

Strip = dict[int, Value]
"""A scalar for some of the lanes. The others may hold anything."""


@dataclasses.dataclass(eq=False)
class _Pack:
    kind: Hashable
    vector: Value
    scalars: Strip = dataclasses.field(default_factory=dict)
    result: Any = None  # If a loop carries it, the vector that it ends as.


def pack_strips(program: Program) -> None:
    if program.team:
        _Packer(program).run()


class _Packer:
    def __init__(self, program: Program) -> None:
        self._program, self._builder = program, program.lane.builder
        self._needed = analysis.dependencies(program)
        self._stages = analysis.stages(program, self._needed)
        self._homes: dict[Value, tuple[_Pack, int]] = {}
        self._makers: dict[Value, Loop | Branch] = {}
        self._inputs: dict[
            Value, tuple[Value, ...]
        ] = {}  # What a loop or a branch takes each from.
        self._ends: dict[Value, Value] = {}  # For a loop's result, the value that it carried.
        for statement, _ in analysis.statements(program.body):
            if isinstance(statement, Loop):
                self._ends |= zip(statement.results, statement.carried, strict=True)
            if isinstance(statement, Loop | Branch):
                made, sources = _crossing(statement)
                self._makers |= dict.fromkeys(made, statement)
                self._inputs |= zip(made, zip(*sources, strict=True), strict=True)
        self._values = [node for node in self._needed if isinstance(node, Value)]
        self._places = {
            (v.data, v.block, v.args[0].position) for v in self._values if v.op in _READS
        }

    def run(self) -> None:
        wanted = [value for value in self._values if value.op == "strip"]
        wanted.sort(key=lambda value: value.block.depth)  # Those within branches are seldom made.
        for carried in self._builder.carried_strips:
            strip = {k: v for k, v in enumerate(carried) if v in self._needed}
            if self._alike({k: self._inputs[v][1] for k, v in strip.items()}, FEWEST):
                self._find_packs(strip)
        for value in wanted:
            self._find_packs(dict(enumerate(value.args[1:])))

        packs = list(dict.fromkeys(pack for pack, _ in self._homes.values()))
        for pack in packs:
            if isinstance(pack.kind, Loop):
                self._pack_results(pack.kind, pack)
        for value in wanted:
            whole = self._assembled(dict(enumerate(value.args[1:])), value.block)
            value.op, value.args = "rounded", (whole,)
        for pack in packs:
            self._complete(pack)
        for scalar, (pack, lane) in self._homes.items():
            if scalar.op not in _READS:
                self._take_from(scalar, pack.vector, lane)

    # Finding the packs

    def _find_packs(self, first: Strip) -> None:
        pending = [first]
        while pending:
            strip = {lane: self._ends.get(v, v) for lane, v in pending.pop().items()}
            for kind, group in self._alike(strip, 1).items():
                if pack := self._joined(kind, group):
                    pending += self._operands(pack)

    def _alike(self, strip: Strip, fewest: int) -> dict[Hashable, Strip]:
        groups: dict[Hashable, Strip] = collections.defaultdict(dict)
        copies = collections.Counter(strip.values())
        for lane, scalar in strip.items():
            if copies[scalar] == 1 and (kind := self._kind(scalar, lane)):
                groups[kind][lane] = scalar
        return {kind: group for kind, group in groups.items() if len(group) >= fewest}

    def _kind(self, scalar: Value, lane: int) -> Hashable:
        """Scalars at one stage of a block cannot depend on each other."""
        if scalar.op == "parameter":
            return None if scalar.dtype == I64 else self._makers.get(scalar)
        if scalar.op in _UNPACKABLE or scalar.block is self._program.body:
            return None
        kind = scalar.op, scalar.data, scalar.block, self._stages[scalar]
        if scalar.op in _READS:
            start = scalar.args[0].position.moved(-lane)
            return (*kind, start) if self._is_readable(scalar, start) else None
        dtypes = scalar.dtype, *(arg.dtype for arg in scalar.args)
        may_trap = scalar.op == "div" and scalar.dtype.kind != "f"  # In a lane that holds anything.
        return None if may_trap or I64 in dtypes else (*kind, dtypes)

    def _is_readable(self, read: Value, start: Subscript) -> bool:
        """Whether a whole vector from there is within bounds."""
        is_padded = self._program.pads(read.data)
        ends = [start] if is_padded else [start, start.moved(self._program.team - 1)]
        return all((read.data, read.block, end) in self._places for end in ends)

    def _joined(self, kind: Hashable, group: Strip) -> _Pack | None:
        """The pack that gains those of `group` that have none yet."""
        new = {lane: scalar for lane, scalar in group.items() if scalar not in self._homes}
        homes = (self._homes[scalar] for lane, scalar in group.items() if lane not in new)
        fitting = (
            p for p, k in homes if group.get(k) is p.scalars[k] and not new.keys() & p.scalars
        )
        pack = next(fitting, None)
        if not new or (pack is None and len(new) < FEWEST):
            return None
        if pack is None:
            one = next(iter(new.values()))
            pack = _Pack(kind, self._in_lanes(one.block, one.op, (), one))
            pack.vector.data = one.data
        pack.scalars |= new
        self._homes |= {scalar: (pack, lane) for lane, scalar in new.items()}
        return pack

    def _operands(self, pack: _Pack) -> list[Strip]:
        if pack.vector.op in _READS:
            return []
        rows = (self._inputs.get(scalar, scalar.args) for scalar in pack.scalars.values())
        return [dict(zip(pack.scalars, each, strict=True)) for each in zip(*rows, strict=True)]

    # Rewriting the program

    def _assembled(self, strip: Strip, user: Block) -> Value:
        """From the packs that have its scalars in the right lanes, and from the other scalars."""
        lanes, sources = range(self._program.team), collections.defaultdict(list)
        numbers = {lane: scalar.data for lane, scalar in strip.items() if scalar.is_constant}
        differ = len({strip[lane] for lane in numbers}) > 1
        copies = collections.Counter(strip.values())
        for lane, scalar in strip.items():
            pack, place = self._homes.get(scalar, (None, None))
            is_alone = copies[scalar] == 1  # Or else it is broadcast anyway.
            if is_alone and pack and place == lane:
                scalar = pack.vector
            elif is_alone and scalar.op == "from_lane" and scalar.args[1].data == lane:
                scalar = scalar.args[0]
            elif scalar.is_constant and differ:
                each = [numbers.get(k, 0) for k in lanes]
                scalar = lane_constants(self._builder, each, scalar.dtype)
            sources[scalar].append(lane)
        whole, *others = sorted(sources, key=lambda source: source.block.depth)
        for source in others:
            mask = lane_constants(self._builder, [k in sources[source] for k in lanes])
            # Out of loops, but not out of a branch.
            block = max(source.block, user.floor or source.block, key=lambda block: block.depth)
            whole = self._in_lanes(block, "select", (mask, source, whole), source)
        return whole

    def _complete(self, pack: _Pack) -> None:
        vector, maker = pack.vector, pack.kind
        if vector.op in _READS:
            self._read_at_once(pack)
        elif isinstance(maker, Loop):
            sources = map(self._assembled, self._operands(pack), [pack.result.block, maker.body])
            rows = [maker.carried, maker.initial, maker.following, maker.results]
            _replace_columns(rows, pack, vector, *sources, pack.result)
        elif isinstance(maker, Branch):
            arms, rows = map(list, zip(*maker.arms, strict=True))
            sources = map(self._assembled, self._operands(pack), arms)
            _replace_columns([maker.results, *rows], pack, vector, *sources)
        else:
            vector.args = tuple(self._assembled(s, vector.block) for s in self._operands(pack))

    def _read_at_once(self, pack: _Pack) -> None:
        lane, one = next(iter(pack.scalars.items()))
        index, (base, offset) = self._program.lane, one.args[0].position.moved(-lane)
        for term in (base, self._builder.index(offset)):
            if term is not None:
                index = self._in_lanes(one.block, "add", (index, term), index)
        pack.vector.args = index, *one.args[1:]
        if isinstance(one.data, Buffer):
            steps = one.block.statements
            place = next(i for i, s in enumerate(steps) if getattr(s, "result", None) is one)
            steps.insert(place, Load(one.data, pack.vector))

    def _pack_results(self, loop: Loop, pack: _Pack) -> None:
        results = dict(zip(loop.carried, loop.results, strict=True))
        pack.result = self._in_lanes(loop.results[0].block, "parameter", (), pack.vector)
        for lane, scalar in pack.scalars.items():
            self._take_from(results[scalar], pack.result, lane)

    def _take_from(self, scalar: Value, vector: Value, lane: int) -> None:
        scalar.op, scalar.args = "from_lane", (vector, self._builder.index(lane))

    def _in_lanes(self, block: Block, op: str, args: tuple[Value, ...], like: Value) -> Value:
        """Not by the builder, which could round it in another way."""
        value = Value(self._builder, block, op, args, like.dtype, None)
        value.in_lane = True
        return value


def _crossing(statement: Loop | Branch) -> tuple[list[Value], list[list[Value]]]:
    """The values that it defines, and the two lists that they may come from."""
    if isinstance(statement, Loop):
        return statement.carried, [statement.initial, statement.following]
    return statement.results, [values for _, values in statement.arms]


def _replace_columns(rows: list[list[Value]], pack: _Pack, *column: Value) -> None:
    """Those that start with the pack's scalars, by one new one."""
    packed = set(pack.scalars.values())
    kept = [i for i, head in enumerate(rows[0]) if head not in packed]
    for row, value in zip(rows, column, strict=True):
        row[:] = [*(row[i] for i in kept), value]
