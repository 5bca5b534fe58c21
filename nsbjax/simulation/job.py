"""Separates what a compilation depends on from the numbers that it is then given."""

import abc
import dataclasses
import functools
import math
from typing import Any, NamedTuple

import equinox as eqx
import jax
import numpy as np

from nsbjax.core.learner import Learner
from nsbjax.core.precision import is_number
from nsbjax.core.ranges import is_traced
from nsbjax.core.sweeps import ALONG_ENVIRONMENT, axes_of, is_sweep, values_at
from nsbjax.core.tracing import Trace, traced
from nsbjax.simulation.faults import Health


class Outcome(NamedTuple):
    regret: jax.Array  # At each checkpoint.
    health: Health
    kept: dict[Any, Any]


class Agenda(eqx.Module):
    """What is done for each grid point and seed: some arrangement of a round's steps.

    Attributes:
        length: the number of rounds that it plays, or None if that is not fixed.
    """

    length: int | None = eqx.field(static=True)

    def columns(self, seeds: Any) -> Any:
        """What `play` is given for each of the seeds."""
        return seeds

    @abc.abstractmethod
    def play(self, learner: Learner, problem: Any, point: jax.Array, seed: jax.Array) -> Outcome:
        """`learner` and `problem` have the settings of the grid's point with that number."""


@dataclasses.dataclass(frozen=True)
class Job:
    """Equal jobs share their compiled code. Making one traces the user's code as it is now.

    The modules' leaves fall in three lists, each with None where another has the leaf: code
    (functions, strings, flags), numbers that are shared, and numbers that are swept.
    """

    episode: Trace  # Of the shared numbers, one point's swept numbers, and a seed.
    argument_types: tuple[Any, Any, Any]
    rounds: int  # In one pass through its code.

    @classmethod
    def of(cls, learner: Learner, problem: Any, agenda: Agenda) -> "Job":
        leaves, structure = jax.tree.flatten((learner, problem, agenda), is_leaf=_is_field)
        code = jax.tree.unflatten(
            structure, [None if is_sweep(leaf) or is_number(leaf) else leaf for leaf in leaves]
        )
        shared = tuple(_type_of(leaf) if is_number(leaf) else None for leaf in leaves)
        swept = tuple(_type_of(leaf.values, axes=1) if is_sweep(leaf) else None for leaf in leaves)
        point = swept, jax.ShapeDtypeStruct((), np.int32)
        types = shared, point, jax.ShapeDtypeStruct((), np.uint32)
        episode = traced(_episode, code, *types, differentiated=is_traced(leaves))
        return cls(episode, types, agenda.length or 1)

    @functools.cached_property
    def state_bytes(self) -> int:
        """Of all that the loop over the rounds carries."""
        loops = [
            each for each in self.episode.jaxpr.eqns if each.primitive.name in ("scan", "while")
        ]
        return sum(out.aval.size * out.aval.dtype.itemsize for out in loops[-1].outvars)


def _episode(code: Any, shared: Any, point: Any, seed: jax.Array) -> Outcome:
    leaves, structure = jax.tree.flatten(code, is_leaf=_is_field)
    chosen = eqx.combine(tuple(leaves), shared, point[0])
    learner, problem, agenda = jax.tree.unflatten(structure, chosen)
    return agenda.play(learner, problem, point[1], seed)


def grid_shape(learner: Learner, problem: Any) -> tuple[int, ...]:
    return tuple(len(sweep.values) for sweep in axes_of(learner) + axes_of(problem))


def arguments(learner: Learner, problem: Any, agenda: Agenda) -> tuple[Any, Any]:
    """The shared numbers, and the swept ones with a row for each grid point.

    The points' own numbers come along, so that there is a row even when nothing is swept.
    """
    shape, own = grid_shape(learner, problem), len(axes_of(learner))
    points = np.arange(math.prod(shape), dtype="i4")
    positions = list(np.indices(shape).reshape(len(shape), len(points)))
    rows = values_at(learner, positions[:own]) | values_at(problem, positions[own:])
    leaves = jax.tree.leaves((learner, problem, agenda), is_leaf=_is_field)
    for sweep in filter(is_sweep, leaves):
        if sweep.axis == ALONG_ENVIRONMENT:  # The environment's axes are the last.
            rows[id(sweep)] = sweep.values[points % len(sweep.values)]
    shared = tuple(leaf if is_number(leaf) else None for leaf in leaves)
    return shared, (tuple(rows.get(id(leaf)) for leaf in leaves), points)


def _is_field(node: Any) -> bool:
    return node is None or is_sweep(node)


def _type_of(array: Any, axes: int = 0) -> jax.ShapeDtypeStruct:
    return jax.ShapeDtypeStruct(array.shape[axes:], array.dtype)
