"""Where a float must lie unless it is NaN, judged from the last few operations that made it."""

import math

import numpy as np

from nsbjax.compiler.ir import Value

_DEPTH = 5
_CLEAR_OF_ZERO = 1e-30  # So far above the subnormals that their flushing cannot matter.


def is_positive(x: Value) -> bool:
    with np.errstate(all="ignore"):
        return _interval(x, _DEPTH)[0] >= _CLEAR_OF_ZERO


def _interval(x: Value, depth: int) -> tuple[float, float]:
    """The ends are in `x`'s dtype. Rounding is monotone, so a sum's are the sums of its terms'."""
    if x.is_constant:
        return x.data, x.data
    if depth and x.op in ("add", "sub"):
        (a, b), (c, d) = (_interval(arg, depth - 1) for arg in x.args)
        return (a + c, b + d) if x.op == "add" else (a - d, b - c)
    if depth and x.op == "select" and x.args[0].op == "lt" and x.args[1].is_constant:
        (smaller, larger), limit, other = x.args[0].args, *x.args[1:]
        low, high = _interval(other, depth - 1)
        if smaller is other and larger is limit:
            return max(low, limit.data), max(high, limit.data)
        if smaller is limit and larger is other:
            return min(low, limit.data), min(high, limit.data)
    return (0 if x.op in ("abs", "sqrt") else -math.inf), math.inf
