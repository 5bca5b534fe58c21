"""Exp3.S, on finite arms or on a cover, where it is a baseline that makes no use of convexity."""

import math
from decimal import Decimal
from typing import Any, ClassVar, NamedTuple

import jax
import jax.numpy as jnp

from nsbjax.core.actions import Arms
from nsbjax.core.declared import Declared
from nsbjax.core.errors import require_known
from nsbjax.core.ranges import FINITE, FRACTION, NON_NEGATIVE
from nsbjax.core.settings import Scalar, assumed, flag, setting
from nsbjax.core.sweeps import greatest
from nsbjax.learners.armed.base import armed_hint
from nsbjax.learners.armed.offered import arm_count, require_numbered_arms
from nsbjax.learners.armed.rewards import range_formulas, read_high, read_low
from nsbjax.learners.armed.tuning import ArmDrift
from nsbjax.learners.convex.base import recentred
from nsbjax.learners.convex.cover import CoverLearner
from nsbjax.learners.convex.exp3s_choices import choices_of
from nsbjax.learners.convex.tuning import Knowledge
from nsbjax.learners.published import Formulas
from nsbjax.numerics.trees import with_entry

_MAX_POINTS = 100_000


class Exp3SState(NamedTuple):
    t: jax.Array  # The coming round, counted from 1.
    weights: jax.Array  # w/W, [n]
    played: jax.Array  # The index of the last point.
    played_weight: jax.Array  # Its w/W when it was drawn.
    level: jax.Array  # The running mean of the gains; 0 unless centred.
    roster: Any = None  # On finite arms.


class Exp3S(CoverLearner):
    """Exp3.S (Auer, Cesa-Bianchi, Freund and Schapire, 2002), on n arms or a cover's n points.

    In each round, with W the sum of the weights:

        play i ~ p = (1 − γ)·w/W + γ/n, and see the gain x in [0, 1];
        w_j ← w_j·exp(γ·x·[j = i]/(n·p_i)) + eα·W/n.

    `tuned` sets α = 1/T and γ = min(1, √(n(S·ln(nT) + e)/((e − 1)T))). On a convex set x = 1 − u
    and S = T/B. On arms x is the rescaled reward, and S is the number of changes, as in Besson,
    Kaufmann, Maillard and Seznec (2022); under a mask it draws as `Rexp3` does. Of the keywords
    that describe the drift, it then takes only `segments` and `variation`.

    Attributes:
        exploration: γ, the share of the probability that is spread evenly.
        share: α, which sets how much weight is shared out in each round. Nothing else keeps a poor
            arm's weight from rounding to 0, so on arms it must be above 0.
        centred: a variant that subtracts the running mean of earlier gains from x.
        low, high: on arms, the range of the rewards, as for `ArmedLearner`.
        feedback_bound: needed on a convex set, and left at 0 on arms. `CoverLearner` defines it and
            u, and lists the other settings.

    >>> import nsbjax as nsb
    >>> round(nsb.Exp3S.tuned(nsb.scenarios.switching_quadratic(10_000)).exploration, 3)
    0.224
    """

    name: ClassVar[str] = "Exp3.S"
    exploration: Scalar = setting(FRACTION)
    share: Scalar = setting(NON_NEGATIVE)
    centred: bool = flag(default=False, kw_only=True)
    feedback_bound: Scalar = setting(NON_NEGATIVE, default=0.0, kw_only=True)
    low: Scalar = assumed(0.0, FINITE, read_low, kw_only=True)
    high: Scalar = assumed(1.0, FINITE, read_high, kw_only=True)

    _from_problem: ClassVar[tuple[str, ...]] = ("points", "feedback_bound")

    @property
    def failure_hint(self) -> str:  # type: ignore[override]
        return armed_hint(self) if greatest(self.feedback_bound) == 0 else ""

    def check(self) -> None:
        self._require_below("low", "high")

    def check_problem(self, actions: Any, horizon: int) -> None:
        if not isinstance(actions, Arms):
            super().check_problem(actions, horizon)
        choices_of(self, actions).check()

    @classmethod
    def _formulas(cls, problem: Declared, told: Knowledge, chosen: Any) -> Formulas:
        horizon, on_arms = problem.horizon, problem.get("domain") is None

        def exploration() -> float:
            if on_arms:
                drift = ArmDrift(told.segments, told.variation)
                size, changes = arm_count(problem), drift.changes(problem, chosen)
            else:
                size = cls._size(problem, chosen)
                changes = horizon / told.interval_length(problem, "cExO")
            hardness = size * (changes * math.log(size * horizon) + math.e)
            return min(1, math.sqrt(hardness / ((math.e - 1) * horizon)))

        own = {"share": lambda: 1 / horizon, "exploration": exploration}
        if not on_arms:
            return super()._formulas(problem, told, chosen) | own
        require_known("Exp3S.tuned on arms", told.stated(), ["segments", "variation"])
        require_numbered_arms(cls.__name__, problem)
        return range_formulas(cls.__name__, problem) | own

    @classmethod
    def _require_affordable(cls, size: int, dim: int, horizon: int) -> None:
        if size > _MAX_POINTS:
            raise ValueError(
                f"Exp3S: the cover must have at most {_MAX_POINTS:,} points; got "
                f"{Decimal(size):.3g} in {dim} dimensions. Give fewer points along each axis, or "
                "your own cover"
            )

    def sampling(self, state: Exp3SState) -> jax.Array:
        """The probability p of playing each arm or point."""
        return self._chance(state.weights, len(state.weights))

    def _chance(self, weight: jax.Array, size: Any) -> jax.Array:
        return (1 - self.exploration) * weight + self.exploration / size

    def diagnostics(self, state: Exp3SState) -> dict[str, jax.Array]:
        return {"sampling": self.sampling(state)}

    def init(self, actions: Any) -> Exp3SState:
        size, roster = choices_of(self, actions).start()
        weights = jnp.full(size, 1 / size, float)
        return Exp3SState(jnp.int32(1), weights, jnp.int32(0), weights[0], jnp.zeros(()), roster)

    def reset(self, state: Exp3SState, actions: Any) -> Exp3SState:
        return self.init(actions)._replace(roster=state.roster)

    def act(self, key: jax.Array, state: Exp3SState, actions: Any) -> tuple[jax.Array, Exp3SState]:
        x, played, weight = choices_of(self, actions).draw(key, state)
        return x, state._replace(played=played, played_weight=weight)

    def update(
        self, state: Exp3SState, actions: Any, x: jax.Array, reward: jax.Array
    ) -> Exp3SState:
        size, level = len(state.weights), state.level
        gain, count, roster = choices_of(self, actions).outcome(state, x, reward)
        if self.centred:
            gain, level = recentred(gain, level, state.t)
        chance = self._chance(state.played_weight, count)
        growth = jnp.exp(self.exploration * gain / (count * chance))
        weights = with_entry(state.weights, state.played, growth * state.weights[state.played])
        shared = math.e * self.share
        weights = (weights + shared / size) * (1 / (weights.sum() + shared))
        return state._replace(t=state.t + 1, weights=weights, level=level, roster=roster)
