"""Calls a function from one vector of words to another, with as little overhead as there can be.

XLA's dispatch alone takes longer than a round in NumPy. So the kernel compiler makes the function
for a single call, and we call that directly. What it cannot compile goes to XLA.
"""

import functools
from collections.abc import Callable

import jax
import numpy as np

from nsbjax.compiler import CannotFuseError
from nsbjax.compiler.devices import host_device
from nsbjax.core.tracing import Trace

Bound = Callable[[], None]
"""Reads the words that it was bound to, and overwrites its results."""


@functools.lru_cache(192)
def compile_on_words(step: Trace, x64: bool) -> Callable[[np.ndarray, np.ndarray], Bound]:
    """A way to bind `step` to its argument and its result: two uint32 arrays of one size."""
    from nsbjax.compiler.lone_call import lone_call  # Which imports LLVM.

    with jax.enable_x64(x64):
        try:
            return lone_call(step, jax.ShapeDtypeStruct((step.results.size,), np.uint32))
        except CannotFuseError:
            on_host = jax.device_put(np.zeros(step.results.size, np.uint32), host_device())
            compiled = jax.jit(step).lower(on_host).compile()
    return lambda words, results: lambda: np.copyto(results, compiled(words))
