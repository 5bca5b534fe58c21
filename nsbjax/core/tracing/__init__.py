"""Compiled code that keeps up with the user's.

`jax.jit` knows a function by its identity, so it misses a change to a global or a helper that the
function reads. Here users' code is traced again at each call, and known by what it computes.
"""

from nsbjax.core.tracing.overflow import OVERFLOW_ADVICE, has_overflowed, risky_lines
from nsbjax.core.tracing.ownership import in_package, is_ours
from nsbjax.core.tracing.purity import ImpureError
from nsbjax.core.tracing.stepping import is_outside_jit, steppable
from nsbjax.core.tracing.traces import Trace, traced

__all__ = [
    "OVERFLOW_ADVICE",
    "ImpureError",
    "Trace",
    "has_overflowed",
    "in_package",
    "is_ours",
    "is_outside_jit",
    "risky_lines",
    "steppable",
    "traced",
]
