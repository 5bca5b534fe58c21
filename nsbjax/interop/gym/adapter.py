"""The Gymnasium class. Only `to_gymnasium` imports it, since Gymnasium is optional."""

from typing import Any

import equinox as eqx
import gymnasium
import jax
import jax.numpy as jnp
import numpy as np
from gymnasium import spaces

from nsbjax.core.actions import Arms
from nsbjax.core.domains import Ball, Box
from nsbjax.core.environment import Environment
from nsbjax.core.precision import in_working_precision
from nsbjax.core.ranges import MAX_SEED, SEED, whole, whole_numbers
from nsbjax.core.settings import validate
from nsbjax.core.sweeps import require_single
from nsbjax.core.tracing import Trace, has_overflowed, traced
from nsbjax.data.rows import draw_row
from nsbjax.simulation.faults import WORDING, Fault, SimulationError, first_of
from nsbjax.simulation.keys import KeyStream, round_key
from nsbjax.simulation.round import first_world, offer, respond


class BanditEnv(gymnasium.Env):
    """See `to_gymnasium`."""

    def __init__(self, env: Environment) -> None:
        require_single("env", env, Environment)
        validate(env)
        numbers, code = eqx.partition(in_working_precision(env), eqx.is_array)
        self._env = eqx.combine(jax.device_put(numbers), code)
        self._world: Any = None
        self._round = env.horizon  # No episode is in progress.
        self._seed = np.uint32(0)
        actions = self._env.actions(self._begin()[0])
        self.action_space, self.observation_space = _spaces(actions)

    def reset(
        self, *, seed: int | None = None, options: dict[str, Any] | None = None
    ) -> tuple[Any, dict[str, Any]]:
        super().reset(seed=None if seed is None else whole("seed", seed, SEED))
        self._seed = np.uint32(self.np_random.integers(MAX_SEED + 1) if seed is None else seed)
        self._world, observation = self._begin()
        self._play: Trace | None = None  # An episode runs the code as it is when it starts.
        self._round = 0
        return _on_host(observation), {"seed": int(self._seed)}

    def step(self, action: Any) -> tuple[Any, float, bool, bool, dict[str, Any]]:
        if self._round == self._env.horizon:
            raise gymnasium.error.ResetNeeded("no episode is in progress: call reset")
        now = self._env, self._seed, np.int32(self._round), self._world, self._checked(action)
        self._play = self._play or traced(_play, *now)
        world, observation, fault, reward, regret, x, feasible = self._play(*now)
        if fault := Fault(int(fault)):
            raise SimulationError(f"seed {self._seed}, round {self._round}: {WORDING[fault]}")
        self._world, self._round = world, self._round + 1
        info = {"regret": float(regret), "action": np.array(x), "feasible": bool(feasible)}
        return _on_host(observation), float(reward), False, self._round == self._env.horizon, info

    def _begin(self) -> tuple[Any, Any]:
        return traced(_begin, self._env, self._seed)(self._env, self._seed)

    def _checked(self, action: Any) -> np.ndarray:
        space = self.action_space
        if isinstance(space, spaces.Discrete):
            return np.array(whole("action", action, whole_numbers(0, int(space.n) - 1)), np.int32)
        point = np.asarray(action, space.dtype)
        if point.shape != space.shape or not np.isfinite(point).all():
            raise ValueError(f"action must be finite and of shape {space.shape}; got {action!r}")
        return point


def _spaces(actions: Any) -> tuple[spaces.Space, spaces.Space]:
    """Those of the actions and of the observations."""
    real: Any = jnp.result_type(float)
    if isinstance(actions, Arms):
        count, largest = len(actions.features), np.finfo(real).max / 2
        features = spaces.Box(-largest, largest, actions.features.shape, real)
        observations = spaces.Dict({"features": features, "mask": spaces.MultiBinary(count)})
        return spaces.Discrete(count), observations
    if isinstance(actions, Ball):
        high = np.full(actions.dim, actions.radius, real)
        return spaces.Box(-high, high, dtype=real), spaces.Discrete(1)
    if isinstance(actions, Box):
        low, high = np.array(actions.low, real), np.array(actions.high, real)
        return spaces.Box(low, high, dtype=real), spaces.Discrete(1)
    raise ValueError(f"to_gymnasium serves Arms, a Ball or a Box; got {type(actions).__name__}")


def _enter(env: Environment, seed: jax.Array, t: jax.Array, world: Any) -> tuple[Any, Any]:
    """The world in round `t`, and what is seen of it."""
    world, actions = offer(env, seed, t, world)
    if not isinstance(actions, Arms):
        return world, None
    features = jnp.asarray(actions.features, float)
    return world, {"features": features, "mask": actions.offered.astype(jnp.int8)}


def _on_host(observation: Any) -> Any:
    return np.int64(0) if observation is None else jax.tree.map(np.array, observation)


def _begin(env: Environment, seed: jax.Array) -> tuple[Any, Any]:
    return _enter(env, seed, jnp.int32(0), first_world(env, seed))


def _play(env: Environment, seed: jax.Array, t: jax.Array, world: Any, action: jax.Array) -> Any:
    actions: Any = env.actions(world)
    if isinstance(actions, Arms):
        feasible = actions.offered[action]
        substitute = draw_row(round_key(seed, t, KeyStream.LEARNER), actions.offered)
        x = actions.row(jnp.where(feasible, action, substitute)).astype(float)
    else:
        feasible = actions.contains(action)
        x = jnp.where(feasible, action, actions.project(action))
    reward, regret, world = respond(env, seed, t, world, x)
    # An environment has no round past its horizon, so the last one is shown again.
    following = _enter(env, seed, jnp.minimum(t + 1, env.horizon - 1), world)
    results, finite = (reward, regret, x, feasible), jnp.isfinite(reward) & jnp.isfinite(regret)
    fault = first_of({Fault.OVERFLOW: has_overflowed((following, results)), Fault.REWARD: ~finite})
    return *following, fault, *results
