"""The error for a bad setting."""

import difflib
import functools
import inspect
import reprlib
from collections.abc import Callable, Collection, Iterable
from typing import Any, ParamSpec, TypeVar

import numpy as np

_Arguments = ParamSpec("_Arguments")
_Result = TypeVar("_Result")


class SettingError(ValueError):
    """A setting or an argument is out of its range, missing or misspelt.

    Attributes:
        field: its name, as it was given.
        choices: the valid names, if `field` is not one of them.
    """

    def __init__(self, message: str, field: str = "", choices: Collection[str] = ()) -> None:
        super().__init__(message)
        self.field, self.choices = field, tuple(choices)


def must(field: str, demand: str, got: Any = None, *, owner: str = "") -> SettingError:
    """The error for a setting that fails a demand.

    >>> str(must("epoch", "be even", 3, owner="RestartUCB"))
    'RestartUCB: epoch must be even; got 3'
    """
    found = "" if got is None else f"; got {got}"
    return SettingError(f"{owner and owner + ': '}{field} must {demand}{found}", field)


def require_choice(field: str, value: Any, choices: Collection[Any], owner: str = "") -> None:
    value = bool(value) if isinstance(value, np.bool_) else value
    if not any(isinstance(value, type(choice)) and value == choice for choice in choices):
        *others, last = map(repr, choices)
        raise must(field, f"be {', '.join(others)} or {last}", repr(value), owner=owner)


def require_same_dim(owner: str, **dims: int) -> None:
    """Raise SettingError unless the two settings, given by name, have one dimension."""
    (name, dim), (other, others) = dims.items()
    if dim != others:
        raise must(name, f"have the same dimension as {other}, {others}", dim, owner=owner)


def require_instance(name: str, value: Any, kind: type) -> None:
    if not isinstance(value, kind):
        got = reprlib.repr(value)
        raise TypeError(f"{name} must be an instance of nsbjax.{kind.__name__}; got {got}")


def require_known(owner: str, given: Iterable[str], choices: Collection[str]) -> None:
    for name in given:
        if name not in choices:
            message = f"{owner} has no setting {name!r}{suggestion(name, choices)}"
            raise SettingError(message, name, choices)


def keywords_checked(function: Callable[_Arguments, _Result]) -> Callable[_Arguments, _Result]:
    """Makes a misspelt keyword a `SettingError`, as it is for a learner's constructor."""
    choices = [name for name in inspect.signature(function).parameters if name != "self"]

    @functools.wraps(function)
    def checked(*arguments: _Arguments.args, **keywords: _Arguments.kwargs) -> _Result:
        require_known(function.__qualname__.partition(".")[0], keywords, choices)
        return function(*arguments, **keywords)

    return checked


def suggestion(word: str, valid: Iterable[str]) -> str:
    """The end of a message about an unknown word: the nearest valid one, or all of them.

    >>> suggestion("restart_ucb", ["StaticUCB", "RestartUCB"])
    "; did you mean 'RestartUCB'?"
    """
    choices = list(dict.fromkeys(valid))
    if near := nearest(word, choices):
        return f"; did you mean {near[0]!r}?"
    return f"; the choices are {', '.join(choices)}" if choices else ""


def nearest(word: str, valid: Iterable[str]) -> list[str]:
    """The valid word that is spelt most like `word`, if any is near."""
    spellings = {name.lower(): name for name in valid}
    return [spellings[near] for near in difflib.get_close_matches(word.lower(), spellings, n=1)]
