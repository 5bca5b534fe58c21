"""StaticUCB: never forget."""

from typing import Any, NamedTuple

import jax
import jax.numpy as jnp

from nsbjax.core.actions import ActionSet
from nsbjax.learners.linear.base import LinearUCB
from nsbjax.learners.linear.fits import DenseFit, Fit, first_fit
from nsbjax.learners.linear.optimism import optimistic_action


class Observed(NamedTuple):
    fit: Fit  # V and b
    observations: jax.Array  # n

    def without_structure(self, arms: Any) -> "Observed":
        return self if isinstance(self.fit, DenseFit) else self._replace(fit=self.fit.dense())


class StaticUCB(LinearUCB):
    """OFUL (Abbasi-Yadkori, Pál and Szepesvári 2011), which assumes that θ never moves.

    It is the stationary LinUCB. From V = λI, b = 0 and n = 0, in each round:

        play the x that maximises xᵀV⁻¹b + β(n)·√(xᵀV⁻¹x), and see r;
        V ← V + xxᵀ,   b ← b + rx,   n ← n + 1;
        β(n) = √λ·S + R·√(2 ln(1/δ) + d ln(1 + nL²/(λd))).

    It plays finitely many arms, or a whole ball, over which the maximum is exact. It uses
    recursive least squares, in the cheapest form for the arms. `LinearUCB` lists the settings.

    >>> import nsbjax as nsb
    >>> nsb.StaticUCB.tuned(nsb.scenarios.stationary(noise_std=0.1)).noise_std
    0.1
    """

    def init(self, actions: ActionSet) -> Observed:
        return Observed(first_fit(actions, self.reg), jnp.int32(0))

    def act(self, key: jax.Array, state: Observed, actions: Any) -> tuple[jax.Array, Any]:
        beta = self.radius_scale * self._beta(state.observations, actions.dim)
        return optimistic_action(key, actions, state.fit.estimator, beta), state

    def update(self, state: Observed, actions: Any, x: jax.Array, reward: jax.Array) -> Observed:
        return Observed(state.fit.observe(actions, x, reward), state.observations + 1)
