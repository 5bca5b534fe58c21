"""The bits of floating-point numbers."""

import math

import numpy as np

from nsbjax.compiler.ir import Value


def bits(x: Value) -> Value:
    return x.view(np.dtype(f"i{x.dtype.itemsize}"))


def with_sign_of(size: Value, x: Value) -> Value:
    """For a `size` that is not negative."""
    return (bits(size) | (bits(x) & np.iinfo(bits(x).dtype).min)).view(x.dtype)


def undefined(x: Value) -> Value:
    """NaN as the processor makes it, or `x` if that is one. `top_k` can see its sign."""
    x = x.rounded()
    return (x - x) * math.inf


def keeping_zero(x: Value, result: Value) -> Value:
    """For a function that takes −0 to −0, which its sums would lose."""
    return x.eq(0).where(x, result)


def total_order(x: Value) -> Value:
    """Integers in the order −NaN < −∞ < −0 < 0 < ∞ < NaN, for floats; else `x` itself."""
    if x.dtype.kind != "f":
        return x
    return (bits(x) < 0).where(bits(x) ^ np.iinfo(bits(x).dtype).max, bits(x))


def nearest_integer(x: Value, offset: int = 0) -> tuple[Value, Value]:
    """For |x| below a quarter of the significand's range: as a float, and as an integer, plus
    `offset`, of which the lowest dozen bits are right."""
    shifter = x.like(1.5 * 2 ** np.finfo(x.dtype).nmant + offset)
    shifted = x + shifter
    return shifted - shifter, bits(shifted)


def scaled(x: Value, exponent: Value) -> Value:
    """x·2^exponent, where both that and x are normal numbers."""
    return (bits(x) + (exponent << np.finfo(x.dtype).nmant)).view(x.dtype)


def next_after(x: Value, y: Value) -> Value:
    away = x.eq(0) | ((y > x) ^ (x < 0))
    start = x.eq(0).where(with_sign_of(x.like(0), y), x)
    moved = (bits(start) + away.where(bits(x).like(1), -1)).view(x.dtype)
    return x.apply("unordered", y).where(math.nan, x.eq(y).where(y, moved))


def fmod(a: Value, b: Value) -> Value:
    """Exact, by long division with as many bits of the quotient at a time as a float holds."""
    digits, divisor = np.finfo(a.dtype).nmant, abs(b)
    defined = (abs(a) < math.inf) & (divisor > 0)

    def divide(carried: list[Value]) -> list[Value]:
        (rest,) = carried
        excess = ((bits(rest) - bits(divisor)) >> digits) - (digits - 3)
        multiple = scaled(divisor, (excess > 0).where(excess, 0))
        rest = rest - (rest / multiple).apply("floor") * multiple
        return [(rest < 0).where(rest + multiple, rest)]

    (rest,) = a.builder.loop([abs(a)], lambda carried: defined & (carried[0] >= divisor), divide)
    return defined.where(with_sign_of(rest, a), undefined(a + b))
