"""Recovering every round's loss from an environment, which drifts without seeing the learner."""

import functools
from collections.abc import Callable
from typing import Any, Protocol

import jax
import jax.numpy as jnp
import numpy as np

from nsbjax.analysis.metrics.arms import ArmComparators
from nsbjax.analysis.metrics.bracket import Bracket
from nsbjax.analysis.metrics.convex import ConvexComparators
from nsbjax.analysis.metrics.pieces import Pieces
from nsbjax.core.actions import Arms
from nsbjax.core.domains import ConvexSet
from nsbjax.core.environment import Environment, reacts
from nsbjax.core.errors import require_instance
from nsbjax.core.precision import in_working_precision
from nsbjax.core.settings import validate
from nsbjax.core.sweeps import is_known
from nsbjax.core.tracing import traced
from nsbjax.core.tracing.dependence import reached
from nsbjax.environments import LinearBandit, LinearLossBandit
from nsbjax.environments.convex.custom import ConvexWorld
from nsbjax.environments.linear.bandit import LinearWorld
from nsbjax.environments.paths.base import Position
from nsbjax.simulation.round import first_world, offer

_MAX_NUMBERS = 5 * 10**7  # Kept of all the rounds together.

Keep = Callable[[Any, Any], Any]
"""From an environment and one round's world, what to keep."""


class Comparators(Protocol):
    """The best comparators of each kind in one world."""

    least: np.ndarray  # Each round's least loss, [T].

    def with_pieces(self, pieces: int) -> Bracket:
        """The least total excess over `least` with so many constant pieces."""

    def with_length(self, budget: float) -> Bracket:
        """The least total excess along a path so long."""

    def worst_interval(self, excess: np.ndarray, length: int) -> Bracket:
        """The adaptive regret of a learner with this `excess` [T]."""


class Worlds:
    """An environment's worlds, drawn with the keys and in the precision that `simulate` uses."""

    def __init__(self, env: Environment) -> None:
        require_instance("env", env, Environment)
        if not is_known(env):
            raise ValueError("env must be one environment with known values, not a grid or traced")
        if reacts(env):
            raise ValueError(
                f"env must not react to actions, as this {type(env).__name__} does: a comparator "
                "would have met another world. simulate's own regret still applies"
            )
        validate(env)
        self.env, self._rounded = env, in_working_precision(env)
        self._actions = jax.eval_shape(lambda: _first_actions(self._rounded, jnp.uint32(0)))
        if not isinstance(self._actions, Arms | ConvexSet):
            raise ValueError(
                f"env must offer Arms, a Ball or a Box, on which a comparator can be found; got "
                f"{type(self._actions).__name__}. simulate's own regret still applies"
            )

    @functools.cached_property
    def differs_by_seed(self) -> bool:
        """Whether the seed can reach the losses, judged from the code and not from samples."""
        rounds = functools.partial(_rounds, self._rounded, keep=self._description)
        return any(jax.tree.leaves(reached(rounds, (jnp.uint32(0),), (True,))))

    def least(self, seed: int) -> np.ndarray:
        """Each round's least loss, [T]."""
        if isinstance(self._actions, Arms):
            return self._kept(seed, _least_arm_loss)[0].astype(np.float64)
        return Pieces(self.env, self._kept(seed, _world)[0]).least

    def comparators(self, seed: int) -> Comparators:
        (kept, changed), env = self._kept(seed, self._description), self.env
        if changed:
            raise ValueError(
                f"env's action set must be the same in every round, or no comparator can keep to "
                f"an action; this {type(env).__name__}'s changes. dynamic_regret still applies"
            )
        if isinstance(self._actions, Arms):
            arms: Any = _first_actions(self._rounded, jnp.uint32(seed))
            offered = np.asarray(arms.offered)
            losses, least = kept
            return ArmComparators(np.asarray(arms.features)[offered], losses[:, offered], least)
        if isinstance(env, LinearBandit):
            if env.link != "identity":
                raise ValueError(
                    "env's loss must be convex on a ball, which needs link='identity'. "
                    "dynamic_regret still applies"
                )
            ball: Any = env.actions(first_world(env, jnp.uint32(seed)))
            env, kept = LinearLossBandit(env.horizon, env.path, 0.0, ball), kept.theta
        return ConvexComparators(Pieces(env, kept))

    @property
    def _description(self) -> Keep:
        return _world if isinstance(self._actions, ConvexSet) else _arm_losses

    def _kept(self, seed: int, keep: Keep) -> tuple[Any, bool]:
        rounds = traced(_rounds, self._rounded, np.uint32(seed), keep)
        size = sum(leaf.size for leaf in jax.tree.leaves(rounds.results))
        if size > _MAX_NUMBERS:
            raise ValueError(
                f"env is too large: its rounds take {size:,} numbers to describe, and the limit "
                f"is {_MAX_NUMBERS:,}. Use a shorter horizon or fewer arms"
            )
        return jax.device_get(rounds(self._rounded, np.uint32(seed)))


def _first_actions(env: Environment, seed: Any) -> Any:
    return offer(env, seed, jnp.int32(0), first_world(env, seed))[1]


def _rounds(env: Environment, seed: Any, keep: Keep) -> tuple[Any, jax.Array]:
    """What `keep` takes from each round, and whether the action set ever changes."""
    first = jax.tree.leaves(_first_actions(env, seed))

    def step(now: tuple[Any, jax.Array], t: jax.Array) -> tuple[tuple[Any, jax.Array], Any]:
        (world, actions), changed = offer(env, seed, t, now[0]), now[1]
        for was, leaf in zip(first, jax.tree.leaves(actions), strict=True):
            changed |= ~jnp.allclose(leaf, was, rtol=1e-6, atol=0)
        return (world, changed), keep(env, world)

    rounds = jnp.arange(env.horizon, dtype=jnp.int32)
    (_, changed), kept = jax.lax.scan(step, (first_world(env, seed), jnp.bool(False)), rounds)
    return kept, changed


def _world(env: Environment, world: Any) -> Any:
    """Without what only its path needs, which would make a still loss seem to change."""
    if isinstance(world, Position):
        return world.theta
    return world._replace(hidden=()) if isinstance(world, LinearWorld | ConvexWorld) else world


def _arm_losses(env: Environment, world: Any) -> tuple[jax.Array, jax.Array]:
    """Each arm's loss, and the least."""
    arms: Any = env.actions(world)
    features = jnp.asarray(arms.features, float)
    losses = -jax.vmap(lambda x: env.mean_reward(world, x))(features)
    best = jnp.argmin(arms.on_offer(losses, jnp.inf))
    return losses, losses[best] - env.regret(world, features[best])


def _least_arm_loss(env: Environment, world: Any) -> jax.Array:
    return _arm_losses(env, world)[1]
