"""Work on each column of some arrays, in the order that suits each engine."""

from collections.abc import Callable
from typing import Any, TypeVar

import jax
import jax.numpy as jnp

from nsbjax.numerics.trees import entry, with_entry

Tree = TypeVar("Tree")


def update_columns(change: Callable[..., Tree], tree: Tree, *given: Any) -> Tree:
    """`change(tree, *given)` for each index of the arrays' last axis.

    XLA is quickest with whole arrays. A kernel is quickest with a column at a time, which then
    stays in registers through all of `change`.
    """

    def in_turn(tree: Tree, *given: Any) -> Tree:
        def step(i: jax.Array, tree: Tree) -> Tree:
            return with_entry(tree, i, change(*entry((tree, *given), i, -1)), -1)

        return jax.lax.fori_loop(0, jnp.shape(jax.tree.leaves(tree)[0])[-1], step, tree)

    at_once = jax.vmap(change, in_axes=-1, out_axes=-1)
    return jax.lax.platform_dependent(tree, *given, default=at_once, fused=in_turn)
