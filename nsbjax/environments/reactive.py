"""Bandits whose arms' means depend on what the learner has played."""

import abc
import math
from typing import Any, ClassVar, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np

from nsbjax.core.block_arms import BlockArms
from nsbjax.core.environment import REACTIVE_REGRET, Environment
from nsbjax.core.errors import require_same_dim
from nsbjax.core.ranges import AT_LEAST_ONE, COUNT, NON_NEGATIVE, POSITIVE, VECTOR
from nsbjax.core.settings import Scalar, setting
from nsbjax.core.sweeps import values_of
from nsbjax.environments.noise import Gaussian

__all__ = ["Adversary", "RestedBandit"]


class ReactiveWorld(NamedTuple):
    theta: jax.Array  # The arms' means, [K].
    plays: jax.Array  # What the environment remembers of each arm's plays, [K].


class ReactiveArms(Environment):
    """One-hot arms with Gaussian noise, whose means change only in answer to the learner.

    Attributes:
        noise_std: the noise's standard deviation.
    """

    noise_std: Scalar = setting(NON_NEGATIVE, default=0.1, kw_only=True)

    arm_norm: ClassVar[float] = 1.0
    fixed_arms: ClassVar[bool] = True
    regret_label: ClassVar[str] = REACTIVE_REGRET

    @abc.abstractmethod
    def react(self, key: jax.Array, world: ReactiveWorld, x: jax.Array) -> ReactiveWorld: ...

    def advance(self, key: jax.Array, world: ReactiveWorld, t: jax.Array) -> ReactiveWorld:
        return world

    def actions(self, world: ReactiveWorld) -> BlockArms:
        return BlockArms(len(world.theta))

    def mean_reward(self, world: ReactiveWorld, x: jax.Array) -> jax.Array:
        return self.actions(world).score(x, world.theta)

    def reward(self, key: jax.Array, world: ReactiveWorld, x: jax.Array) -> jax.Array:
        return Gaussian().draw(key, self.mean_reward(world, x), self.noise_std)

    def regret(self, world: ReactiveWorld, x: jax.Array) -> jax.Array:
        return world.theta.max() - self.mean_reward(world, x)


class RestedBandit(ReactiveArms):
    """Arms whose means move only when they are played.

    After n plays of its own, an arm has the mean

        `limit` + (`first` − `limit`)·exp(−n/`plays`).

    An arm rots if its limit is below its first mean, and rises if it is above. One that is not
    played stays as it is. The regret is against the best arm as the learner has left them, so it
    does not count what a learner loses by never raising an arm: measure the reward for that.

    Attributes:
        first: each arm's mean before it is played, [K].
        limit: the mean that each arm approaches as it is played, [K].
        plays: how many plays it takes an arm to go 63% of the way.

    >>> env = RestedBandit(1000, first=[1.0, 0.5], limit=[0.0, 0.5], plays=100)
    >>> env.dim, round(env.path_length, 3)
    (2, 1.0)
    """

    first: Any = setting(VECTOR)
    limit: Any = setting(VECTOR)
    plays: Scalar = setting(POSITIVE)

    def check(self) -> None:
        require_same_dim("RestedBandit", limit=values_of(self.limit).shape[-1], first=self.dim)

    def init(self, key: jax.Array) -> ReactiveWorld:
        return ReactiveWorld(jnp.asarray(self.first, float), jnp.zeros(self.dim, jnp.int32))

    def react(self, key: jax.Array, world: ReactiveWorld, x: jax.Array) -> ReactiveWorld:
        plays = world.plays + (x > 0.5)
        return ReactiveWorld(
            self.limit + (self.first - self.limit) * jnp.exp(-plays / self.plays), plays
        )

    @property
    def dim(self) -> int:
        return values_of(self.first).shape[-1]

    @property
    def theta_norm(self) -> Scalar:
        return (self._largest**2).sum() ** 0.5

    @property
    def reward_bound(self) -> Scalar:
        return self._largest.max()

    @property
    def path_length(self) -> float:
        """A bound that holds whatever is played."""
        return float(-np.expm1(-self.horizon / self.plays) * abs(self.first - self.limit).sum())

    @property
    def _largest(self) -> Any:
        first, limit = abs(self.first), abs(self.limit)
        return (first + limit + abs(first - limit)) / 2  # The larger, on the host or traced.


class Adversary(ReactiveArms):
    """An adaptive adversary: each arm's mean is 1 less its share of the learner's recent plays.

    It punishes any learner that settles. The shares f start at 1/K, and after a play of x,

        f ← f + (x − f)/`memory`.

    Attributes:
        arms: K, the number of arms.
        memory: roughly how many recent rounds the shares cover.

    >>> Adversary(1000, arms=4, memory=50).dim
    4
    """

    arms: int = setting(COUNT, static=True, default=5)
    memory: Scalar = setting(AT_LEAST_ONE, default=100.0)

    reward_bound: ClassVar[float] = 1.0

    def init(self, key: jax.Array) -> ReactiveWorld:
        shares = jnp.full(self.arms, 1 / self.arms, float)
        return ReactiveWorld(1 - shares, shares)

    def react(self, key: jax.Array, world: ReactiveWorld, x: jax.Array) -> ReactiveWorld:
        shares = world.plays + (x - world.plays) / self.memory
        return ReactiveWorld(1 - shares, shares)

    @property
    def dim(self) -> int:
        return self.arms

    @property
    def theta_norm(self) -> float:
        return math.sqrt(self.arms - 1)

    @property
    def path_length(self) -> float:
        """A bound that holds whatever is played."""
        return math.sqrt(2) * (self.horizon - 1) / self.memory
