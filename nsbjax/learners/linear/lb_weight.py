"""LBWeightUCB: discount the past, with one matrix."""

from typing import Any, NamedTuple

import jax
import jax.numpy as jnp

from nsbjax.core.actions import ActionSet
from nsbjax.learners.linear.estimators import Estimator
from nsbjax.learners.linear.memories import Discounted, discounted
from nsbjax.learners.linear.moments import (
    no_moments,
    record_of,
    ridge_of,
    term_of,
    with_dense_moments,
)
from nsbjax.learners.linear.optimism import optimistic_action
from nsbjax.numerics.compensated import Kahan


class LBWeightState(NamedTuple):
    moments: Kahan  # Σ γ^age x [xᵀ | r]
    observations: Kahan  # Σ γ^age

    def without_structure(self, arms: Any) -> "LBWeightState":
        return with_dense_moments(self, arms)


class LBWeightUCB(Discounted):
    """LB-WeightUCB, of "Revisiting Weighted Strategy for Non-stationary Parametric Bandits".

    It is a discounted LinUCB with one matrix (Wang, Zhao and Zhou 2023). With V = λI + G:

        play the x that maximises xᵀV⁻¹b + β(n)·√(xᵀV⁻¹x), and see r;
        G ← γG + xxᵀ,   b ← γb + rx,   n ← γn + 1;
        β(n) = √λ·S + R·√(2 ln(1/δ) + d ln(1 + nL²/(λd))).

    It plays finitely many arms, or a whole ball, over which the maximum is exact.

    The recursion for n, with γ and not γ², is that of the Linear-Bandits-Lab code for the paper's
    journal version. `.tuned` sets γ as for `WeightUCB`, so that the two can be compared.
    `Discounted` and `LinearUCB` list the settings.

    >>> import nsbjax as nsb
    >>> round(nsb.LBWeightUCB.tuned(nsb.scenarios.gradual(), rule="corrected").discount, 4)
    0.9944
    """

    def init(self, actions: ActionSet) -> LBWeightState:
        return LBWeightState(no_moments(actions), Kahan.of(jnp.zeros(())))

    def act(self, key: jax.Array, state: LBWeightState, actions: Any) -> tuple[jax.Array, Any]:
        beta = self.radius_scale * self.radius(state, actions.dim)
        return optimistic_action(key, actions, self.ridge(state), beta), state

    def update(
        self, state: LBWeightState, actions: ActionSet, x: jax.Array, reward: jax.Array
    ) -> LBWeightState:
        newest = term_of(state.moments, record_of(state.moments, actions, x, reward))
        moments = discounted(state.moments, self.forgetting, newest)
        return LBWeightState(moments, discounted(state.observations, self.forgetting, 1))

    def ridge(self, state: LBWeightState) -> Estimator:
        return ridge_of(state.moments, self.reg)

    def radius(self, state: LBWeightState, dim: int) -> jax.Array:
        return self._beta(state.observations.total, dim)
