"""Telling nsbjax's code, which cannot change between two calls, from the user's."""

import dataclasses
import os
import types
from pathlib import Path
from typing import Any

import jax
import numpy as np

_DATA = (
    *(bool, int, float, str, types.NoneType, np.generic, np.ndarray, jax.Array),
    *(jax.ShapeDtypeStruct, jax.tree_util.PyTreeDef),
)
_OUR_FOLDER = f"{Path(__file__).parents[2]}{os.sep}"
_JAX_FOLDER = f"{Path(jax.__file__).parent}{os.sep}"


def is_ours(value: Any) -> bool:
    """Whether `value` is made only of plain data, and of nsbjax's classes and functions."""
    if isinstance(value, _DATA):
        return True
    if isinstance(value, types.FunctionType):
        return in_package(value) and not value.__closure__
    if type(value) not in (tuple, list, frozenset, dict) and not in_package(type(value)):
        return False
    if dataclasses.is_dataclass(value):
        return all(is_ours(getattr(value, field.name)) for field in dataclasses.fields(value))
    parts = value.values() if isinstance(value, dict) else value
    return isinstance(value, tuple | list | frozenset | dict) and all(map(is_ours, parts))


def in_package(definition: Any) -> bool:
    """Whether nsbjax defines this class or function."""
    return str(definition.__module__).startswith("nsbjax.")


def is_users_file(location: str | None) -> bool:
    """Whether a file's path, with or without a line after it, is outside nsbjax and JAX."""
    return not (location or "").startswith((_OUR_FOLDER, _JAX_FOLDER))
