"""The three indices, on a discounted past."""

import math
from typing import Any, ClassVar, NamedTuple

import jax
import jax.numpy as jnp

from nsbjax.core.declared import Declared
from nsbjax.core.ranges import FRACTION, NON_NEGATIVE
from nsbjax.core.settings import Scalar, setting
from nsbjax.learners.armed.index_policy import IndexPolicy
from nsbjax.learners.armed.indices import kl_bounds, posterior_draws, upper_bounds
from nsbjax.learners.armed.tuning import ArmDrift
from nsbjax.learners.linear.memories import discounted
from nsbjax.learners.published import Formulas
from nsbjax.numerics.compensated import Kahan


class FadingPlays(NamedTuple):
    counts: Kahan  # N, [K]
    sums: Kahan  # S, [K]
    rounds: Kahan  # n = Σ N

    @property
    def plays(self) -> jax.Array:
        return self.counts.total

    @property
    def totals(self) -> jax.Array:
        return self.sums.total

    @property
    def log_rounds(self) -> jax.Array:
        return jnp.log(jnp.maximum(self.rounds.total, 1))


class DiscountPolicy(IndexPolicy):
    """In every round, N and S of all the arms are multiplied by γ. Then the played arm's gain 1 and
    its reward, and n = Σ N_a.

    For Υ changes, `.tuned` sets γ = 1 − √(Υ/T)/4 (Garivier and Moulines 2011).

    Attributes:
        discount: γ, the factor by which each weight shrinks in a round.
    """

    discount: Scalar = setting(FRACTION)

    @classmethod
    def _formulas(cls, problem: Declared, told: ArmDrift, chosen: Any) -> Formulas:
        def discount() -> float:
            return 1 - math.sqrt(min(told.changes(problem, chosen) / problem.horizon, 1)) / 4

        return super()._formulas(problem, told, chosen) | {"discount": discount}

    def blank(self, arms: int) -> FadingPlays:
        nothing = Kahan.of(jnp.zeros(arms))
        return FadingPlays(nothing, nothing, Kahan.of(jnp.zeros(())))

    def remember(self, memory: FadingPlays, arm: jax.Array, reward: jax.Array) -> FadingPlays:
        played, forgetting = jnp.arange(len(memory.plays)) == arm, 1 - self.discount
        return FadingPlays(
            discounted(memory.counts, forgetting, played.astype(float)),
            discounted(memory.sums, forgetting, jnp.where(played, reward, 0)),
            discounted(memory.rounds, forgetting, 1),
        )


class DiscountedUCB1(DiscountPolicy):
    """D-UCB: `UCB1` with a discount (Garivier and Moulines 2011).

    With weights γ^age, it plays the arm with the highest

        S_a/N_a + 2√(ξ ln n / N_a).

    The index and the tuning follow later papers' accounts, by which its proof needs ξ > 1/2.

    Attributes:
        discount: γ. `DiscountPolicy` has the tuning.
        exploration: ξ, which scales the width of the confidence bound.
        low, high: the rewards' range. Left out, it is that of any Bernoulli noise, or else 0 to 1.

    >>> import nsbjax as nsb
    >>> round(nsb.DiscountedUCB1.tuned(nsb.scenarios.besson_2022()).discount, 5)
    0.99293
    """

    exploration: Scalar = setting(NON_NEGATIVE, default=0.6, kw_only=True)

    def index(self, key: jax.Array, memory: FadingPlays) -> jax.Array:
        return upper_bounds(memory.plays, memory.totals, 4 * self.exploration * memory.log_rounds)


class DiscountedKLUCB(DiscountPolicy):
    """D-klUCB: `KLUCB` with a discount, as in Besson, Kaufmann, Maillard and Seznec (2022).

    With weights γ^age, it plays the arm with the highest

        max { q : N_a·kl(S_a/N_a, q) ≤ ln n }.

    Attributes:
        discount: γ. `DiscountPolicy` has the tuning.
        low, high: the rewards' range. Left out, it is that of any Bernoulli noise, or else 0 to 1.

    >>> import nsbjax as nsb
    >>> nsb.DiscountedKLUCB.tuned(nsb.scenarios.besson_2022(), segments=1).discount
    1.0
    """

    def index(self, key: jax.Array, memory: FadingPlays) -> jax.Array:
        return kl_bounds(memory.plays, memory.totals, memory.log_rounds)


class DiscountedThompson(DiscountPolicy):
    """`ThompsonSampling` with a discount (Raj and Kalyani 2017).

    With weights γ^age, it plays the arm with the highest draw from Beta(1 + S_a, 1 + N_a − S_a).

    It has no theorem. Its authors use γ = 0.75; `.tuned` gives it D-UCB's γ, which does far better
    on the problems of `scenarios.besson_2022`.

    Attributes:
        discount: γ. `DiscountPolicy` has the tuning.
        low, high: the rewards' range. Left out, it is that of any Bernoulli noise, or else 0 to 1.

    >>> import nsbjax as nsb
    >>> nsb.DiscountedThompson.tuned(nsb.scenarios.besson_2022(), discount=0.95).label
    'DiscountedThompson (discount=0.95)'
    """

    _learns_clicks: ClassVar[bool] = True

    def index(self, key: jax.Array, memory: FadingPlays) -> jax.Array:
        return posterior_draws(key, memory.plays, memory.totals)
