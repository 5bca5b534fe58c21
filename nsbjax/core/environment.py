"""What every bandit problem provides."""

import abc
import inspect
from typing import Any

import jax

from nsbjax.core.actions import ActionSet
from nsbjax.core.ranges import HORIZON
from nsbjax.core.settings import Settings, is_known, setting


class Environment(Settings):
    """Pure functions over a `world`, the pytree that describes one round of one seed.

    The world evolves without seeing the learner's actions, so a seed is the same problem for
    every learner. To be used with `.tuned`, an environment also declares what the formulas need,
    as attributes: `dim`, `noise_std`, `theta_norm`, `arm_norm`, `path_length` and
    `change_points` for linear learners; `domain`, `noise_std`, `loss_bound` and `segments` for
    convex ones.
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


def declared(env: Any, name: str, advice: str = "use a learner made for such a problem") -> Any:
    """What `env` declares under `name`, for a tuning formula on the host."""
    problem = inspect.unwrap(env)  # Itself, and not a view of it.
    owner = type(problem).__name__
    if not is_known(env):
        raise ValueError(
            f".tuned needs one {owner} with known values, not a grid or a traced one: "
            "tune first, outside jit"
        )
    if name in getattr(problem, "_worked_out", ()):  # The code that gave it may have changed.
        problem.check()
    value = getattr(env, name, None)
    if value is None:
        raise ValueError(
            f".tuned needs the environment's {name}, which this {owner} does not declare: "
            f"{advice}, or give its settings yourself"
        )
    return value
