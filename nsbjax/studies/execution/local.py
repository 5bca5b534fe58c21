"""Computing chunks in this process, on all its devices."""

import functools
import time
from collections.abc import Callable, Iterator
from typing import Any, cast

import jax
import numpy as np
from jax.sharding import Mesh, PartitionSpec

from nsbjax.core.environment import Environment
from nsbjax.core.learner import Learner
from nsbjax.simulation import engines
from nsbjax.simulation.engines import Engine
from nsbjax.simulation.faults import Health, SimulationError, raise_first_fault
from nsbjax.simulation.job import arguments
from nsbjax.studies.execution.joining import compute_joined
from nsbjax.studies.execution.machines import Machine
from nsbjax.studies.execution.programs import job_of
from nsbjax.studies.execution.series import Chunk, Series
from nsbjax.studies.execution.store import Computed
from nsbjax.studies.naming import qualified

_LANES = 16  # A multiple of any processor's.


class Local:
    def machine(self) -> Machine:
        return Machine.here()

    def pin(
        self, learner: Learner, env: Environment, checkpoints: int, program: str, engine: Engine
    ) -> Engine:
        job = job_of(learner, env, checkpoints)
        return cast(Engine, engines.choose(job, engine, jax.local_devices()[0])[0])

    def compute(self, chunks: list[Chunk]) -> Iterator[tuple[Chunk, Computed]]:
        return compute_joined(chunks, engines.interruptible()(compute_chunk))


def compute_chunk(chunk: Chunk) -> Computed:
    began, (series, seeds) = time.perf_counter(), chunk
    devices = tuple(jax.local_devices())
    job = job_of(series.learner, series.env, series.checkpoints)
    runner = engines.choose(job, series.engine, devices[0])[1]
    run = _sharded(runner, devices, series.points, series.final_only)
    shared, points = arguments(series.learner, series.env)

    # On scan a seed always has the same place in the same batch, whatever else is computed.
    batch = series.layout.batch or _fused_batch(chunk, len(devices))
    start = seeds.start - (seeds.start % batch if series.layout.batch else 0)
    parts = []
    for first in range(start, seeds.stop, batch * len(devices)):
        numbers = first + np.arange(batch * len(devices))
        wanted = slice(max(seeds.start - first, 0), seeds.stop - first)
        outcome = run(shared, points, numbers.astype(np.uint32))
        regret, health = jax.tree.map(lambda a, wanted=wanted: np.asarray(a)[:, wanted], outcome)
        _require_sound(series, health, numbers[wanted])
        parts.append(regret)
    return Computed(np.concatenate(parts, axis=1), time.perf_counter() - began)


def _fused_batch(chunk: Chunk, devices: int) -> int:
    """Seeds for each device. Unpadded, a long series' last few would need another kernel."""
    multiple = _LANES if len(chunk.series.seeds) > 4 * _LANES else 1
    return -(-len(chunk.seeds) // (devices * multiple)) * multiple


@functools.lru_cache(64)
def _sharded(runner: Callable, devices: tuple[Any, ...], count: int, final_only: bool) -> Callable:
    """Each device takes an equal run of the seeds, for all `count` grid points."""

    def run(shared: Any, points: Any, seeds: jax.Array) -> tuple[jax.Array, Health]:
        outcome = runner(shared, points, seeds, (count,))
        return outcome.regret[..., -1:] if final_only else outcome.regret, outcome.health

    mapped = jax.shard_map(
        run,
        mesh=Mesh(np.array(devices), ("seeds",)),
        in_specs=(PartitionSpec(), PartitionSpec(), PartitionSpec("seeds")),
        out_specs=PartitionSpec(None, "seeds"),
        check_vma=False,
    )
    return jax.jit(mapped)


def _require_sound(series: Series, health: Any, seeds: np.ndarray) -> None:
    failed = np.flatnonzero(health.fault.any(axis=1))
    if failed.size:
        point = np.unravel_index(failed[0], [len(values) for values in series.swept.values()])
        settings = {name: v[i] for (name, v), i in zip(series.swept.items(), point, strict=True)}
        at_point = jax.tree.map(lambda array: array[failed[0]], health)
        try:
            raise_first_fault(at_point, qualified(series.label, settings), seeds, series.learner)
        except SimulationError as error:
            raise SimulationError(
                f"{error} The count is of one chunk: the study stops here."
            ) from None
