"""Primitives that act on each element alone, with XLA's answers where LLVM has none."""

import functools
import math
import operator
from collections.abc import Callable
from typing import Any

import numpy as np
from jax.lax import RoundingMethod

from nsbjax.compiler.arrays import Array, Index, element_type
from nsbjax.compiler.errors import UnsupportedError
from nsbjax.compiler.functions import exponential, floats, special, trigonometric
from nsbjax.compiler.ir import BOOL, Value
from nsbjax.compiler.rules.context import Context, Rule

_Binary = Callable[[Any, Any], Any]


def add(a: Value, b: Value) -> Value:
    return a | b if a.dtype == BOOL else a + b


def multiply(a: Value, b: Value) -> Value:
    return a & b if a.dtype == BOOL else a * b


def _extreme(beats: _Binary, signs: _Binary) -> _Binary:
    """`signs` makes the result's sign bit from the operands', which is what puts −0 below 0."""

    def extreme(a: Value, b: Value) -> Value:
        if b.is_constant:
            a, b = b, a
        chosen = beats(a, b).where(a, b)  # One instruction, which gives b if either is NaN.
        if a.dtype.kind != "f":
            return chosen
        if a.is_constant and a.data == 0:
            wins_ties = beats(math.copysign(1, a.data), 0)
            return (b.eq(0) | beats(a, b)).where(a, b) if wins_ties else chosen
        chosen = a.is_nan().where(a, chosen)
        if a.is_constant:
            return chosen
        return floats.with_sign_of(abs(chosen), signs(floats.bits(a), floats.bits(b)).view(a.dtype))

    return extreme


maximum, minimum = _extreme(operator.gt, operator.and_), _extreme(operator.lt, operator.or_)


def convert(x: Value, dtype: np.dtype) -> Value:
    if dtype == BOOL and x.dtype != BOOL:
        return ~x.eq(0)
    if x.dtype.kind != "f" or dtype.kind == "f":
        return x.to(dtype)
    limits = np.iinfo(dtype)
    inside = (x <= float(limits.min)).where(limits.min, x.to(dtype))
    return x.is_nan().where(0, (x >= float(limits.max)).where(limits.max, inside))


def _safe_divisor(a: Value, b: Value) -> Value:
    """1 in the cases that trap: a zero divisor, and the least integer over −1."""
    traps = b.eq(0)
    if a.dtype.kind == "i":
        overflows = b.eq(-1)
        traps = traps | (a.eq(np.iinfo(a.dtype).min) & overflows)
    return traps.where(1, b)


def _divide(a: Value, b: Value) -> Value:
    return a / b if a.dtype.kind == "f" else b.eq(0).where(~a.like(0), a / _safe_divisor(a, b))


def _remainder(a: Value, b: Value) -> Value:
    if a.dtype.kind == "f":
        return floats.fmod(a, b)
    return b.eq(0).where(a, a.apply("rem", _safe_divisor(a, b)))


def _shift(x: Value, amount: Value, kind: str, shifted: Callable[[Value, Value], Value]) -> Value:
    size = x.dtype.itemsize
    viewed, amount = x.view(np.dtype(f"{kind}{size}")), amount.view(np.dtype(f"u{size}"))
    within = amount < 8 * size
    result = shifted(viewed, within.where(amount, 8 * size - 1).view(viewed.dtype))
    return (result if kind == "i" else within.where(result, 0)).view(x.dtype)


def _sign(x: Value) -> Value:
    positive = (x > 0).where(1, x)
    return positive if x.dtype.kind == "u" else (x < 0).where(-1, positive)


def _round(x: Value, *, rounding_method: RoundingMethod) -> Value:
    x = x.rounded()
    even = x.apply("round_even")
    if rounding_method == RoundingMethod.TO_NEAREST_EVEN:
        return even
    return abs(x - even).eq(0.5).where(x + 0.5 * _sign(x), even)


