"""A learner's settings as JSON, and back again without importing or calling what the JSON names."""

import dataclasses
import json
from collections.abc import Iterator
from typing import Any

import equinox as eqx
import jax
import numpy as np

from nsbjax.core.describing import described
from nsbjax.core.tracing import in_package


class NeedsCodeError(ValueError):
    """The description mentions a function, or a class that is not one of ours."""


def describe(value: Any) -> Any:
    return described(value, _in_full)


def _in_full(value: Any, parts: Any) -> Any:
    if value is None or isinstance(value, bool | int | float | str):
        return value
    if isinstance(value, np.ndarray | np.generic | jax.Array):
        array = np.asarray(value)
        return {"array": array.ravel().tolist(), "shape": array.shape, "dtype": array.dtype.name}
    if isinstance(value, eqx.Module):
        return {"class": type(value).__name__, "shipped": in_package(type(value)), "fields": parts}
    if type(value) in (tuple, list):
        return {type(value).__name__: parts}
    if type(value) is dict:
        return {"dict": [[describe(key), part] for key, part in parts.items()]}
    return {"code": True}


def rebuild(description: Any, like: Any = None) -> Any:
    """The value that was described. Only nsbjax's own classes, already imported, can be named.

    Any other class, or any code, comes from the same place in `like`.
    """
    match description:
        case {"class": name, "fields": fields} if type(like).__name__ == name:
            parts = {key: rebuild(item, getattr(like, key, None)) for key, item in fields.items()}
            return _module(type(like), parts)
        case {"code": True} if like is not None:
            return like
        case {"array": values, "shape": shape, "dtype": dtype}:
            return np.array(values, dtype).reshape(shape)
        case {"class": name, "shipped": True, "fields": fields}:
            return _module(_our_class(name), {key: rebuild(item) for key, item in fields.items()})
        case {"class": name}:
            raise NeedsCodeError(f"the class {name}, which is not part of nsbjax")
        case {"tuple": items}:
            return tuple(_each_rebuilt(items, like))
        case {"list": items}:
            return list(_each_rebuilt(items, like))
        case {"dict": items}:
            likes = like if isinstance(like, dict) else {}
            return {(name := rebuild(key)): rebuild(item, likes.get(name)) for key, item in items}
        case dict():
            raise NeedsCodeError("code, such as a function or an optimiser")
    return description


def _each_rebuilt(items: list[Any], like: Any) -> Iterator[Any]:
    fits = isinstance(like, list | tuple) and len(like) == len(items)
    return map(rebuild, items, like if fits else [None] * len(items))


def code_in(description: Any) -> str | None:
    """What keeps the value from being rebuilt alone, in words."""
    try:
        rebuild(description)
    except NeedsCodeError as error:
        return str(error)
    return None


def require_same(saved: Any, given: Any, place: str) -> None:
    """Of two descriptions. A setting that was added since the save is let pass."""
    if isinstance(saved, dict) and isinstance(given, dict) and "class" in saved.keys() & given:
        if saved["class"] != given["class"]:
            raise ValueError(f"{place} is a {given['class']}, but a {saved['class']} was saved")
        for name, field in saved["fields"].items():
            require_same(field, given["fields"].get(name), f"{place}.{name}")
    elif (now := json.dumps(given)) != (then := json.dumps(saved)):
        raise ValueError(f"{place} is {now:.60}, but {then:.60} was saved")


def _subclasses(cls: Any) -> Iterator[type]:
    for subclass in cls.__subclasses__():
        yield subclass
        yield from _subclasses(subclass)


def _our_class(name: str) -> type:
    ours = {cls.__name__: cls for cls in _subclasses(eqx.Module) if in_package(cls)}
    if name not in ours:
        raise NeedsCodeError(f"the class {name}, which this release of nsbjax does not have")
    return ours[name]


def _module(cls: type, fields: dict[str, Any]) -> Any:
    """Constructors may take other arguments than the fields, so this sets the fields directly."""
    module: Any = object.__new__(cls)
    name = cls.__name__
    for field in dataclasses.fields(module):
        value = fields.pop(field.name, field.default)
        if value is dataclasses.MISSING:
            raise ValueError(f"{name} lacks its setting {field.name}")
        object.__setattr__(module, field.name, value)
    if fields:
        raise ValueError(f"{name} has no setting {next(iter(fields))} in this release of nsbjax")
    return module
