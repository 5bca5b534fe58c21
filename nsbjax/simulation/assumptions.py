"""Gives a learner the bounds and the link that its environment declares, unless it has its own."""

import dataclasses
from typing import Any, TypeVar

import jax

from nsbjax.core.defaults import Assumed
from nsbjax.core.ranges import plain, require
from nsbjax.core.settings import Settings
from nsbjax.core.sweeps import ALONG_ENVIRONMENT, Sweep, at_each_point

Tree = TypeVar("Tree")


def with_declared(learner: Tree, env: Any) -> Tree:
    """`learner`, with what `env` declares in place of each assumed setting, at any depth."""
    return jax.tree.map(
        lambda node: _filled(node, env) if isinstance(node, Settings) else node,
        learner,
        is_leaf=lambda node: isinstance(node, Settings),
    )


def _filled(module: Settings, env: Any) -> Settings:
    changes = {}
    for field in dataclasses.fields(module):
        value = getattr(module, field.name)
        if isinstance(value, Assumed) and "read" in field.metadata:
            if (found := _declared(env, field, type(module).__name__)) is not None:
                changes[field.name] = found
        elif not field.metadata.keys() & {"static", "allowed"}:  # It may hold another learner.
            changes[field.name] = with_declared(value, env)
    return module._with(**changes) if changes else module


def _declared(env: Any, field: dataclasses.Field, owner: str) -> Any:
    try:
        values = [field.metadata["read"](single) for single in at_each_point(env)]
    except jax.errors.JAXTypeError as error:
        raise ValueError(
            f"{owner}: give {field.name} yourself, since this {type(env).__name__} cannot declare "
            "it while its values are traced"
        ) from error
    allowed = field.metadata.get("allowed")
    if values[0] is None or allowed is None:
        return values[0]
    require(field.name, values[0], allowed, owner=f"What {type(env).__name__} declares for {owner}")
    if len(values) == 1:
        return plain(values[0], allowed)
    return Sweep(plain(values, allowed), ALONG_ENVIRONMENT)
