"""What every bandit problem provides."""

import abc
from typing import Any, Self

import jax

from nsbjax.core.actions import ActionSet
from nsbjax.core.ranges import HORIZON
from nsbjax.core.settings import Settings, setting
from nsbjax.core.tracing import in_package

REACTIVE_REGRET = "regret in the world as the learner made it"


class Environment(Settings):
    """Pure functions over a `world`, the pytree that describes one round of one seed.

    Unless it defines `react`, the world never sees an action, so a seed is the same problem for
    every learner. To be used with `.tuned`, an environment also declares what the formulas need,
    as attributes: `dim`, `noise_std`, `theta_norm`, `arm_norm`, `path_length` and
    `change_points` for linear learners; `domain`, `noise_std`, `loss_bound` and `segments` for
    convex ones, and `lipschitz` for those with two queries.

    Attributes:
        horizon: T, the number of rounds in an episode.
    """

    horizon: int = setting(HORIZON, static=True)

    @abc.abstractmethod
    def init(self, key: jax.Array) -> Any:
        """The world before the first round."""

    @abc.abstractmethod
    def advance(self, key: jax.Array, world: Any, t: jax.Array) -> Any:
        """The world in round `t`, an int32 counted from 0."""

    @abc.abstractmethod
    def actions(self, world: Any) -> ActionSet:
        """What the learner may play."""

    @abc.abstractmethod
    def mean_reward(self, world: Any, x: jax.Array) -> jax.Array:
        """The expected reward of `x`."""

    @abc.abstractmethod
    def reward(self, key: jax.Array, world: Any, x: jax.Array) -> jax.Array:
        """A draw of the reward of `x`."""

    @abc.abstractmethod
    def regret(self, world: Any, x: jax.Array) -> jax.Array:
        """The best expected reward on offer, less that of `x`."""

    def react(self, key: jax.Array, world: Any, x: jax.Array) -> Any:
        """The world once `x` has been played and rewarded. By default it is unchanged.

        Regret is then against the best action in the world as the learner made it.
        """
        return world

    @property
    def _has_fixed_rows(self) -> bool:
        """Whether the rows of its `Arms` never change, whatever the mask does."""
        return False

    def _sealed(self) -> Self:
        """For rounds in which nobody else can change its world, so it may keep findings there."""
        return self

    def _resumed(self, world: Any) -> Any:
        """A stopped run's world, without what it has kept of that run's own settings."""
        return world

    def _without_findings(self, world: Any) -> Any:
        """Any environment's world, as far as it must match this one's to be resumed in it."""
        return world


def some_actions(env: Any) -> Any:
    """What one of its worlds offers, for a check or a tuning that has no seed."""
    return env.actions(env.init(jax.random.key(0)))


def has_fixed_rows(env: Any) -> bool:
    """A user's subclass may change them."""
    return in_package(type(env)) and env._has_fixed_rows


def reacts(env: Any) -> bool:
    """Whether its world depends on what the learner plays."""
    return isinstance(env, Environment) and type(env).react is not Environment.react


def regret_label(env: Any) -> str:
    """What its regret is called in tables and figures."""
    return getattr(env, "regret_label", None) or (REACTIVE_REGRET if reacts(env) else "regret")
