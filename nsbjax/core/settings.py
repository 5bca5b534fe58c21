"""Modules whose fields declare their ranges, and are checked against them."""

import dataclasses
import functools
import inspect
import reprlib
from collections.abc import Callable, Iterator
from typing import Any, Self, dataclass_transform

import equinox as eqx
import jax
import jax.numpy as jnp
import numpy as np

from nsbjax.core.defaults import (
    Assumed,
    AssumedNumber,
    AssumedText,
    Default,
    DerivedCount,
    is_given,
)
from nsbjax.core.errors import SettingError, must, require_choice, require_known
from nsbjax.core.ranges import Range, is_traced, plain, require, unboxed, whole_numbers
from nsbjax.core.sweeps import Sweep, at_each_point, greatest, is_known, is_sweep, least, values_of
from nsbjax.core.tracing import in_package

Scalar = Any
"""A Python number on the host, and a 0-d array inside a simulation."""

_MAX_TRACED_CHECK = 4096  # A larger table is not searched for every seed; its rounds show a NaN.


def setting(allowed: Range, **options: Any) -> Any:
    """A dataclass field that must lie in `allowed`. The options are `equinox.field`'s."""
    if options.get("static"):  # Equinox would warn that a NumPy number is an array.
        options["converter"] = unboxed
    return eqx.field(metadata={"allowed": allowed}, **options)


def flag(*, default: bool, kw_only: bool) -> Any:
    """A static field that must be True or False."""
    return eqx.field(default=default, static=True, kw_only=kw_only, metadata={"flag": True})


def room_for(
    name: str,
    needed: Callable[[Any], Any] = np.max,
    *,
    must_fit: bool = False,
    default: None = None,
) -> Any:
    """A buffer's size. Left out, it is `needed` of the setting `name`, and a grid raises it to fit.

    It is static, whereas the setting itself can be swept or traced. With `must_fit`, a size
    below the setting is refused.
    """
    metadata = {"allowed": whole_numbers(0), "room": (name, needed), "must_fit": must_fit}
    return eqx.field(default=default, static=True, converter=unboxed, metadata=metadata)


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


@functools.lru_cache(256)
def keywords_of(cls: Any) -> tuple[str, ...] | None:
    """Those that its constructor takes. None for a user's constructor that takes any."""
    _, *parameters = inspect.signature(cls.__init__).parameters.values()
    names = [p.name for p in parameters if p.kind not in (p.VAR_POSITIONAL, p.VAR_KEYWORD)]
    if any(p.kind is p.VAR_KEYWORD for p in parameters):
        if not in_package(cls.__init__):
            return None
        names += [field.name for field in public_fields(cls)]
    return tuple(dict.fromkeys(name for name in names if name[0] != "_"))


@dataclass_transform(
    field_specifiers=(setting, flag, room_for, assumed, assumed_link, bookkeeping, eqx.field)
)
class Settings(eqx.Module):
    """The base of learners, environments and their parts: checked when made."""

    def __new__(cls, *arguments: Any, **keywords: Any) -> Self:
        if keywords and (known := keywords_of(cls)) is not None:
            require_known(cls.__name__, (name for name in keywords if name[0] != "_"), known)
        return super().__new__(cls)

    def __check_init__(self) -> None:
        _make_room(self)
        _check_ranges(self)
        for field, allowed in _declared(self):
            value = getattr(self, field.name)
            if not isinstance(value, Sweep | Default):
                object.__setattr__(self, field.name, plain(value, allowed))
        _flag_link(self)
        self.check()

    def check(self) -> None:
        """Raise ValueError if the fields, each within its own range, do not fit together."""

    def _must(self, field: str, demand: str, got: Any = None) -> SettingError:
        return must(field, demand, got, owner=type(self).__name__)

    def _require_part(self, field: str, kind: Any, wording: str) -> None:
        if not isinstance(part := getattr(self, field), kind):
            raise self._must(field, f"be {wording}", reprlib.repr(part))

    def _require_below(self, field: str, other: str) -> None:
        low, high = values_of(getattr(self, field)), values_of(getattr(self, other))
        if greatest(low) >= least(high):
            raise self._must(field, f"be below {other}", f"{low} and {high}")

    def _require_rounds(self, field: str, rounds: int, horizon: int) -> None:
        """Of a table with so many `rounds`."""
        if rounds < horizon:
            raise self._must(field, f"cover all {horizon:,} rounds", f"{rounds:,}")

    def _field_for(self, name: str, values: Any) -> tuple[str, Any]:
        """Where, and as what, a grid stores the `values` that it is given for `name`."""
        return name, values

    def _with(self, **changes: Any) -> Self:
        """A copy with other fields, static or dotted ones too, that skips the constructor."""
        for name in [name for name in changes if "." in name]:
            part, _, within = name.partition(".")
            changes[part] = changes.get(part, getattr(self, part))._with(**{within: changes[name]})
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
        type(module).check(module)  # Equinox takes longer to bind a method than most take to run.


