"""Running a job for every grid point and seed, on an engine that suits it."""

import functools
import math
import warnings
from typing import Any, get_args

import jax
import numpy as np

from nsbjax.core.errors import require_choice
from nsbjax.core.learner import Learner
from nsbjax.core.precision import in_working_precision
from nsbjax.core.ranges import is_traced
from nsbjax.simulation import engines
from nsbjax.simulation.faults import raise_first_fault
from nsbjax.simulation.footprint import batch_for, require_room_for_results
from nsbjax.simulation.job import Agenda, Job, Outcome, arguments, grid_shape


class Launch:
    """A job that is compiled, and known to fit in memory.

    `learner` and `problem` have been checked, and `seeds` is a count.

    Attributes:
        engine: "scan" or "fused".
        shape: of the grid.
    """

    def __init__(
        self, learner: Learner, problem: Any, agenda: Agenda, seeds: int, engine: Any
    ) -> None:
        require_choice("engine", engine, get_args(engines.Engine))
        self._modules = learner, problem, in_working_precision(agenda)
        self.job, self.shape = Job.of(*self._modules), grid_shape(learner, problem)
        self.device, batch = _default_device(), (math.prod(self.shape), seeds)
        require_room_for_results(self.job, *batch, self.device)
        self.engine, self._runner = engines.choose(self.job, engine, self.device)
        if engine == "auto" and (refusal := engines.refusal(self.job, self.device)):
            _say_once(str(refusal))
        try:
            self._batch = batch_for(self.job, self.engine, self.device, *batch)
        except ValueError:
            if (engine, self.engine) != ("auto", "fused"):
                raise
            # A kernel holds a whole group of seeds, where scan can hold one.
            self.engine, self._runner = engines.choose(self.job, "scan", self.device)
            self._batch = batch_for(self.job, "scan", self.device, *batch)
            _say_once("A kernel's group of seeds does not fit in memory.")

    def run(self, seeds: Any) -> Outcome:
        """Raises `SimulationError` if an episode fails, and no transformation hides that."""
        learner, columns = self._modules[0], self._modules[2].columns(seeds)
        with engines.interruptible():
            outcome = self._runner(*arguments(*self._modules), columns, self.shape, self._batch)
            if not is_traced(outcome) and np.asarray(outcome.health.fault).any():
                raise_first_fault(outcome.health, learner.label, seeds, learner, self.job.episode)
        return outcome


@functools.cache
def _say_once(reason: str) -> None:
    message = f'This runs on the slower scan engine; engine="scan" asks for that. {reason}'
    warnings.warn(message, stacklevel=5)


def _default_device() -> Any:
    device = jax.default_device.value
    is_platform = device is None or isinstance(device, str)
    return jax.local_devices(backend=device)[0] if is_platform else device
