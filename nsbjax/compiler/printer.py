"""Prints a program as the LLVM function `@run_group`, for either target.

On a CPU a value that differs between lanes is a vector, and the others stay scalars. Where lanes
disagree at a branch or a loop, all take part under a mask. On a GPU each lane is a thread, so
everything is a scalar and the hardware does the masking.
"""

import itertools
import math
from collections.abc import Iterable
from typing import Any, NamedTuple

import numpy as np

from nsbjax.compiler.addresses import Addresses, Location
from nsbjax.compiler.analysis import blocks_of
from nsbjax.compiler.instructions import Function, literal, literals, scalar_type, vector_of
from nsbjax.compiler.ir import BOOL, Block, Branch, Loop, Program, Store, Value
from nsbjax.compiler.masks import Masks
from nsbjax.compiler.memory import Flag, Layout, Memory, counting, is_set
from nsbjax.compiler.plan import Mapping, Plan
from nsbjax.compiler.schedule import Schedule, Step
from nsbjax.compiler.shuffles import within_vector, within_warp
from nsbjax.compiler.tapes import Tapes

_FOLDED_INTO_USERS = {"neg", "load", "rounded", "bitcast", "shift_left", "shift_right"}
_MAX_UNSTOPPABLE = 256
_MAX_UNGUARDED = 8  # An arm this short costs less than asking whether any lane takes it.
# With shorter odds, LLVM keeps the sums of a loop in a rare arm on the stack.
_LONG_ODDS = ', !prof !{!"branch_weights", i32 200, i32 1}'


def pointer_names(program: Program) -> list[str]:
    """The pointers that `@run_group` takes before `i64 %group, i64 %lane, i32 %columns`."""
    inputs = [f"%input{i}" for i in range(len(program.inputs))]
    return [*inputs, *(f"%output{i}" for i in range(len(program.outputs))), "%scratch"]


def print_program(plan: Plan, layout: Layout) -> str:
    """Each row has whole groups of its own; spare lanes repeat its last column."""
    return _Printer(plan, layout).module()


def _is_brief(loop: Loop, orders: Schedule) -> bool:
    inner = any(isinstance(step, Loop) for step in orders[loop.body])
    return not inner and (loop.over_array or (loop.passes or math.inf) <= _MAX_UNSTOPPABLE)


def _rare_arm(branch: Branch, orders: Schedule) -> Block | None:
    """The only one that does any work, or else the one that gives more values that never change."""
    (first, _), (second, _) = branch.arms
    if first.spread or second.spread or (orders[first] and orders[second]):
        return None
    a, b = (
        (bool(orders[arm]), sum(value.block.depth == 0 for value in values))
        for arm, values in branch.arms
    )
    return first if a > b else second if b > a else None


def _writing(step: Step) -> Any:
    """Equal for steps between which the threads of a team need not meet. False if it only reads."""
    if isinstance(step, Loop | Branch):
        return any(inner.spread for inner in blocks_of(step)) and step
    return isinstance(step, Store)


class _Mask(NamedTuple):
    """The lanes that run `block`. The others' results there are discarded."""

    name: str
    block: Block


class _Way(NamedTuple):
    """Where values come from to a place at which ways meet, and their travelling forms."""

    label: str
    names: list[str]


