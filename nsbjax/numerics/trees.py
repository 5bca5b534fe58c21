"""Comparing two states, choosing between them, and reaching into one."""

import functools
from collections.abc import Callable
from typing import Any, TypeVar, cast

import jax
import jax.numpy as jnp

Tree = TypeVar("Tree")


def type_change(what: str, before: Any, after: Any) -> str | None:
    """Why `after` cannot take the place of `before` in a loop, worded to follow a method's name."""
    old: Any = jax.tree.structure(before)
    if old != (new := jax.tree.structure(after)):
        return f"must return a {what} of the structure that init gives, {old}; got {new}."
    for (path, a), b in zip(jax.tree.leaves_with_path(before), jax.tree.leaves(after), strict=True):
        a, b = jax.typeof(a), jax.typeof(b)
        # A loop widens a Python number to the type that it becomes.
        fits = a.dtype == b.dtype or (a.weak_type and jnp.result_type(a, b) == b.dtype)
        if a.shape != b.shape or not fits:
            return (
                f"turns {what}{jax.tree_util.keystr(path)} from {a.dtype}{list(a.shape)} "
                f"into {b.dtype}{list(b.shape)}. Shapes and dtypes must never change: have init "
                "make it as it will stay, with a buffer of fixed size for what grows."
            )
    return None


def entry(tree: Any, i: jax.Array, axis: int = 0) -> Any:
    """Each array's part at this index, such as one arm's."""

    def picked(all_: jax.Array) -> jax.Array:
        return jax.lax.dynamic_index_in_dim(all_, i, axis, False, allow_negative_indices=False)

    return jax.tree.map(picked, tree)


def with_entry(tree: Any, i: jax.Array, new: Any, axis: int = 0) -> Any:
    def replaced(all_: jax.Array, one: jax.Array) -> jax.Array:
        along = axis % all_.ndim
        return jax.lax.dynamic_update_index_in_dim(
            all_, one, i, along, allow_negative_indices=False
        )

    return jax.tree.map(replaced, tree, new)


def select(condition: jax.Array, if_true: Tree, if_false: Tree) -> Tree:
    """`jnp.where` on pytrees. A leaf that is the same object in both is not copied."""
    return jax.tree.map(lambda a, b: a if a is b else jnp.where(condition, a, b), if_true, if_false)


def change_if(condition: jax.Array, change: Callable[[Tree], Tree], tree: Tree) -> Tree:
    """`change(tree)` if `condition`, and else `tree`, for a change that is rare and may be dear.

    The leaves that `change` passes on untouched stay out of the branch, which would copy them.
    """
    leaves, structure = jax.tree.flatten(tree)
    leaves_of = cast(Any, structure).flatten_up_to
    touched: list[int] = []

    def find_touched() -> None:
        after = leaves_of(change(tree))
        touched.extend(i for i, leaf in enumerate(leaves) if after[i] is not leaf)

    def of(source: Tree) -> list[jax.Array]:
        found = leaves_of(source)
        return [jnp.asarray(found[i], jnp.result_type(leaves[i])) for i in touched]

    jax.eval_shape(find_touched)
    chosen = jax.lax.cond(condition, lambda: of(change(tree)), lambda: of(tree))
    for i, leaf in zip(touched, chosen, strict=True):
        leaves[i] = leaf
    return jax.tree.unflatten(structure, leaves)


@functools.partial(jax.custom_jvp, nondiff_argnums=[1])
def rarely(condition: jax.Array, change: Callable[..., Any], tree: Any, *others: Any) -> Any:
    """As `change_if`, but skipped under `vmap` too. `change(tree, *others)` closes over nothing."""

    def step(now: Any) -> Any:  # Under `vmap`, a `cond` is skipped only within such a loop.
        return jnp.bool(False), change_if(now[0], lambda old: change(old, *others), now[1])

    return jax.lax.while_loop(lambda now: now[0], step, (condition, tree))[1]


@rarely.defjvp
def _rarely_jvp(change: Callable[..., Any], given: Any, steps: Any) -> Any:
    """That loop has no reverse derivative, nor has a `cond` here if its condition is batched."""
    condition, anywhere = given[0], _in_any_of_batch(given[0])

    def guarded(leaf: Any) -> Any:
        """Or a NaN from a change that is not made would reach the gradient."""
        return jnp.where(condition, leaf, jax.lax.stop_gradient(leaf))

    def chosen(old: Any, before: Any, after: Any) -> Any:
        return old if after is before else jnp.where(condition, after, old)

    def plainly(tree: Any, *others: Any) -> Any:
        def changed(old: Any) -> Any:
            before, *rest = jax.tree.map(guarded, (old, *others))
            return jax.tree.map(chosen, old, before, change(before, *rest))

        return change_if(anywhere, changed, tree)

    return rarely(condition, change, *given[1:]), jax.jvp(plainly, given[1:], steps[1:])[1]


@jax.custom_batching.custom_vmap
def _in_any_of_batch(condition: jax.Array) -> jax.Array:
    return condition


@_in_any_of_batch.def_vmap
def _in_any_of_batch_vmap(size: int, batched: Any, conditions: jax.Array) -> tuple[Any, bool]:
    return _in_any_of_batch(conditions.any()), False
