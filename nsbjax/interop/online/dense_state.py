"""A state that was made for arms with structure, once the arms on offer lose it."""

from typing import Any, Protocol, runtime_checkable

import jax
import jax.numpy as jnp


@runtime_checkable
class Structured(Protocol):
    """A part of a state whose form depends on the arms. One of its arrays must be a scalar."""

    def without_structure(self, arms: Any) -> Any:
        """What it holds for `arms`, in the form that can take any others."""


def dense_state(state: Any, arms: Any) -> Any:
    def converted(part: Any) -> Any:
        if not isinstance(part, Structured) or not (leaves := jax.tree.leaves(part)):
            return part
        if min(leaf.ndim for leaf in leaves):  # `Master` stacks copies of a state.
            return jax.vmap(converted)(part)
        return part.without_structure(arms)

    state = jax.tree.map(jnp.asarray, state)
    return jax.tree.map(converted, state, is_leaf=lambda node: isinstance(node, Structured))
