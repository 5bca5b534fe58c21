"""Noticing that a run has gone wrong, and saying where."""

import enum
import functools
import operator
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np

from nsbjax.core.learner import Learner
from nsbjax.core.precision import is_float
from nsbjax.core.settings import modules_in
from nsbjax.core.tracing import OVERFLOW_ADVICE, Trace, has_overflowed, in_package, risky_lines
from nsbjax.learners.convex.base import ConvexLearner
from nsbjax.simulation.round import Round

_MAX_ALWAYS_SEARCHED = 4  # Numbers in an array. For more, the search would outweigh the round.
_LEAST_INTERVAL = 64


class SimulationError(RuntimeError):
    """A run met a non-finite value or an infeasible action."""


class Fault(enum.IntEnum):
    NONE = 0
    SETTINGS = 1
    ACTION = 2
    INFEASIBLE = 3
    REWARD = 4
    STATE = 5
    OVERFLOW = 6
    ARMS = 7


WORDING = {
    Fault.SETTINGS: "a setting is out of its range",
    Fault.ACTION: "its action is not finite (NaN or infinite)",
    Fault.INFEASIBLE: "its action is infeasible (not in the action set)",
    Fault.REWARD: "the environment's reward or regret is not finite (NaN or infinite)",
    Fault.STATE: "its state holds a non-finite value (NaN)",
    Fault.OVERFLOW: OVERFLOW_ADVICE,
    Fault.ARMS: "its fixed arms are not those of the run that it resumes",
}


class Health(NamedTuple):
    """The first fault, and the number of rounds completed before it."""

    fault: jax.Array
    sound_rounds: jax.Array

    @classmethod
    def start(cls, settings_hold: jax.Array) -> "Health":
        return cls(first_of({Fault.SETTINGS: ~settings_hold}), jnp.int32(0))

    @property
    def sound(self) -> jax.Array:
        return self.fault == int(Fault.NONE)

    def hiding(self, values: Any) -> Any:
        """NaN for each float among them, once there has been a fault."""

        return jax.tree.map(
            lambda v: jnp.where(self.sound, v, jnp.nan) if is_float(v) else v, values
        )

    def after(self, played: Round, total_regret: jax.Array, others: Any = ()) -> "Health":
        """`others` is whatever else the round computed."""
        results = played.world, played.state, played.x, played.reward, played.regret, others
        small = [array for array in _floats(played.state) if array.size <= _MAX_ALWAYS_SEARCHED]
        symptoms = {
            Fault.OVERFLOW: has_overflowed(results),
            Fault.ACTION: ~played.finite,
            Fault.INFEASIBLE: ~played.feasible,
            Fault.REWARD: ~(jnp.isfinite(played.reward).all() & jnp.isfinite(total_regret)),
            Fault.STATE: holds_nan(small),
        }
        fault = jnp.where(self.sound, first_of(symptoms), self.fault)
        return Health(fault, self.sound_rounds + (fault == int(Fault.NONE)))

    def before(self, t: jax.Array, state: Any) -> "Health":
        """Now and then, searches the large arrays. Between rounds they are in memory anyway."""
        large = [array for array in _floats(state) if array.size > _MAX_ALWAYS_SEARCHED]
        interval = 1 << max([_LEAST_INTERVAL, *(array.size for array in large)]).bit_length() - 1
        due = (t & (interval - 1) == 0) & (t > 0)
        return jax.lax.cond(due, lambda: self.searched(large), lambda: self) if large else self

    def searched(self, state: Any) -> "Health":
        """Blames the last round for any NaN in `state`."""
        spoilt = self.sound & holds_nan(state)
        return Health(jnp.where(spoilt, int(Fault.STATE), self.fault), self.sound_rounds - spoilt)


def raise_first_fault(
    health: Health, label: str, seeds: np.ndarray, learner: Any, episode: Trace | None = None
) -> None:
    """`health` has the grid's axes and then the seeds'. `learner` may have a `failure_hint`."""
    faults, rounds = np.asarray(health.fault), np.asarray(health.sound_rounds)
    if not faults.any():
        return
    first = np.unravel_index(np.argmin(np.where(faults, rounds, np.inf)), faults.shape)
    point = f" at grid point {tuple(map(int, first[:-1]))}" if faults.ndim > 1 else ""
    hints = hints_of(learner)
    if faults[first] == Fault.OVERFLOW and episode:
        hints = [f"Look at {', '.join(risky_lines(episode.jaxpr))}."]
    raise SimulationError(
        f"{label}{point}, seed {seeds[first[-1]]}, round {rounds[first]} (counted from 0): "
        f"{WORDING[Fault(faults[first])]}. "
        f"{np.count_nonzero(faults)} of {faults.size} runs failed."
        + "".join(f" {hint}" for hint in hints)
    )


def hints_of(learner: Any) -> list[str]:
    parts = [part for part in modules_in(learner) if isinstance(part, Learner)]
    hints = [part.failure_hint for part in parts if part.failure_hint]
    if len(parts) > 1 and not all(in_package(type(part)) for part in parts):
        hints += [
            f"{part.label} learns only from the action that it last drew, and becomes NaN if it is "
            "given another: for late feedback, use nsbjax.Delayed or nsbjax.Batched."
            for part in parts[:-1]
            if isinstance(part, ConvexLearner)
        ]
    return hints


def first_of(symptoms: dict[Fault, jax.Array]) -> jax.Array:
    code = jnp.int32(0)
    for fault, present in reversed(symptoms.items()):
        code = jnp.where(present, int(fault), code)
    return code


def holds_nan(state: Any) -> jax.Array:
    """Infinity is left alone: learners use it to mark an untried arm or a sleeping expert."""
    found = (jnp.isnan(leaf).any() for leaf in _floats(state))
    return functools.reduce(operator.or_, found, jnp.bool(False))


def _floats(state: Any) -> list[jax.Array]:
    return list(filter(is_float, map(jnp.asarray, jax.tree.leaves(state))))
