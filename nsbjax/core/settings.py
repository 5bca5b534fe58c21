"""Modules whose fields declare their ranges, and may hold an axis of values."""

import dataclasses
import itertools
import reprlib
from collections.abc import Callable, Iterator
from typing import Any, Self, dataclass_transform

import equinox as eqx
import jax
import jax.numpy as jnp
import numpy as np

from nsbjax.core.defaults import Assumed, AssumedNumber, AssumedText, Default
from nsbjax.core.ranges import Range, as_numbers, is_traced, require

Scalar = Any
"""A Python number on the host, and a 0-d array inside a simulation."""

_MAX_TRACED_CHECK = 4096  # A larger table is not searched for every seed; its rounds show a NaN.


class Sweep(eqx.Module):
    """Stands in a field's place for one axis of a grid; `values` has that axis first."""

    values: Any
    axis: int = eqx.field(static=True)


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


def as_array(value: Any) -> Any:
    """An array, kept on the host and in double precision unless it is traced."""
    return jnp.asarray(value) if is_traced(value) else np.asarray(value)


def plain(value: Any, allowed: Range) -> Any:
    """Give equal values one type, so that `reg=1` and `reg=1.0` share a compilation."""
    if is_traced(value):
        return jnp.asarray(value)
    array = np.asarray(value).astype(np.int64 if allowed.whole else np.float64, copy=False)
    return array if array.ndim else array.item()


def setting(allowed: Range, **options: Any) -> Any:
    """A dataclass field that must lie in `allowed`. The options are `equinox.field`'s."""
    if options.get("static"):  # Equinox would warn that a NumPy number is an array.
        options["converter"] = _unboxed
    return eqx.field(metadata={"allowed": allowed}, **options)


def assumed(default: float, allowed: Range, read: Callable[[Any], Any], **options: Any) -> Any:
    """A setting that, unless it is given, is `read(env)`; or `default` where that is None."""
    metadata = {"allowed": allowed, "read": read}
    return eqx.field(default=AssumedNumber(default), metadata=metadata, **options)


def assumed_link(*, default: str, **options: Any) -> Any:
    """The same for the field `link`. Its class also needs the bookkeeping `_link_assumed`."""
    metadata = {"read": attribute("link")}
    return eqx.field(default=AssumedText(default), static=True, metadata=metadata, **options)


def bookkeeping(*, default: Any, kw_only: bool = True) -> Any:
    """A field that is no setting, so it is never shown, swept or saved."""
    options: Any = {"kw_only": kw_only, "metadata": {"bookkeeping": True}}
    return eqx.field(default=default, static=True, repr=False, **options)


def attribute(name: str) -> Callable[[Any], Any]:
    """Reads what an environment declares under `name`, if anything."""
    return lambda env: getattr(env, name, None)


def public_fields(module: Any) -> list[dataclasses.Field]:
    """The fields of a class or an instance, without its `bookkeeping`."""
    return [field for field in dataclasses.fields(module) if "bookkeeping" not in field.metadata]


def _unboxed(value: Any) -> Any:
    """A Python number in place of a known 0-d array."""
    is_number = eqx.is_array(value) and not is_traced(value) and as_numbers(value) is not None
    return value.item() if is_number and not value.ndim else value


