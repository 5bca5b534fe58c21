"""Exponentials, logarithms, powers and the hyperbolic functions."""

import math

import numpy as np

from nsbjax.compiler.functions.floats import (
    bits,
    keeping_zero,
    nearest_integer,
    scaled,
    undefined,
    with_sign_of,
)
from nsbjax.compiler.functions.intervals import is_positive
from nsbjax.compiler.functions.polynomials import series, two_product, two_sum
from nsbjax.compiler.ir import F32, F64, Value

# ln 2 in two parts. The first is short, so that its product with any exponent is exact.
_LN2 = {
    F32: (0.693359375, math.log(2) - 0.693359375),
    F64: (0.6931471803691238, 1.9082149292705877e-10),
}
_HUGE = 2.0**28  # From here on, x² + 1 is x² in either precision.


def _split(x: Value, per_doubling: float) -> tuple[Value, Value, Value]:
    """x, kept where 2^(x/per_doubling) is in range; the nearest whole exponent n; and 2ⁿ⁻¹.

    With the power halved, the largest results still come from a finite one.
    """
    info = np.finfo(x.dtype)
    x = x.rounded().clamp(info.minexp * per_doubling, (info.maxexp + 0.25) * per_doubling)
    n, field = nearest_integer(x * (1 / per_doubling), offset=info.maxexp - 2)
    return x, n, (field << info.nmant).view(x.dtype)


def _reduced(x: Value) -> tuple[Value, Value]:
    """r and 2ⁿ⁻¹, with x = r + n·ln 2 and |r| ≤ ln 2 / 2."""
    x, n, half_scale = _split(x, math.log(2))
    return (x - n * _LN2[x.dtype][0]) - n * _LN2[x.dtype][1], half_scale


def _growth(r: Value, factor: int = 1) -> Value:
    """factor·(exp(r) − 1 − r)/r² for a reduced r."""
    return series(r, lambda k: factor / math.factorial(k + 2), -0.347, 0.347, terms=(5, 11))


def _exp_from(r: Value, half_scale: Value) -> Value:
    """A result below √2 times the least normal number is flushed to zero."""
    return (((_growth(r, 2) * r + 2) * r + 2) * half_scale).rounded()


def exp(x: Value) -> Value:
    return _exp_from(*_reduced(x))


def exp2(x: Value) -> Value:
    x, n, half_scale = _split(x, 1)
    return _exp_from(((x - n) * math.log(2)).rounded(), half_scale)


def expm1(x: Value) -> Value:
    r, half_scale = _reduced(x)
    scale = half_scale + half_scale
    result = (abs(x) <= 40).where((r + r * r * _growth(r)) * scale + (scale - 1), exp(x) - 1)
    return keeping_zero(x, result)


def tanh(x: Value) -> Value:
    m = expm1(2 * abs(x).clamp(0, 20))
    return with_sign_of(m / (m + 2), x)


def sinh(x: Value) -> Value:
    m = expm1(abs(x))
    return with_sign_of((abs(x) < 20).where((m + m / (m + 1)) * 0.5, cosh(x)), x)


def cosh(x: Value) -> Value:
    root = exp(abs(x) * 0.5)  # exp(|x|) would overflow before the result does.
    return (root * 0.5) * root + 0.5 / (root * root)


def _log_parts(x: Value) -> tuple[Value, Value, Value, Value]:
    """e, f, s and t with x = 2ᵉ·(1 + f), s = f/(f + 2) and ln(1 + f) = 2·atanh(s) = 2s + s·t."""
    exponent = (bits(x) - bits(x.like(math.sqrt(0.5)))) >> np.finfo(x.dtype).nmant
    f = scaled(x, -exponent) - 1
    s = f / (f + 2)
    tail = (s * s) * series(s * s, lambda k: 2 / (2 * k + 3), 0, 0.0295, terms=(3, 8))
    return exponent.to(x.dtype), f, s, tail


def _log_or_special(x: Value, result: Value) -> Value:
    if is_positive(x):
        return (x < math.inf).where(result, x)
    nan = undefined(x) if x.dtype == F32 else math.nan  # As XLA has them.
    special = (x <= -np.finfo(x.dtype).tiny).where(nan, (x < 1).where(-math.inf, x))
    return ((x >= np.finfo(x.dtype).tiny) & (x < math.inf)).where(result, special)


def log_of_normal(x: Value) -> Value:
    """For a finite x above 0."""
    e, f, s, tail = _log_parts(x)
    return ((f - s * (f - tail)) + e * _LN2[x.dtype][1]) + e * _LN2[x.dtype][0]


def log(x: Value) -> Value:
    return _log_or_special(x, log_of_normal(x))


def log2(x: Value) -> Value:
    e, f, s, tail = _log_parts(x)
    return _log_or_special(x, (f - s * (f - tail)) * (1 / math.log(2)) + e)


def log1p(x: Value) -> Value:
    x = x.rounded()
    total = 1 + x
    lost = x - (total - 1)
    result = ((total > 0) & (total < 2.0**60)).where(log(total) + lost / total, log(total))
    return keeping_zero(x, result)


def asinh(x: Value) -> Value:
    a = abs(x)
    huge = a > _HUGE
    size = log1p(huge.where(a - 1, a + a * a / (1 + (a * a + 1).apply("sqrt"))))
    return with_sign_of(huge.where(size + math.log(2), size), x)


def acosh(x: Value) -> Value:
    above, huge = x.rounded() - 1, x > _HUGE
    size = log1p(huge.where(above, above + (above * (above + 2)).apply("sqrt")))
    return (x < 1).where(undefined(x), huge.where(size + math.log(2), size))


def atanh(x: Value) -> Value:
    return with_sign_of(abs(log1p(2 * abs(x) / (1 - abs(x))) * 0.5), x)


def _exp_of_product(x: Value, y: Value) -> Value:
    """exp(y·ln x) for x ≥ 0. The logarithm needs more digits than the result has."""
    if x.dtype == F32:
        return exp(log(x.to(F64)) * y.to(F64)).to(F32)
    e, f, s, tail = _log_parts(x)
    s_lost = ((f - (s + s)) - s * f) / (f + 2)
    high, low = two_sum(e * _LN2[F64][0], s + s)
    high, low = two_sum(high, low + (s_lost * (2 + 3 * tail) + s * tail + e * _LN2[F64][1]))
    product, lost = two_product(_log_or_special(x, high), y)
    r, half_scale = _reduced(product)
    return _exp_from(r + (abs(product) < 1000).where(lost + low * y, 0), half_scale)


def power(x: Value, y: Value) -> Value:
    y = y.to(x.dtype).rounded()
    size = _exp_of_product(abs(x), y)
    size = (y.eq(0) | abs(x).eq(1) & ~y.is_nan() | x.eq(1)).where(1, size)
    whole, even = y.apply("floor").eq(y), (y * 0.5).apply("floor").eq(y * 0.5)
    signed = ((bits(x) < 0) & whole & ~even).where(-size, size)
    return ((x < 0) & (x > -math.inf) & ~whole).where(undefined(x), signed)


def cbrt(x: Value) -> Value:
    rough = exp(log(abs(x)) * (1 / 3))
    refined = rough + (abs(x) / (rough * rough) - rough) * (1 / 3)
    return with_sign_of(((rough > 0) & (rough < math.inf)).where(refined, rough), x)
