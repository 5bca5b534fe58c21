"""RestartUCB: forget everything at fixed intervals."""

from typing import Any

import jax
import jax.numpy as jnp

from nsbjax.core.actions import ActionSet
from nsbjax.learners.linear.fits import first_fit
from nsbjax.learners.linear.memories import Restarted
from nsbjax.learners.linear.optimism import optimistic_action
from nsbjax.learners.linear.static import Observed
from nsbjax.numerics.trees import change_if


class RestartUCB(Restarted):
    """Algorithm 1 of Zhao, Zhang, Jiang and Zhou (2020): least squares, restarted every H rounds.

        every H rounds:   V ← λI,   b ← 0,   n ← 0;
        in each round:    play the x that maximises xᵀV⁻¹b + β(n)·√(xᵀV⁻¹x), and see r;
                          V ← V + xxᵀ,   b ← b + rx,   n ← n + 1.

    Here β(n) = √λ·S + R·√(2 ln(1/δ) + d ln(1 + nL²/(λd))).
    The paper's box plays H − 1 rounds an epoch and resets only V. We play H, and reset b too.

    It plays finitely many arms, or a whole ball, over which the maximum is exact.

    Attributes:
        epoch: H.
        noise_std, reg, delta: R, λ and δ.
        theta_norm, arm_norm: S and L, which bound ‖θ‖ and ‖x‖.
        radius_scale: multiplies β. `LinearUCB` says more of these, and of `.tuned`.

    >>> import nsbjax as nsb
    >>> env = nsb.scenarios.gradual()
    >>> nsb.RestartUCB.tuned(env).epoch, nsb.RestartUCB.tuned(env, rule="corrected").epoch
    (1004, 150)
    """

    def init(self, actions: ActionSet) -> Observed:
        """It starts with V = λI, b = 0 and n = 0."""
        return Observed(first_fit(actions, self.reg), jnp.int32(0))

    def act(self, key: jax.Array, state: Observed, actions: Any) -> tuple[jax.Array, Observed]:
        fit, n = state = self._entering(state, actions)
        beta = self.radius_scale * self._beta(n, actions.dim)
        return optimistic_action(key, actions, fit.estimator, beta), state

    def update(self, state: Observed, actions: Any, x: jax.Array, reward: jax.Array) -> Observed:
        fit, n = self._entering(state, actions)
        return Observed(fit.observe(actions, x, reward), n + 1)

    def reset(self, state: Observed, actions: ActionSet) -> Observed:
        return Observed(state.fit.cleared(actions, self.reg), jnp.int32(0))

    def _entering(self, state: Observed, actions: ActionSet) -> Observed:
        """The restart: at a round's start and not at its end, so a final state is never blank."""
        due = state.observations >= self.epoch
        return change_if(due, lambda old: self.reset(old, actions), state)