@dataclass_transform(field_specifiers=(setting, assumed, assumed_link, bookkeeping, eqx.field))
class Settings(eqx.Module):
    """The base of learners, environments and their parts: checked when made."""

    def __check_init__(self) -> None:
        _check_ranges(self)
        for field, allowed in _declared(self):
            value = getattr(self, field.name)
            if not isinstance(value, Sweep | Default):
                object.__setattr__(self, field.name, plain(value, allowed))
        _flag_link(self)
        self.check()

    def check(self) -> None:
        """Raise ValueError if the fields, each within its own range, do not fit together."""

    def swept(self, name: str, sweep: Sweep) -> Self:
        """A copy with an axis of values for the setting `name`."""
        fields = {field.name: field for field in public_fields(self)}
        owner = type(self).__name__
        if name not in fields:
            raise ValueError(f"{owner} has no field {name!r}; its fields are {', '.join(fields)}")
        current = getattr(self, name)
        if fields[name].metadata.get("static") or isinstance(current, Settings):
            raise ValueError(
                f"{owner}'s {name} is static (it sets a shape or a choice of code), so a grid "
                "cannot vary it; loop over its values instead"
            )
        if is_sweep(current):
            raise ValueError(f"{owner}'s {name} is already an axis of this grid")
        if allowed := fields[name].metadata.get("allowed"):
            require(f"{owner}: {name}", sweep.values, allowed, axes=1)
            sweep = Sweep(plain(sweep.values, allowed), sweep.axis)
        if not eqx.is_array_like(current) or np.shape(current) != sweep.values.shape[1:]:
            raise ValueError(
                f"{owner}: each value of {name} in a grid must be numbers of the same shape as "
                f"{reprlib.repr(current)}; got shape {sweep.values.shape[1:]}"
            )
        return self._with(**{name: sweep})

    def _with(self, **changes: Any) -> Self:
        """A copy with other fields, static ones too, that skips the constructor."""
        copy = object.__new__(type(self))
        for field in dataclasses.fields(self):
            object.__setattr__(copy, field.name, changes.get(field.name, getattr(self, field.name)))
        _flag_link(copy)
        return copy


def _flag_link(module: Any) -> None:
    """An assumed link equals a given one, so without this `jit` could not tell them apart."""
    if hasattr(module, "_link_assumed"):
        object.__setattr__(module, "_link_assumed", isinstance(module.link, Assumed))


def validate(tree: Any) -> None:
    """Repeat the constructors' checks throughout `tree`, since `equinox.tree_at` skips them."""
    for module in modules_in(tree):
        _check_ranges(module)
        module.check()


def run_own_checks(tree: Any) -> None:
    """Repeat users' `__check_init__` methods, which expect single values, at each grid point."""
    for module in modules_in(tree):
        classes = [cls for cls in type(module).__mro__ if cls is not Settings]
        checks = [vars(cls)["__check_init__"] for cls in classes if "__check_init__" in vars(cls)]
        if not checks or is_traced(module):
            continue
        leaves, structure = jax.tree.flatten(module, is_leaf=is_sweep)
        for point in itertools.product(*(x.values if is_sweep(x) else [x] for x in leaves)):
            for check in checks:
                check(jax.tree.unflatten(structure, map(_unboxed, point)))


def within_ranges(tree: Any) -> jax.Array:
    """The declared ranges as a traced predicate, for values that the host never sees."""
    good = jnp.asarray(True)
    for module in modules_in(tree):
        for field, allowed in _declared(module):
            value = getattr(module, field.name)
            if not field.metadata.get("static") and np.size(value) <= _MAX_TRACED_CHECK:
                value = jnp.asarray(value)
                if allowed.whole and jnp.issubdtype(value.dtype, jnp.floating):
                    good &= jnp.all(jnp.floor(value) == value)
                good &= jnp.all(allowed.holds(value))
    return good


def _declared(module: Settings) -> Iterator[tuple[dataclasses.Field, Range]]:
    for field in dataclasses.fields(module):
        if "allowed" in field.metadata:
            yield field, field.metadata["allowed"]


def _check_ranges(module: Settings) -> None:
    for field in dataclasses.fields(module):
        name, value = f"{type(module).__name__}: {field.name}", getattr(module, field.name)
        if allowed := field.metadata.get("allowed"):
            if is_traced(value) and field.metadata.get("static"):
                raise ValueError(f"{name} sets a shape, so it cannot be a traced value")
            given = values_of(value)
            given = as_array(given) if is_traced(given) else given
            require(name, given, allowed, axes=is_sweep(value))
        elif any(_holds_nan(leaf) for leaf in jax.tree.leaves(value)):
            raise ValueError(f"{name} must hold numbers; got NaN")


def _holds_nan(leaf: Any) -> bool:
    known = isinstance(leaf, float | np.generic | np.ndarray | jax.Array) and not is_traced(leaf)
    return known and jnp.issubdtype(jnp.result_type(leaf), jnp.floating) and np.isnan(leaf).any()


def modules_in(tree: Any) -> Iterator[Settings]:
    """At any depth, the inner ones first."""
    for node in jax.tree.leaves(tree, is_leaf=lambda node: isinstance(node, Settings)):
        if isinstance(node, Settings):
            yield from modules_in([getattr(node, field.name) for field in dataclasses.fields(node)])
            yield node