def _integer_power(x: Value, *, y: int) -> Value:
    if y < 0:
        return 1 / _integer_power(x, y=-y)
    if y == 0:
        return x.like(1)
    half = _integer_power(x, y=y // 2)
    return half * half * x if y % 2 else half * half


def _multiply_add(a: Value, b: Value, c: Value) -> Value:
    return a.apply("fma", b, c) if a.dtype.kind == "f" else a * b + c


def _polynomial(x: Value, *coefficients: Value, unroll: int | None = None) -> Value:
    return functools.reduce(lambda total, c: _multiply_add(total, x, c), reversed(coefficients))


def _select(which: Value, *cases: Value) -> Value:
    if which.dtype == BOOL:
        return which.where(cases[-1], cases[0])
    result = cases[0]
    for number, case in enumerate(cases[1:], 1):
        result = (which >= number).where(case, result)
    return result


def _bitcast(x: Value, *, new_dtype: Any) -> Value:
    if element_type(new_dtype).itemsize != x.dtype.itemsize:
        raise UnsupportedError("it is implemented between dtypes of one size only")
    return x.view(element_type(new_dtype))


# Each with about its instructions.
_COSTLY: dict[str, tuple[Callable[..., Value], int]] = {
    "acos": (trigonometric.acos, 40),
    "acosh": (exponential.acosh, 50),
    "asin": (trigonometric.asin, 40),
    "asinh": (exponential.asinh, 50),
    "atan": (lambda x: trigonometric.atan2(x, x.like(1)), 35),
    "atan2": (trigonometric.atan2, 35),
    "atanh": (exponential.atanh, 45),
    "cbrt": (exponential.cbrt, 60),
    "cos": (trigonometric.cos, 100),
    "cosh": (exponential.cosh, 25),
    "erf": (special.erf, 60),
    "erf_inv": (special.erf_inv, 60),
    "erfc": (special.erfc, 50),
    "exp": (exponential.exp, 14),
    "exp2": (exponential.exp2, 14),
    "expm1": (exponential.expm1, 25),
    "lgamma": (special.lgamma, 250),
    "log": (exponential.log, 25),
    "log1p": (exponential.log1p, 35),
    "log2": (exponential.log2, 25),
    "logistic": (lambda x: 1 / (1 + exponential.exp(-x)), 20),
    "polynomial": (_polynomial, 10),
    "pow": (exponential.power, 90),
    "rem": (_remainder, 10),
    "sin": (trigonometric.sin, 100),
    "sinh": (exponential.sinh, 35),
    "tan": (lambda x: trigonometric.sin(x) / trigonometric.cos(x), 200),
    "tanh": (exponential.tanh, 30),
    # Few instructions, but slow ones, which are not worth repeating.
    "div": (_divide, 3),
    "rsqrt": (lambda x: 1 / x.apply("sqrt"), 6),
    "sqrt": (lambda x: x.apply("sqrt"), 3),
}
CHEAP: dict[str, Callable[..., Value]] = {
    "abs": abs,
    "add": add,
    "add_any": add,
    "and": operator.and_,
    "bitcast_convert_type": _bitcast,
    "ceil": lambda x: x.apply("ceil"),
    "clamp": lambda low, x, high: minimum(maximum(x, low), high),
    "clz": lambda x: x.apply("leading_zeros"),
    "eq": Value.eq,
    "floor": lambda x: x.apply("floor"),
    "fma": _multiply_add,
    "fmuladd": _multiply_add,
    "ge": operator.ge,
    "gt": operator.gt,
    "integer_pow": _integer_power,
    "is_finite": lambda x: abs(x) < math.inf,
    "le": operator.le,
    "le_to": lambda a, b: floats.total_order(a) <= floats.total_order(b),
    "lt": operator.lt,
    "lt_to": lambda a, b: floats.total_order(a) < floats.total_order(b),
    "max": maximum,
    "min": minimum,
    "mul": multiply,
    "ne": lambda a, b: a.is_nan() if a is b and a.dtype.kind == "f" else ~a.eq(b),
    "neg": operator.neg,
    "nextafter": floats.next_after,
    "not": operator.invert,
    "one_minus_square": lambda x: (1 + x) * (1 - x),
    "or": operator.or_,
    "population_count": lambda x: x.apply("set_bits"),
    "round": _round,
    "select_n": _select,
    "shift_left": lambda x, amount: _shift(x, amount, "u", operator.lshift),
    "shift_right_arithmetic": lambda x, amount: _shift(x, amount, "i", operator.rshift),
    "shift_right_logical": lambda x, amount: _shift(x, amount, "u", operator.rshift),
    "sign": _sign,
    "square": lambda x: x * x,
    "sub": operator.sub,
    "xor": operator.xor,
}


def mapped(scalar_rule: Callable[..., Value], cost: int = 1) -> Rule:
    """Operands may be scalars, or have axes of length 1, which are broadcast."""

    def rule(context: Context, *operands: Array, **parameters: Any) -> Array:
        def read(x: Array, index: Index) -> Value:
            if x.shape == shape:
                return x.at(index)
            return x.at(tuple(zero if n == 1 else i for i, n in zip(index, x.shape, strict=False)))

        def element(index: Index, *operands: Array) -> Value:
            return scalar_rule(*(read(x, index) for x in operands), **parameters)

        shape, zero = context.shape, context.builder.index(0)
        product = scalar_rule in (multiply, _integer_power)
        return context.derive(element, *operands, cost=cost, product=product)

    return rule


def _convert_element_type(context: Context, x: Array, *, new_dtype: Any, weak_type: bool) -> Any:
    if context.equation.invars[0].aval.dtype == new_dtype:
        return x
    return mapped(convert)(context, x, dtype=context.dtype)


RULES: dict[str, Rule] = (
    {name: mapped(rule) for name, rule in CHEAP.items()}
    | {name: mapped(*rule) for name, rule in _COSTLY.items()}
    | {"convert_element_type": _convert_element_type}
)
