"""The quantities from which Liu et al. (2025) set their algorithms."""

import dataclasses
import math
from typing import Any, Literal

from nsbjax.core.actions import ConvexSet
from nsbjax.core.environment import Environment, declared
from nsbjax.core.ranges import COUNT, NON_NEGATIVE, require

Rule = Literal["convex", "strongly convex", "cExO"]

# With a budget V on the drift, B = (d^first · T/V)^second.
_EXPONENTS: dict[Rule, tuple[float, float]] = {
    "convex": (1 / 2, 4 / 5),
    "strongly convex": (1, 2 / 3),
    "cExO": (5 / 2, 2 / 3),
}
_BLOCK_EXPONENTS: dict[Rule, tuple[float, float]] = {
    "convex": (2 / 3, 2 / 3),
    "strongly convex": (1, 1 / 2),
    "cExO": (5 / 2, 1 / 2),
}
_CONVEX_ONLY = "use a convex problem, on a Ball or a Box and not on finite arms"
_MEASURES = {
    "interval": COUNT,
    "segments": COUNT,
    "variation": NON_NEGATIVE,
    "path_length": NON_NEGATIVE,
}


@dataclasses.dataclass(frozen=True)
class Knowledge:
    """What a learner is told about a problem: the keywords that every convex `.tuned` takes.

    Each measure gives a length B of interval on which to compete, and the largest is used. With
    none given, they are the environment's own `segments` and `path_length`.

    Attributes:
        interval: B itself.
        segments: S, the number of constant pieces.
        variation: Δ, the total variation of the losses.
        path_length: P, the distance that the comparator covers.
        known: the name of one of those three, whose value the environment then supplies.
        strongly_convex: use the formulas for strongly convex and smooth losses.
    """

    interval: int | None = None
    segments: int | None = None
    variation: float | None = None
    path_length: float | None = None
    known: str | None = None
    strongly_convex: bool = False

    @classmethod
    def split(cls, keywords: dict[str, Any]) -> tuple["Knowledge", dict[str, Any]]:
        """The knowledge among `keywords`, and the rest of them."""
        names = {field.name for field in dataclasses.fields(cls)}
        rest = {name: value for name, value in keywords.items() if name not in names}
        return cls(**{name: keywords[name] for name in names & keywords.keys()}), rest

    def __post_init__(self) -> None:
        for name, value in self._given().items():
            require(name, value, _MEASURES[name])
        if self.known not in (None, "segments", "variation", "path_length"):
            raise ValueError(
                f"known must be 'segments', 'variation' or 'path_length'; got {self.known!r}"
            )
        if not isinstance(self.strongly_convex, bool):
            raise ValueError(f"strongly_convex must be True or False; got {self.strongly_convex!r}")

    def interval_length(self, env: Environment, rule: Rule | None = None) -> int:
        """B, in [1, T]."""
        measures = self._given()
        if self.known:
            measures.setdefault(self.known, declared(env, self.known))
        if not measures:
            measures["segments"] = declared(env, "segments")
            if getattr(env, "path_length", None) is not None:
                measures["path_length"] = declared(env, "path_length")
        rule = rule or ("strongly convex" if self.strongly_convex else "convex")
        return _rounds(env, max(_length(env, rule, *measure) for measure in measures.items()))

    def stated(self) -> dict[str, Any]:
        """The keywords that are not at their defaults."""
        return {
            field.name: value
            for field in dataclasses.fields(self)
            if (value := getattr(self, field.name)) is not field.default
        }

    def _given(self) -> dict[str, Any]:
        return {name: getattr(self, name) for name in _MEASURES if getattr(self, name) is not None}


def _length(env: Environment, rule: Rule, measure: str, value: float) -> float:
    if measure == "interval":
        return value
    if measure == "segments":
        return env.horizon / value
    if value == 0:
        return env.horizon
    domain = domain_of(env)
    of_dim, of_pace = _EXPONENTS[rule]
    scale = float(domain.inradius) if measure == "path_length" else 1
    return (scale * domain.dim**of_dim * env.horizon / value) ** of_pace


def candidate_intervals(env: Environment) -> list[int]:
    """The values of B among which Bandits-over-Bandits chooses: the powers of 2 up to T."""
    return [2**i for i in range(env.horizon.bit_length())]


def block_length(env: Environment, rule: Rule, given: int | None) -> int:
    """Bandits-over-Bandits' L, unless it is given: (dT)^(2/3), d√T or d^(5/2)·√T, by the rule."""
    if given is not None:
        return min(given, env.horizon)
    of_dim, of_horizon = _BLOCK_EXPONENTS[rule]
    return _rounds(env, domain_of(env).dim ** of_dim * env.horizon**of_horizon)


def _rounds(env: Environment, length: float) -> int:
    # The nudge keeps a power that rounds to 400.00001 from gaining a round.
    return max(1, math.ceil(min(length * (1 - 1e-12), env.horizon)))


def domain_of(env: Environment) -> ConvexSet:
    return declared(env, "domain", _CONVEX_ONLY)


def feedback_bound(env: Environment) -> float:
    """M = max|f| + 2σ√(ln(T + 1)), which bounds all noisy losses with high probability."""
    noise = 2 * declared(env, "noise_std") * math.sqrt(math.log(env.horizon + 1))
    return declared(env, "loss_bound", _CONVEX_ONLY) + noise or 1.0  # Any bound holds for 0.


def smoothing_radius(domain: ConvexSet, interval: float, scale: float = 1.0) -> float:
    """h = min(scale·√d·B^(−1/4), r/2) for the inradius r.

    The paper caps h at r, which on a ball leaves the learner a single point.
    """
    return min(scale * math.sqrt(domain.dim) * interval**-0.25, float(domain.inradius) / 2)
