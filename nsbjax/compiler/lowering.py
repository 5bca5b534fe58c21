"""Turns a jaxpr into the IR, one equation at a time."""

import collections
from collections.abc import Callable, Sequence
from typing import Any, Literal

import jax
import numpy as np
from jax.extend import core

from nsbjax.compiler.arrays import Array, RetryError, element_type
from nsbjax.compiler.blame import equations, refusal
from nsbjax.compiler.builder import Builder
from nsbjax.compiler.errors import CannotFuseError, UnsupportedError
from nsbjax.compiler.forms import Lessons, Planner
from nsbjax.compiler.ir import I64, Buffer, Program, Table
from nsbjax.compiler.jaxprs import opened
from nsbjax.compiler.rules import RULES
from nsbjax.compiler.rules.context import Context
from nsbjax.compiler.storage import Storage

Role = Literal["shared", "row", "column"]
"""Whether an argument is the same for all calls, or has an entry for each row or column."""

# These cannot change a value within one device, and `None` asks for nothing.
_IGNORED = {"sharding", "out_sharding"}
_IGNORED_IF_NONE = {"accuracy", "out_dtype"}


def lower(jaxpr: Any, roles: Sequence[Role], team: int, storage: Storage) -> Program:
    """The program that evaluates the closed `jaxpr`. Raises `CannotFuseError`."""
    for equation, sites in equations(jaxpr):
        if equation.primitive.name not in RULES:
            raise refusal(equation, sites, "it is not implemented")
    lessons = Lessons()
    while True:
        try:
            planner = Planner(Builder(team, storage), lessons)
            program = _Lowering(jaxpr, planner, lessons.expansions).program(roles)
            if not planner.learn_what_to_store():
                return program
        except RetryError as retry:
            if retry.precaution in lessons.precautions:
                raise CannotFuseError("an array is needed after its memory is reused") from None
            lessons.precautions.add(retry.precaution)
        except UnsupportedError as error:
            raise CannotFuseError(f"an argument or a result cannot be compiled: {error}") from None


class _Lowering:
    def __init__(self, jaxpr: Any, planner: Planner, expansions: dict[int, Any]) -> None:
        self._jaxpr, self._planner, self._builder = jaxpr, planner, planner.builder
        self._expansions = expansions  # They outlast an attempt, whose lessons name equations.

    def program(self, roles: Sequence[Role]) -> Program:
        builder, planner = self._builder, self._planner
        row, column = builder.parameter(I64), builder.parameter(I64)
        selectors = {"shared": None, "row": row, "column": column}
        types = self._jaxpr.in_avals
        tables = [
            Table(element_type(type_.dtype), type_.size, selectors[role])
            for type_, role in zip(types, roles, strict=True)
        ]
        arguments = list(map(planner.table, tables, (type_.shape for type_ in types)))

        outputs: list[Buffer] = []
        for result in self._call(self._jaxpr, arguments):
            # A result that is already in a buffer of its own is computed straight into the output.
            if not planner.owns(result) or result.sources.intersection(outputs):
                result = planner.copy(result, dense=True)
            result = planner.stored_densely(result)
            result.require_current()
            outputs += result.sources
        return Program(builder.root, row, column, builder.lane, builder.team, tables, outputs)

    def _call(self, closed: Any, operands: Sequence[Array]) -> list[Array]:
        jaxpr, constants = opened(closed), getattr(closed, "consts", ())
        planner, known = self._planner, {}
        reads = [*(var for equation in jaxpr.eqns for var in equation.invars), *jaxpr.outvars]
        uses = collections.Counter(map(id, reads))

        def bind(variables: Sequence[Any], arrays: Sequence[Array]) -> None:
            for var, array in zip(variables, arrays, strict=True):
                known[var] = planner.shared(array) if uses[id(var)] > 1 else array

        def read(var: Any) -> Array:
            if isinstance(var, core.Literal):
                return planner.constant(np.asarray(var.val, var.aval.dtype))  # type: ignore[attr-defined]
            return known[var]

        bind(jaxpr.constvars, list(map(planner.constant, constants)))
        bind(jaxpr.invars, operands)
        caller = planner.equation
        for equation in jaxpr.eqns:
            if all(v.aval.dtype == jax.dtypes.float0 and not uses[id(v)] for v in equation.outvars):
                continue  # `jvp` leaves these behind, as the derivatives of integers.
            planner.equation = id(equation)
            planner.builder.begin_sweep()
            try:
                bind(equation.outvars, self._apply(equation, list(map(read, equation.invars))))
            except (CannotFuseError, RetryError):
                raise
            except Exception as error:  # Any surprise from JAX must mean "not fused".
                for candidate, sites in equations(self._jaxpr):
                    if candidate is equation:
                        raise refusal(equation, sites, str(error)) from error
                raise  # It is part of an expansion, whose own equation takes the blame.
        planner.equation = caller
        planner.builder.begin_sweep()
        return list(map(read, jaxpr.outvars))

    def _apply(self, equation: Any, operands: list[Array]) -> list[Array]:
        def expand(function: Callable) -> list[Array]:
            if id(equation) not in self._expansions:
                types = [jax.ShapeDtypeStruct(v.aval.shape, v.aval.dtype) for v in equation.invars]
                self._expansions[id(equation)] = jax.make_jaxpr(function)(*types)
            return self._call(self._expansions[id(equation)], operands)

        dtypes = [element_type(var.aval.dtype) for var in equation.outvars]
        parameters = {
            name: value
            for name, value in equation.params.items()
            if name not in _IGNORED and not (name in _IGNORED_IF_NONE and value is None)
        }
        context = Context(self._builder, self._planner, equation, self._call, expand)
        made = RULES[equation.primitive.name](context, *operands, **parameters)
        results = [made] if isinstance(made, Array) else list(made)
        for result, var, dtype in zip(results, equation.outvars, dtypes, strict=True):
            if result.shape != var.aval.shape or result.dtype != dtype:
                raise UnsupportedError(f"its rule does not give {var.aval}")
        return results
