"""Where a run stopped, and carrying on from there."""

import functools
import math
from typing import Any, NamedTuple

import equinox as eqx
import jax
import jax.numpy as jnp

from nsbjax.core.actions import Arms
from nsbjax.core.environment import Environment
from nsbjax.core.tracing.dependence import reached
from nsbjax.simulation.faults import Fault, Health
from nsbjax.simulation.job import Job, Outcome
from nsbjax.simulation.launch import Launch
from nsbjax.simulation.round import marked
from nsbjax.simulation.tallies import Curves, Tallies

PROGRESS = "end", "progress"


class Progress(NamedTuple):
    """All that an episode carries from round to round."""

    t: jax.Array
    world: Any
    state: Any
    health: Health
    tallies: Tallies
    curves: Curves
    arms: Any = ()  # Once stopped, a digest of the arms if they are fixed.


def stopped(env: Environment, progress: Progress) -> Progress:
    return progress._replace(arms=_digest(env, progress.world))


class _Spread(eqx.Module):
    """One array of every episode. It has an axis only for what it can depend on.

    So what all seeds share, such as a clock, is still computed once for all when they carry on.
    """

    values: Any
    by_point: bool = eqx.field(static=True)
    by_seed: bool = eqx.field(static=True)


class Stop(eqx.Module):
    """`progress` is every episode's, as it was at the end of a job."""

    progress: Any
    seeds: Any
    shape: tuple[int, ...] = eqx.field(static=True)  # Of the grid.

    @classmethod
    def after(cls, launch: Launch, outcome: Outcome, seeds: Any) -> "Stop":
        def spread(array: Any, by_point: bool, by_seed: bool) -> _Spread:
            array = array.reshape(math.prod(launch.shape), *array.shape[len(launch.shape) :])
            index = tuple(slice(None) if varies else 0 for varies in (by_point, by_seed))
            return _Spread(array[index], by_point, by_seed)

        progress = jax.tree.map(spread, outcome.kept[PROGRESS], *_dependence(launch.job))
        return cls(progress, seeds, launch.shape)

    def without_checkpoints(self) -> "Stop":
        """So that the next stretch can have its own."""
        return Stop(self.progress._replace(curves=None), self.seeds, self.shape)

    def carried_on(self, fresh: Progress, env: Environment, point: Any, column: Any) -> Progress:
        """One episode's. What it lacks is `fresh`: its checkpoints, or a new measure's tally."""
        saved: Progress = jax.tree.map(
            lambda all_: all_.values[(point,) * all_.by_point + (column,) * all_.by_seed],
            self.progress,
            is_leaf=lambda node: isinstance(node, _Spread),
        )
        parts = {
            "learner's state": (saved.state, fresh.state),
            "environment's world": map(env._without_findings, (saved.world, fresh.world)),
        }
        for name, (before, now) in parts.items():
            if _shapes(before) != _shapes(now):
                raise ValueError(
                    f"resume: this {name} has other shapes than that of the run which "
                    "stopped. One that is sized by a horizon or a window must keep that size, so "
                    "make it for the longest run from the start"
                )
        old = saved.tallies.running
        running = {
            name: old[name] if _shapes(old.get(name)) == _shapes(new) else new
            for name, new in fresh.tallies.running.items()
        }
        fault = jnp.where(saved.health.sound, fresh.health.fault, saved.health.fault)
        fault = jnp.where(saved.arms == _digest(env, saved.world), fault, int(Fault.ARMS))
        health, tallies = saved.health._replace(fault=fault), Tallies(saved.tallies.regret, running)
        world = env._resumed(saved.world)
        return Progress(saved.t, world, saved.state, health, tallies, saved.curves or fresh.curves)


@functools.lru_cache(64)
def _dependence(job: Job) -> list[Any]:
    """For each array of the progress, whether it depends on the grid point; and on the seed."""
    return [
        reached(lambda *given: job.episode(*given).kept[PROGRESS], job.argument_types, sources)
        for sources in ((False, True, False), (False, False, True))
    ]


def _digest(env: Environment, world: Any) -> jax.Array:
    """A learner or a world may keep what it has worked out from fixed arms."""
    arms = marked(env, env.actions(world))
    if type(arms) is not Arms or not arms.fixed:
        return jnp.uint32(0)
    numbers = jnp.append(jnp.asarray(arms.features, jnp.float32), arms.offered.astype(jnp.float32))
    words = jax.lax.bitcast_convert_type(numbers, jnp.uint32)
    odd = 2 * jnp.arange(len(words), dtype=jnp.uint32) + 1
    return jnp.sum((words ^ (words >> 16)) * odd, dtype=jnp.uint32)


def _shapes(tree: Any) -> Any:
    return jax.tree.structure(tree), list(map(jnp.shape, jax.tree.leaves(tree)))
