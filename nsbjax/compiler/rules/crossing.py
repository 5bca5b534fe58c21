"""Taking arrays into and out of a loop or a branch: as values, or in a buffer, their home."""

import itertools
from collections.abc import Sequence
from typing import Any

from jax.extend.core import Literal

from nsbjax.compiler.arrays import Array, Stored, Unrolled, element_type, is_small
from nsbjax.compiler.forms import MAX_SELECTED, Planner
from nsbjax.compiler.ir import Value
from nsbjax.compiler.jaxprs import opened
from nsbjax.compiler.overwriting import overwrite
from nsbjax.compiler.partial_arrays import StoredDraft

CALLS = {"jit": "jaxpr", "remat2": "jaxpr", "custom_vmap_call": "call"} | dict.fromkeys(
    ["closed_call", "custom_jvp_call", "custom_vjp_call"], "call_jaxpr"
)
"""The primitives that only call a jaxpr, and the parameter that holds it."""


class Crossing:
    """For arrays of the JAX types `types`, of which those at some positions have `homes`."""

    def __init__(
        self, planner: Planner, types: Sequence[Any], homes: dict[int, StoredDraft]
    ) -> None:
        self._planner, self._types, self._homes = planner, types, homes

    def pack(self, arrays: Sequence[Array]) -> list[Value]:
        """Write some arrays to their homes, and give the elements of the rest."""
        unhoused = [array for i, array in enumerate(arrays) if i not in self._homes]
        values = [value for array in unhoused for value in self._planner.elements(array)]
        pending = {}
        for i, home in self._homes.items():
            if isinstance(array := arrays[i], Stored) and array.memory is home.buffer:
                array.require_current()
            else:
                pending[home] = array
        overwrite(self._planner, pending)
        return values

    def unpack(self, values: Sequence[Value]) -> list[Array]:
        builder, remaining = self._planner.builder, iter(values)

        def unrolled(type_: Any) -> Unrolled:
            elements = list(itertools.islice(remaining, type_.size))
            return Unrolled.of(builder, element_type(type_.dtype), type_.shape, elements)

        return [
            self._homes[i].finished() if i in self._homes else unrolled(type_)
            for i, type_ in enumerate(self._types)
        ]


def origin_of(jaxpr: Any, position: int) -> int | None:
    """The operand that this result of `jaxpr` is, if calls, branches and `while`s pass it on."""
    jaxpr = opened(jaxpr)
    variable = jaxpr.outvars[position]
    for equation in reversed(jaxpr.eqns):
        if not isinstance(variable, Literal) and variable in equation.outvars:
            operand = _operand_passed_on(equation, equation.outvars.index(variable))
            if operand is None:
                return None
            variable = equation.invars[operand]
    return next((i for i, given in enumerate(jaxpr.invars) if given is variable), None)


def _operand_passed_on(equation: Any, position: int) -> int | None:
    name, parameters = equation.primitive.name, equation.params
    if name in CALLS:
        return origin_of(parameters[CALLS[name]], position)
    if name == "cond":
        first, *others = {origin_of(branch, position) for branch in parameters["branches"]}
        return None if others or first is None else 1 + first
    if name == "while":
        own = parameters["body_nconsts"] + position
        is_kept = origin_of(parameters["body_jaxpr"], position) == own
        return parameters["cond_nconsts"] + own if is_kept else None
    return None


def needs_home(jaxpr: Any, position: int) -> bool:
    """Whether that result of `jaxpr` is better kept in memory."""
    type_ = opened(jaxpr).outvars[position].aval
    return not is_small(type_.shape) or (
        type_.size > MAX_SELECTED and _updated_by_index(jaxpr, position)
    )


def _updated_by_index(jaxpr: Any, position: int) -> bool:
    result = opened(jaxpr).outvars[position]
    if isinstance(result, Literal):
        return False
    for equation in opened(jaxpr).eqns:
        if result in equation.outvars:
            name, parameters = equation.primitive.name, equation.params
            if name == "dynamic_update_slice" or name.startswith("scatter"):
                return True
            inner = (CALLS | {"scan": "jaxpr", "while": "body_jaxpr"}).get(name)
            jaxprs = [parameters[inner]] if inner else parameters.get("branches", ())
            return any(_updated_by_index(j, equation.outvars.index(result)) for j in jaxprs)
    return False
