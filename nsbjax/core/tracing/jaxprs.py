"""Walking through a jaxpr, closed or not."""

from collections.abc import Iterator
from typing import Any


def opened(jaxpr: Any) -> Any:
    return getattr(jaxpr, "jaxpr", jaxpr)


def is_jaxpr(value: Any) -> bool:
    return hasattr(value, "eqns")


def inner_jaxprs(equation: Any) -> Iterator[Any]:
    """The bodies of a call, a loop or a branch."""
    for value in equation.params.values():
        yield from filter(is_jaxpr, value if isinstance(value, tuple | list) else [value])


def equations(jaxpr: Any) -> Iterator[Any]:
    """At any depth."""
    for equation in jaxpr.eqns:
        yield equation
        for inner in inner_jaxprs(equation):
            yield from equations(inner)
