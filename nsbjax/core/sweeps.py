"""The axis of values that may stand in a setting's place, and the points of a grid of them."""

import itertools
from collections.abc import Hashable, Iterator, Sequence
from typing import Any, TypeVar

import equinox as eqx
import jax
import numpy as np

from nsbjax.core.errors import require_instance
from nsbjax.core.ranges import is_traced

Module = TypeVar("Module")


class Sweep(eqx.Module):
    """Stands in a field's place for one axis of a grid; `values` has that axis first."""

    values: Any
    axis: int = eqx.field(static=True)
    together: tuple[str, ...] = eqx.field(static=True, default=())  # If settings share the axis.


ALONG_ENVIRONMENT = -2
"""The `axis` of a learner's sweep that adds none: it has a value for each environment of a grid."""


def is_sweep(node: Any) -> bool:
    return isinstance(node, Sweep)


def is_known(tree: Any) -> bool:
    """Whether each number in `tree` is a single value that the host can see."""
    return not is_traced(tree) and not any(map(is_sweep, jax.tree.leaves(tree, is_leaf=is_sweep)))


def values_of(field: Any) -> Any:
    """A field's value, or all of them if it is swept."""
    return field.values if is_sweep(field) else field


def greatest(field: Any) -> Any:
    """The largest of a field's values. If they are traced it is NaN, which no check refuses."""
    return np.nan if is_traced(field) else np.max(np.asarray(values_of(field)))


def least(field: Any) -> Any:
    """The smallest, in the same way."""
    return np.nan if is_traced(field) else np.min(np.asarray(values_of(field)))


def axis_key(sweep: Sweep) -> Hashable:
    """Equal for the sweeps that move together."""
    return (sweep.axis, sweep.together) if sweep.together else id(sweep)


def axes_of(module: Any) -> list[Sweep]:
    """One of the module's sweeps for each axis, in the order of the results' axes."""
    found = filter(is_sweep, jax.tree.leaves(module, is_leaf=is_sweep))
    own = {axis_key(sweep): sweep for sweep in found if sweep.axis != ALONG_ENVIRONMENT}
    return sorted(own.values(), key=lambda sweep: sweep.axis)


def require_single(name: str, module: Any, kind: type) -> None:
    require_instance(name, module, kind)
    if axes_of(module):
        raise ValueError(f"{name} must be a single {kind.__name__}, not a grid")


def values_at(module: Any, point: Sequence[Any]) -> dict[int, Any]:
    """For each sweep, by its `id`, the values at an index or an array of them along each axis."""
    index = dict(zip(map(axis_key, axes_of(module)), point, strict=True))
    sweeps = filter(is_sweep, jax.tree.leaves(module, is_leaf=is_sweep))
    return {id(s): s.values[index[axis_key(s)]] for s in sweeps if axis_key(s) in index}


def at_point(module: Module, point: Sequence[int]) -> Module:
    """The module with one value from each axis."""
    values = values_at(module, point)
    return jax.tree.map(lambda node: values.get(id(node), node), module, is_leaf=is_sweep)


def at_each_point(module: Module) -> Iterator[Module]:
    axes = axes_of(module)
    for point in itertools.product(*(range(len(sweep.values)) for sweep in axes)):
        yield at_point(module, point) if axes else module
