"""All the rounds of one seed, and what is kept of them."""

from typing import Any, Literal, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np

from nsbjax.core.environment import Environment
from nsbjax.core.learner import Learner
from nsbjax.core.settings import within_ranges
from nsbjax.numerics.compensated import Kahan
from nsbjax.simulation.faults import Health
from nsbjax.simulation.round import play, start

Record = Literal["actions", "losses", "states", "diagnostics"]


class Outcome(NamedTuple):
    regret: jax.Array
    health: Health
    recorded: dict[str, Any]


class _Progress(NamedTuple):
    t: jax.Array
    world: Any
    state: Any
    total: Kahan
    health: Health
    curve: jax.Array
    checkpoint: jax.Array  # The next one to be reached.


def checkpoint_rounds(horizon: int, checkpoints: int) -> np.ndarray:
    """Evenly spaced numbers of rounds, of which the last is the horizon."""
    return (-(-np.arange(1, checkpoints + 1, dtype=np.int64) * horizon // checkpoints)).astype("i4")


def run_episode(
    learner: Learner, env: Environment, seed: jax.Array, checkpoints: int, record: frozenset[Record]
) -> Outcome:
    rounds = jnp.asarray(checkpoint_rounds(env.horizon, checkpoints))

    def step(now: _Progress, _: None) -> tuple[_Progress, dict[str, Any]]:
        played = play(learner, env, seed, now.t, now.world, now.state)
        total = now.total.add(played.regret)
        health = now.health.after(played, total.total, now.t)
        # Overwriting the next checkpoint in every round keeps this one loop of a fixed length.
        shown = jnp.where(health.sound, total.total, jnp.nan)
        curve = jax.lax.dynamic_update_index_in_dim(now.curve, shown, now.checkpoint, 0)
        checkpoint = now.checkpoint + (now.t + 1 == rounds[now.checkpoint])

        kept: dict[str, Any] = {}
        if "actions" in record:
            kept["actions"] = played.x
        if "losses" in record:
            kept["losses"] = jnp.where(
                health.sound, -env.mean_reward(played.world, played.x), jnp.nan
            )
        if "diagnostics" in record:
            kept["diagnostics"] = learner.diagnostics(played.state)
        return _Progress(
            now.t + 1, played.world, played.state, total, health, curve, checkpoint
        ), kept

    world, state = start(learner, env, seed)
    first = _Progress(
        t=jnp.int32(0),
        world=world,
        state=state,
        total=Kahan.of(jnp.zeros(())),
        health=Health.start(within_ranges((learner, env))),
        curve=jnp.zeros(checkpoints),
        checkpoint=jnp.int32(0),
    )
    last, recorded = jax.lax.scan(step, first, length=env.horizon)
    if "states" in record:
        recorded["states"] = last.state
    health = last.health.at_the_end(last.state)
    curve = last.curve.at[-1].set(jnp.where(health.sound, last.total.total, jnp.nan))
    return Outcome(curve, health, recorded)
