"""What a rule has to work with."""

import dataclasses
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from nsbjax.compiler.arrays import Array, Shape, element_type
from nsbjax.compiler.builder import Builder
from nsbjax.compiler.forms import VIEW, Planner
from nsbjax.compiler.ir import Value


@dataclasses.dataclass(frozen=True)
class Context:
    """One equation being lowered.

    `call` lowers a jaxpr on some operands. `expand` lowers a JAX function of the equation's own.
    """

    builder: Builder
    planner: Planner
    equation: Any
    call: Callable[[Any, Sequence[Array]], list[Array]]
    expand: Callable[[Callable], list[Array]]

    @property
    def shape(self) -> Shape:
        """Of the first result."""
        return self.equation.outvars[0].aval.shape

    @property
    def dtype(self) -> np.dtype:
        """Of the first result."""
        return element_type(self.equation.outvars[0].aval.dtype)

    def derive(
        self, element: Callable[..., Value], *operands: Array, cost: float = VIEW, **options: Any
    ) -> Array:
        """The first result, from `element(index, *operands)`. See `Planner.derive`."""
        return self.planner.derive(self.dtype, self.shape, element, operands, cost=cost, **options)


Rule = Callable[..., Array | Sequence[Array]]
"""`rule(context, *operands, **parameters)`."""


def in_jax(function: Callable) -> Rule:
    """The rule that computes `function(*operands, **parameters)` from simpler primitives."""
    return lambda context, *_, **parameters: context.expand(
        lambda *operands: function(*operands, **parameters)
    )
