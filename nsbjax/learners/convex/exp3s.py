"""Exp3.S on a cover: a baseline that makes no use of convexity."""

import math
from decimal import Decimal
from typing import Any, ClassVar, NamedTuple

import equinox as eqx
import jax
import jax.numpy as jnp

from nsbjax.core.actions import ConvexSet
from nsbjax.core.declared import Declared
from nsbjax.core.ranges import FRACTION, NON_NEGATIVE
from nsbjax.core.settings import Scalar, setting
from nsbjax.learners.convex.base import recentred
from nsbjax.learners.convex.cover import CoverLearner
from nsbjax.learners.convex.tuning import Knowledge
from nsbjax.learners.published import Formulas
from nsbjax.numerics import draws

_MAX_POINTS = 100_000


class Exp3SState(NamedTuple):
    t: jax.Array  # The coming round, counted from 1.
    weights: jax.Array  # w/W, [n]
    played: jax.Array  # The index of the last point.
    played_weight: jax.Array  # Its w/W when it was drawn.
    level: jax.Array  # The running mean of the gains; 0 unless centred.


class Exp3S(CoverLearner):
    """Exp3.S (Auer, Cesa-Bianchi, Freund and Schapire, 2002), with a cover's n points as arms.

    In each round, with W the sum of the weights:

        play i ~ p = (1 − γ)·w/W + γ/n, and see the gain x = 1 − u;
        w_j ← w_j·exp(γ·x·[j = i]/(n·p_i)) + eα·W/n.

    `tuned` sets α = 1/T and γ = min(1, √(n(S·ln(nT) + e)/((e − 1)T))), where S = T/B.

    Attributes:
        exploration: γ.
        share: α.
        centred: a variant that subtracts the running mean of earlier gains from x.
            `CoverLearner` defines u and lists the other settings.

    >>> import nsbjax as nsb
    >>> round(nsb.Exp3S.tuned(nsb.scenarios.switching_quadratic(10_000)).exploration, 3)
    0.224
    """

    name: ClassVar[str] = "Exp3.S"
    exploration: Scalar = setting(FRACTION)
    share: Scalar = setting(NON_NEGATIVE)
    centred: bool = eqx.field(default=False, static=True, kw_only=True)

    @classmethod
    def _formulas(cls, problem: Declared, told: Knowledge, chosen: Any) -> Formulas:
        def exploration() -> float:
            size, horizon = cls._size(problem, chosen), problem.horizon
            segments = horizon / told.interval_length(problem, "cExO")
            hardness = size * (segments * math.log(size * horizon) + math.e)
            return min(1, math.sqrt(hardness / ((math.e - 1) * horizon)))

        own = {"share": lambda: 1 / problem.horizon, "exploration": exploration}
        return super()._formulas(problem, told, chosen) | own

    @classmethod
    def _require_affordable(cls, size: int, dim: int, horizon: int) -> None:
        if size > _MAX_POINTS:
            raise ValueError(
                f"Exp3S: the cover must have at most {_MAX_POINTS:,} points; got "
                f"{Decimal(size):.3g} in {dim} dimensions. Give fewer points along each axis, or "
                "your own cover"
            )

    def sampling(self, state: Exp3SState) -> jax.Array:
        """p."""
        return self._chance(state.weights, len(state.weights))

    def _chance(self, weight: jax.Array, size: int) -> jax.Array:
        return (1 - self.exploration) * weight + self.exploration / size

    def diagnostics(self, state: Exp3SState) -> dict[str, jax.Array]:
        return {"sampling": self.sampling(state)}

    def init(self, actions: ConvexSet) -> Exp3SState:
        size = len(self.layout(actions))
        weights = jnp.full(size, 1 / size, float)
        return Exp3SState(jnp.int32(1), weights, jnp.int32(0), weights[0], jnp.zeros(()))

    def act(
        self, key: jax.Array, state: Exp3SState, actions: ConvexSet
    ) -> tuple[jax.Array, Exp3SState]:
        played = draws.categorical(key, self.sampling(state))
        state = state._replace(played=played, played_weight=state.weights[played])
        return self.cover_of(actions)[played], state

    def update(
        self, state: Exp3SState, actions: ConvexSet, x: jax.Array, reward: jax.Array
    ) -> Exp3SState:
        size, level = len(state.weights), state.level
        gain = 1 - self._own_loss(actions, x, state.played, reward)
        if self.centred:
            gain, level = recentred(gain, level, state.t)
        growth = jnp.exp(self.exploration * gain / (size * self._chance(state.played_weight, size)))
        weights = jnp.where(jnp.arange(size) == state.played, growth, 1) * state.weights
        weights += math.e * self.share / size
        return state._replace(t=state.t + 1, weights=weights * (1 / weights.sum()), level=level)
