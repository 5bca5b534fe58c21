"""Where a program's tables and buffers lie, and the LLVM IR that reads and writes them.

Lanes come in groups that run together. A buffer is laid out [group, element, lane], so that a
group reads an element with one vector load on a CPU, or one coalesced access on a GPU. Of a buffer
that is the same in all the lanes of a vector, only the first lane's part is used. The lanes of a
team share their buffers, so that is a group of one.
"""

import dataclasses
import enum

import numpy as np

from nsbjax.compiler.addresses import Location
from nsbjax.compiler.instructions import Function, literals, scalar_type, vector_of
from nsbjax.compiler.ir import BOOL, I32, Buffer, Table, Value
from nsbjax.compiler.plan import Plan

_BYTE = np.dtype(np.uint8)


class Flag(enum.IntEnum):
    """The bytes just before a thread's scratch, by which the host speaks to its kernel."""

    STOP = -1
    RECORDED = -2  # An earlier group has filled the tapes.


def is_set(function: Function, lines: list[str], flag: Flag) -> str:
    address = function.emit(lines, f"getelementptr i8, ptr %scratch, i64 {flag}")
    byte = function.emit(lines, f"load volatile i8, ptr {address}")
    return function.emit(lines, f"icmp ne i8 {byte}, 0")


@dataclasses.dataclass(frozen=True)
class Layout:
    """How a target runs calls: `group` of them together, with `lanes` in one instruction."""

    group: int
    lanes: int
    pointer: str  # The type of a pointer to the kernel's arguments.
    space: str = ""  # The address space of its constants.
    stoppable: bool = False  # Long loops end once `Flag.STOP` is set.
    pinned: bool = False  # A vector is one x86 register, and keeps its place in the schedule.
    threads: bool = False  # The lanes of a team are threads, which must wait for each other.

    @property
    def has_mask_registers(self) -> bool:
        return self.pinned and self.lanes == 16  # Only AVX-512 holds so many in one register.


