"""WindowUCB: remember the last w rounds."""

from typing import Any, NamedTuple

import jax
import jax.numpy as jnp

from nsbjax.core.actions import ActionSet
from nsbjax.learners.linear.base import moments_of
from nsbjax.learners.linear.memories import Windowed
from nsbjax.learners.linear.optimism import optimistic_action
from nsbjax.numerics.compensated import Kahan
from nsbjax.numerics.ridge import Ridge
from nsbjax.numerics.ring import Ring
from nsbjax.numerics.trees import select


class WindowState(NamedTuple):
    moments: Kahan  # Σ x [xᵀ | r] over the window.
    lap_moments: Kahan  # The same over the current lap of w rounds.
    lap_rounds: jax.Array
    full: jax.Array  # Whether a whole lap has been seen.
    history: Ring


class WindowUCB(Windowed):
    """SW-UCB (Cheung, Simchi-Levi and Zhu 2019): ridge regression on the last w observations.

        width(x)² = xᵀV⁻¹x,   radius √λ·S + R·√(d ln((1 + wL²/λ)/δ)).

    `Windowed` and `LinearUCB` list the settings.

    >>> import nsbjax as nsb
    >>> nsb.WindowUCB.tuned(nsb.scenarios.abrupt()).window
    598
    """

    def init(self, actions: ActionSet) -> WindowState:
        return self._blank(Ring.empty(self.capacity, actions.dim + 1), actions.dim)

    def act(self, key: jax.Array, state: WindowState, actions: Any) -> tuple[jax.Array, Any]:
        beta = self.radius_scale * self.radius(state, actions.dim)
        return optimistic_action(key, actions, self.ridge(state), beta), state

    def update(
        self, state: WindowState, actions: ActionSet, x: jax.Array, reward: jax.Array
    ) -> WindowState:
        history = state.history.push(jnp.append(x, reward).astype(float))
        expired = jnp.where(state.full, history.back(jnp.asarray(self.window, jnp.int32)), 0)
        newest = moments_of(x, reward)
        moments = state.moments.add(newest).add(-moments_of(expired[:-1], expired[-1]))
        lap = state.lap_moments.add(newest)
        running = WindowState(moments, lap, state.lap_rounds + 1, state.full, history)

        # Subtraction leaves rounding behind. A finished lap is the same window without any.
        lapped = self._blank(history, actions.dim)._replace(moments=lap, full=jnp.bool(True))
        return select(running.lap_rounds >= self.window, lapped, running)

    def reset(self, state: WindowState, actions: ActionSet) -> WindowState:
        return self._blank(state.history, actions.dim)

    def _blank(self, history: Ring, dim: int) -> WindowState:
        nothing = Kahan.of(jnp.zeros((dim, dim + 1)))
        return WindowState(nothing, nothing, jnp.int32(0), jnp.bool(False), history)

    def ridge(self, state: WindowState) -> Ridge:
        return Ridge.from_moments(state.moments.total, self.reg)

    def radius(self, state: WindowState, dim: int) -> jax.Array:
        volume = jnp.log1p(self.window * self.arm_norm**2 / self.reg)
        radius = self._radius_for(dim * (volume - jnp.log(self.delta)))
        return jnp.where(self.window <= self.capacity, radius, jnp.nan)