class _Printer:
    def __init__(self, plan: Plan, layout: Layout) -> None:
        self._program = program = plan.program
        self._layout, self._function = layout, Function()
        self._needed, self._orders = plan.needed, plan.orders
        self._varying = plan.varying if layout.lanes > 1 else set()
        self._masks = Masks(self._function, layout.lanes, layout.has_mask_registers)
        self._lines: dict[Block, list[str]] = {program.body: ["entry:"]}
        self._labels: dict[Block, str] = {program.body: "entry"}  # Where each has got to.
        self._names: dict[Value, str] = {}
        self._splats: dict[Value, str] = {}
        self._addresses = Addresses(plan, layout.lanes, self._function, self._lines, self._operand)
        self._strides = self._addresses.strides
        self._memory = Memory(plan, layout, self._function, self._lines[program.body])
        self._tapes = Tapes(plan, layout, self._function)
        self._locate(plan.mapping)

    def module(self) -> str:
        program, pointer = self._program, self._layout.pointer
        self._statements(program.body, mask=None)
        # Other threads write a team's memory, which `noalias` would deny.
        own = "" if program.team and self._layout.threads else "noalias"
        pointers = ", ".join(f"{pointer} {own} {name}" for name in pointer_names(program))
        return "\n".join([
            *self._memory.constants,
            *sorted(self._function.declarations),
            f"define internal void @run_group({pointers},",
            "    i64 %group, i64 %lane, i32 %columns) #0 {",
            *self._lines[program.body],
            "  ret void",
            "}",
        ])  # fmt: skip

    def _locate(self, mapping: Mapping) -> None:
        lines, size, team = self._lines[self._program.body], self._layout.group, self._program.team
        lanes = 1 if team else self._layout.lanes
        lines += [
            "  %last = sub i32 %columns, 1",
            f"  %full_groups = udiv i32 %last, {size}",
            "  %groups_in_row = add i32 %full_groups, 1",
            "  %group32 = trunc i64 %group to i32",
            f"  %lane32 = trunc i64 {0 if team else '%lane'} to i32",
            "  %row = udiv i32 %group32, %groups_in_row",
            "  %in_row = urem i32 %group32, %groups_in_row",
            f"  %group_start = mul i32 %in_row, {size}",
            "  %start = add i32 %group_start, %lane32",
        ]
        type_ = vector_of("i32", lanes)
        start, last = (self._function.splat(lines, "i32", n, lanes) for n in ("%start", "%last"))
        lines += [
            f"  %wanted = add {type_} {start}, {counting('i32', lanes)}",
            f"  %exists = icmp ule {type_} %wanted, {last}",
            f"  %column = select {vector_of('i1', lanes)} %exists, {type_} %wanted, {type_} {last}",
        ]
        lines += [
            "  %row64 = zext i32 %row to i64",
            f"  %column64 = zext {type_} %column to {vector_of('i64', lanes)}",
        ]
        row = "%column64" if mapping is Mapping.PAIRS else "%row64"
        width = self._layout.lanes
        self._names[self._program.lane] = "%lane" if team and width == 1 else counting("i64", width)
        self._names |= {self._program.row: row, self._program.column: "%column64"}

    # Values

    def _lanes(self, value: Value) -> int:
        return self._layout.lanes if value in self._varying else 1

    def _type(self, value: Value) -> str:
        return vector_of(scalar_type(value.dtype), self._lanes(value))

    def _operand(self, value: Value, lanes: int) -> str:
        if value.is_constant:
            return literal(value.data, value.dtype, lanes)
        if lanes == self._lanes(value):
            return self._names[value]
        if value not in self._splats:
            lines, type_ = self._lines[value.block], scalar_type(value.dtype)
            self._splats[value] = self._function.splat(lines, type_, self._names[value], lanes)
        return self._splats[value]

    def _between_lanes(self, lines: list[str], value: Value) -> str:
        lanes = self._lanes(value.args[0])
        source, other = self._operand(value.args[0], lanes), self._operand(value.args[1], 1)
        if self._layout.threads and self._program.team:
            return within_warp(self._function, lines, value, source, other)
        if value.op == "from_lane" and value.data and self._layout.lanes > 1:
            return self._tapes.read(lines, value.data, self._operand(value.args[2], 1))
        if lanes == 1:
            return source
        return within_vector(self._function, lines, value, source, other, lanes)

    def _compute(self, lines: list[str], value: Value) -> str:
        lanes = self._lanes(value)
        is_constant_table = value.op == "lookup" and value.data.contents is not None
        if is_constant_table and value.args[0] is self._program.lane and lanes > 1:
            return literals(np.resize(value.data.contents, lanes))
        if value.op in ("load", "lookup"):
            live = self._memory.reach(value.data, value.args[0], value.block.live, lanes)
            return self._memory.read(lines, value.data, self._place_of(lines, value), lanes, live)
        if value.op == "lanes":  # Those that can read each other's values, up to a limit.
            return str(min(value.data, self._program.team or self._layout.lanes))
        if value.op == "are_recorded":
            return self._tapes.are_recorded(lines)
        if value.op == "record":
            recorded, place = value.args
            if self._layout.lanes > 1:  # Even if no pass differs, since later groups skip the work.
                vector = self._operand(recorded, self._layout.lanes)
                self._tapes.write(lines, value.data, self._operand(place, 1), vector)
            return self._operand(recorded, lanes)
        if value.op in ("exchange", "from_lane"):
            return self._between_lanes(lines, value)
        if value in self._strides:
            return self._addresses.strided(lines, value)
        operands = [self._operand(arg, lanes) for arg in value.args]
        name = self._function.operation(lines, value, operands, lanes)
        if value.op in ("and", "or", "xor", "select"):  # LLVM repeats a comparison of itself.
            type_ = self._type(value)
            return self._masks.received(lines, type_, self._masks.sent(lines, type_, name))
        return name

    def _place_of(self, lines: list[str], read: Value) -> Location:
        """An argument that has a selector holds a table for each row or column."""
        place, emit = self._addresses.of(read.args[0]), self._function.emit
        indices = place.indices
        for selector in read.args[1:]:
            tables = self._addresses.of(selector).indices
            starts = [emit(lines, f"mul i64 {table}, {read.data.size}") for table in tables]
            pairs = zip(starts * (len(indices) // len(starts) or 1), itertools.cycle(indices))
            indices = [emit(lines, f"add i64 {start}, {index}") for start, index in pairs]
        return place._replace(indices=indices)

    # Statements

    def _statements(self, block: Block, mask: _Mask | None) -> None:
        meets = self._program.team and self._layout.threads and not block.spread
        for kind, steps in itertools.groupby(self._orders[block], _writing):
            self._meet(block, meets and kind)
            self._steps(block, steps, mask)
            self._meet(block, meets and kind)

    def _meet(self, block: Block, needed: Any) -> None:
        """No thread of a team may write what another has yet to read, or read ahead of a write."""
        if needed:
            barrier = self._function.call("llvm.nvvm.bar.warp.sync", "void", [("i32", "-1")])
            self._lines[block].append(f"  {barrier}")

    def _steps(self, block: Block, steps: Iterable[Step], mask: _Mask | None) -> None:
        for step in steps:
            match step:
                case Value(op="constant" | "parameter"):
                    pass
                case Value():
                    self._names[step] = self._compute(self._lines[block], step)
                    self._pin(self._lines[block], step)
                    if step.op in ("load", "lookup", "from_lane") and step.dtype.itemsize >= 4:
                        self._operand(step, self._layout.lanes)  # Here it is one instruction.
                case Store():
                    self._store(block, step, mask)
                case Loop():
                    self._loop(block, step, mask)
                case Branch() if self._layout.lanes > 1 and step.arms[0][0].live != block.live:
                    self._in_first_lanes(block, step, mask)
                case Branch() if step.condition in self._varying:
                    self._masked_branch(block, step, mask)
                case Branch():
                    self._branch(block, step, mask)

    def _pin(self, lines: list[str], value: Value) -> None:
        """LLVM would move a value down to its first use, and undo the schedule."""
        in_one_register = (
            value in self._varying and value.dtype.itemsize == 4 and value not in self._strides
        )
        if self._layout.pinned and in_one_register and value.op not in _FOLDED_INTO_USERS:
            lines.append(
                f'  call void asm sideeffect "", "v"({self._type(value)} {self._names[value]})'
            )

    def _store(self, block: Block, store: Store, mask: _Mask | None) -> None:
        buffer = store.buffer
        lanes = self._layout.lanes if buffer in self._varying else self._lanes(store.index)
        outlives_mask = mask and buffer.scope.depth < mask.block.depth
        value, guard = (
            self._operand(store.value, lanes),
            mask.name if mask and outlives_mask else None,
        )
        place = self._addresses.of(store.index)
        live = self._memory.reach(buffer, store.index, block.live, lanes)
        self._memory.write(self._lines[block], buffer, place, lanes, live, value, guard)

    def _begin(self, block: Block) -> str:
        label = self._labels[block] = self._function.fresh("block")
        self._lines[block] = [f"{label}:"]
        return label

    def _resume(self, block: Block, label: str) -> None:
        self._lines[block].append(f"{label}:")
        self._labels[block] = label

    def _live(self, values: list[Value], like: list[Value]) -> list[str]:
        """Those of `values` whose counterparts in `like` are needed, with as many lanes."""
        pairs = zip(values, like, strict=True)
        return [self._operand(v, self._lanes(other)) for v, other in pairs if other in self._needed]

    def _types(self, values: list[Value]) -> list[str]:
        """Of those that are needed."""
        return [self._type(value) for value in values if value in self._needed]

    def _way(self, block: Block, like: list[Value], names: list[str]) -> _Way:
        """From where `block` has got to."""
        pairs = zip(self._types(like), names, strict=True)
        return _Way(self._labels[block], [self._masks.sent(self._lines[block], *p) for p in pairs])

    def _phis(self, like: list[Value], *ways: _Way) -> list[str]:
        origins = ([f"[{name}, %{way.label}]" for name in way.names] for way in ways)
        rows = zip(self._types(like), *origins, strict=True)
        return [f"phi {self._masks.travelling(type_)} {', '.join(each)}" for type_, *each in rows]

    def _arrived(self, block: Block, like: list[Value], names: list[str]) -> list[str]:
        pairs = zip(self._types(like), names, strict=True)
        return [self._masks.received(self._lines[block], *pair) for pair in pairs]

    def _blended(self, block: Block, like: list[Value], mask: str, *both: list[str]) -> list[str]:
        rows = zip(self._types(like), *both, strict=True)
        return [self._masks.blend(self._lines[block], mask, *row) for row in rows]

    def _define(self, values: list[Value], names: list[str]) -> None:
        self._names.update(zip((v for v in values if v in self._needed), names, strict=True))

    def _unless_stopped(self, lines: list[str], going: str) -> str:
        stopped = is_set(self._function, lines, Flag.STOP)
        return self._function.emit(lines, f"select i1 {stopped}, i1 false, i1 {going}")

    def _loop(self, block: Block, loop: Loop, mask: _Mask | None) -> None:
        carried = loop.carried
        entry = self._way(block, carried, self._live(loop.initial, carried))
        phis = [self._function.fresh("%carried") for _ in entry.names]
        test, body = self._begin(loop.test), self._begin(loop.body)
        self._define(carried, current := self._arrived(loop.test, carried, phis))

        self._statements(loop.test, mask)
        going = self._operand(loop.condition, self._lanes(loop.condition))
        diverges = loop.condition in self._varying
        if diverges:
            active, going = self._narrowed(loop.test, mask, going)
            mask = _Mask(active, loop.body)
        if self._layout.stoppable and not _is_brief(loop, self._orders):
            going = self._unless_stopped(self._lines[loop.test], going)
        self._statements(loop.body, mask)
        following = self._live(loop.following, carried)
        if diverges:
            following = self._blended(loop.body, carried, active, following, current)

        merges = self._phis(carried, entry, self._way(loop.body, carried, following))
        self._lines[loop.test][1:1] = [f"  {a} = {b}" for a, b in zip(phis, merges, strict=True)]
        done = self._function.fresh("done")
        self._lines[block] += [
            f"  br label %{test}",
            *self._lines[loop.test],
            f"  br i1 {going}, label %{body}, label %{done}{_LONG_ODDS * loop.over_array}",
            *self._lines[loop.body],
            f"  br label %{test}",
        ]
        self._resume(block, done)
        for value, result in zip(carried, loop.results, strict=True):
            if result in self._needed:
                self._names[result] = self._names[value]

    def _arm(
        self, arm: Block, values: list[Value], branch: Branch, mask: _Mask | None
    ) -> tuple[str, list[str]]:
        label = self._begin(arm)
        self._statements(arm, mask)
        return label, self._live(values, branch.results)

    def _inlined(
        self, block: Block, arm: Block, values: list[Value], branch: Branch, mask: _Mask | None
    ) -> list[str]:
        """An arm's results, computed in all the lanes and with no jump."""
        self._lines[arm], self._labels[arm] = self._lines[block], self._labels[block]
        self._statements(arm, mask)
        self._labels[block] = self._labels[arm]
        return self._live(values, branch.results)

    def _join(self, block: Block, done: str, branch: Branch, *ways: _Way) -> list[str]:
        """Continue at `done`, with each result as it came by one of the ways."""
        self._resume(block, done)
        phis = self._phis(branch.results, *ways)
        names = [self._function.emit(self._lines[block], phi) for phi in phis]
        return self._arrived(block, branch.results, names)

    def _odds(self, branch: Branch, arm: Block) -> str:
        """For a jump to `arm`. Registers then go to the arm that is not taken to be rare."""
        rare = _rare_arm(branch, self._orders)
        weights = "i32 1, i32 100" if rare is arm else "i32 100, i32 1"
        return f', !prof !{{!"branch_weights", {weights}}}' if rare else ""

    def _branch(self, block: Block, branch: Branch, mask: _Mask | None) -> None:
        condition, done = self._operand(branch.condition, 1), self._function.fresh("done")
        (yes, if_true), (no, if_false) = (self._arm(*arm, branch, mask) for arm in branch.arms)
        arms = [arm for arm, _ in branch.arms]
        if self._layout.pinned and (rare := _rare_arm(branch, self._orders)):
            # Or LLVM may choose each result apart, with a jump for every vector.
            self._lines[rare].append('  call void asm sideeffect "", ""()')
        ways = [
            self._way(arm, branch.results, names)
            for arm, names in zip(arms, (if_true, if_false), strict=True)
        ]
        jump = f"  br i1 {condition}, label %{yes}, label %{no}"
        self._lines[block].append(jump + self._odds(branch, arms[0]))
        for arm in arms:
            self._lines[block] += [*self._lines[arm], f"  br label %{done}"]
        self._define(branch.results, self._join(block, done, branch, *ways))

    def _in_first_lanes(self, block: Block, branch: Branch, mask: _Mask | None) -> None:
        """All the lanes of a vector run it, but only those touch memory."""
        (arm, values), (_, others), results = *branch.arms, branch.results
        taken = self._inlined(block, arm, values, branch, mask), self._live(others, results)
        self._define(results, self._blended(block, results, self._first_lanes(arm), *taken))

    def _first_lanes(self, block: Block) -> str:
        return literals(np.arange(self._layout.lanes) < block.live)

    def _narrowed(self, block: Block, mask: _Mask | None, condition: str) -> tuple[str, str]:
        """A lane past a team's last element has no say, or a loop might never end."""
        running = mask.name if mask else self._first_lanes(block) if block.live else None
        return self._masks.narrowed(self._lines[block], running, condition)

    def _masked_branch(self, block: Block, branch: Branch, mask: _Mask | None) -> None:
        """Each arm's results are blended in within that arm, so a skipped one costs nothing."""
        lines, lanes, results = self._lines[block], self._layout.lanes, branch.results
        condition = self._operand(branch.condition, lanes)
        opposite = f"xor {self._masks.type} {condition}, {literal(True, BOOL, lanes)}"
        sides = zip(branch.arms, (condition, self._function.emit(lines, opposite)), strict=True)
        so_far: list[str] = []
        for (arm, values), chosen in sorted(sides, key=lambda side: self._is_guarded(side[0][0])):
            if not self._is_guarded(arm):
                own = self._inlined(block, arm, values, branch, mask)
                so_far = self._blended(block, results, chosen, own, so_far) if so_far else own
                continue
            active, wanted = self._narrowed(block, mask, chosen)
            start, own = self._arm(arm, values, branch, _Mask(active, arm))
            own = self._blended(arm, results, chosen, own, so_far) if so_far else own
            ways = (
                self._way(arm, results, own),
                self._way(block, results, so_far or ["zeroinitializer"] * len(own)),
            )
            done = self._function.fresh("done")
            lines.append(
                f"  br i1 {wanted}, label %{start}, label %{done}{self._odds(branch, arm)}"
            )
            lines += [*self._lines[arm], f"  br label %{done}"]
            so_far = self._join(block, done, branch, *ways)
        self._define(results, so_far)

    def _is_guarded(self, arm: Block) -> bool:
        steps = self._orders[arm]
        return len(steps) > _MAX_UNGUARDED or not all(isinstance(step, Value) for step in steps)
