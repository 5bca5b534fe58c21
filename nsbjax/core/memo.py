"""Finding what `act` notes in the state for `update`, such as the direction that it drew.

A second `act` overwrites that memo, so where feedback is late it must travel with its action.
"""

from typing import Any

import equinox as eqx
import jax
import jax.numpy as jnp

from nsbjax.core.tracing.dependence import reached


def overwritten_by_act(learner: Any, state: Any, actions: Any) -> Any:
    """For each array of `state`, whether `act` replaces it whatever it held before."""
    leaves, structure = jax.tree.flatten(state)
    arguments = jax.random.key(0), leaves
    changed: list[bool] = []

    def act(key: jax.Array, leaves: list[Any]) -> list[Any]:
        after = learner.act(key, jax.tree.unflatten(structure, leaves), actions)[1]
        after = structure.flatten_up_to(after)  # type: ignore[attr-defined]
        changed[:] = [new is not old for new, old in zip(after, leaves, strict=True)]
        return after

    def is_overwritten(i: int) -> bool:
        only = [i == j for j in range(len(leaves))]
        return changed[i] and not reached(act, arguments, (False, only))[i]

    random = reached(act, arguments, (True, False))
    memo = list(map(is_overwritten, range(len(leaves))))
    unclear = [drawn and not noted for drawn, noted in zip(random, memo, strict=True)]
    if any(unclear) and update_reads(
        learner, state, actions, jax.tree.unflatten(structure, unclear), False
    ):
        path = jax.tree.leaves_with_path(state)[unclear.index(True)][0]
        raise ValueError(
            f"{learner.label} cannot take late feedback as it is: act mixes a random draw into "
            f"state{jax.tree_util.keystr(path)}, which may or may not belong to that one action. "
            "Say which arrays do, with a method memo_mask(state, actions)"
        )
    return jax.tree.unflatten(structure, memo)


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
