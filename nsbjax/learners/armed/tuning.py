"""What the K-armed papers set their algorithms from: K, the number of changes, and the drift."""

import math
from typing import Any

import numpy as np

from nsbjax.core.block_arms import is_one_hot
from nsbjax.core.declared import Declared
from nsbjax.core.host import on_host
from nsbjax.core.links import link_of
from nsbjax.core.ranges import COUNT, NON_NEGATIVE
from nsbjax.core.settings import setting
from nsbjax.learners.armed.offered import arm_count, first_actions
from nsbjax.learners.published import Hints


class ArmDrift(Hints):
    """The keywords that every K-armed `.tuned` takes.

    Attributes:
        segments: Υ + 1, the number of stretches in which no arm's mean changes. By default it is
            the environment's.
        variation: V = Σ_t max_a |μ_{a,t+1} − μ_{a,t}|, in the rewards' own units. By default it
            is the environment's.
    """

    segments: int | None = setting(COUNT, default=None)
    variation: float | None = setting(NON_NEGATIVE, default=None)

    def changes(self, problem: Declared, chosen: Any) -> float:
        """Υ. Under steady drift it is the number of jumps that are as hard: V^(2/3)·(T/K)^(1/3)."""
        if self.segments is not None:
            return self.segments - 1
        segments = None if self.variation is not None else problem.get("segments")
        if segments is not None and 2 * segments <= problem.horizon:
            return segments - 1
        pace = problem.horizon / arm_count(problem)
        return min(self.budget(problem, chosen) ** (2 / 3) * pace ** (1 / 3), problem.horizon - 1)

    def budget(self, problem: Declared, chosen: Any) -> float:
        """V, once the rewards are rescaled to [0, 1]."""
        variation = _variation(problem) if self.variation is None else self.variation
        return variation / (chosen["high"] - chosen["low"])


def _variation(problem: Declared) -> float:
    """Exact for one-hot arms on a known path, and otherwise a bound from the path length."""
    path, link = getattr(problem.env, "path", None), link_of(problem.link)
    if path is None or not problem.path_length:
        return problem.path_length
    if is_one_hot(first_actions(problem)) and not path.per_seed:
        means = (on_host(link.mean, thetas) for _, thetas in path.piece_blocks(problem.horizon))
        return math.fsum(abs(np.diff(block, axis=0)).max(axis=1).sum() for block in means)
    steepest = on_host(link.slope_range, problem.arm_norm * problem.theta_norm)[1]
    return float(steepest * problem.arm_norm * problem.path_length)
