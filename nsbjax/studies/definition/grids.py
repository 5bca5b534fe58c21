"""A `grid` table: settings, each with a list or a range of values."""

import dataclasses
import functools
import itertools
import math
from collections.abc import Collection, Iterator, Sequence
from typing import Any

import numpy as np

from nsbjax.core.ranges import FINITE, POSITIVE, whole_numbers
from nsbjax.studies.definition.recipes import Recipe
from nsbjax.studies.definition.source import Place
from nsbjax.studies.definition.values import in_range, one_of, typed, with_keys
from nsbjax.studies.naming import written

MAX_VALUES = 100_000
_RANGE_KEYS = ("from", "to", "count", "spacing")


@dataclasses.dataclass(frozen=True)
class Axis:
    name: str
    values: list[Any]
    place: Place

    @property
    def settings(self) -> list[str]:
        """A name such as "epoch, reg" moves several together, and each value is then a list."""
        return [name.strip() for name in self.name.split(",")]

    @functools.cached_property
    def numeric(self) -> bool:
        return all(type(value) in (int, float) for value in self.values)

    @functools.cached_property
    def labels(self) -> list[Any]:
        """The values if they are numbers, and otherwise their text."""
        return self.values if self.numeric else [written(value) for value in self.values]


def parse_grid(table: Any, place: Place, recipe: Recipe, prefix: str = "") -> list[Axis]:
    axes = []
    for key, given in typed(table, dict, place).items():
        if isinstance(given, dict) and not given.keys() & set(_RANGE_KEYS):
            axes += parse_grid(given, place / key, recipe, f"{prefix}{key}.")
            continue
        values = given
        if isinstance(given, dict):
            values = _spaced(given, place / key, recipe.takes_fractions(prefix + key))
        values = [
            v.item() if isinstance(v, np.generic) else v for v in typed(values, list, place / key)
        ]
        if not values:
            raise (place / key).error("must have at least one value")
        if len(set(map(written, values))) < len(values):
            raise (place / key).error("has the same value twice")
        axis = Axis(
            ", ".join(prefix + name.strip() for name in key.split(",")), values, place / key
        )
        count = len(axis.settings)
        if count > 1 and not all(isinstance(v, list | tuple) and len(v) == count for v in values):
            raise axis.place.error(
                f"moves {count} settings, so each value must be a list of {count}"
            )
        require_unset([axis], [name for other in axes for name in other.settings])
        axes.append(axis)
    return axes


def require_unset(axes: Sequence[Axis], taken: Collection[str]) -> None:
    for axis in axes:
        for name in set(axis.settings).intersection(taken):
            raise axis.place.error(f"{name} is also given elsewhere in this table; keep one")


def count_points(axes: Sequence[Axis]) -> int:
    return math.prod(len(axis.values) for axis in axes)


def points_of(axes: Sequence[Axis]) -> Iterator[tuple[int, ...]]:
    return itertools.product(*(range(len(axis.values)) for axis in axes))


def settings_at(axes: Sequence[Axis], point: Sequence[int]) -> dict[str, Any]:
    return {axis.name: axis.labels[i] for axis, i in zip(axes, point, strict=True)}


def recipe_at(recipe: Recipe, axes: Sequence[Axis], point: Sequence[int]) -> Recipe:
    for axis, i in zip(axes, point, strict=True):
        values = axis.values[i] if len(axis.settings) > 1 else [axis.values[i]]
        for name, value in zip(axis.settings, values, strict=True):
            recipe = recipe.with_setting(name, value, axis.place)
    return recipe


def _spaced(table: dict[str, Any], place: Place, fractions: bool = False) -> list[Any]:
    """Between two whole numbers the values are whole too, without repeats, unless `fractions`.

    >>> _spaced({"from": 0.03, "to": 1.0, "count": 4}, Place(None))
    [0.03, 0.097, 0.311, 1.0]
    >>> _spaced({"from": -0.3, "to": 0.3, "count": 3, "spacing": "linear"}, Place(None))
    [-0.3, 0.0, 0.3]
    """
    with_keys(table, _RANGE_KEYS, place)
    if missing := [key for key in _RANGE_KEYS[:3] if key not in table]:
        raise place.error(f"a range needs from, to and count; {missing[0]} is missing")
    spacing = one_of(table.get("spacing", "log"), ("log", "linear"), "spacing", place / "spacing")
    allowed = POSITIVE if spacing == "log" else FINITE
    first, last = (in_range(table[key], allowed, place / key) for key in ("from", "to"))
    count = in_range(table["count"], whole_numbers(2, MAX_VALUES), place / "count")
    values = (np.geomspace if spacing == "log" else np.linspace)(first, last, count)
    if isinstance(table["from"], int) and isinstance(table["to"], int) and not fractions:
        return list(dict.fromkeys(round(value) for value in values.tolist()))
    # No more digits than keep each value within a hundredth of a step of its place.
    steps = np.abs(np.gradient(values))
    inner = [
        round(value, math.ceil(-math.log10(step / 50))) + 0.0 if step else value
        for value, step in zip(values[1:-1].tolist(), steps[1:-1].tolist(), strict=True)
    ]
    return [first, *inner, last]