def run_own_checks(tree: Any) -> None:
    """Repeat users' `__check_init__` methods, which expect single values, at each grid point."""
    for module in modules_in(tree):
        classes = [cls for cls in type(module).__mro__ if cls is not Settings]
        checks = [vars(cls)["__check_init__"] for cls in classes if "__check_init__" in vars(cls)]
        if checks and not is_traced(module):
            for single in at_each_point(module):
                for check in checks:
                    check(jax.tree.map(unboxed, single))


def within_ranges(tree: Any) -> jax.Array:
    """The declared ranges as a traced predicate, for values that the host never sees."""
    good = jnp.asarray(True)
    for module in modules_in(tree):
        for field, allowed in _declared(module):
            value = getattr(module, field.name)
            if not field.metadata.get("static") and np.size(value) <= _MAX_TRACED_CHECK:
                good &= jnp.all(allowed.admits(jnp.asarray(value)))
    return good


def _declared(module: Settings) -> Iterator[tuple[dataclasses.Field, Range]]:
    for field in dataclasses.fields(module):
        if "allowed" in field.metadata:
            yield field, field.metadata["allowed"]


def _check_ranges(module: Settings) -> None:
    for field in dataclasses.fields(module):
        _check_range(module, field)
        if field.metadata.get("must_fit"):
            name, room = field.metadata["room"][0], getattr(module, field.name)
            if (needed := greatest(getattr(module, name))) > room:
                raise module._must(name, f"be at most the {field.name}, {room}", needed)


def _check_range(module: Settings, field: dataclasses.Field) -> None:
    owner, name, value = type(module).__name__, field.name, getattr(module, field.name)
    if allowed := field.metadata.get("allowed"):
        if is_traced(value) and field.metadata.get("static"):
            raise module._must(name, "not be a traced value, since it sets a shape")
        require(name, values_of(value), allowed, axes=is_sweep(value), owner=owner)
    elif "flag" in field.metadata:
        require_choice(name, value, (True, False), owner)
    elif any(_holds_nan(leaf) for leaf in jax.tree.leaves(value)):
        raise must(name, "hold numbers", "NaN", owner=owner)


def _make_room(module: Settings) -> None:
    """Works out each `room_for` field that was not given."""
    fields = {field.name: field for field in dataclasses.fields(module)}
    for name, field in fields.items():
        if "room" not in field.metadata or is_given(room := getattr(module, name)):
            continue
        sized_by, needed = field.metadata["room"]
        if is_known(value := getattr(module, sized_by)):
            _check_range(module, fields[sized_by])
            room = needed(np.asarray(value))
        if room is None:
            raise module._must(name, f"be given with a traced or unbounded {sized_by}")
        object.__setattr__(module, name, DerivedCount(room))


def _holds_nan(leaf: Any) -> bool:
    known = isinstance(leaf, float | np.generic | np.ndarray | jax.Array) and not is_traced(leaf)
    return known and jnp.issubdtype(jnp.result_type(leaf), jnp.floating) and np.isnan(leaf).any()


def modules_in(tree: Any) -> Iterator[Settings]:
    """At any depth, the inner ones first."""
    for node in jax.tree.leaves(tree, is_leaf=lambda node: isinstance(node, Settings)):
        if isinstance(node, Settings):
            yield from modules_in([getattr(node, field.name) for field in dataclasses.fields(node)])
            yield node
