"""A compiled function as a JAX operation."""

import collections
import functools
import os
import sys
from collections.abc import Callable
from typing import Any

import jax

from nsbjax.compiler import cpu, ptx
from nsbjax.compiler.calling import Compiled, count_of, run, trace
from nsbjax.compiler.census import census
from nsbjax.compiler.choice import Choice, group_bytes, groups_for, quickest
from nsbjax.compiler.cuda import CudaKernel
from nsbjax.compiler.errors import CannotFuseError
from nsbjax.compiler.gpu_check import fault_of
from nsbjax.compiler.listing import listing
from nsbjax.compiler.loader import require_fit_host
from nsbjax.compiler.plan import Mapping, Plan, planned
from nsbjax.compiler.threads import CpuKernel, DeferredCpuKernel


class Kernel:
    """`function(shared, row, column)` for every row and column, as one kernel.

    The three arguments are pytrees of arrays; `types` describes those of one call. Calling the
    kernel is `vmap` over rows of `vmap` over columns, for any number of each, and works under
    `jit`. Raises `CannotFuseError`.
    """

    def __init__(self, function: Callable, types: tuple[Any, Any, Any], device: Any) -> None:
        if device.platform == "cpu":
            require_fit_host()
        elif reason := fault_of(device):
            raise CannotFuseError(f"kernels cannot run on {device.device_kind}: {reason}")
        self.function, self.types, self.device = function, types, device
        self._source, self._results = trace(function, types)
        self.plan = planned(*self._source)
        self._on_gpu = device.platform != "cpu"
        self._survey = functools.cache(self._surveyed)
        self._quickest = functools.cache(functools.partial(quickest, self._survey))
        self._compiled = functools.cache(self._compile)
        if self._on_gpu:  # Now, so that a driver's refusal comes while there is another engine.
            self._compiled(Choice(Mapping.PAIRS, ptx.WARP), True)

    def __call__(self, shared: Any, rows: Any, columns: Any) -> Any:
        """Results have the axes [row, column, ...]."""
        on_host, on_gpu = (functools.partial(self._run, gpu) for gpu in (False, True))
        if not self._on_gpu:
            return on_host(shared, rows, columns)
        # The caller's arrays or `jit` may still put the computation on the CPU.
        return jax.lax.platform_dependent(shared, rows, columns, cuda=on_gpu, cpu=on_host)

    def scratch_bytes(self, rows: int, columns: int) -> int:
        """The working memory of a launch, beside its arguments and results."""
        choice = self._choice(self._on_gpu, rows, columns)
        groups = groups_for(choice, rows, columns)
        at_once = groups if self._on_gpu else min(groups, cpu.usable_cores())
        return at_once * group_bytes(self._survey(choice)[0], choice)

    def _choice(self, on_gpu: bool, rows: int, columns: int) -> Choice:
        return self._quickest(ptx.HARDWARE if on_gpu else cpu.hardware(), rows, columns)

    def _surveyed(self, choice: Choice) -> tuple[Plan, collections.Counter[str]]:
        plan = self.plan
        if choice.mapping is Mapping.TEAM:
            try:
                plan = planned(*self._source, choice.lanes, choice.storage)
            except CannotFuseError:  # Its code is longer, and may be past the limit.
                return plan, collections.Counter(refused=sys.maxsize)
        elif choice.mapping is not Mapping.COLUMNS:
            plan = plan.mapped(choice.mapping)
        return plan, census(plan)

    def _compile(self, choice: Choice, on_gpu: bool) -> Compiled:
        plan = self._survey(choice)[0]
        if os.environ.get("NSBJAX_PRINT_KERNELS"):
            print(listing(plan), file=sys.stderr)
        if on_gpu:
            return CudaKernel(plan, self.device.local_hardware_id)
        # JAX traces the host's branch for a GPU too, and drops it only when it lowers.
        return (DeferredCpuKernel if self._on_gpu else CpuKernel)(plan, choice.lanes)

    def _run(self, on_gpu: bool, shared: Any, rows: Any, columns: Any) -> Any:
        choice = self._choice(on_gpu, count_of(rows), count_of(columns))
        compiled = self._compiled(choice, on_gpu)
        return run(compiled, choice.mapping, self._results, shared, rows, columns)
