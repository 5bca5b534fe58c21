"""Calling our methods by hand, outside `jit`, as one does when debugging."""

import functools
from collections.abc import Callable
from typing import Any, TypeVar, cast

import jax
import numpy as np
from jax.extend.core import get_opaque_trace_state

from nsbjax.core.tracing.ownership import is_ours
from nsbjax.core.tracing.traces import traced

Method = TypeVar("Method", bound=Callable)

_OUTSIDE_JIT = get_opaque_trace_state()


def is_outside_jit() -> bool:
    return get_opaque_trace_state() == _OUTSIDE_JIT


def steppable(method: Method) -> Method:
    """Left to itself, JAX would compile each `cond` and `scan` in `method` again at every call.

    Our own code is compiled once. Where the user's is part of it, all runs an operation at a
    time, so that theirs is never stale and a breakpoint in it sees numbers.
    """

    def call(positional: Any, named: Any) -> Any:
        return method(*positional, **named)

    @functools.wraps(method)
    def step(*positional: Any, **named: Any) -> Any:
        if not is_outside_jit() or jax.config.values["jax_disable_jit"]:
            return call(positional, named)
        if not is_ours((positional, named)):
            with jax.disable_jit():
                return call(positional, named)
        arguments = jax.tree.map(_as_array, (positional, named))
        return traced(call, *arguments)(*arguments)

    return cast(Method, step)


def _as_array(leaf: Any) -> Any:
    """Or each new reward would be new code."""
    return np.asarray(leaf) if type(leaf) in (int, float) else leaf
