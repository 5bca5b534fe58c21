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
from nsbjax.compiler.memory import Layout, Memory, counting
from nsbjax.compiler.plan import Mapping, Plan
from nsbjax.compiler.schedule import Schedule, Step
from nsbjax.compiler.shuffles import within_vector, within_warp

_FOLDED_INTO_USERS = {"neg", "load", "rounded", "bitcast", "shift_left", "shift_right"}
_MAX_UNSTOPPABLE = 256
_MAX_UNGUARDED = 8  # An arm this short costs less than asking whether any lane takes it.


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


def _writing(step: Step) -> Any:
    """Equal for steps between which the threads of a team need not meet. False if it only reads."""
    if isinstance(step, Loop | Branch):
        return any(inner.spread for inner in blocks_of(step)) and step
    return isinstance(step, Store)


class _Mask(NamedTuple):
    """The lanes that run `block`. The others' results there are discarded."""

    name: str
    block: Block


class _Printer:
    def __init__(self, plan: Plan, layout: Layout) -> None:
        self._program = program = plan.program
        self._layout, self._function = layout, Function()
        self._needed, self._orders = plan.needed, plan.orders
        self._varying = plan.varying if layout.lanes > 1 else set()
        self._mask_type = vector_of("i1", layout.lanes)
        self._lines: dict[Block, list[str]] = {program.body: ["entry:"]}
        self._labels: dict[Block, str] = {program.body: "entry"}  # Where each has got to.
        self._names: dict[Value, str] = {}
        self._splats: dict[Value, str] = {}
        self._addresses = Addresses(plan, layout.lanes, self._function, self._lines, self._operand)
        self._strides = self._addresses.strides
        self._memory = Memory(plan, layout, self._function, self._lines[program.body])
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
        self._names[self._program.lane] = counting("i64", width) if width > 1 else "%lane"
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
        if self._layout.threads:
            return within_warp(self._function, lines, value, source, other)
        if lanes == 1:
            return source
        return within_vector(self._function, lines, value, source, other, lanes)

    def _compute(self, lines: list[str], value: Value) -> str:
        lanes = self._lanes(value)
        is_constant_table = value.op == "lookup" and value.data.contents is not None
        if is_constant_table and value.args[0] is self._program.lane and lanes > 1:
            return literals(np.resize(value.data.contents, lanes))
        if value.op in ("load", "lookup"):
            live = value.block.live or lanes
            return self._memory.read(lines, value.data, self._place_of(lines, value), lanes, live)
        if value.op in ("exchange", "from_lane"):
            return self._between_lanes(lines, value)
        if value in self._strides:
            return self._addresses.strided(lines, value)
        operands = [self._operand(arg, lanes) for arg in value.args]
        return self._function.operation(lines, value, operands, lanes)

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
                    if step.op in ("load", "lookup") and step.dtype.itemsize >= 4:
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
        place, live = self._addresses.of(store.index), block.live or lanes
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

    def _narrowed(self, lines: list[str], mask: _Mask | None, condition: str) -> tuple[str, str]:
        """The lanes of `mask` in which `condition` holds, and whether there are any."""
        emit, lanes = self._function.emit, self._layout.lanes
        active = (
            emit(lines, f"and {self._mask_type} {mask.name}, {condition}") if mask else condition
        )
        packed = emit(lines, f"bitcast {self._mask_type} {active} to i{lanes}")
        return active, emit(lines, f"icmp ne i{lanes} {packed}, 0")

    def _choose(self, lines: list[str], mask: str, like: Value, a: str, b: str) -> str:
        type_ = self._type(like)
        return self._function.emit(
            lines, f"select {self._mask_type} {mask}, {type_} {a}, {type_} {b}"
        )

    def _unless_stopped(self, lines: list[str], going: str) -> str:
        emit = self._function.emit
        address = emit(lines, "getelementptr i8, ptr %scratch, i64 -1")
        flag = emit(lines, f"load volatile i8, ptr {address}")
        return emit(lines, f"and i1 {going}, {emit(lines, f'icmp eq i8 {flag}, 0')}")

    def _loop(self, block: Block, loop: Loop, mask: _Mask | None) -> None:
        carried = [value for value in loop.carried if value in self._needed]
        initial = self._live(loop.initial, loop.carried)
        self._names |= {value: self._function.fresh("%carried") for value in carried}
        test, body, done = (
            self._begin(loop.test),
            self._begin(loop.body),
            self._function.fresh("done"),
        )

        self._statements(loop.test, mask)
        going = self._operand(loop.condition, self._lanes(loop.condition))
        diverges = loop.condition in self._varying
        if diverges:
            active, going = self._narrowed(self._lines[loop.test], mask, going)
            mask = _Mask(active, loop.body)
        if self._layout.stoppable and not _is_brief(loop, self._orders):
            going = self._unless_stopped(self._lines[loop.test], going)
        self._statements(loop.body, mask)
        following = self._live(loop.following, loop.carried)
        if diverges and mask:
            following = [
                self._choose(self._lines[loop.body], mask.name, value, then, self._names[value])
                for value, then in zip(carried, following, strict=True)
            ]

        before, after = self._labels[block], self._labels[loop.body]
        self._lines[loop.test][1:1] = [
            f"  {self._names[value]} = phi {self._type(value)} "
            f"[{start}, %{before}], [{then}, %{after}]"
            for value, start, then in zip(carried, initial, following, strict=True)
        ]
        self._lines[block] += [
            f"  br label %{test}",
            *self._lines[loop.test],
            f"  br i1 {going}, label %{body}, label %{done}",
            *self._lines[loop.body],
            f"  br label %{test}",
        ]
        self._resume(block, done)
        for value, result in zip(loop.carried, loop.results, strict=True):
            if result in self._needed:
                self._names[result] = self._names[value]

    def _arm(
        self, arm: Block, values: list[Value], branch: Branch, mask: _Mask | None
    ) -> tuple[str, list[str]]:
        label = self._begin(arm)
        self._statements(arm, mask)
        return label, self._live(values, branch.results)

    def _join(
        self, block: Block, done: str, branch: Branch, ways: dict[str, list[str]]
    ) -> list[str]:
        """Continue at `done`, with each result as it came by one of two labels."""
        self._resume(block, done)
        (left, from_left), (right, from_right) = ways.items()
        results = [result for result in branch.results if result in self._needed]
        return [
            self._function.emit(
                self._lines[block], f"phi {self._type(r)} [{a}, %{left}], [{b}, %{right}]"
            )
            for r, a, b in zip(results, from_left, from_right, strict=True)
        ]

    def _define(self, branch: Branch, names: list[str]) -> None:
        self._names.update(
            zip((r for r in branch.results if r in self._needed), names, strict=True)
        )

    def _odds(self, arm: Block, other: Block) -> str:
        """Work that is done on one side only is taken to be rare, so registers go to the rest."""
        weights = ", ".join(f"i32 {1 if self._orders[each] else 100}" for each in (arm, other))
        return (
            f', !prof !{{!"branch_weights", {weights}}}' if not (arm.spread or other.spread) else ""
        )

    def _branch(self, block: Block, branch: Branch, mask: _Mask | None) -> None:
        condition, done = self._operand(branch.condition, 1), self._function.fresh("done")
        (yes, if_true), (no, if_false) = (self._arm(*arm, branch, mask) for arm in branch.arms)
        odds = self._odds(*(arm for arm, _ in branch.arms))
        self._lines[block].append(f"  br i1 {condition}, label %{yes}, label %{no}{odds}")
        for arm, _ in branch.arms:
            self._lines[block] += [*self._lines[arm], f"  br label %{done}"]
        ends = [self._labels[arm] for arm, _ in branch.arms]
        self._define(branch, self._join(block, done, branch, {ends[0]: if_true, ends[1]: if_false}))

    def _in_first_lanes(self, block: Block, branch: Branch, mask: _Mask | None) -> None:
        """All the lanes of a vector run it, but only those touch memory."""
        (arm, values), (_, others) = branch.arms
        self._lines[arm], self._labels[arm] = self._lines[block], self._labels[block]
        self._statements(arm, mask)
        self._labels[block] = self._labels[arm]
        taking_part = literals(np.arange(self._layout.lanes) < arm.live)
        self._blend(
            block, branch, taking_part, *(self._live(v, branch.results) for v in (values, others))
        )

    def _blend(self, block: Block, branch: Branch, condition: str, *taken: list[str]) -> None:
        results = [result for result in branch.results if result in self._needed]
        choices = zip(results, *taken, strict=True)
        self._define(branch, [self._choose(self._lines[block], condition, *c) for c in choices])

    def _masked_branch(self, block: Block, branch: Branch, mask: _Mask | None) -> None:
        lines, lanes = self._lines[block], self._layout.lanes
        condition = self._operand(branch.condition, lanes)
        opposite = f"xor {self._mask_type} {condition}, {literal(True, BOOL, lanes)}"
        taken = []
        for (arm, values), chosen in zip(
            branch.arms, (condition, self._function.emit(lines, opposite)), strict=True
        ):
            if len(self._orders[arm]) <= _MAX_UNGUARDED and all(
                isinstance(step, Value) for step in self._orders[arm]
            ):
                taken.append(self._arm(arm, values, branch, mask)[1])
                lines += self._lines[arm][1:]
                continue
            active, wanted = self._narrowed(lines, mask, chosen)
            (start, computed), done = (
                self._arm(arm, values, branch, _Mask(active, arm)),
                self._function.fresh("done"),
            )
            odds = self._odds(arm, next(other for other, _ in branch.arms if other is not arm))
            lines += [f"  br i1 {wanted}, label %{start}, label %{done}{odds}", *self._lines[arm]]
            lines.append(f"  br label %{done}")
            skipped = ["zeroinitializer"] * len(computed)
            ways = {self._labels[arm]: computed, self._labels[block]: skipped}
            taken.append(self._join(block, done, branch, ways))
        self._blend(block, branch, condition, *taken)
