"""What `simulate` returns."""

from typing import TYPE_CHECKING, Any

import equinox as eqx
import jax
import jax.numpy as jnp
import numpy as np

from nsbjax.simulation.episode import Episode
from nsbjax.simulation.job import Outcome
from nsbjax.simulation.labelling import Axes, labelled, summary
from nsbjax.simulation.measures import Each
from nsbjax.simulation.stops import Stop

if TYPE_CHECKING:
    import xarray as xr


class Run(eqx.Module):
    """A pytree of results. With a grid, all arrays but `rounds` have its axes in front.

    Attributes:
        regret: [seeds, checkpoints], the cumulative dynamic pseudo-regret.
        rounds: [checkpoints], how many rounds had been played at each.
        engine: "scan" or "fused", as chosen when the call was traced.
        actions: [seeds, T, d], if recorded.
        losses: [seeds, T], if recorded: the mean loss (minus the mean reward) of each action.
        states: the learner's final states, with the axis [seeds] in front, if recorded.
        diagnostics: the learner's `diagnostics`, with the axes [seeds, T] in front, if recorded.
        measures: each one's values by its name, [seeds, checkpoints, ...].
        played: the number of rounds played in all, those before a `resume` included.
        stop: what `resume` needs, if the run was given `until`.
        seeds: [seeds], their numbers.
        axes: for each axis of the grid, the settings that move along it and their values.
    """

    regret: jax.Array
    rounds: jax.Array
    engine: str = eqx.field(static=True)
    actions: Any = None
    losses: Any = None
    states: Any = None
    diagnostics: Any = None
    measures: dict[str, Any] = eqx.field(default_factory=dict)
    played: int = eqx.field(static=True, default=0)
    stop: Stop | None = None
    seeds: Any = None
    axes: Axes = eqx.field(default_factory=list)

    @classmethod
    def of(cls, outcome: Outcome, episode: Episode, rounds: np.ndarray, **rest: Any) -> "Run":
        """`rounds` are the episode's checkpoints, perhaps without the last."""

        def asked_for(values: jax.Array) -> jax.Array:
            if len(rounds) == len(episode.checkpoints):
                return values
            return jax.lax.slice_in_dim(values, 0, len(rounds), axis=outcome.regret.ndim - 1)

        kept: dict[str, Any] = {"measures": {}, "states": outcome.kept.get(("end", "states"))}
        for (kind, name), measure in episode.measures.items():
            values = outcome.kept[kind, name]
            values = values if isinstance(measure, Each) else jax.tree.map(asked_for, values)
            (kept if kind == "record" else kept["measures"])[name] = values
        regret = asked_for(outcome.regret)
        return cls(regret, jnp.asarray(rounds), played=episode.stop, **kept, **rest)

    def to_xarray(self) -> "xr.Dataset":
        """The regret, the measures and the records, with the grid's axes named after its settings.

        `round` is the checkpoints, and `t` counts every round from 0. Final states are left out.
        """
        return labelled(self)

    def __repr__(self) -> str:
        return summary(self) or eqx.tree_pformat(self)

    @property
    def mean_losses(self) -> jax.Array:
        """The expected loss in each round, [T], estimated by the mean of `losses` over seeds."""
        if self.losses is None:
            raise ValueError('mean_losses needs simulate(..., record="losses")')
        return self.losses.mean(axis=-2)
