"""StaticUCB: never forget."""

from typing import Any, NamedTuple

import jax
import jax.numpy as jnp

from nsbjax.core.actions import ActionSet
from nsbjax.learners.linear.base import LinearUCB
from nsbjax.learners.linear.optimism import optimistic_action
from nsbjax.numerics.ridge import RecursiveRidge, Ridge


class Observed(NamedTuple):
    fit: RecursiveRidge  # V and b
    observations: jax.Array  # n


class StaticUCB(LinearUCB):
    """OFUL (Abbasi-Yadkori, Pál and Szepesvári 2011), which assumes that θ never moves.

        V ← V + xxᵀ,   b ← b + rx,   θ̂ = V⁻¹b,   width(x)² = xᵀV⁻¹x,   radius β(n),

    by recursive least squares, in O(d²) a round. `LinearUCB` lists the settings.

    >>> import nsbjax as nsb
    >>> nsb.StaticUCB.tuned(nsb.scenarios.stationary(noise_std=0.1)).noise_std
    0.1
    """

    def init(self, actions: ActionSet) -> Observed:
        return Observed(RecursiveRidge.prior(actions.dim, self.reg), jnp.int32(0))

    def act(self, key: jax.Array, state: Observed, actions: Any) -> tuple[jax.Array, Any]:
        beta = self.radius_scale * self._beta(state.observations, actions.dim)
        return optimistic_action(key, actions, state.fit.ridge, beta), state

    def update(
        self, state: Observed, actions: ActionSet, x: jax.Array, reward: jax.Array
    ) -> Observed:
        return Observed(state.fit.add(x, reward), state.observations + 1)

    def ridge(self, state: Observed) -> Ridge:
        return state.fit.ridge

    def radius(self, state: Observed, dim: int) -> jax.Array:
        return self._beta(state.observations, dim)
