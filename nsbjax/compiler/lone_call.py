"""A kernel for one call on the host, which is made directly and not through XLA."""

import functools
from collections.abc import Callable

import jax

from nsbjax.compiler.calling import trace
from nsbjax.compiler.cpu import native_lanes
from nsbjax.compiler.loader import require_tried_host
from nsbjax.compiler.plan import planned
from nsbjax.compiler.threads import CpuKernel


def lone_call(function: Callable, argument: jax.ShapeDtypeStruct) -> Callable[..., Callable]:
    """From NumPy arrays for its argument and results, to a call that reads and overwrites them."""
    require_tried_host()
    source, _ = trace(lambda array, row, column: function(array), (argument, (), ()))
    kernel = CpuKernel(planned(*source, native_lanes()))
    return lambda *arrays: functools.partial(kernel.bind(arrays)[0], 0, 1, 1)
