"""A stretch of one seed's rounds."""

from typing import Any

import equinox as eqx
import jax
import jax.numpy as jnp
import numpy as np

from nsbjax.core.environment import Environment
from nsbjax.core.learner import Learner
from nsbjax.core.settings import within_ranges
from nsbjax.numerics.trees import entry
from nsbjax.simulation.faults import Health
from nsbjax.simulation.job import Agenda, Outcome
from nsbjax.simulation.measures import Measure
from nsbjax.simulation.round import Round, offer, play, start
from nsbjax.simulation.stops import PROGRESS, Progress, Stop, stopped
from nsbjax.simulation.tallies import Name, blank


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

    def columns(self, seeds: Any) -> Any:
        """One that carries on is given its place among the stop's seeds."""
        return seeds if self.resumed is None else np.arange(len(seeds), dtype=np.uint32)

    def play(self, learner: Learner, env: Environment, point: Any, column: Any) -> Outcome:
        seed = column if self.resumed is None else self.resumed.seeds[column]
        sealed, zero = env._sealed(), jnp.int32(0)

        def round_from(t: jax.Array, world: Any, state: Any) -> tuple[Round, Any]:
            offered = self._offer(sealed, seed, t, world)
            played, world = play(learner, sealed, seed, t, offered, state)
            return played._replace(env=env), world  # A measure may change the world's copy.

        def step(now: Progress, _: None = None) -> tuple[Progress, dict[Name, Any]]:
            now = now._replace(health=now.health.before(now.t, now.state))
            return self._after(now, *round_from(now.t, now.world, now.state))

        begun, health = start(learner, sealed, seed), Health.start(within_ranges((learner, env)))
        sums = blank(self.measures, len(self.checkpoints), lambda: round_from(zero, *begun)[0])
        first = Progress(zero, *begun, health, *sums)
        if self.resumed is not None:
            first = self.resumed.carried_on(first, sealed, point, column)
        if self.length is None:
            last = jax.lax.while_loop(lambda at: at.t < self.stop, lambda at: step(at)[0], first)
            return self._outcome(sealed, last, {})
        return self._outcome(sealed, *jax.lax.scan(step, first, length=self.length))

    def _offer(self, env: Environment, seed: Any, t: jax.Array, world: Any) -> tuple[Any, Any]:
        return offer(env, seed, t, world)

    def _after(self, now: Progress, played: Round, world: Any) -> tuple[Progress, dict[Name, Any]]:
        """And the values of the measures that keep every round."""
        t, coming = now.t + 1, now.curves.filled
        reached = t == entry(self.checkpoints, coming)
        asked = reached & (self.ends_at_checkpoint | (coming < len(self.checkpoints) - 1))
        tallies, values = now.tallies.after(self.measures, played, reached, asked)
        health = now.health.after(played, tallies.regret.total, (world, values))
        values |= {k: health.hiding(values[k]) for k in values if self.measures[k]._hides_failures}
        curves = now.curves.after(health.hiding(tallies.regret.total), values, reached)
        each = {name: values[name] for name in values if name not in curves.measures}
        return Progress(t, world, played.state, health, tallies, curves), each

    def _outcome(self, env: Environment, last: Progress, each: dict[Name, Any]) -> Outcome:
        health, (regret, kept, _) = last.health.searched(last.state), last.curves
        kept = kept | each
        if "states" in self.keeps:
            kept["end", "states"] = last.state
        if "progress" in self.keeps:
            kept[PROGRESS] = stopped(env, last._replace(health=health))
        return Outcome(regret.at[-1].set(health.hiding(regret[-1])), health, kept)
