"""The CPU target's code: a group of lanes in SIMD registers."""

import ctypes
import functools
import os
import platform
from collections.abc import Callable

import llvmlite.binding as llvm

from nsbjax.compiler.choice import Hardware
from nsbjax.compiler.loader import host_function, require_fit_host
from nsbjax.compiler.memory import Layout
from nsbjax.compiler.plan import Plan
from nsbjax.compiler.printer import pointer_names, print_program

# Subnormals are flushed, as XLA does: they are slow, and whether a thread starts with them on
# depends on who created it. Each entry sets the mode, and then restores it.
_FLUSH_X86 = (
    """%saved = alloca i32
  %wanted = alloca i32
  call void @llvm.x86.sse.stmxcsr(ptr %saved)
  store i32 40896, ptr %wanted  ; 0x9FC0: the default, with flush-to-zero and denormals-are-zero
  call void @llvm.x86.sse.ldmxcsr(ptr %wanted)""",
    "call void @llvm.x86.sse.ldmxcsr(ptr %saved)",
)
_FLUSH_ARM = (
    """%saved = call i64 @llvm.aarch64.get.fpcr()
  call void @llvm.aarch64.set.fpcr(i64 16777216)  ; bit 24: flush-to-zero""",
    "call void @llvm.aarch64.set.fpcr(i64 %saved)",
)
_FLUSH = {"x86_64": _FLUSH_X86, "aarch64": _FLUSH_ARM, "arm64": _FLUSH_ARM}

_CACHE_BYTES = 2**22  # A core's share of the last cache, from which arrays still stream quickly.

RunGroups = Callable[[int, int, int, int], None]
"""From the address of the pointers, the first group, the end, and the number of columns."""


@functools.cache
def _register_lanes() -> int | None:
    """How many floats an x86 register holds. None on other processors."""
    features = llvm.get_host_cpu_features()
    return 16 if features.get("avx512f") else 8 if features.get("avx2") else None


def native_lanes() -> int:
    return _register_lanes() or 8


def usable_cores() -> int:
    return len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1


def hardware() -> Hardware:
    """Half a vector may be better where a whole one's state would overflow the cache."""
    widths = tuple(dict.fromkeys([native_lanes(), 8]))
    return Hardware(widths, usable_cores(), _CACHE_BYTES, is_simd=True)


def cpu_module(plan: Plan, lanes: int, *, pinned: bool, machine: str) -> str:
    """LLVM IR whose entry is a `RunGroups`. It reads each `Flag` before its scratch."""
    names = pointer_names(plan.program)
    unpack = "\n  ".join(
        f"{name}.at = getelementptr ptr, ptr %pointers, i64 {i}\n  {name} = load ptr, ptr {name}.at"
        for i, name in enumerate(names)
    )
    flush, restore = _FLUSH[machine]
    pointers = ", ".join(f"ptr {name}" for name in names)
    layout = Layout(1 if plan.program.team else lanes, lanes, "ptr", stoppable=True, pinned=pinned)
    # Without a frame pointer, LLVM leaves spilled vectors unaligned.
    return f"""{print_program(plan, layout)}
attributes #0 = {{ noinline nounwind "frame-pointer"="all" "probe-stack"="inline-asm"
  "prefer-vector-width"="512" }}
define void @run_groups(ptr %pointers, i64 %first, i64 %end, i32 %columns) {{
entry:
  {flush}
  {unpack}
  br label %each
each:
  %group = phi i64 [%first, %entry], [%next, %each]
  call void @run_group({pointers}, i64 %group, i64 0, i32 %columns)
  %next = add i64 %group, 1
  %more = icmp ult i64 %next, %end
  br i1 %more, label %each, label %done
done:
  {restore}
  ret void
}}
"""


def compile_for_host(plan: Plan, lanes: int) -> RunGroups:
    require_fit_host()
    pinned = 8 <= lanes <= (_register_lanes() or 0)
    text = cpu_module(plan, lanes, pinned=pinned, machine=platform.machine())
    types = ctypes.c_void_p, ctypes.c_int64, ctypes.c_int64, ctypes.c_int32
    return host_function(text, "run_groups", *types)
