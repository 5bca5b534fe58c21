"""OracleRestartUCB: forget everything exactly when θ changes."""

from typing import Any, ClassVar, NamedTuple

import jax
import jax.numpy as jnp

from nsbjax.core.actions import ActionSet
from nsbjax.core.ranges import ROUNDS
from nsbjax.core.settings import setting
from nsbjax.learners.linear.base import LinearUCB
from nsbjax.learners.linear.fits import Fit, first_fit
from nsbjax.learners.linear.optimism import optimistic_action
from nsbjax.learners.linear.static import Observed
from nsbjax.numerics.trees import change_if


class OracleState(NamedTuple):
    fit: Fit
    observations: jax.Array
    clock: jax.Array

    def without_structure(self, arms: Any) -> "OracleState":
        return OracleState(*Observed(*self[:2]).without_structure(arms), self.clock)


class OracleRestartUCB(LinearUCB):
    """`StaticUCB`, restarted at known change points: the reference in Zhao et al. (2020).

        at each change point:   V ← λI,   b ← 0,   n ← 0;
        in each round:   play the x that maximises xᵀV⁻¹b + β(n)·√(xᵀV⁻¹x), and see r;
        V ← V + xxᵀ,   b ← b + rx,   n ← n + 1;
        β(n) = √λ·S + R·√(2 ln(1/δ) + d ln(1 + nL²/(λd))).

    It plays finitely many arms, or a whole ball, over which the maximum is exact. `.tuned` reads
    the change points from the environment.

    Attributes:
        change_points: the first round of each new θ, counted from 0. `LinearUCB` lists the other
            settings.

    >>> import nsbjax as nsb
    >>> nsb.OracleRestartUCB.tuned(nsb.scenarios.abrupt(800)).change_points.tolist()
    [100, 200, 300, 400]
    """

    change_points: Any = setting(ROUNDS)

    _as_declared: ClassVar[tuple[str, ...]] = (*LinearUCB._as_declared, "change_points")

    def init(self, actions: ActionSet) -> OracleState:
        return OracleState(first_fit(actions, self.reg), jnp.int32(0), jnp.int32(0))

    def act(self, key: jax.Array, state: OracleState, actions: Any) -> tuple[jax.Array, Any]:
        beta = self.radius_scale * self.radius(state, actions.dim)
        return optimistic_action(key, actions, state.fit.estimator, beta), state

    def update(
        self, state: OracleState, actions: Any, x: jax.Array, reward: jax.Array
    ) -> OracleState:
        fit = state.fit.observe(actions, x, reward)
        state = OracleState(fit, state.observations + 1, state.clock + 1)
        changed = jnp.any(self.change_points == state.clock)
        return change_if(changed, lambda old: self.reset(old, actions), state)

    def reset(self, state: OracleState, actions: ActionSet) -> OracleState:
        return OracleState(state.fit.cleared(actions, self.reg), jnp.int32(0), state.clock)
