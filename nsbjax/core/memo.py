"""Finding what `act` notes in the state for `update`, such as the direction that it drew.

A second `act` overwrites that memo, so where feedback is late it must travel with its action.
"""

import functools
import itertools
import operator
from collections.abc import Callable
from typing import Any

import equinox as eqx
import jax
import jax.numpy as jnp

from nsbjax.core.tracing.dependence import reached


def noted_by_act(learner: Any, state: Any, actions: Any) -> Any:
    """For each array of `state`, whether only `act` writes it, or `act` replaces it outright."""
    leaves, structure = jax.tree.flatten(state)
    arguments = jax.random.key(0), leaves
    act = functools.partial(_acted, learner, structure, actions)

    def update(_: Any, leaves: list[Any]) -> list[Any]:
        played = blank_play(learner, actions)
        return jax.tree.leaves(
            learner.update(jax.tree.unflatten(structure, leaves), actions, *played)
        )

    def is_replaced(i: int) -> bool:
        return not reached(act, arguments, (False, [i == j for j in range(len(leaves))]))[i]

    writers = zip(_written(act, *arguments), _written(update, *arguments), strict=True)
    memo = [acts and (not learns or is_replaced(i)) for i, (acts, learns) in enumerate(writers)]
    random = reached(act, arguments, (True, False))
    unclear = [drawn and not noted for drawn, noted in zip(random, memo, strict=True)]
    marks = jax.tree.unflatten(structure, unclear)
    if any(unclear) and update_reads(learner, state, actions, marks, of_actions=False):
        path = jax.tree.leaves_with_path(state)[unclear.index(True)][0]
        raise ValueError(
            f"{learner.label} cannot take late feedback as it is: act mixes a random draw into "
            f"state{jax.tree_util.keystr(path)}, which may or may not belong to that one action. "
            "Say which arrays do, with a method memo_mask(state, actions)"
        )
    return jax.tree.unflatten(structure, memo)


def needs_own_action(learner: Any, state: Any, actions: Any, memo: Any) -> bool:
    """Whether its `memo` has any later effect, other than as a count of the rounds."""
    leaves, structure = jax.tree.flatten(state)
    act, key = functools.partial(_acted, learner, structure, actions), jax.random.key(0)

    def is_clock(i: int) -> bool:
        def follows(t: int) -> bool:
            at_t = [jnp.full_like(leaf, t) if j == i else leaf for j, leaf in enumerate(leaves)]
            return bool(act(key, at_t)[i] == t + 1)

        is_number = jnp.issubdtype(leaves[i].dtype, jnp.number) and not leaves[i].ndim
        return is_number and all(map(follows, (0, 1, 2**24 - 1)))

    marks = [noted and not is_clock(i) for i, noted in enumerate(jax.tree.leaves(memo))]
    carried = itertools.compress(reached(act, (key, leaves), (False, marks)), marks)
    marked = jax.tree.unflatten(structure, marks)
    return any(carried) or update_reads(learner, state, actions, marked, of_actions=False)


def _acted(learner: Any, structure: Any, actions: Any, key: jax.Array, leaves: list[Any]) -> Any:
    return structure.flatten_up_to(learner.act(key, structure.unflatten(leaves), actions)[1])


def _written(step: Callable, key: jax.Array, leaves: list[Any]) -> list[bool]:
    found: list[bool] = []
    jax.eval_shape(
        lambda k, old: found.extend(map(operator.is_not, step(k, old), old)), key, leaves
    )
    return found


def update_reads(learner: Any, state: Any, actions: Any, of_state: Any, of_actions: bool) -> bool:
    """Whether anything that `update` changes depends on the marked arrays."""
    numbers, code = eqx.partition(actions, eqx.is_array_like)

    def changes(state: Any, numbers: Any, x: jax.Array, reward: jax.Array) -> list[Any]:
        after = learner.update(state, eqx.combine(numbers, code), x, reward)
        pairs = zip(jax.tree.leaves(after), jax.tree.leaves(state), strict=True)
        return [new for new, old in pairs if new is not old]

    arguments = state, numbers, *blank_play(learner, actions)
    return any(reached(changes, arguments, (of_state, of_actions, False, False)))


def blank_play(learner: Any, actions: Any) -> tuple[jax.Array, jax.Array]:
    """Zeros, in the shapes of a round's action and reward."""
    queries = () if learner.queries == 1 else (learner.queries,)
    return jnp.zeros((*queries, actions.dim)), jnp.zeros(queries)
