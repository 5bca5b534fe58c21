"""The LLVM IR that writes and reads a `Tape`. Only a CPU's vectors use them."""

from nsbjax.compiler.instructions import Function
from nsbjax.compiler.ir import BOOL, Tape
from nsbjax.compiler.memory import Flag, Layout, is_set, stored_type
from nsbjax.compiler.plan import Plan


class Tapes:
    """They lie after the scratch of all the lanes."""

    def __init__(self, plan: Plan, layout: Layout, function: Function) -> None:
        start = plan.scratch.size * layout.group
        self._starts = {tape: start + offset for tape, offset in plan.scratch.tapes.items()}
        self._function, self._lanes = function, layout.lanes

    def are_recorded(self, lines: list[str]) -> str:
        return is_set(self._function, lines, Flag.RECORDED) if self._lanes > 1 else "false"

    def write(self, lines: list[str], tape: Tape, place: str, vector: str) -> None:
        type_, address = stored_type(tape.dtype, self._lanes), self._at(lines, tape, place)
        if tape.dtype == BOOL:  # LLVM would pack them eight to a byte.
            vector = self._function.emit(lines, f"zext <{self._lanes} x i1> {vector} to {type_}")
        lines.append(f"  store {type_} {vector}, ptr {address}, align {tape.dtype.itemsize}")

    def read(self, lines: list[str], tape: Tape, place: str) -> str:
        emit, address = self._function.emit, self._at(lines, tape, place)
        loaded = emit(lines, f"load {stored_type(tape.dtype, 1)}, ptr {address}")
        return emit(lines, f"icmp ne i8 {loaded}, 0") if tape.dtype == BOOL else loaded

    def _at(self, lines: list[str], tape: Tape, place: str) -> str:
        emit = self._function.emit
        start = emit(lines, f"getelementptr i8, ptr %scratch, i64 {self._starts[tape]}")
        return emit(lines, f"getelementptr {stored_type(tape.dtype, 1)}, ptr {start}, i64 {place}")
