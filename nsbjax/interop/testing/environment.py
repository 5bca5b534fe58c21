"""`check_environment`."""

import functools
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np

from nsbjax.core.actions import ActionSet
from nsbjax.core.environment import Environment
from nsbjax.core.ranges import HORIZON, whole
from nsbjax.core.sweeps import require_single
from nsbjax.interop.testing.inspection import CheckError, inspected, require_same_types
from nsbjax.interop.testing.trial import SEEDS, Trial
from nsbjax.learners.reference import UniformRandom
from nsbjax.simulation.keys import KeyStream, round_key
from nsbjax.simulation.round import first_world, offer, respond

_ADVICE = "Random play met this: every action on offer needs a finite reward and regret."


def check_environment(env: Environment, *, rounds: int = 50, require_fused: bool = False) -> str:
    """Raise `CheckError`, saying what to fix, unless `env` keeps to the protocol.

    Its methods must be pure, work under `jit` and `vmap` with its numeric fields traced, and keep
    the world's shapes and dtypes. Under random play for up to `rounds` rounds, regret must never
    be negative, regret plus mean reward must be the same for all actions, rewards must average to
    the mean reward, and the engines must agree.

    Returns:
        The fastest engine that can run it: "fused" or "scan". With `require_fused`, "scan" fails.

    >>> import nsbjax as nsb
    >>> nsb.testing.check_environment(nsb.scenarios.abrupt(100))
    'fused'
    """
    rounds = whole("rounds", rounds, HORIZON)
    require_single("env", env, Environment)
    _check_methods(env)
    trial = Trial.of(min(rounds, env.horizon))
    scanned = trial.on_scan(UniformRandom(), env, _ADVICE)
    _check_values(type(env).__name__, *_sample(env, trial.stop))
    return trial.fastest_engine(UniformRandom(), env, scanned, require_fused)


def _check_methods(env: Environment) -> None:
    name, key = type(env).__name__, jax.random.key(0)
    first = inspected(env, "init", key)
    world = inspected(env, "advance", key, first, jnp.int32(0))
    require_same_types(f"{name}.advance", "world", first, world)
    actions = inspected(env, "actions", world)
    if not isinstance(actions, ActionSet):
        raise CheckError(
            f"{name}.actions must return nsbjax.Arms, Ball or Box, or an ActionSet of your own, "
            "not bare arrays."
        )
    if type(actions).sample is ActionSet.sample:
        raise CheckError(
            f"The check plays at random, so {type(actions).__name__} needs a method "
            "sample(self, key) that returns a random action."
        )
    x = jnp.zeros(actions.dim)
    require_same_types(f"{name}.react", "world", world, inspected(env, "react", key, world, x))
    for method, keys in (("mean_reward", ()), ("reward", (key,)), ("regret", ())):
        if getattr(found := inspected(env, method, *keys, world, x), "shape", None) != ():
            raise CheckError(f"{name}.{method} must return one number; got {found}.")


def _sample(env: Environment, rounds: int) -> np.ndarray:
    """Regret, mean reward and reward, each [seeds, rounds, 2]: two random actions a world."""

    def step(seed: jax.Array, world: Any, t: jax.Array) -> Any:
        world, actions = offer(env, seed, t, world)
        keys = jax.random.split(round_key(seed, t, KeyStream.LEARNER), 4)
        pair = [actions.sample(key) for key in keys[:2]]
        regrets, means = ([of(world, x) for x in pair] for of in (env.regret, env.mean_reward))
        rewards = [env.reward(key, world, x) for key, x in zip(keys[2:], pair, strict=True)]
        return respond(env, seed, t, world, pair[0])[2], jnp.array([regrets, means, rewards], float)

    def episode(seed: jax.Array) -> jax.Array:
        clock = jnp.arange(rounds, dtype=jnp.int32)
        return jax.lax.scan(functools.partial(step, seed), first_world(env, seed), clock)[1]

    sampled = jax.jit(jax.vmap(episode))(np.arange(SEEDS, dtype=np.uint32))
    return np.moveaxis(np.asarray(sampled, np.float64), 2, 0)


def _check_values(name: str, regret: np.ndarray, mean: np.ndarray, reward: np.ndarray) -> None:
    rounding = 1e-4 * max(abs(mean).max(), abs(regret).max())
    advice = "It must be the best mean reward on offer in that round, less the action's."
    if regret.min() < -rounding:
        round_ = np.unravel_index(regret.argmin(), regret.shape)[1]
        raise CheckError(f"{name}.regret is {regret.min():.3g} in round {round_}. {advice}")
    if (spread := np.ptp(regret + mean, axis=-1).max()) > rounding:
        raise CheckError(
            f"{name}.regret plus mean_reward differs by {spread:.3g} between two actions of one "
            f"round. {advice} A loss is a negative reward."
        )
    noise = reward - mean
    # A short trial may see no rare reward at all, which says nothing of their mean.
    if reward.any() and abs(noise.mean()) > 6 * noise.std() / noise.size**0.5 + rounding:
        raise CheckError(
            f"{name}.reward is on average {noise.mean():.3g} away from mean_reward. "
            "The noise must have mean 0."
        )
