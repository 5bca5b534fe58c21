"""WindowUCB: remember the last w rounds."""

from typing import Any, NamedTuple

import jax
import jax.numpy as jnp

from nsbjax.core.actions import ActionSet
from nsbjax.core.block_arms import BlockArms
from nsbjax.learners.linear.estimators import Estimator
from nsbjax.learners.linear.memories import Windowed
from nsbjax.learners.linear.moments import (
    dense_record,
    no_moments,
    record_of,
    ridge_of,
    term_of,
    with_dense_moments,
)
from nsbjax.learners.linear.optimism import optimistic_action
from nsbjax.numerics.compensated import Kahan
from nsbjax.numerics.ring import Ring
from nsbjax.numerics.trees import change_if


class WindowState(NamedTuple):
    moments: Kahan  # Σ x [xᵀ | r] over the window.
    lap_moments: Kahan  # The same over the current lap of w rounds.
    lap_rounds: jax.Array
    full: jax.Array  # Whether a whole lap has been seen.
    history: Ring

    def without_structure(self, arms: Any) -> "WindowState":
        if not isinstance(arms, BlockArms):
            return self
        rows = jax.vmap(lambda record: dense_record(arms, record))(self.history.rows)
        return with_dense_moments(self, arms)._replace(history=self.history._replace(rows=rows))


class WindowUCB(Windowed):
    """SW-UCB (Cheung, Simchi-Levi and Zhu 2019): ridge regression on a sliding window.

    With sums over the last w observations:

        V = λI + Σ xxᵀ,   b = Σ rx;
        play the x that maximises xᵀV⁻¹b + β·√(xᵀV⁻¹x);
        β = √λ·S + R·√(d ln((1 + wL²/λ)/δ)).

    It plays finitely many arms, or a whole ball, over which the maximum is exact.
    `Windowed` and `LinearUCB` list the settings.

    >>> import nsbjax as nsb
    >>> nsb.WindowUCB.tuned(nsb.scenarios.abrupt()).window
    598
    """

    def init(self, actions: ActionSet) -> WindowState:
        width = len(record_of(no_moments(actions), actions, jnp.zeros(actions.dim), 0))
        return self._blank(Ring.empty(self.capacity, width), no_moments(actions))

    def act(self, key: jax.Array, state: WindowState, actions: Any) -> tuple[jax.Array, Any]:
        beta = self.radius_scale * self.radius(state, actions.dim)
        return optimistic_action(key, actions, self.ridge(state), beta), state

    def update(
        self, state: WindowState, actions: ActionSet, x: jax.Array, reward: jax.Array
    ) -> WindowState:
        history = state.history.push(record := record_of(state.moments, actions, x, reward))
        expired = jnp.where(state.full, history.back(jnp.asarray(self.window, jnp.int32)), 0)
        newest = term_of(state.moments, record)
        moments = state.moments.add(newest).add(-term_of(state.moments, expired))
        lap = state.lap_moments.add(newest)
        running = WindowState(moments, lap, state.lap_rounds + 1, state.full, history)

        def lapped(old: WindowState) -> WindowState:
            """Subtraction leaves rounding behind. A finished lap is the same window without any."""
            return self.reset(old, actions)._replace(moments=old.lap_moments, full=jnp.bool(True))

        return change_if(running.lap_rounds >= self.window, lapped, running)

    def reset(self, state: WindowState, actions: ActionSet) -> WindowState:
        return self._blank(state.history, jax.tree.map(jnp.zeros_like, state.moments))

    def _blank(self, history: Ring, nothing: Kahan) -> WindowState:
        return WindowState(nothing, nothing, jnp.int32(0), jnp.bool(False), history)

    def ridge(self, state: WindowState) -> Estimator:
        return ridge_of(state.moments, self.reg)

    def radius(self, state: WindowState, dim: int) -> jax.Array:
        volume = jnp.log1p(self.window * self.arm_norm**2 / self.reg)
        radius = self._radius_for(dim * (volume - jnp.log(self.delta)))
        return jnp.where(self.window <= self.capacity, radius, jnp.nan)
