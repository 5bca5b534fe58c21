"""The values that an argument may take, and the error when it takes another."""

import dataclasses
import functools
import math
import reprlib
from collections.abc import Callable
from typing import Any

import equinox as eqx
import jax
import jax.numpy as jnp
import numpy as np

from nsbjax.core.errors import must

MAX_COUNT = 2**31 - 1
MAX_SEED = 2**32 - 1
MAX_HORIZON = 10**9  # A round's random keys need four times its number to fit in 32 bits.


@dataclasses.dataclass(frozen=True)
class Range:
    """A set of allowed values. `holds` is elementwise, and works on NumPy and traced arrays."""

    wording: str
    holds: Callable[[Any], Any]
    whole: bool = False
    ndim: int = 0
    may_be_empty: bool = False

    def admits(self, values: Any) -> Any:
        """`holds`, and not for a fraction where it needs whole numbers."""
        is_rounded = self.whole and values.dtype.kind == "f"
        return self.holds(values) & (values.round() == values if is_rounded else True)


def whole_numbers(low: int, high: int = MAX_COUNT) -> Range:
    return Range(
        f"a whole number from {low:,} to {high:,}",
        lambda v: (v >= low) & (v <= high),
        whole=True,
    )


def several(each: Range, wording: str, may_be_empty: bool = False) -> Range:
    """A list of numbers in that range."""
    return dataclasses.replace(each, wording=wording, ndim=1, may_be_empty=may_be_empty)


def finite(wording: str, ndim: int) -> Range:
    return Range(wording, lambda v: abs(v) < math.inf, ndim=ndim)


FINITE = finite("a finite number", ndim=0)
POSITIVE = Range("a finite number above 0", lambda v: (v > 0) & (v < math.inf))
NON_NEGATIVE = Range("a finite number, 0 or more", lambda v: (v >= 0) & (v < math.inf))
PROBABILITY = Range("a number strictly between 0 and 1", lambda v: (v > 0) & (v < 1))
AT_LEAST_ONE = Range("a finite number, 1 or more", lambda v: (v >= 1) & (v < math.inf))
FRACTION = Range("a number above 0 and at most 1", lambda v: (v > 0) & (v <= 1))
SHARE = Range("a number from 0 to 1", lambda v: (v >= 0) & (v <= 1))
VECTOR = finite("a vector of finite numbers", ndim=1)
COUNT = whole_numbers(1)
SEED = whole_numbers(0, MAX_SEED)
HORIZON = whole_numbers(1, MAX_HORIZON)
ROUNDS = several(
    whole_numbers(0, MAX_HORIZON),
    f"a list of whole numbers from 0 to {MAX_HORIZON:,}",
    may_be_empty=True,
)


def is_traced(tree: Any) -> bool:
    """Whether a JAX transformation hides any of the values in `tree`."""
    return any(isinstance(leaf, jax.core.Tracer) for leaf in jax.tree.leaves(tree))


def is_list(value: Any) -> bool:
    """Without making an array of it, which for a long range would exhaust memory."""
    return isinstance(value, range | list | tuple) or bool(np.ndim(value))


def require(name: str, value: Any, allowed: Range, *, axes: int = 0, owner: str = "") -> None:
    """Raise SettingError unless `value`, past its first `axes` axes, is in the range.

    Of a traced value only the shape can be checked here; the episode checks the rest.
    """
    array = as_numbers_or_traced(value)
    refusal = functools.partial(must, name, f"be {allowed.wording}", owner=owner)
    if array is None or array.ndim != allowed.ndim + axes:
        several = array is not None and allowed.ndim == axes == 0
        hint = " (nsbjax.grid runs several values at once)" if several else ""
        raise refusal(reprlib.repr(value) + hint)
    if not (array.size or allowed.may_be_empty):
        raise refusal(f"an empty one, of shape {array.shape}")
    if isinstance(array, np.ndarray) and not np.all(good := allowed.admits(array)):
        raise refusal(f"{array[~good][0]:.12g}")


def whole(name: str, value: Any, allowed: Range, owner: str = "") -> int:
    """`value` as an `int`, once it is known to be in the range."""
    require(name, value, allowed, owner=owner)
    return int(value)


def as_numbers(value: Any) -> np.ndarray | None:
    """As a float64 array, or None if `value` is not an array of known numbers."""
    try:
        array = np.asarray(value)
    except (ValueError, TypeError):  # Ragged, or random keys.
        return None
    return array.astype(np.float64, copy=False) if array.dtype.kind in "iuf" else None


def as_numbers_or_traced(value: Any) -> Any:
    """`as_numbers`, or one JAX array if any of them is traced."""
    return jnp.asarray(value) if is_traced(value) else as_numbers(value)


def as_array(value: Any) -> Any:
    """An array, kept on the host and in double precision unless it is traced."""
    return jnp.asarray(value) if is_traced(value) else np.asarray(value)


def plain(value: Any, allowed: Range) -> Any:
    """Give equal values one type, so that `reg=1` and `reg=1.0` share a compilation."""
    if is_traced(value):
        return jnp.asarray(value)
    array = np.asarray(value).astype(np.int64 if allowed.whole else np.float64, copy=False)
    return array if array.ndim else array.item()


def unboxed(value: Any) -> Any:
    """A Python number in place of a known 0-d array."""
    is_number = eqx.is_array(value) and not is_traced(value) and as_numbers(value) is not None
    return value.item() if is_number and not value.ndim else value
