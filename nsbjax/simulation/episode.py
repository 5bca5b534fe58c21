"""A stretch of one seed's rounds, and what is kept of them."""

from typing import Any, NamedTuple

import equinox as eqx
import jax
import jax.numpy as jnp

from nsbjax.core.actions import Arms
from nsbjax.core.environment import Environment
from nsbjax.core.learner import Learner
from nsbjax.core.settings import within_ranges
from nsbjax.core.tracing import in_package
from nsbjax.numerics.compensated import Kahan
from nsbjax.simulation.faults import Fault, Health
from nsbjax.simulation.job import Agenda, Outcome
from nsbjax.simulation.measures import Each, Measure
from nsbjax.simulation.round import Round, offer, play, start
from nsbjax.simulation.stops import PROGRESS, Stop

Name = tuple[str, str]
"""A measure's kind, "record" or "measure", and its name."""


class Progress(NamedTuple):
    t: jax.Array
    world: Any
    state: Any
    total: Kahan  # The regret.
    health: Health
    tallies: dict[Name, Any]
    curve: jax.Array  # The regret at each checkpoint,
    kept: dict[Name, Any]  # and the measures there.
    checkpoint: jax.Array  # The next one to be reached.
    arms: Any = ()  # At the end, a digest of the arms if they are fixed.


class Episode(Agenda):
    """Plays from the start, or from `resumed`, until `stop` rounds have been played in all.

    Attributes:
        checkpoints: numbers of rounds, in order. The last is not before `stop`.
        length: how many rounds that is, or None if one compilation is to serve any number.
        keeps: any of "states", and "progress", from which to carry on.
        ends_at_checkpoint: false if the last of `checkpoints` is only where it stops.
    """

    checkpoints: Any
    stop: Any
    measures: dict[Name, Measure] = eqx.field(default_factory=dict)
    resumed: Stop | None = None
    keeps: frozenset[str] = eqx.field(static=True, default=frozenset())
    ends_at_checkpoint: Any = True

    def play(self, learner: Learner, env: Environment, point: Any, column: Any) -> Outcome:
        seed = column if self.resumed is None else self.resumed.seeds[column]

        def played_from(t: jax.Array, world: Any, state: Any) -> tuple[Round, Any]:
            return play(learner, env, seed, t, offer(env, seed, t, world), state)

        def step(now: Progress, _: None = None) -> tuple[Progress, dict[Name, Any]]:
            now = now._replace(health=now.health.before(now.t, now.state))
            return self._after(now, *played_from(now.t, now.world, now.state))

        first = self._first(learner, env, seed, played_from)
        if self.resumed is not None:
            first = _carried_on(env, first, self.resumed, point, column)
        if self.length is None:
            last = jax.lax.while_loop(
                lambda now: now.t < self.stop, lambda now: step(now)[0], first
            )
            each: dict[Name, Any] = {}
        else:
            last, each = jax.lax.scan(step, first, length=self.length)

        health = last.health.searched(last.state)
        curve = last.curve.at[-1].set(jnp.where(health.sound, last.curve[-1], jnp.nan))
        kept = last.kept | each
        if "states" in self.keeps:
            kept["end", "states"] = last.state
        if "progress" in self.keeps:
            kept[PROGRESS] = last._replace(health=health, arms=_digest(env, last.world))
        return Outcome(curve, health, kept)

    def _first(self, learner: Learner, env: Environment, seed: Any, played_from: Any) -> Progress:
        (world, state), zero = start(learner, env, seed), jnp.int32(0)
        reduced = {name: m for name, m in self.measures.items() if not isinstance(m, Each)}

        def tallied() -> Any:
            played = played_from(zero, world, state)[0]
            tallies = {name: m._start(m._value(played)) for name, m in reduced.items()}
            return tallies, self._measured(reduced, tallies, played, jnp.bool(True))[1]

        tallies, values = jax.eval_shape(tallied) if reduced else ({}, {})
        count = len(self.checkpoints)
        return Progress(
            t=zero,
            world=world,
            state=state,
            total=Kahan.of(jnp.zeros(())),
            health=Health.start(within_ranges((learner, env))),
            tallies=jax.tree.map(jnp.zeros_like, tallies),
            curve=jnp.zeros(count),
            kept=jax.tree.map(lambda value: jnp.zeros((count, *value.shape), value.dtype), values),
            checkpoint=zero,
        )

    def _after(self, now: Progress, played: Round, world: Any) -> tuple[Progress, dict[Name, Any]]:
        total, reached = now.total.add(played.regret), now.t + 1 == self.checkpoints[now.checkpoint]
        tallies, values = self._measured(self.measures, now.tallies, played, reached)
        asked = reached & (self.ends_at_checkpoint | (now.checkpoint < len(self.checkpoints) - 1))
        tallies = {name: self.measures[name]._past(tallies[name], asked) for name in tallies}
        health = now.health.after(played, total.total, (world, values))

        def hidden_if_failed(value: jax.Array) -> jax.Array:
            is_float = jnp.issubdtype(value.dtype, jnp.floating)
            return jnp.where(health.sound, value, jnp.nan) if is_float else value

        def written(buffer: jax.Array, value: jax.Array) -> jax.Array:
            # Overwriting the next checkpoint in every round keeps this one loop with no branch.
            return jax.lax.dynamic_update_index_in_dim(buffer, value, now.checkpoint, 0)

        for name in (name for name, measure in self.measures.items() if measure._hides_failures):
            values[name] = jax.tree.map(hidden_if_failed, values[name])
        kept = jax.tree.map(written, now.kept, {name: values.pop(name) for name in now.kept})
        curve, checkpoint = (
            written(now.curve, hidden_if_failed(total.total)),
            now.checkpoint + reached,
        )
        after = Progress(
            now.t + 1, world, played.state, total, health, tallies, curve, kept, checkpoint
        )
        return after, values

    @staticmethod
    def _measured(
        measures: Any, tallies: Any, played: Round, reached: jax.Array
    ) -> tuple[Any, Any]:
        steps = {name: m._step(tallies.get(name), played, reached) for name, m in measures.items()}
        return {name: steps[name][0] for name in tallies}, {name: steps[name][1] for name in steps}


