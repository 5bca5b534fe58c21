"""Launches PTX through the CUDA driver, on XLA's own stream and buffers."""

import contextlib
import ctypes
from collections.abc import Iterator, Sequence
from typing import Any

from nsbjax.compiler.errors import CannotFuseError
from nsbjax.compiler.plan import Plan
from nsbjax.compiler.ptx import ENTRY, WARP, to_ptx


class CudaKernel:
    """A program compiled for NVIDIA GPUs, and loaded on the one numbered `ordinal`.

    Loading at once means that a driver's refusal comes while the caller can still do without us.
    """

    def __init__(self, plan: Plan, ordinal: int) -> None:
        self.group = 1 if plan.program.team else WARP
        self.scratch_bytes = plan.scratch.size
        self._ptx = to_ptx(plan).encode() + b"\0"
        self._functions: dict[int, Any] = {}
        try:
            _call("cuInit", 0)
            context = _call("cuDevicePrimaryCtxRetain", _call("cuDeviceGet", ordinal))
            with _current(context):
                self._function(context)
        except (ImportError, RuntimeError) as error:
            raise CannotFuseError(
                f"the kernel cannot start on this GPU ({error}); "
                "it needs nsbjax's `cuda` extra, or `cuda12` for CUDA 12"
            ) from error

    def launch(self, context: Any, buffers: Sequence[Any], groups: int, columns: int) -> None:
        """`buffers` are the inputs, the outputs and the scratch; `context` is XLA's."""
        addresses = [buffer.__cuda_array_interface__["data"][0] for buffer in buffers]
        arguments = (*addresses, columns), (ctypes.c_void_p,) * len(addresses) + (ctypes.c_int,)
        owner = _call("cuStreamGetCtx", context.stream)
        with _current(owner):
            shape = groups, 1, 1, WARP, 1, 1
            _call("cuLaunchKernel", self._function(owner), *shape, 0, context.stream, arguments, 0)

    def _function(self, context: Any) -> Any:
        if int(context) not in self._functions:
            module = _call("cuModuleLoadData", self._ptx)
            self._functions[int(context)] = _call("cuModuleGetFunction", module, ENTRY.encode())
        return self._functions[int(context)]


@contextlib.contextmanager
def _current(context: Any) -> Iterator[None]:
    _call("cuCtxPushCurrent", context)
    try:
        yield
    finally:
        _call("cuCtxPopCurrent")


def _call(name: str, *arguments: Any) -> Any:
    from cuda.bindings import driver

    status, *results = getattr(driver, name)(*arguments)
    if status != driver.CUresult.CUDA_SUCCESS:
        raise RuntimeError(f"{name} returned {status.name}")
    return results[0] if results else None
