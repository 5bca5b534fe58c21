"""Adding up the regret and the measures, and keeping them at the checkpoints."""

from collections.abc import Callable
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp

from nsbjax.numerics.compensated import Kahan
from nsbjax.numerics.trees import change_if, with_entry
from nsbjax.simulation.measures import Each, Measure
from nsbjax.simulation.round import Round

Name = tuple[str, str]
"""A measure's kind, "record" or "measure", and its name."""


class Tallies(NamedTuple):
    regret: Kahan
    running: dict[Name, Any]  # Of the measures that are kept at the checkpoints.

    def after(
        self, measures: dict[Name, Measure], played: Round, reached: Any, asked: Any
    ) -> tuple["Tallies", dict[Name, Any]]:
        """And each measure's value. A checkpoint that nobody `asked` for ends no mean."""
        running, values = {}, {}
        for name, measure in measures.items():
            tally, values[name] = measure._step(self.running.get(name), played, reached)
            if name in self.running:
                running[name] = measure._past(tally, asked)
        return Tallies(self.regret.add(played.regret), running), values


class Curves(NamedTuple):
    regret: jax.Array  # At each checkpoint,
    measures: dict[Name, Any]  # as are these.
    filled: jax.Array  # How many have been reached.

    def after(self, regret: jax.Array, values: dict[Name, Any], reached: Any) -> "Curves":
        def written(curves: Any) -> Any:
            now = regret, {name: values[name] for name in self.measures}
            return with_entry(curves, self.filled, now)

        # For XLA, overwriting the next checkpoint in every round is quicker than a branch.
        regrets, measures = jax.lax.platform_dependent(
            (self.regret, self.measures),
            default=written,
            fused=lambda curves: change_if(reached, written, curves),
        )
        return Curves(regrets, measures, self.filled + reached)


def blank(
    measures: dict[Name, Measure], count: int, first: Callable[[], Round]
) -> tuple[Tallies, Curves]:
    """For so many checkpoints. The `first` round is only traced, for the measures' shapes."""
    reduced = {name: m for name, m in measures.items() if not isinstance(m, Each)}
    nothing = Tallies(Kahan.of(jnp.zeros(())), {})

    def tallied() -> Any:
        played, yes = first(), jnp.bool(True)
        running = {name: m._start(m._value(played)) for name, m in reduced.items()}
        return nothing._replace(running=running).after(reduced, played, yes, yes)

    tallies, values = jax.eval_shape(tallied) if reduced else (nothing, {})
    kept = jax.tree.map(lambda value: jnp.zeros((count, *value.shape), value.dtype), values)
    return jax.tree.map(jnp.zeros_like, tallies), Curves(jnp.zeros(count), kept, jnp.int32(0))
