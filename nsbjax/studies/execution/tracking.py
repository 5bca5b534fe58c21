"""Seed 0's estimate beside the truth, at a fixed number of rounds whatever the horizon."""

import functools
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np

from nsbjax.compiler.devices import host_device
from nsbjax.core.actions import ConvexSet
from nsbjax.core.environment import Environment
from nsbjax.core.learner import Learner
from nsbjax.core.tracing import traced
from nsbjax.environments.paths import Path
from nsbjax.simulation.episode import checkpoint_rounds
from nsbjax.simulation.grid import at_point, axes_of
from nsbjax.simulation.round import Stream, round_key, start
from nsbjax.simulation.simulate import simulate
from nsbjax.studies.definition.user_code import explained
from nsbjax.studies.execution.series import Series

_SAMPLES = 500
_COMPONENTS = 3
_NO_TRUTH = "the environment needs a vector theta in its world, or a path, to show as the truth"


class Track(NamedTuple):
    rounds: np.ndarray  # [samples]
    truth: np.ndarray  # [samples, components]
    estimate: np.ndarray


def tracks_of(reports: list[Series]) -> list[Track | str]:
    """Each one's track, or the reason why it has none."""
    truths: dict[int, jax.Array | None] = {}

    def track(series: Series) -> Track | str:
        env = series.part.env
        try:
            if id(env) not in truths:
                rounds = _rounds(env)
                truths[id(env)] = traced(_truth, env, rounds)(env, rounds)
            return _track(series, truths[id(env)])
        except Exception as error:  # The study never ran `diagnostics`, which may raise anything.
            return f"recording the estimate failed with {explained(error)}"

    with jax.default_device(host_device()):  # One seed cannot fill a GPU.
        return list(map(track, reports))


def _rounds(env: Environment) -> np.ndarray:
    return checkpoint_rounds(env.horizon, min(_SAMPLES, env.horizon))


def _track(series: Series, truth: jax.Array | None) -> Track | str:
    learner, env = at_point(series.learner, [0] * len(axes_of(series.learner))), series.part.env
    if truth is None or truth.ndim != 2:
        return _NO_TRUTH
    if (shape := _estimate_shape(learner, env)) != truth.shape[1:]:
        return (
            f'diagnostics(state) must return {{"estimate": an array of shape {truth.shape[1:]}}}'
            + ("" if shape is None else f", not of shape {shape}")
        )
    rounds = _rounds(env)
    run = simulate(_Sampled(learner, rounds), env, seeds=1, checkpoints=1, record="states")
    return Track(rounds, np.asarray(truth)[:, :_COMPONENTS], np.asarray(run.states.samples[0]))


def _estimate_shape(learner: Learner, env: Environment) -> tuple[int, ...] | None:
    def first() -> Any:
        world, state = start(learner, env, jnp.uint32(0))
        actions = env.actions(world)
        return _estimate(learner, state, actions, jnp.zeros(actions.dim))

    return getattr(jax.eval_shape(first), "shape", None)


def _estimate(learner: Learner, state: Any, actions: Any, mean_action: jax.Array) -> Any:
    """On a convex problem the actions themselves seek the optimum."""
    otherwise = mean_action if isinstance(actions, ConvexSet) else None
    return learner.diagnostics(state).get("estimate", otherwise)


class _SampledState(NamedTuple):
    inner: Any
    samples: jax.Array  # [samples, components]
    t: jax.Array
    sample: jax.Array  # The next one to be reached.
    total: jax.Array  # Of the actions since the last one,
    played: jax.Array  # and their number.


class _Sampled(Learner):
    """Plays as `learner` does, and keeps its estimate after each of `rounds`."""

    learner: Learner
    rounds: Any

    @property
    def label(self) -> str:
        return self.learner.label

    def init(self, actions: Any) -> _SampledState:
        zero, samples = jnp.int32(0), jnp.zeros((len(self.rounds), min(actions.dim, _COMPONENTS)))
        inner = self.learner.init(actions)
        return _SampledState(inner, samples, zero, zero, jnp.zeros(actions.dim), zero)

    def act(self, key: jax.Array, state: Any, actions: Any) -> tuple[jax.Array, _SampledState]:
        x, inner = self.learner.act(key, state.inner, actions)
        return x, state._replace(inner=inner)

    def update(self, state: Any, actions: Any, x: jax.Array, reward: jax.Array) -> _SampledState:
        inner = self.learner.update(state.inner, actions, x, reward)
        t, total, count = state.t + 1, state.total + x, state.played + 1
        estimate = _estimate(self.learner, inner, actions, total / count)[:_COMPONENTS]
        samples = state.samples.at[state.sample].set(estimate)
        reached = t == self.rounds[state.sample]
        restarted = (jnp.where(reached, 0, value) for value in (total, count))
        return _SampledState(inner, samples, t, state.sample + reached, *restarted)


def _truth(env: Environment, rounds: Any) -> jax.Array | None:
    """The world's `theta`, or else the environment's `path`, in each of `rounds`."""
    key = functools.partial(round_key, jnp.uint32(0))

    def step(t: jax.Array, world: Any) -> Any:
        return env.advance(key(t, Stream.DRIFT), world, t)

    def stretch(world: Any, ends: jax.Array) -> tuple[Any, jax.Array]:
        world = jax.lax.fori_loop(ends[0], ends[1], step, world)
        return world, world.theta

    world = env.init(key(0, Stream.START))
    if hasattr(world, "theta"):
        ends = jnp.stack([jnp.append(0, rounds[:-1]), rounds], axis=1).astype(jnp.int32)
        return jax.lax.scan(stretch, world, ends)[1]
    path = getattr(env, "path", None)
    return jax.vmap(path.at)(rounds - 1) if isinstance(path, Path) else None
