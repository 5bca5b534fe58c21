"""Vectors of truths, and the form in which they pass from one of LLVM's blocks to another."""

from nsbjax.compiler.instructions import Function, vector_of


class Masks:
    """Between blocks, LLVM would pack a vector of truths into half a register and widen it again.

    So they travel as words of all ones or all zeros, which is how AVX2 makes and uses them,
    unless the processor has registers for masks.
    """

    def __init__(self, function: Function, lanes: int, has_registers: bool) -> None:
        self._emit, self._lanes = function.emit, lanes
        self._as_words = lanes > 1 and not has_registers
        self.type = vector_of("i1", lanes)
        self._words = vector_of("i32", lanes)

    def travelling(self, type_: str) -> str:
        return self._words if self._is_mask(type_) else type_

    def sent(self, lines: list[str], type_: str, name: str) -> str:
        """A value of any type, in its travelling form."""
        if not self._is_mask(type_):
            return name
        return self._emit(lines, f"sext {type_} {name} to {self._words}")

    def received(self, lines: list[str], type_: str, name: str) -> str:
        """LLVM moves this comparison to each block that uses it, where it costs nothing."""
        if not self._is_mask(type_):
            return name
        return self._emit(lines, f"icmp slt {self._words} {name}, zeroinitializer")

    def narrowed(self, lines: list[str], mask: str | None, condition: str) -> tuple[str, str]:
        """The lanes of `mask` in which `condition` holds, and whether there are any."""
        active = self._emit(lines, f"and {self.type} {mask}, {condition}") if mask else condition
        packed = self._emit(lines, f"bitcast {self.type} {active} to i{self._lanes}")
        return active, self._emit(lines, f"icmp ne i{self._lanes} {packed}, 0")

    def blend(self, lines: list[str], mask: str, type_: str, a: str, b: str) -> str:
        return self._emit(lines, f"select {self.type} {mask}, {type_} {a}, {type_} {b}")

    def _is_mask(self, type_: str) -> bool:
        return self._as_words and type_ == self.type
