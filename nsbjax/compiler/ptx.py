"""The GPU target's code: a thread for each lane, and a warp for each group or team."""

import math

from nsbjax.compiler.choice import Hardware
from nsbjax.compiler.llvm import optimised, target
from nsbjax.compiler.memory import Layout
from nsbjax.compiler.plan import Plan
from nsbjax.compiler.printer import pointer_names, print_program

WARP = 32
ENTRY = "run_lanes"
_POINTER = "ptr addrspace(1)"  # Global memory.
_FLUSH = '"denormal-fp-math-f32"="preserve-sign,preserve-sign"'  # As on the CPU.
_OLDEST_GPU = "sm_60"  # The driver compiles this PTX for any later one.
_FEATURES = "+ptx60"  # The first with barriers and exchanges within a warp.
_REGISTERS = 128  # So that 16 warps share a multiprocessor, and 65,536 threads are one wave.

HARDWARE = Hardware((WARP,), groups_at_once=2048, cache_bytes=math.inf, is_simd=False)
"""Roughly an H100."""


def gpu_module(plan: Plan) -> str:
    """LLVM IR whose entry takes the program's pointers and the number of columns.

    Launch one block of `WARP` threads for each group. Blocks that small spread even a thousand
    seeds over many multiprocessors.
    """
    group = 1 if plan.program.team else WARP
    body = print_program(plan, Layout(group, 1, _POINTER, "addrspace(1)", threads=True))
    pointers = ", ".join(f"{_POINTER} {name}" for name in pointer_names(plan.program)[:-1])
    return f"""{body}
attributes #0 = {{ alwaysinline convergent nounwind {_FLUSH} }}
attributes #1 = {{ convergent "nvvm.maxnreg"="{_REGISTERS}" {_FLUSH} }}
define ptx_kernel void @{ENTRY}({pointers}, {_POINTER} %all_scratch, i32 %columns) #1 {{
  %block = call i32 @llvm.nvvm.read.ptx.sreg.ctaid.x()
  %thread = call i32 @llvm.nvvm.read.ptx.sreg.tid.x()
  %group = zext i32 %block to i64
  %lane = zext i32 %thread to i64
  %offset = mul i64 %group, {plan.scratch.size * group}
  %scratch = getelementptr i8, {_POINTER} %all_scratch, i64 %offset
  call void @run_group({pointers}, {_POINTER} %scratch, i64 %group, i64 %lane, i32 %columns)
  ret void
}}
"""


def to_ptx(plan: Plan) -> str:
    machine = target("nvptx64-nvidia-cuda").create_target_machine(
        cpu=_OLDEST_GPU, features=_FEATURES
    )
    return machine.emit_assembly(optimised(gpu_module(plan), machine))
