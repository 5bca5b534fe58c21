"""Checks on the arrays that users give."""

import math
from typing import Any

import numpy as np

from nsbjax.core.memory import free_bytes
from nsbjax.core.ranges import whole, whole_numbers

_TINY = 0.1  # A ridge penalty of 1 drowns a feature that is never larger.
_COPIES = 4  # Ours, a check's, and those that a simulation makes in float32.


def numeric(name: str, value: Any, *shapes: tuple[int | str, ...]) -> np.ndarray:
    """`value` as float64, in one of `shapes`. A letter in a shape stands for any length."""
    try:
        array: np.ndarray = np.ma.filled(np.ma.asarray(value, float), np.nan)
    except (TypeError, ValueError) as error:
        raise ValueError(f"{name} must be an array of numbers: {error}") from None
    if not array.size or not any(_has_shape(array, shape) for shape in shapes):
        allowed = " or ".join(f"[{', '.join(map(str, shape))}]" for shape in shapes)
        raise ValueError(f"{name} must have the shape {allowed}; got {list(array.shape)}")
    return array


def finite(name: str, value: Any, *shapes: tuple[int | str, ...]) -> np.ndarray:
    array = numeric(name, value, *shapes)
    refuse(name, array, ~np.isfinite(array), "a finite number")
    return array


def mask(value: Any, shape: tuple[int | str, ...]) -> np.ndarray:
    """Which arms are on offer in each round, as booleans."""
    array = numeric("mask", value, shape)
    refuse("mask", array, (array != 0) & (array != 1), "True or False, or 1 or 0")
    if not (offers := array.any(axis=1)).all():
        raise ValueError(f"mask must offer an arm in every round; round {offers.argmin()} has none")
    return array != 0


def features_on_offer(
    value: Any, mask: np.ndarray | None, *shapes: tuple[int | str, ...]
) -> np.ndarray:
    """Finite features, with 0 for those of an arm that is not on offer."""
    features = numeric("features", value, *shapes)
    if mask is not None:
        offered = mask if features.ndim == 3 else mask.any(axis=0)
        features = np.where(np.expand_dims(offered, -1), features, 0)
    return finite("features", features, features.shape)


def refuse(name: str, array: np.ndarray, bad: np.ndarray, expected: str) -> None:
    if bad.any():
        index = tuple(map(int, np.unravel_index(np.argmax(bad), bad.shape)))
        raise ValueError(f"{name}{list(index) or ''} must be {expected}; got {array[index]}")


def first_rounds(horizon: int | None, available: int) -> int:
    if horizon is None:
        return available
    return whole("horizon (the data has no more rounds)", horizon, whole_numbers(1, available))


def require_room(what: str, shape: tuple[int, ...]) -> None:
    needed, free = math.prod(shape) * 8 * _COPIES, free_bytes()
    if needed > free:
        raise ValueError(
            f"{what}, of shape {list(shape)}, need about {needed / 1e9:,.1f} GB of memory, and "
            f"{free / 1e9:,.1f} GB is available"
        )


def standardised(columns: np.ndarray) -> np.ndarray:
    """With mean 0 and deviation 1 along the first axis. A constant column becomes 0."""
    varies = np.ptp(columns, axis=0) > 0
    return varies * (columns - columns.mean(axis=0)) / np.where(varies, columns.std(axis=0), 1)


def rescaled(features: np.ndarray, which: bool | None = None) -> np.ndarray:
    """Features (the last axis) divided by their largest sizes: all, none, or for None the tiny."""
    others = tuple(range(features.ndim - 1))
    sizes = np.maximum(features.max(axis=others), -features.min(axis=others))
    chosen = (sizes > 0) & (sizes < _TINY if which is None else bool(which))
    return features / np.where(chosen, sizes, 1) if chosen.any() else features


def column_names(*groups: Any) -> list[str]:
    """Each group is a name, some names or None."""
    listed: Any = ([g] if np.isscalar(g) else g for g in groups if g is not None)
    return [name for names in listed for name in names]


def _has_shape(array: np.ndarray, shape: tuple[int | str, ...]) -> bool:
    return array.ndim == len(shape) and all(
        isinstance(wanted, str) or wanted == length
        for wanted, length in zip(shape, array.shape, strict=True)
    )
