"""The front door."""

import math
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
from nsbjax.simulation.footprint import require_room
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
            is fused where the code allows it, unless the rounds are huge and the seeds few.
            Derivatives always come from scan.
        record: what else to keep: any of "actions", "losses", "states" and "diagnostics".

    Raises:
        ValueError: an argument is out of its range, or the results would not fit in memory.
        CannotFuseError: `engine="fused"` cannot compile the code. It names the operation and line.
        SimulationError: a value is not finite or an action is infeasible. Under a transformation
            nothing is raised, and that seed's regret is NaN from then on.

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
    require_room(job, points, seed_count, at_once=1, device=device)
    numbers = seed_numbers(seeds)
    name, runner = engines.choose(job, engine, device, points * seed_count)
    require_room(
        job, points, seed_count, engines.at_once(name, device, points * seed_count), device
    )

    with engines.interruptible():
        outcome = runner(*arguments(learner, env), numbers, shape)
    if not is_traced(outcome):
        raise_first_fault(outcome.health, learner.label, numbers, learner, job.episode)
    rounds = jnp.asarray(checkpoint_rounds(env.horizon, job.checkpoints))
    return Run(outcome.regret, rounds, name, **outcome.recorded)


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
