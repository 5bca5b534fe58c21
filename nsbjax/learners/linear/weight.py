"""WeightUCB: discount the past."""

import functools
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp

from nsbjax.core.actions import ActionSet
from nsbjax.core.vectors import dot, inner_products, squared_norm
from nsbjax.learners.linear.estimators import Estimator
from nsbjax.learners.linear.memories import Discounted, discounted
from nsbjax.learners.linear.moments import (
    by_block,
    no_moments,
    record_of,
    ridge_of,
    term_of,
    with_dense_moments,
)
from nsbjax.learners.linear.optimism import optimistic_action
from nsbjax.numerics.compensated import Kahan
from nsbjax.numerics.ridge import Ridge


class WeightState(NamedTuple):
    moments: Kahan  # Σ γ^age x [xᵀ | r]
    noise_moments: Kahan  # The same with γ².
    observations: Kahan  # Σ γ^(2·age)

    def without_structure(self, arms: Any) -> "WeightState":
        return with_dense_moments(self, arms)


class Sandwich(NamedTuple):
    """θ̂, with the widths of V⁻¹(λI + G₂)V⁻¹."""

    ridge: Ridge
    spread: jax.Array  # (λI + G₂)^(1/2)·V⁻¹, with a Cholesky factor for the root.

    @classmethod
    def of(cls, moments: jax.Array, noise_moments: jax.Array, reg: jax.Array) -> "Sandwich":
        ridge = Ridge.from_moments(moments, reg)
        return cls(ridge, ridge.dividing(Ridge.from_moments(noise_moments, reg).root()))

    def estimate(self) -> jax.Array:
        return self.ridge.estimate()

    def predict(self, features: jax.Array) -> tuple[jax.Array, jax.Array]:
        # As a sum of squares the width cannot round to below zero.
        return dot(features, self.estimate()), squared_norm(inner_products(features, self.spread))

    def width_matrix(self) -> jax.Array:
        return self.spread.T @ self.spread

    def perturbation(self, normals: jax.Array) -> jax.Array:
        """A draw whose covariance is the width matrix."""
        return dot(self.spread.T, normals)


class WeightUCB(Discounted):
    """D-LinUCB (Russac, Vernade and Cappé 2019): ridge regression with weights γ^age.

    It is the discounted LinUCB. With V = λI + G, in each round:

        play the x that maximises xᵀV⁻¹b + β(n)·√(xᵀV⁻¹(λI + G₂)V⁻¹x), and see r;
        G ← γG + xxᵀ,   b ← γb + rx,   G₂ ← γ²G₂ + xxᵀ,   n ← γ²n + 1;
        β(n) = √λ·S + R·√(2 ln(1/δ) + d ln(1 + nL²/(λd))).

    It plays finitely many arms, or a whole ball, over which the maximum is exact.

    The recursion for G₂ is the paper's. The authors' code builds it from the updated V instead,
    and plays differently. `Discounted` and `LinearUCB` list the settings.

    >>> import nsbjax as nsb
    >>> round(nsb.WeightUCB.tuned(nsb.scenarios.gradual()).discount, 6)
    0.999004
    """

    def init(self, actions: ActionSet) -> WeightState:
        nothing = no_moments(actions)
        return WeightState(nothing, nothing, Kahan.of(jnp.zeros(())))

    def act(self, key: jax.Array, state: WeightState, actions: Any) -> tuple[jax.Array, Any]:
        beta = self.radius_scale * self.radius(state, actions.dim)
        return optimistic_action(key, actions, self._estimator(state), beta), state

    def update(
        self, state: WeightState, actions: ActionSet, x: jax.Array, reward: jax.Array
    ) -> WeightState:
        newest = term_of(state.moments, record_of(state.moments, actions, x, reward))
        return WeightState(
            discounted(state.moments, self.forgetting, newest),
            discounted(state.noise_moments, self._forgetting_twice, newest),
            discounted(state.observations, self._forgetting_twice, 1),
        )

    def ridge(self, state: WeightState) -> Estimator:
        return ridge_of(state.moments, self.reg)

    def _estimator(self, state: WeightState) -> Any:
        sandwich = functools.partial(Sandwich.of, reg=self.reg)
        return by_block(sandwich, state.moments, state.noise_moments)

    def radius(self, state: WeightState, dim: int) -> jax.Array:
        return self._beta(state.observations.total, dim)
