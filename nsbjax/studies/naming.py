"""How settings and counts are written in names, tables and captions."""

import inspect
from collections.abc import Callable, Mapping
from typing import Any

from nsbjax.core.defaults import is_given
from nsbjax.core.settings import Settings, public_fields
from nsbjax.core.wording import brief, with_settings


def written(value: Any) -> str:
    """A setting as it appears in names and tables.

    >>> written(0.30000000000000004), written(True), written({"use": "StudentT", "df": 3})
    ('0.3', 'true', 'StudentT(df=3)')
    """
    if isinstance(value, bool):
        return str(value).lower()
    if isinstance(value, float):
        return f"{value:.12g}"
    if isinstance(value, list | tuple):
        return f"[{', '.join(map(written, value))}]"
    if isinstance(value, dict):
        rest = {key: item for key, item in value.items() if key != "use"}
        return written(value.get("use", "")) + (f"({written_settings(rest)})" if rest else "")
    return getattr(value, "__name__", None) or " ".join(str(value).split())


def written_settings(settings: Mapping[str, Any]) -> str:
    return ", ".join(f"{key}={written(value)}" for key, value in settings.items())


def qualified(name: str, settings: Mapping[str, Any]) -> str:
    return f"{name} ({written_settings(settings)})" if settings else name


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


def counted(count: int, noun: str) -> str:
    """For a noun with a regular plural.

    >>> counted(1, "seed"), counted(1000, "seed")
    ('1 seed', '1,000 seeds')
    """
    return f"{count:,} {noun}{'s' * (count != 1)}"
