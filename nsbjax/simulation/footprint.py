"""Refusing a job that will not fit in memory, before any of it is allocated."""

import functools
from typing import Any

import jax
import psutil

from nsbjax.simulation.job import Job
from nsbjax.simulation.round import start

_RESULT_COPIES = 2  # As computed, and as laid out for the user.
_STATE_COPIES = 3  # The last round's, the next one's, and what lies between.


def require_room(job: Job, points: int, seeds: int, at_once: int, device: Any) -> None:
    """`at_once` is the number of episodes whose states exist at the same time."""
    result, state = _bytes_per_episode(job)
    needed = points * seeds * result * _RESULT_COPIES + at_once * state * _STATE_COPIES
    limit = (device.memory_stats() or {}).get("bytes_limit") or psutil.virtual_memory().available
    if needed > limit:
        record = f" and record={sorted(job.record)}" if job.record else ""
        raise ValueError(
            f"seeds={seeds:,} at {points:,} grid point(s) with checkpoints={job.checkpoints:,}"
            f"{record} needs about {needed / 1e9:,.1f} GB of memory ({result:,} bytes of results "
            f"and {state:,} of state for each), and {limit / 1e9:,.1f} GB is available: "
            "ask for less, or run the seeds in batches"
        )


@functools.lru_cache(64)
def _bytes_per_episode(job: Job) -> tuple[int, int]:
    def initial(shared: Any, point: Any, seed: jax.Array) -> Any:
        return start(*job.modules(shared, point), seed)

    def size(function: Any) -> int:
        leaves = jax.tree.leaves(jax.eval_shape(function, *job.argument_types))
        return sum(leaf.size * leaf.dtype.itemsize for leaf in leaves)

    return size(job.episode), size(initial)
