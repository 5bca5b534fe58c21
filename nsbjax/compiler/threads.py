"""Launches a kernel on the host, with its groups shared among all cores."""

import functools
import threading
from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor, wait
from typing import Any

import numpy as np

from nsbjax.compiler import cpu
from nsbjax.compiler.memory import Flag
from nsbjax.compiler.plan import Plan

_ALIGNMENT = 64
_SHARES_PER_CORE = 32  # Enough that a core slowed by other work does not hold up the rest.
_POLL_SECONDS = 0.1


class CpuKernel:
    """A program compiled for the host."""

    scratch_bytes = 0  # It needs none from XLA: each thread has its own.

    def __init__(self, plan: Plan, lanes: int | None = None) -> None:
        lanes = plan.program.team or lanes or cpu.native_lanes()
        self.group = 1 if plan.program.team else lanes
        self._scratch = plan.scratch.size * self.group + plan.scratch.tape_size
        self._run_groups = cpu.compile_for_host(plan, lanes)

    def bind(self, arrays: Sequence[np.ndarray]) -> tuple[Callable[..., None], np.ndarray]:
        """`run(first, end, columns)` on these inputs and outputs, and bytes for each `Flag`."""
        memory = np.zeros(self._scratch + 2 * _ALIGNMENT, np.uint8)
        start = _ALIGNMENT + -memory.ctypes.data % _ALIGNMENT
        addresses = [array.ctypes.data for array in (*arrays, memory[start:])]
        pointers = np.array(addresses, np.uintp)
        run = functools.partial(self._run_groups, pointers.ctypes.data)
        vars(run)["memory"] = arrays, memory, pointers  # It must outlive the addresses.
        return run, memory[:start]

    def launch(self, context: Any, buffers: Sequence[Any], groups: int, columns: int) -> None:
        """`buffers` are the inputs, the outputs and XLA's scratch."""
        arrays = [np.asarray(buffer) for buffer in buffers[:-1]]
        bound = [self.bind(arrays) for _ in range(min(cpu.usable_cores(), groups))]
        share = -(-groups // (len(bound) * _SHARES_PER_CORE))
        starts = iter(range(0, groups, share))

        def work(run: Callable[..., None], flags: np.ndarray) -> None:
            for start in starts:
                if not flags[Flag.STOP]:
                    run(start, min(start + share, groups), columns)
                    flags[Flag.RECORDED] = 1

        # This thread only waits, so that it can take a Ctrl-C.
        with ThreadPoolExecutor(len(bound)) as pool:
            try:
                workers = [pool.submit(work, *each) for each in bound]
                while wait(workers, _POLL_SECONDS).not_done:
                    if not threading.main_thread().is_alive():
                        raise SystemExit
            finally:
                for _, flags in bound:
                    flags[Flag.STOP] = 1
        for worker in workers:
            worker.result()


class DeferredCpuKernel:
    """A `CpuKernel` that is compiled when it is first launched, since it may never be."""

    scratch_bytes = CpuKernel.scratch_bytes

    def __init__(self, plan: Plan, lanes: int) -> None:
        self.group = 1 if plan.program.team else lanes
        self._compiled = functools.cache(lambda: CpuKernel(plan, lanes))

    def launch(self, context: Any, buffers: Sequence[Any], groups: int, columns: int) -> None:
        self._compiled().launch(context, buffers, groups, columns)