def _carried_on(env: Environment, fresh: Progress, stop: Stop, point: Any, column: Any) -> Progress:
    """What `stop` lacks starts afresh: its checkpoints, say, or the tally of a new measure."""
    saved: Any = stop.of_episode(point, column)
    for name, whose in (("state", "learner"), ("world", "environment")):
        if _shapes(getattr(saved, name)) != _shapes(getattr(fresh, name)):
            raise ValueError(
                f"resume: this {whose}'s {name} has other shapes than that of the run which "
                "stopped. One that is sized by a horizon or a window must keep that size, so make "
                "it for the longest run from the start"
            )
    tallies = {
        name: saved.tallies[name] if _shapes(saved.tallies.get(name)) == _shapes(new) else new
        for name, new in fresh.tallies.items()
    }
    fault = jnp.where(saved.health.sound, fresh.health.fault, saved.health.fault)
    same_arms = saved.arms == _digest(env, saved.world)
    fault = jnp.where(same_arms, fault, int(Fault.ARMS))
    saved = saved._replace(
        world=env._resumed(saved.world),
        arms=(),
        tallies=tallies,
        health=saved.health._replace(fault=fault),
    )
    return fresh._replace(**{name: old for name, old in saved._asdict().items() if old is not None})


def _digest(env: Environment, world: Any) -> jax.Array:
    """A learner or a world may keep what it has worked out from fixed arms."""
    arms = env.actions(world)
    if type(arms) is not Arms or not (
        arms.fixed or (in_package(type(env)) and env._has_fixed_rows)
    ):
        return jnp.uint32(0)
    numbers = jnp.append(jnp.asarray(arms.features, jnp.float32), arms.offered.astype(jnp.float32))
    words = jax.lax.bitcast_convert_type(numbers, jnp.uint32)
    return jnp.sum(
        (words ^ (words >> 16)) * (2 * jnp.arange(len(words), dtype=jnp.uint32) + 1),
        dtype=jnp.uint32,
    )


def _shapes(tree: Any) -> Any:
    return jax.tree.structure(tree), list(map(jnp.shape, jax.tree.leaves(tree)))
