"""Separates what a compilation depends on from the numbers that it is then given."""

import dataclasses
import math
from collections.abc import Hashable
from typing import Any

import equinox as eqx
import jax
import jax.numpy as jnp
import numpy as np

from nsbjax.core.environment import Environment
from nsbjax.core.learner import Learner
from nsbjax.core.ranges import is_traced
from nsbjax.core.settings import ALONG_ENVIRONMENT, is_sweep
from nsbjax.core.tracing import Trace, traced
from nsbjax.simulation.episode import Outcome, Record, run_episode
from nsbjax.simulation.grid import axes_of


@dataclasses.dataclass(frozen=True)
class Job:
    """Equal jobs share their compiled code. Making one traces the user's code as it is now.

    The leaves of (learner, env) fall in three lists, each with None where another has the leaf:
    code (functions, strings, flags), numbers that are shared, and numbers that are swept.
    """

    episode: Trace  # Of the shared numbers, one point's swept numbers, and a seed.
    argument_types: tuple[Any, Any, Any]
    horizon: int
    checkpoints: int
    record: frozenset[Record]
    code: tuple[Learner, Environment] = dataclasses.field(compare=False)

    @classmethod
    def of(
        cls, learner: Learner, env: Environment, checkpoints: int, record: frozenset[Record]
    ) -> "Job":
        leaves, structure = jax.tree.flatten((learner, env), is_leaf=_is_field)
        code = jax.tree.unflatten(
            structure, [None if is_sweep(leaf) or _is_number(leaf) else leaf for leaf in leaves]
        )
        shared = tuple(_type_of(leaf) if _is_number(leaf) else None for leaf in leaves)
        swept = tuple(_type_of(leaf.values, axes=1) if is_sweep(leaf) else None for leaf in leaves)
        point = swept, jax.ShapeDtypeStruct((), np.int32)
        types = shared, point, jax.ShapeDtypeStruct((), np.uint32)
        episode = traced(
            _episode, code, *types, checkpoints, record, differentiated=is_traced(leaves)
        )
        return cls(episode, types, env.horizon, checkpoints, record, code)

    def modules(self, shared: Any, point: Any) -> tuple[Learner, Environment]:
        return _joined(self.code, shared, point)


def _episode(code: Any, shared: Any, point: Any, seed: jax.Array, *options: Any) -> Outcome:
    return run_episode(*_joined(code, shared, point), seed, *options)


def _joined(code: Any, shared: Any, point: Any) -> tuple[Learner, Environment]:
    leaves, structure = jax.tree.flatten(code, is_leaf=_is_field)
    options = zip(leaves, shared, point[0], strict=True)
    chosen = [next((leaf for leaf in option if leaf is not None), None) for option in options]
    return jax.tree.unflatten(structure, chosen)


def grid_shape(learner: Learner, env: Environment) -> tuple[int, ...]:
    return tuple(len(sweep.values) for sweep in axes_of(learner) + axes_of(env))


def arguments(learner: Learner, env: Environment) -> tuple[Any, Any]:
    """The shared numbers, and the swept ones with a row for each grid point.

    The points' own numbers come along, so that there is a row even when nothing is swept.
    """
    shape = grid_shape(learner, env)
    positions = np.indices(shape).reshape(len(shape), math.prod(shape))
    sweeps = zip(axes_of(learner) + axes_of(env), positions, strict=True)
    rows = {id(sweep): sweep.values[position] for sweep, position in sweeps}
    leaves = jax.tree.leaves((learner, env), is_leaf=_is_field)
    for sweep in filter(is_sweep, leaves):
        if sweep.axis == ALONG_ENVIRONMENT:  # The environment's axes are the last.
            rows[id(sweep)] = sweep.values[np.arange(math.prod(shape)) % len(sweep.values)]
    shared = tuple(leaf if _is_number(leaf) else None for leaf in leaves)
    return shared, (
        tuple(rows.get(id(leaf)) for leaf in leaves),
        np.arange(math.prod(shape), dtype="i4"),
    )


def in_working_precision(tree: Any) -> Any:
    """Every number as an array of the dtype that JAX will compute with."""

    def convert(path: Any, leaf: Any) -> Any:
        if isinstance(leaf, jax.Array):
            return jnp.asarray(leaf, leaf.dtype) if leaf.weak_type else leaf
        name = jax.tree_util.keystr(path).removeprefix(".")
        if not _is_number(leaf):
            if not isinstance(leaf, Hashable):
                raise ValueError(
                    f"{name} must hold numbers, or something hashable such as a tuple or a frozen "
                    f"dataclass, since it selects the compiled code; got a {type(leaf).__name__}"
                )
            return leaf
        exact = np.asarray(leaf)
        dtype = jax.dtypes.canonicalize_dtype(exact.dtype if exact.dtype != object else int)
        if dtype.kind in "iu" and exact.size:
            limits = np.iinfo(dtype)
            if exact.min() < limits.min or exact.max() > limits.max:
                raise ValueError(f"{name} must fit in {dtype}, up to {limits.max:,}; got {leaf}")
        with np.errstate(over="ignore"):
            return exact.astype(dtype, copy=False)

    return jax.tree.map_with_path(convert, tree)


def _is_field(node: Any) -> bool:
    return node is None or is_sweep(node)


def _is_number(leaf: Any) -> bool:
    return eqx.is_array_like(leaf) and not isinstance(leaf, bool)


def _type_of(array: Any, axes: int = 0) -> jax.ShapeDtypeStruct:
    return jax.ShapeDtypeStruct(array.shape[axes:], array.dtype)
