"""A stand-in for the CUDA driver, which runs a kernel's own LLVM IR on the host.

Each of a warp's threads runs alone until it meets a barrier, the last first. So a thread that
reads ahead of another's write, or overwrites what another has yet to read, gives wrong numbers.
"""

import ctypes
import types
from unittest import mock

import numpy as np

from nsbjax.compiler import cuda, ptx
from nsbjax.compiler.loader import host_function

STACK, CONTEXT = 2**20, 8192  # Bytes for each thread; the second is room for a ucontext_t.
LIBC = ctypes.CDLL(None)
SWAP = ctypes.cast(LIBC.swapcontext, ctypes.c_void_p).value

# Threads are coroutines. %state has their contexts, the thread that runs, and words to exchange.
WARP_CALLS = """
define internal void @meet(i32 %mask) {{
  %me = load volatile i32, ptr inttoptr (i64 {state} to ptr)
  %before = add i32 %me, 31
  %next = urem i32 %before, 32
  store volatile i32 %next, ptr inttoptr (i64 {state} to ptr)
  %from = getelementptr [{size} x i8], ptr inttoptr (i64 {contexts} to ptr), i32 %me
  %to = getelementptr [{size} x i8], ptr inttoptr (i64 {contexts} to ptr), i32 %next
  call i32 inttoptr (i64 {swap} to ptr)(ptr %from, ptr %to)
  store volatile i32 %me, ptr inttoptr (i64 {state} to ptr)
  ret void
}}
define internal i32 @exchange(i32 %mask, i32 %word, i32 %distance, i32 %clamp) {{
  %me = load volatile i32, ptr inttoptr (i64 {state} to ptr)
  %partner = xor i32 %me, %distance
  %mine = getelementptr i32, ptr inttoptr (i64 {words} to ptr), i32 %me
  %theirs = getelementptr i32, ptr inttoptr (i64 {words} to ptr), i32 %partner
  store volatile i32 %word, ptr %mine
  call void @meet(i32 %mask)
  %got = load volatile i32, ptr %theirs
  call void @meet(i32 %mask)
  ret i32 %got
}}
define void @thread(i32 %block, i32 %thread) {{
  store volatile i32 %thread, ptr inttoptr (i64 {state} to ptr)
  {loads}
  call void @{entry}({arguments}, i32 %block, i32 %thread)
  ret void
}}
"""


class Context(ctypes.Structure):
    """The start of glibc's ucontext_t."""

    _fields_ = tuple((name, ctypes.c_size_t) for name in ("flags", "link", "stack", "_", "size"))


class HostGpu:
    def __init__(self, plan):
        pointers = len(plan.program.inputs) + len(plan.program.outputs) + 1
        self.types = (ctypes.c_void_p,) * pointers + (ctypes.c_int,)
        self.values, self.words = np.zeros(pointers + 1, np.int64), np.zeros(33, np.int32)
        self.contexts, self.stacks = np.zeros((33, CONTEXT), "u1"), np.empty((32, STACK), "u1")
        kinds = ["ptr"] * pointers + ["i32"]
        text = ptx.gpu_module(plan).replace("ptx_kernel", "").replace(" addrspace(1)", "")
        text = "\n".join(
            line for line in text.split("\n") if not ("declare" in line and "nvvm" in line)
        )
        for old, new in {
            "call i32 @llvm.nvvm.read.ptx.sreg.ctaid.x()": "add i32 %block_id, 0",
            "call i32 @llvm.nvvm.read.ptx.sreg.tid.x()": "add i32 %thread_id, 0",
            "i32 %columns) #1": "i32 %columns, i32 %block_id, i32 %thread_id) #1",
            "llvm.nvvm.bar.warp.sync": "meet",
            "llvm.nvvm.shfl.sync.bfly.i32": "exchange",
        }.items():
            text = text.replace(old, new)
        text += WARP_CALLS.format(
            state=self.words[32:].ctypes.data,
            words=self.words.ctypes.data,
            contexts=self.contexts.ctypes.data,
            size=CONTEXT,
            swap=SWAP,
            entry=ptx.ENTRY,
            loads="\n  ".join(
                f"%a{i} = load {kind}, ptr inttoptr (i64 {self.values[i:].ctypes.data} to ptr)"
                for i, kind in enumerate(kinds)
            ),
            arguments=", ".join(f"{kind} %a{i}" for i, kind in enumerate(kinds)),
        )
        self.thread = host_function(text, "thread", ctypes.c_int, ctypes.c_int)

    def __call__(self, name, *given):
        if name == "cuLaunchKernel":
            _, blocks, _, _, threads, _, _, _, _, (self.values[:], argument_types), _ = given
            assert (argument_types, threads) == (self.types, 32)
            for block in reversed(range(blocks)):
                self.run_warp(block)
        return 1

    def run_warp(self, block):
        """When a thread ends, the one below it goes on, and after the first, the caller."""
        contexts = [ctypes.c_void_p(context.ctypes.data) for context in self.contexts]
        for thread, stack in enumerate(self.stacks):
            LIBC.getcontext(contexts[thread])
            head = Context.from_address(contexts[thread].value)
            head.link, head.stack, head.size = contexts[thread - 1].value, stack.ctypes.data, STACK
            LIBC.makecontext(contexts[thread], self.thread, 2, block, thread)
        LIBC.swapcontext(contexts[32], contexts[31])


def on_host_gpu(plan):
    """The real `CudaKernel`, on that driver."""
    driver = HostGpu(plan)
    with mock.patch.object(cuda, "_call", driver):
        compiled = cuda.CudaKernel(plan, ordinal=0)

    def launch(context, buffers, *counts):
        interfaces = [np.asarray(buffer).__array_interface__ for buffer in buffers]
        on_device = [types.SimpleNamespace(__cuda_array_interface__=i) for i in interfaces]
        with mock.patch.object(cuda, "_call", driver):
            compiled.launch(types.SimpleNamespace(stream=0), on_device, *counts)

    return types.SimpleNamespace(
        group=compiled.group, scratch_bytes=compiled.scratch_bytes, launch=launch
    )
