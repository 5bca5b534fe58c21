"""Where a run stopped, with all that it needs to carry on."""

import functools
import math
from typing import Any

import equinox as eqx
import jax

from nsbjax.core.tracing.dependence import reached
from nsbjax.simulation.job import Job, Outcome

PROGRESS = "end", "progress"


class _Spread(eqx.Module):
    """One array of every episode. It has an axis only for what it can depend on.

    So what all seeds share, such as a clock, is still computed once for all when they carry on.
    """

    values: Any
    by_point: bool = eqx.field(static=True)
    by_seed: bool = eqx.field(static=True)

    def of_episode(self, point: Any, column: Any) -> Any:
        return self.values[(point,) * self.by_point + (column,) * self.by_seed]


class Stop(eqx.Module):
    """`progress` is every episode's, as it was at the end of a job."""

    progress: Any
    seeds: Any
    shape: tuple[int, ...] = eqx.field(static=True)  # Of the grid.

    @classmethod
    def after(cls, job: Job, outcome: Outcome, seeds: Any, shape: tuple[int, ...]) -> "Stop":
        def spread(array: Any, by_point: bool, by_seed: bool) -> _Spread:
            array = array.reshape(math.prod(shape), *array.shape[len(shape) :])
            index = tuple(slice(None) if varies else 0 for varies in (by_point, by_seed))
            return _Spread(array[index], by_point, by_seed)

        return cls(jax.tree.map(spread, outcome.kept[PROGRESS], *_dependence(job)), seeds, shape)

    def of_episode(self, point: Any, column: Any) -> Any:
        return jax.tree.map(
            lambda spread: spread.of_episode(point, column),
            self.progress,
            is_leaf=lambda node: isinstance(node, _Spread),
        )

    def without_checkpoints(self) -> "Stop":
        """So that the next stretch can have its own."""
        progress = self.progress._replace(curve=None, kept=None, checkpoint=None)
        return Stop(progress, self.seeds, self.shape)


@functools.lru_cache(64)
def _dependence(job: Job) -> list[Any]:
    """For each array of the progress, whether it depends on the grid point; and on the seed."""
    return [
        reached(lambda *given: job.episode(*given).kept[PROGRESS], job.argument_types, sources)
        for sources in ((False, True, False), (False, False, True))
    ]
