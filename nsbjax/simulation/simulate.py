"""The front door."""

import functools
import math
import warnings
from collections.abc import Iterable, Sequence
from typing import Any, get_args

import jax
import jax.numpy as jnp

from nsbjax.core.environment import Environment
from nsbjax.core.learner import Learner
from nsbjax.core.ranges import COUNT, is_traced, require
from nsbjax.simulation import engines
from nsbjax.simulation.episode import Record, checkpoint_rounds
from nsbjax.simulation.faults import raise_first_fault
from nsbjax.simulation.footprint import batch_for, require_room_for_results
from nsbjax.simulation.job import Job, arguments, grid_shape
from nsbjax.simulation.problem import checked
from nsbjax.simulation.run import Run
from nsbjax.simulation.seeds import count_seeds, seed_numbers


def simulate(
    learner: Learner,
    env: Environment,
    *,
    seeds: int | Sequence[int] | jax.Array,
    checkpoints: int = 200,
    engine: engines.Engine = "auto",
    record: Record | Iterable[Record] = (),
) -> Run:
    """Play `learner` against `env` once for each seed. It works under `jit`, `vmap` and `grad`.

    Args:
        learner: a learner, or a `grid` of one.
        env: an environment, or a `grid` of one.
        seeds: a count n, for the seeds 0 to n − 1, or the seeds' numbers, each below 2³². A seed
            is the same world (arms, drift and noise) for every learner, engine and batch.
        checkpoints: at how many evenly spaced rounds to report the regret; at most at every round.
        engine: "fused" compiles the episode into one kernel, and "scan" leaves it to XLA. "auto"
            is fused where the code allows it, unless the rounds are huge and the seeds few. If
            the code cannot be fused, a warning says why, once. Derivatives always come from scan.
        record: what else to keep: any of "actions", "losses", "states" and "diagnostics".

    Raises:
        ValueError: an argument is out of its range, the code is not pure, or the run would not
            fit in memory even in batches.
        CannotFuseError: `engine="fused"` cannot compile the code. It names the operation and line.
        SimulationError: a value is not finite, an integer overflows or an action is infeasible.
            Under a transformation nothing is raised, and that seed's regret is NaN from then on.

    >>> import nsbjax as nsb
    >>> env = nsb.scenarios.gradual(horizon=1000)
    >>> run = nsb.simulate(nsb.RestartUCB.tuned(env), env, seeds=32, checkpoints=4)
    >>> run.regret.shape, run.rounds.tolist()
    ((32, 4), [250, 500, 750, 1000])
    """
    if engine not in get_args(engines.Engine):
        raise ValueError(f"engine must be 'auto', 'scan' or 'fused'; got {engine!r}")
    require("checkpoints", checkpoints, COUNT)
    seed_count = count_seeds(seeds)
    learner, env = checked(learner, env)
    job = Job.of(learner, env, min(int(checkpoints), env.horizon), _records(record))

    shape, device = grid_shape(learner, env), _default_device()
    points = math.prod(shape)
    require_room_for_results(job, points, seed_count, device)
    numbers = seed_numbers(seeds)
    name, runner, batch = _engine_that_fits(job, engine, device, points, seed_count)

    with engines.interruptible():
        outcome = runner(*arguments(learner, env), numbers, shape, batch)
    if not is_traced(outcome):
        raise_first_fault(outcome.health, learner.label, numbers, learner, job.episode)
    rounds = jnp.asarray(checkpoint_rounds(env.horizon, job.checkpoints))
    return Run(outcome.regret, rounds, name, **outcome.recorded)


def _engine_that_fits(
    job: Job, engine: engines.Engine, device: Any, points: int, seeds: int
) -> tuple[str, engines.Runner, engines.Batch]:
    name, runner = engines.choose(job, engine, device, points * seeds)
    try:
        batch = batch_for(job, name, device, points, seeds)
    except ValueError:
        if (engine, name) != ("auto", "fused"):
            raise
        # A kernel holds a whole group of seeds, where scan can hold one.
        on_scan = _engine_that_fits(job, "scan", device, points, seeds)
        _say_once("A kernel's group of seeds does not fit in memory.")
        return on_scan
    if engine == "auto" and (refusal := engines.refusal(job, device)):
        _say_once(str(refusal))
    return name, runner, batch


@functools.cache
def _say_once(reason: str) -> None:
    message = f'This runs on the slower scan engine; engine="scan" asks for that. {reason}'
    warnings.warn(message, stacklevel=4)


def _records(record: Any) -> frozenset[Record]:
    names = (
        [record] if isinstance(record, str) or not isinstance(record, Iterable) else list(record)
    )
    for name in names:
        if name not in get_args(Record):
            raise ValueError(f"record must be any of {', '.join(get_args(Record))}; got {name!r}")
    return frozenset(names)  # type: ignore[arg-type]


def _default_device() -> Any:
    device = jax.default_device.value
    return (
        jax.local_devices(backend=device)[0]
        if device is None or isinstance(device, str)
        else device
    )
