"""How a part of a study, such as a path or a noise, is written in a default name."""

import inspect
from collections.abc import Callable, Mapping
from typing import Any

from nsbjax.core.defaults import is_given
from nsbjax.core.settings import Settings, public_fields
from nsbjax.core.wording import brief, with_settings


def non_default(function: Callable[..., Any], arguments: Mapping[str, Any]) -> dict[str, Any]:
    """The `arguments` that make a difference. A horizon is left out: captions give it."""
    parameters = inspect.signature(function).parameters

    def is_default(key: str, value: Any) -> bool:
        default = parameters[key].default if key in parameters else None
        return isinstance(value, int | float | str) and value == default

    return {
        key: value
        for key, value in arguments.items()
        if key != "horizon" and is_given(value) and not is_default(key, value)
    }


def brief_fields(module: Settings) -> dict[str, str | None]:
    """Its settings that are not at their defaults, as a name shows them."""
    fields = {field.name: getattr(module, field.name) for field in public_fields(module)}
    return {key: brief_part(value) for key, value in non_default(type(module), fields).items()}


def brief_part(value: Any) -> str | None:
    """`brief`, also for a part such as a path or a noise."""
    if isinstance(value, Settings):
        return called(type(value).__name__, brief_fields(value))
    return brief(value)


def called(name: str, settings: Mapping[str, str | None]) -> str:
    """A part with those of its settings that are short enough to show.

    >>> called("Piecewise", {"values": None, "change_points": "[10]"})
    'Piecewise(change_points=[10])'
    """
    return name + with_settings("", {key: text for key, text in settings.items() if text}).strip()
