"""Loads machine code into this process. LLVM aborts on code that it cannot link, so we check."""

import ctypes
import functools
import platform
import weakref
from typing import Any

import llvmlite.binding as llvm
import numpy as np

from nsbjax.compiler.errors import CannotFuseError
from nsbjax.compiler.instructions import FLOAT_INTRINSICS
from nsbjax.compiler.llvm import optimised, target

_TRIED_HOSTS = ("Linux x86_64", "Linux aarch64")
_LIKELY_HOSTS = ("Darwin arm64",)  # A kernel is made there only when it is asked for by name.
_ELF_SYMBOL = np.dtype([("name", "u4"), ("kind", "u2"), ("section", "u2"), ("place", "u8", 2)])


def require_tried_host(*, or_likely: bool = False) -> None:
    """Raises `CannotFuseError` unless kernels have been run on such a system and processor."""
    host = f"{platform.system()} {platform.machine()}"
    if host not in _TRIED_HOSTS and not (or_likely and host in _LIKELY_HOSTS):
        offer = '; engine="fused" tries one' if host in _LIKELY_HOSTS else ""
        raise CannotFuseError(
            f"kernels are known to run on {' and '.join(_TRIED_HOSTS)}, and this is {host}{offer}"
        )


@functools.cache
def require_fit_host() -> None:
    """Raises `CannotFuseError` unless any kernel should run here."""
    require_tried_host(or_likely=True)
    lines = []  # Each operation for which some processors have no instruction.
    for type_, short in ("float", "f32"), ("double", "f64"):
        for name in FLOAT_INTRINSICS.values():
            operands = ", ".join([f"{type_} %{short}"] * (3 if name == "fma" else 1))
            lines.append(f"%{name}.{short} = call {type_} @llvm.{name}.{short}({operands})")
            lines.append(f"store volatile {type_} %{name}.{short}, ptr %result")
    head = "define void @sample(float %f32, double %f64, ptr %result) {"
    host_function("\n".join([head, *lines, "ret void }"]), "sample")


def host_function(text: str, name: str, *argument_types: Any) -> Any:
    """Compile a module for this processor, or raise `CannotFuseError`. Calls release the GIL."""
    machine = target(llvm.get_process_triple()).create_target_machine(
        cpu=llvm.get_host_cpu_name(),
        features=llvm.get_host_cpu_features().flatten(),
        reloc="pic",
        codemodel="small",
        jit=True,
    )
    code = llvm.ObjectFileRef.from_data(machine.emit_object(optimised(text, machine)))
    if missing := _undefined_symbols(code):
        raise CannotFuseError(f"this processor has no instructions for {', '.join(missing)}")
    # llvmlite's memory manager keeps code and constants together, as the small code model needs.
    engine = llvm.create_mcjit_compiler(optimised("", machine), machine, use_lmm=True)
    engine.add_object_file(code)
    engine.finalize_object()
    function: Any = ctypes.CFUNCTYPE(None, *argument_types)(engine.get_function_address(name))
    # The engine owns the code. Were it garbage along with `function`, the collector could free
    # LLVM's context first, and the engine would then crash the process.
    weakref.finalize(function, engine.close).atexit = False
    return function


def _undefined_symbols(code: Any) -> list[str]:
    """The library functions that LLVM calls in place of instructions that the processor lacks."""
    sections = {section.name(): section.data() for section in code.sections() if section.size()}
    if b".symtab" not in sections:  # Apple's format, whose processors lack no instruction.
        return []
    symbols = np.frombuffer(sections[b".symtab"], _ELF_SYMBOL)[1:]  # The first is a blank.
    starts = symbols["name"][symbols["section"] == 0]
    return sorted(sections[b".strtab"][start:].partition(b"\0")[0].decode() for start in starts)
