"""Putting several values in a setting's place, with the checks that one value would get."""

import dataclasses
import reprlib
from typing import Any, TypeVar

import equinox as eqx
import jax
import numpy as np

from nsbjax.core.errors import SettingError, require_known
from nsbjax.core.ranges import as_array, is_traced, plain, require
from nsbjax.core.settings import Settings, public_fields, validate
from nsbjax.core.sweeps import Sweep, is_sweep

Module = TypeVar("Module", bound=Settings)

_ALTERNATIVES = -1  # Not the axis of any grid.


def swept(module: Module, name: str, sweep: Sweep) -> Module:
    """A copy with `sweep` for the setting `name`. A dotted name reaches into a part."""
    name, values = module._field_for(name, sweep.values)
    sweep = dataclasses.replace(sweep, values=values)
    (name, _, within), owner = name.partition("."), type(module).__name__
    fields = {field.name: field for field in public_fields(module)}
    require_known(owner, [name], fields)
    current = getattr(module, name)
    if within and isinstance(current, Settings):
        return module._with(**{name: swept(current, within, sweep)})
    if fault := _why_not(fields[name], current, within):
        raise SettingError(f"{owner}'s {name} {fault}", name)
    if allowed := fields[name].metadata.get("allowed"):
        require(name, values, allowed, axes=1, owner=owner)
        values = plain(values, allowed)
    if not eqx.is_array_like(current) or np.shape(current) != values.shape[1:]:
        demand = f"take, in a grid, numbers of the same shape as {reprlib.repr(current)}"
        raise module._must(name, demand, f"shape {values.shape[1:]}")
    changes: dict[str, Any] = {name: dataclasses.replace(sweep, values=values)}
    for field in fields.values():
        sized_by, needed = field.metadata.get("room", (None, None))
        if sized_by == name and not is_traced(values):
            changes[field.name] = max(getattr(module, field.name), int(needed(values) or 0))
    return module._with(**changes)


def _why_not(field: Any, current: Any, within: str) -> str | None:
    if within:
        return f"is not a part with settings of its own, so it has no {within!r}"
    if isinstance(current, Settings):
        names = ", ".join(f"{field.name}.{inner.name}" for inner in public_fields(current))
        return f"is a part, so a grid can vary only its settings: {names}"
    if field.metadata.get("static"):
        return (
            "is static (it sets a shape or a choice of code), so a grid cannot vary it; "
            "loop over its values instead"
        )
    return "is already an axis of this grid" if is_sweep(current) else None


def with_alternatives(module: Module, lists: dict[str, Any]) -> tuple[Module, dict[str, Any]]:
    """The module with room for all the values in `lists`, and those as its fields store them."""
    for name, values in lists.items():
        module = swept(module, name, Sweep(as_array(values), _ALTERNATIVES))
    validate(module)
    stored = {
        jax.tree_util.keystr(path, simple=True, separator="."): node.values
        for path, node in jax.tree.leaves_with_path(module, is_leaf=is_sweep)
        if is_sweep(node) and node.axis == _ALTERNATIVES
    }
    return module._with(**{name: values[0] for name, values in stored.items()}), stored
