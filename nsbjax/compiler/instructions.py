"""LLVM's spelling of the IR's types, constants and pure operations."""

import re
import struct
from typing import Any

import numpy as np

from nsbjax.compiler.ir import BOOL, Value

# For floats, signed integers, and unsigned integers or booleans.
_BINARY = {
    "add": ("fadd", "add", "add"),
    "sub": ("fsub", "sub", "sub"),
    "mul": ("fmul", "mul", "mul"),
    "div": ("fdiv", "sdiv", "udiv"),
    "rem": (None, "srem", "urem"),
    "and": (None, "and", "and"),
    "or": (None, "or", "or"),
    "xor": (None, "xor", "xor"),
    "shift_left": (None, "shl", "shl"),
    "shift_right": (None, "ashr", "lshr"),
    "eq": ("fcmp oeq", "icmp eq", "icmp eq"),
    "lt": ("fcmp olt", "icmp slt", "icmp ult"),
    "le": ("fcmp ole", "icmp sle", "icmp ule"),
    "unordered": ("fcmp uno", None, None),
}
FLOAT_INTRINSICS = {
    "abs": "fabs",
    "ceil": "ceil",
    "floor": "floor",
    "fma": "fma",
    "round_even": "roundeven",
    "sqrt": "sqrt",
}
_INTRINSICS = {**FLOAT_INTRINSICS, "leading_zeros": "ctlz", "set_bits": "ctpop"}


def scalar_type(dtype: np.dtype) -> str:
    if dtype.kind == "f":
        return "float" if dtype.itemsize == 4 else "double"
    return "i1" if dtype == BOOL else f"i{8 * dtype.itemsize}"


def vector_of(type_: str, lanes: int) -> str:
    return type_ if lanes == 1 else f"<{lanes} x {type_}>"


def literal(number: Any, dtype: np.dtype, lanes: int = 1) -> str:
    # LLVM spells a float of either width as the bits of the equal double.
    text = "0x" + struct.pack(">d", number).hex() if dtype.kind == "f" else str(int(number))
    return text if lanes == 1 else f"splat ({scalar_type(dtype)} {text})"


def literals(numbers: np.ndarray) -> str:
    """A vector of constants."""
    type_ = scalar_type(numbers.dtype)
    return f"<{', '.join(f'{type_} {literal(number, numbers.dtype)}' for number in numbers)}>"


def mangled(type_: str) -> str:
    """As in the name of an intrinsic: `<8 x float>` is v8f32."""
    short = type_.replace("float", "f32").replace("double", "f64")
    return re.sub(r"<(\d+) x (\w+)>", r"v\1\2", short)


class Function:
    """The text of one function's body, and the declarations that it needs."""

    def __init__(self) -> None:
        self.declarations: set[str] = set()
        self._names = 0

    def fresh(self, prefix: str) -> str:
        self._names += 1
        return f"{prefix}{self._names}"

    def emit(self, lines: list[str], instruction: str) -> str:
        name = self.fresh("%v")
        lines.append(f"  {name} = {instruction}")
        return name

    def call(self, name: str, result: str, arguments: list[tuple[str, str]]) -> str:
        self.declarations.add(f"declare {result} @{name}({', '.join(t for t, _ in arguments)})")
        return f"call {result} @{name}({', '.join(f'{t} {a}' for t, a in arguments)})"

    def splat(self, lines: list[str], type_: str, scalar: str, lanes: int) -> str:
        if lanes == 1:
            return scalar
        vector = vector_of(type_, lanes)
        if type_ == "i1":  # As whole words, which is how x86 wants a mask.
            words = self.splat(lines, "i32", self.emit(lines, f"sext i1 {scalar} to i32"), lanes)
            return self.emit(lines, f"icmp slt {vector_of('i32', lanes)} {words}, zeroinitializer")
        one = self.emit(lines, f"insertelement {vector} poison, {type_} {scalar}, i32 0")
        spread = f"shufflevector {vector} {one}, {vector} poison, <{lanes} x i32> zeroinitializer"
        return self.emit(lines, spread)

    def operation(self, lines: list[str], value: Value, operands: list[str], lanes: int) -> str:
        """Compute the pure `value` from its operands, which have as many lanes."""
        op, result = value.op, vector_of(scalar_type(value.dtype), lanes)
        types = [vector_of(scalar_type(arg.dtype), lanes) for arg in value.args]
        typed = [f"{type_} {operand}" for type_, operand in zip(types, operands, strict=True)]
        source = value.args[0].dtype

        if op in _BINARY:
            opcode = _BINARY[op][{"f": 0, "i": 1}.get(source.kind, 2)]
            return self.emit(lines, f"{opcode} {typed[0]}, {operands[1]}")
        if op in _INTRINSICS:
            name = f"llvm.{_INTRINSICS[op]}.{mangled(result)}"
            arguments = list(zip(types, operands, strict=True))
            if op == "leading_zeros":
                arguments.append(("i1", "false"))  # Zero is a valid operand.
            return self.emit(lines, self.call(name, result, arguments))
        if op == "select":
            return self.emit(lines, f"select {', '.join(typed)}")
        if op == "neg":
            return self.emit(lines, f"fneg {typed[0]}")
        if op == "pair":
            high, low = (self.emit(lines, f"zext {word} to {result}") for word in typed)
            high = self.emit(lines, f"shl {result} {high}, {literal(32, value.dtype, lanes)}")
            return self.emit(lines, f"or {result} {high}, {low}")
        if op == "high_word":
            high = self.emit(lines, f"lshr {typed[0]}, {literal(32, source, lanes)}")
            return self.emit(lines, f"trunc {types[0]} {high} to {result}")
        if result == types[0]:  # LLVM's integers have no sign.
            return operands[0]
        opcode = "bitcast" if op == "bitcast" else _conversion(source, value.dtype)
        converted = self.emit(lines, f"{opcode} {typed[0]} to {result}")
        # An overflow must give some number, and not poison that could spread to an address.
        return self.emit(lines, f"freeze {result} {converted}") if "pto" in opcode else converted


def _conversion(source: np.dtype, target: np.dtype) -> str:
    wider = target.itemsize > source.itemsize or source == BOOL
    if source.kind == "f":
        return {"f": "fpext" if wider else "fptrunc", "i": "fptosi", "u": "fptoui"}[target.kind]
    if target.kind == "f":
        return "sitofp" if source.kind == "i" else "uitofp"
    return ("sext" if source.kind == "i" else "zext") if wider else "trunc"
