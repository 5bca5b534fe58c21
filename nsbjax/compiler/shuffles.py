"""LLVM's spelling of the operations that move a value between lanes."""

from nsbjax.compiler.instructions import Function, scalar_type, vector_of
from nsbjax.compiler.ir import BOOL, Value


def within_vector(
    function: Function, lines: list[str], value: Value, source: str, other: str, lanes: int
) -> str:
    """`other` is the lane to read, or for an exchange the bit by which its number differs."""
    type_ = vector_of(scalar_type(value.dtype), lanes)
    if value.op == "from_lane":
        return function.emit(lines, f"extractelement {type_} {source}, i64 {other}")
    partners = ", ".join(f"i32 {lane ^ int(other)}" for lane in range(lanes))
    mask = f"<{lanes} x i32> <{partners}>"
    return function.emit(lines, f"shufflevector {type_} {source}, {type_} poison, {mask}")


def within_warp(function: Function, lines: list[str], value: Value, source: str, other: str) -> str:
    """Threads exchange only 32-bit words."""

    def emit(instruction: str) -> str:
        return function.emit(lines, instruction)

    if value.op == "from_lane":
        other = emit(f"xor i64 %lane, {other}")
    distance, type_ = emit(f"trunc i64 {other} to i32"), scalar_type(value.dtype)
    is_narrow, count = (
        value.dtype == BOOL or value.dtype.itemsize < 4,
        value.dtype.itemsize // 8 + 1,
    )
    wide, words_type = "i32" if is_narrow else type_, f"<{count} x i32>"
    if is_narrow:
        source = emit(f"zext {type_} {source} to i32")
    words = emit(f"bitcast {wide} {source} to {words_type}")
    for i in range(count):
        word = emit(f"extractelement {words_type} {words}, i32 {i}")
        arguments = [("i32", each) for each in ("-1", word, distance, "31")]
        word = emit(function.call("llvm.nvvm.shfl.sync.bfly.i32", "i32", arguments))
        words = emit(f"insertelement {words_type} {words}, i32 {word}, i32 {i}")
    whole = emit(f"bitcast {words_type} {words} to {wide}")
    return emit(f"trunc i32 {whole} to {type_}") if is_narrow else whole
