"""The quantities from which Liu et al. (2025) set their algorithms."""

import math
from typing import Any, Literal

from nsbjax.core.declared import Declared
from nsbjax.core.domains import ConvexSet
from nsbjax.core.ranges import COUNT, NON_NEGATIVE, POSITIVE
from nsbjax.core.settings import setting
from nsbjax.learners.published import Hints

Rule = Literal["convex", "strongly convex", "cExO"]

# With a budget V on the drift, B = (d^a · T/V)^b. Bandits-over-Bandits' block is d^c · T^e.
_EXPONENTS: dict[Rule, tuple[float, float, float, float]] = {  # a, b, c, e
    "convex": (1 / 2, 4 / 5, 2 / 3, 2 / 3),
    "strongly convex": (1, 2 / 3, 1, 1 / 2),
    "cExO": (5 / 2, 2 / 3, 5 / 2, 1 / 2),
}
_MEASURES = ("interval", "segments", "variation", "path_length")
# The hints from which B follows, apart from the path length, which a step may read directly.
INTERVAL_HINTS = ("interval", "segments", "variation", "known", "strongly_convex")


class Knowledge(Hints):
    """Every convex `.tuned` takes these keywords, which say what is known of the problem.

    Each measure gives a length B of interval on which to compete.

    Attributes:
        interval: B, the length in rounds of the intervals on which to compete. Each of `segments`,
            `variation` and `path_length` gives a B too, and the largest is used. With none of the
            four given, it uses the environment's own `segments` and `path_length`.
        segments: S, the number of constant pieces.
        variation: Δ, the total variation of the losses.
        path_length: P, the distance that the comparator covers.
        known: the name of one of those three, whose value the environment then supplies.
        strongly_convex: use the formulas for strongly convex and smooth losses.
        lipschitz: L, which counts only with two queries. By default it is the environment's.
    """

    interval: int | None = setting(COUNT, default=None)
    segments: int | None = setting(COUNT, default=None)
    variation: float | None = setting(NON_NEGATIVE, default=None)
    path_length: float | None = setting(NON_NEGATIVE, default=None)
    known: Literal["segments", "variation", "path_length", None] = None
    strongly_convex: Literal[True, False] = False
    lipschitz: float | None = setting(POSITIVE, default=None)

    def interval_length(self, problem: Declared, rule: Rule | None = None) -> int:
        """The length B of the intervals on which to compete, from 1 to T."""
        measures = {name: value for name, value in self.stated().items() if name in _MEASURES}
        if self.known:
            measures.setdefault(self.known, getattr(problem, self.known))
        if not measures:
            measures["segments"] = problem.segments
            if problem.get("path_length") is not None:
                measures["path_length"] = problem.path_length
        rule = rule or ("strongly convex" if self.strongly_convex else "convex")
        lengths = (_length(problem, rule, *measure) for measure in measures.items())
        return _rounds(problem, max(lengths))

    def radius(self, problem: Declared, chosen: Any, rounds: float, scale: float = 1.0) -> float:
        """h, for competing over so many rounds with the queries that were `chosen`."""
        if chosen.get("queries", 1) == 1:
            return smoothing_radius(problem.domain, rounds, scale)
        return two_point_radius(problem, self.slope(problem), rounds)

    def slope(self, problem: Declared) -> float:
        """L. Any bound holds for a flat loss."""
        return self.lipschitz or problem.lipschitz or 1.0


def _length(problem: Declared, rule: Rule, measure: str, value: float) -> float:
    if measure == "interval":
        return value
    if measure == "segments":
        return problem.horizon / value
    if value == 0:
        return problem.horizon
    domain = problem.domain
    of_dim, of_pace = _EXPONENTS[rule][:2]
    scale = float(domain.inradius) if measure == "path_length" else 1
    return (scale * domain.dim**of_dim * problem.horizon / value) ** of_pace


def candidate_intervals(problem: Declared) -> list[int]:
    """The values of B among which Bandits-over-Bandits chooses: the powers of 2 up to T."""
    return [2**i for i in range(problem.horizon.bit_length())]


def block_length(problem: Declared, rule: Rule, given: int | None) -> int:
    """Bandits-over-Bandits' L, unless it is given: (dT)^(2/3), d√T or d^(5/2)·√T, by the rule."""
    if given is not None:
        return min(given, problem.horizon)
    of_dim, of_horizon = _EXPONENTS[rule][2:]
    return _rounds(problem, problem.domain.dim**of_dim * problem.horizon**of_horizon)


def _rounds(problem: Declared, length: float) -> int:
    # The nudge keeps a power that rounds to 400.00001 from gaining a round.
    return max(1, math.ceil(min(length * (1 - 1e-12), problem.horizon)))


def feedback_bound(problem: Declared) -> float:
    """M = max|f| + 2σ√(ln(T + 1)), which bounds all noisy losses with high probability."""
    noise = 2 * problem.noise_std * math.sqrt(math.log(problem.horizon + 1))
    return problem.loss_bound + noise or 1.0  # Any bound holds for 0.


def smoothing_radius(domain: ConvexSet, interval: float, scale: float = 1.0) -> float:
    """h = min(scale·√d·B^(−1/4), r/2) for the inradius r.

    The paper caps h at r, which on a ball leaves the learner a single point.
    """
    return min(scale * math.sqrt(domain.dim) * interval**-0.25, float(domain.inradius) / 2)


def two_point_radius(problem: Declared, lipschitz: float, rounds: float) -> float:
    """h = dLR/(L̃√T), where R = D/2 and L̃ = 3L + LR/r (Zhao, Wang, Zhang and Zhou 2021).

    That is for exact losses. Noise adds dσ/(√2·h) to the estimate, so h is raised, if need be, to
    the value at which that costs as much as the smoothing does. It is at most r/2.
    """
    domain = problem.domain
    outer, inner = float(domain.diameter) / 2, float(domain.inradius)
    exact = domain.dim * outer / ((3 + outer / inner) * math.sqrt(rounds))
    noisy = math.sqrt(exact * problem.noise_std / (math.sqrt(2) * lipschitz))
    return min(max(exact, noisy), inner / 2)


def difference_bound(problem: Declared, lipschitz: float, perturbation: float) -> float:
    """Lh + σ/√2, which takes M's place with two queries: the size of half their difference."""
    return lipschitz * perturbation + problem.noise_std / math.sqrt(2)
