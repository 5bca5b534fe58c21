"""The steps of one round of one seed: offer, choose, respond and learn.

Both engines, ask and tell, Gymnasium, the checks, the metrics and log replay are made of these.
"""

from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np

from nsbjax.core import chosen_rows
from nsbjax.core.actions import Arms
from nsbjax.core.environment import Environment, has_fixed_rows, reacts
from nsbjax.core.learner import Learner, started
from nsbjax.core.tracing import is_ours
from nsbjax.numerics.trees import type_change
from nsbjax.simulation.keys import KeyStream, noise_key, random_start_key, reaction_key, round_key


class ProtocolError(ValueError):
    """A learner's or an environment's method returns something else than a round needs."""


class Round(NamedTuple):
    """One round of one seed, as a measure sees it.

    Attributes:
        t: its number, from 0.
        world: the world in which the action was played, before any reaction to it.
        actions: what was on offer.
        state: the learner's, after its update.
        x: the action, [d]; or [q, d] for a learner with q queries.
        arm: the row of `x` among finite arms, and otherwise None.
        reward: as the learner saw it; [q] with q queries.
        regret: of this round alone.
        finite, feasible: whether `x` was finite, and whether it was on offer.
        learner, env: with the settings of this grid point.
    """

    t: jax.Array
    world: Any
    actions: Any
    state: Any
    x: jax.Array
    arm: Any
    reward: jax.Array
    regret: jax.Array
    finite: jax.Array
    feasible: jax.Array
    learner: Any
    env: Any


def first_world(env: Environment, seed: jax.Array) -> Any:
    return env.init(round_key(seed, 0, KeyStream.START))


def start(learner: Learner, env: Environment, seed: jax.Array) -> tuple[Any, Any]:
    """The world and the learner's state before the first round."""
    world = first_world(env, seed)
    actions = as_told(learner, env, in_jax_arrays(env.actions(world)))
    return world, started(learner, actions, random_start_key(seed))


def marked(env: Any, actions: Any) -> Any:
    """The actions, marked as `fixed` if the environment never changes their rows."""
    is_fixed = type(actions) is Arms and has_fixed_rows(env)
    return actions._with(fixed=True) if is_fixed else actions


def as_told(learner: Learner, env: Any, actions: Any) -> Any:
    """`marked`, unless a user's learner could change the rows and keep the mark."""
    return marked(env, actions) if is_ours(learner) else actions


def in_jax_arrays(actions: Any) -> Any:
    """So that a learner can index them by a traced number."""
    return jax.tree.map(lambda leaf: jnp.asarray(leaf) if np.ndim(leaf) else leaf, actions)


def offer(env: Environment, seed: jax.Array, t: jax.Array, world: Any) -> tuple[Any, Any]:
    """The world in round `t`, and its actions."""
    after = env.advance(round_key(seed, t, KeyStream.DRIFT), world, t)
    _require_same_world(env, "advance", world, after)
    return after, in_jax_arrays(env.actions(after))


def choose(learner: Learner, key: jax.Array, state: Any, actions: Any) -> tuple[jax.Array, Any]:
    """The learner's action, and the state to `learn` from."""
    acted = learner.act(key, state, actions)
    if not isinstance(acted, tuple | list) or len(acted) != 2:
        raise ProtocolError(f"{learner.label}: act must return a pair, the action and the state")
    x = jnp.asarray(acted[0], float)
    shape = (actions.dim,) if learner.queries == 1 else (learner.queries, actions.dim)
    if x.shape != shape:
        raise ProtocolError(
            f"{learner.label}: act must return, for each query, a vector of the environment's "
            f"dimension (not an index), of shape {shape}; got shape {x.shape}"
        )
    return x, acted[1]


def respond(
    env: Environment, seed: jax.Array, t: jax.Array, world: Any, x: jax.Array
) -> tuple[jax.Array, jax.Array, Any]:
    """The reward of each query, their mean regret, and the world once it has reacted to them."""
    queries = each_query(x)
    # A click may come as a boolean or an unsigned count, which no learner could negate.
    rewards = [
        jnp.asarray(env.reward(noise_key(seed, t, i), world, query), float)
        for i, query in enumerate(queries)
    ]
    regrets = [jnp.asarray(env.regret(world, query), float) for query in queries]
    if rewards[0].ndim or regrets[0].ndim:
        raise ProtocolError(
            f"{type(env).__name__}: reward and regret must each return one number; "
            f"got shapes {rewards[0].shape} and {regrets[0].shape}"
        )
    for i, query in enumerate(queries if reacts(env) else ()):
        before, world = world, env.react(reaction_key(seed, t, i), world, query)
        _require_same_world(env, "react", before, world)
    if x.ndim == 1:
        return rewards[0], regrets[0], world
    return jnp.stack(rewards), jnp.stack(regrets).mean(), world


def learn(
    learner: Learner, before: Any, chosen: Any, actions: Any, x: jax.Array, reward: jax.Array
) -> Any:
    """The next state, from those that `choose` took and gave."""
    updated = learner.update(chosen, actions, x, reward)
    if fault := type_change("state", before, updated):
        raise ProtocolError(f"{learner.label}: act or update {fault}")
    return updated


def play(
    learner: Learner, env: Environment, seed: jax.Array, t: jax.Array, offered: Any, state: Any
) -> tuple[Round, Any]:
    """The rest of a round, once `offer` has given `offered`; and the world that it leaves."""
    world, actions = offered[0], as_told(learner, env, offered[1])
    with chosen_rows.within_round():
        x, chosen = choose(learner, round_key(seed, t, KeyStream.LEARNER), state, actions)
        reward, regret, after = respond(env, seed, t, world, x)
        state = learn(learner, state, chosen, actions, x, reward)
        arm, finite, feasible = arm_of(actions, x), is_finite(actions, x), is_feasible(actions, x)
    played = Round(t, world, actions, state, x, arm, reward, regret, finite, feasible, learner, env)
    return played, after


def each_query(x: jax.Array) -> list[jax.Array]:
    return [x] if x.ndim == 1 else list(x)


def is_finite(actions: Any, x: jax.Array) -> jax.Array:
    return actions.is_finite(x) if isinstance(actions, Arms) else jnp.isfinite(x).all()


def is_feasible(actions: Any, x: jax.Array) -> jax.Array:
    return actions.contains(x) if x.ndim == 1 else jax.vmap(actions.contains)(x).all()


def arm_of(actions: Any, x: jax.Array) -> jax.Array | None:
    if not isinstance(actions, Arms):
        return None
    return actions.row_of(x) if x.ndim == 1 else jax.vmap(actions.row_of)(x)


def _require_same_world(env: Environment, method: str, before: Any, after: Any) -> None:
    if fault := type_change("world", before, after):
        raise ProtocolError(f"{type(env).__name__}: {method} {fault}")
