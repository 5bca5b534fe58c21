"""Sweeps over settings."""

import reprlib
from collections.abc import Sequence
from typing import Any, TypeVar

import jax

from nsbjax.core.ranges import as_numbers, is_traced
from nsbjax.core.settings import (
    ALONG_ENVIRONMENT,
    Settings,
    Sweep,
    as_array,
    is_sweep,
    run_own_checks,
    validate,
)

Module = TypeVar("Module", bound=Settings)


def grid(module: Module, **values: Any) -> Module:
    """The same learner or environment, with an axis for each keyword.

    `simulate` runs every combination in one compilation. Its results gain the axes in front, in
    the keywords' order, and the learner's before the environment's. A static field (a horizon, a
    dimension) cannot be an axis.

    >>> import nsbjax as nsb
    >>> env = nsb.scenarios.abrupt(400)
    >>> sweep = nsb.grid(nsb.RestartUCB.tuned(env), epoch=[10, 30, 100], reg=[0.1, 1.0])
    >>> nsb.simulate(sweep, env, seeds=5).regret.shape
    (3, 2, 5, 200)
    """
    if not isinstance(module, Settings):
        raise TypeError(f"module must be a learner or an environment; got {reprlib.repr(module)}")
    for name, given in values.items():
        points = as_array(given) if is_traced(given) or as_numbers(given) is not None else None
        if points is None or not points.ndim or not len(points):
            raise ValueError(
                f"grid: {name} must be a list of one or more numbers; got {reprlib.repr(given)}"
            )
        module = module.swept(name, Sweep(points, axis=len(axes_of(module))))
    validate(module)
    run_own_checks(module)
    return module


def axes_of(module: Any) -> list[Sweep]:
    """The module's sweeps, in the order of the results' axes."""
    found = filter(is_sweep, jax.tree.leaves(module, is_leaf=is_sweep))
    own = (sweep for sweep in found if sweep.axis != ALONG_ENVIRONMENT)
    return sorted(own, key=lambda sweep: sweep.axis)


def at_point(module: Module, point: Sequence[int]) -> Module:
    """The module with one value from each axis."""
    index = {id(sweep): i for sweep, i in zip(axes_of(module), point, strict=True)}
    return jax.tree.map(
        lambda node: node.values[index[id(node)]] if is_sweep(node) else node,
        module,
        is_leaf=is_sweep,
    )