class Memory:
    """Prints accesses. A team's strip may reach into the padding of scratch and constants."""

    def __init__(self, plan: Plan, layout: Layout, function: Function, entry: list[str]) -> None:
        self._layout, self._function, self._varying = layout, function, plan.varying
        self._program, self._strides = plan.program, plan.strides
        self._own_lane = 0 if plan.program.team else "%lane"
        self.constants: list[str] = []
        self._bases: dict[Table | Buffer, str] = {
            table: f"%input{i}" for i, table in enumerate(plan.program.inputs)
        }
        for i, buffer in enumerate(plan.program.outputs):
            start = function.emit(entry, f"mul i64 %group, {buffer.size * layout.group}")
            self._place(entry, buffer, self._step(entry, f"%output{i}", buffer.dtype, start))
        for buffer, offset in plan.scratch.offsets.items():
            self._place(entry, buffer, self._step(entry, "%scratch", _BYTE, offset * layout.group))

    def reach(self, memory: Table | Buffer, index: Value, live: int, lanes: int) -> int:
        """How many lanes may take part in an access. All may, if the others fall in padding."""
        if not live:
            return lanes
        program, base = self._program, index.position.base
        ends_memory = program.pads(memory) and index.position == (program.lane, memory.size - live)
        ends_line = isinstance(memory, Buffer) and memory.line_ends.get(index) == live
        is_adjacent = base is not None and self._strides.get(base) == 1
        return lanes if is_adjacent and (ends_memory or ends_line) else live

    def read(
        self,
        lines: list[str],
        memory: Table | Buffer,
        place: Location,
        lanes: int,
        live: int,
        kind: str = "load",
    ) -> str:
        """With one lane of several, the first lane's element stands for all.

        The lanes from `live` on may be past the array's end, and get anything.
        """
        emit, type_ = self._function.emit, stored_type(memory.dtype, lanes)

        def load(type_: str, address: str) -> str:
            pointer, alignment = self._layout.pointer, memory.dtype.itemsize
            return emit(lines, f"{kind} {type_}, {pointer} {address}, align {alignment}")

        addresses = self._addresses(lines, memory, place, live)
        if isinstance(addresses, str) and place.adjacent and live < lanes:
            loaded = load(f"<{live} x {stored_type(memory.dtype, 1)}>", addresses)
            loaded = self._resized(lines, loaded, memory.dtype, live, lanes)
        elif isinstance(addresses, str):
            loaded = load(type_, addresses)
        else:
            loaded, one = "zeroinitializer", stored_type(memory.dtype, 1)
            for lane, address in enumerate(addresses):
                element = f"{one} {load(one, address)}"
                loaded = emit(lines, f"insertelement {type_} {loaded}, {element}, i32 {lane}")
        if memory.dtype == BOOL:
            return emit(lines, f"icmp ne {type_} {loaded}, zeroinitializer")
        return loaded

    def write(
        self,
        lines: list[str],
        buffer: Buffer,
        place: Location,
        lanes: int,
        live: int,
        value: str,
        mask: str | None,
    ) -> None:
        """Lanes outside `mask` write back what they had; no other lane can touch it meanwhile."""
        emit, stored = self._function.emit, stored_type(buffer.dtype, lanes)
        type_ = vector_of(scalar_type(buffer.dtype), lanes)

        def store(type_: str, value: str, address: str) -> None:
            pointer, alignment = self._layout.pointer, buffer.dtype.itemsize
            lines.append(f"  store {type_} {value}, {pointer} {address}, align {alignment}")

        if mask:
            # Volatile, or LLVM makes a masked store of this, which on AMD's processors is slow.
            old = self.read(lines, buffer, place, lanes, live, "load volatile")
            value = emit(lines, f"select <{lanes} x i1> {mask}, {type_} {value}, {type_} {old}")
        if buffer.dtype == BOOL:
            value = emit(lines, f"zext {type_} {value} to {stored}")
        addresses = self._addresses(lines, buffer, place, live)
        if isinstance(addresses, str):
            if place.adjacent and live < lanes:
                value = self._resized(lines, value, buffer.dtype, lanes, live)
                stored = f"<{live} x {stored_type(buffer.dtype, 1)}>"
            store(stored, value, addresses)
            return
        for lane, address in enumerate(addresses):
            element = emit(lines, f"extractelement {stored} {value}, i32 {lane}")
            store(stored_type(buffer.dtype, 1), element, address)

    def _addresses(
        self, lines: list[str], memory: Table | Buffer, place: Location, live: int
    ) -> str | list[str]:
        """One for a whole vector, or one for each lane. Those beat most processors' gathers."""
        emit, (indices, _, offset) = self._function.emit, place
        if isinstance(memory, Table) and memory not in self._bases:
            self._embed(memory)

        def address(lane: int, index: str) -> str:
            fixed = offset
            if isinstance(memory, Buffer):
                index = emit(lines, f"mul i64 {index}, {self._layout.group}")
                fixed = offset * self._layout.group + (lane if memory in self._varying else 0)
            start = self._step(lines, self._bases[memory], memory.dtype, index)
            return self._step(lines, start, memory.dtype, fixed)

        found = [address(*pair) for pair in enumerate(indices[:live])]
        return found[0] if len(indices) == 1 else found

    def _resized(self, lines: list[str], vector: str, dtype: np.dtype, old: int, new: int) -> str:
        type_ = f"<{old} x {stored_type(dtype, 1)}>"
        taken = literals(np.minimum(np.arange(new), old).astype(I32))
        shuffle = f"shufflevector {type_} {vector}, {type_} zeroinitializer, <{new} x i32> {taken}"
        return self._function.emit(lines, shuffle)

    def _place(self, entry: list[str], buffer: Buffer, start: str) -> None:
        self._bases[buffer] = self._step(entry, start, buffer.dtype, self._own_lane)

    def _step(self, lines: list[str], base: str, dtype: np.dtype, index: str | int) -> str:
        step = f"getelementptr {stored_type(dtype, 1)}, {self._layout.pointer} {base}, i64 {index}"
        return self._function.emit(lines, step)

    def _embed(self, table: Table) -> None:
        assert table.contents is not None
        name, raw = f"@constant{len(self.constants)}", table.contents.tobytes()
        raw += bytes(self._program.team * table.dtype.itemsize)
        text = "\\" + raw.hex("\\")
        self.constants.append(
            f'{name} = private {self._layout.space} constant [{len(raw)} x i8] c"{text}", align 8'
        )
        self._bases[table] = name


def counting(type_: str, lanes: int) -> str:
    """The vector 0, 1, 2, …"""
    return "0" if lanes == 1 else f"<{', '.join(f'{type_} {i}' for i in range(lanes))}>"


def stored_type(dtype: np.dtype, lanes: int) -> str:
    return vector_of("i8" if dtype == BOOL else scalar_type(dtype), lanes)
