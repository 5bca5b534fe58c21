"""The tunings of Wang, Zhao and Zhou (2023) for their discounted learners."""

import math
from typing import Any, Literal

from nsbjax.core.declared import Declared
from nsbjax.core.host import on_host
from nsbjax.core.links import link_of
from nsbjax.learners.linear.tuning import MemoryRule


class WeightRule(MemoryRule):
    """`WeightUCB`'s two rules, and the paper's: that of its "theorem", or of its "experiment".

    Attributes:
        rule: "original", the default, or "corrected" for the discount that `WeightUCB` would take,
            and "theorem" or "experiment" for the paper's own settings.
    """

    rule: Literal["original", "corrected", "theorem", "experiment"] = "original"  # type: ignore[assignment]

    @property
    def is_the_papers(self) -> bool:
        return self.rule in ("theorem", "experiment")

    def papers_discount(self, problem: Declared, chosen: Any, factor: float) -> float:
        """1 − max(1/T, √(k·factor·P/(dT))). The experiments leave k out."""
        steepest = slopes(chosen)[1] if self.rule == "theorem" else 1
        drift = steepest * factor * problem.path_length / (problem.dim * problem.horizon)
        return max(1 - max(1 / problem.horizon, math.sqrt(drift)), 1 / (problem.horizon + 1))


class PapersRule(WeightRule):
    """The paper's two alone.

    Attributes:
        rule: "theorem", the default, or "experiment", for those settings of the paper.
    """

    rule: Literal["theorem", "experiment"] = "theorem"


def slopes(chosen: Any) -> list[float]:
    """c and k, for the link and the bounds chosen so far."""
    bound = float(chosen["theta_norm"] * chosen["arm_norm"])
    return on_host(link_of(chosen["link"]).slope_range, bound).tolist()
