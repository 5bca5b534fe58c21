"""WindowGLB: a generalised linear learner that remembers the last w rounds."""

from typing import Any, ClassVar

import jax
import jax.numpy as jnp

from nsbjax.core.actions import ActionSet
from nsbjax.learners.glm.base import GeneralisedState, GeneralisedUCB
from nsbjax.learners.glm.history import History
from nsbjax.learners.linear.memories import Windowed


class WindowGLB(Windowed, GeneralisedUCB):
    """In the manner of SW-GLUCB (Russac, Cappé and Garivier 2020): `WeightGLB`, with a window.

    With sums over a sliding window of the last w observations, and n = min(t, w):

        θ̂ solves λc·θ + Σ (μ(xᵀθ) − r)·x = 0,   V = λI + Σ xxᵀ;
        θ̃ is the point with ‖θ̃‖ ≤ S at which that left side is least in the norm of V⁻¹;
        play the x that maximises μ(xᵀθ̃) + (2k/c)·β̄(n)·√(xᵀV⁻¹x);
        β̄(n) = c√λ·S + R·√(2 ln(1/δ) + d ln(1 + nL²/(λd))).

    The constants are unchecked against that paper: they are `WeightGLB`'s, and `.tuned` sets w as
    for `WindowUCB`, from the path length and not from the number of changes.

    `Windowed` and `GeneralisedUCB` list the settings.

    >>> import nsbjax as nsb
    >>> nsb.WindowGLB.tuned(nsb.scenarios.gradual(link="probit")).window
    1004
    """

    _projects: ClassVar[bool] = True

    def init(self, actions: Any) -> GeneralisedState:
        return self._blank(History.empty(actions, self.capacity))

    def act(self, key: jax.Array, state: GeneralisedState, actions: Any) -> tuple[jax.Array, Any]:
        return self._most_optimistic(key, state, actions), state

    def update(
        self, state: GeneralisedState, actions: ActionSet, x: jax.Array, reward: jax.Array
    ) -> GeneralisedState:
        history = state.history.add(x, reward).within(jnp.asarray(self.window, jnp.int32))
        return self._refitted(state, history, whole=self.window <= self.capacity)

    def _effective_count(self, rounds: jax.Array) -> jax.Array:
        return jnp.minimum(rounds, self.window)
