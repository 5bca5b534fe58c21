"""Sweeps over settings."""

import reprlib
from collections.abc import Iterator, Mapping
from typing import Any, TypeVar

from nsbjax.core.errors import must
from nsbjax.core.ranges import as_array, as_numbers, is_traced
from nsbjax.core.settings import Settings, run_own_checks, validate
from nsbjax.core.sweeps import Sweep, axes_of
from nsbjax.core.varying import swept

Module = TypeVar("Module", bound=Settings)


def grid(module: Module, *together: Mapping[str, Any], **values: Any) -> Module:
    """The same learner or environment, with an axis for each keyword.

    `simulate` runs every combination in one compilation. Its results gain the axes in front, in
    the keywords' order, and the learner's before the environment's. A static field (a horizon, a
    dimension) cannot be an axis.

    A setting of a part is reached as `path={"speed": [...]}`, or by the name `"path.speed"`. Each
    dict given by position is one axis, along which its settings move together; those come first.

    >>> import nsbjax as nsb
    >>> env = nsb.scenarios.abrupt(400)
    >>> sweep = nsb.grid(nsb.RestartUCB.tuned(env), epoch=[10, 30, 100], reg=[0.1, 1.0])
    >>> nsb.simulate(sweep, env, seeds=5).regret.shape
    (3, 2, 5, 200)
    >>> pairs = nsb.grid(nsb.RestartUCB.tuned(env), {"epoch": [10, 30], "reg": [0.1, 1.0]})
    >>> nsb.simulate(pairs, env, seeds=5).regret.shape
    (2, 5, 200)
    """
    if not isinstance(module, Settings):
        raise TypeError(f"module must be a learner or an environment; got {reprlib.repr(module)}")
    if not all(isinstance(axis, Mapping) and axis for axis in together):
        raise TypeError("grid takes, by position, only dicts of the settings that move together")
    axes = [dict(_dotted(axis)) for axis in together] + [dict([one]) for one in _dotted(values)]
    for axis in axes:
        number, lists = len(axes_of(module)), {name: _listed(name, axis[name]) for name in axis}
        if len(set(lengths := list(map(len, lists.values())))) > 1:
            demand = f"have as many values as {' and '.join([*lists][1:])}, to move together"
            raise must(next(iter(lists)), demand, " and ".join(map(str, lengths)), owner="grid")
        for name, listed in lists.items():
            module = swept(module, name, Sweep(listed, number, tuple(lists) * (len(lists) > 1)))
    validate(module)
    run_own_checks(module)
    return module


def _dotted(values: Mapping[str, Any], prefix: str = "") -> Iterator[tuple[str, Any]]:
    for name, given in values.items():
        if isinstance(given, Mapping):
            yield from _dotted(given, f"{prefix}{name}.")
        else:
            yield prefix + name, given


def _listed(name: str, given: Any) -> Any:
    listed = as_array(given) if is_traced(given) or as_numbers(given) is not None else None
    if listed is None or not listed.ndim or not len(listed):
        raise must(name, "be a list of one or more numbers", reprlib.repr(given), owner="grid")
    return listed
