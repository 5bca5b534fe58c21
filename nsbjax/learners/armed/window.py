"""The three indices, on a sliding window."""

import math
from typing import Any, ClassVar, NamedTuple

import jax
import jax.numpy as jnp

from nsbjax.core.declared import Declared
from nsbjax.core.ranges import COUNT, NON_NEGATIVE
from nsbjax.core.settings import Scalar, room_for, setting
from nsbjax.learners.armed.index_policy import IndexPolicy, IndexState
from nsbjax.learners.armed.indices import kl_bounds, posterior_draws, upper_bounds
from nsbjax.learners.armed.tally import Tally
from nsbjax.learners.armed.tuning import ArmDrift
from nsbjax.learners.published import Formulas
from nsbjax.numerics.ring import Ring


class RecentPlays(NamedTuple):
    tally: Tally
    history: Ring  # Rows [arm | reward].

    @property
    def plays(self) -> jax.Array:
        return self.tally.plays

    @property
    def totals(self) -> jax.Array:
        return self.tally.totals


class WindowPolicy(IndexPolicy):
    """N_a and S_a are arm a's plays and total reward in the last τ rounds, and n = Σ N_a.

    For Υ changes, `.tuned` sets τ = ⌈2√(T ln T/Υ)⌉, and at most T (Garivier and Moulines 2011).

    Attributes:
        window: τ, the number of rounds that it remembers.
        capacity: the longest window that the buffer holds; by default, `window`. Give it when
            `window` is traced. A traced window above it makes the regret NaN.
    """

    window: Scalar = setting(COUNT)
    capacity: int = room_for("window", must_fit=True, default=None)

    @classmethod
    def _formulas(cls, problem: Declared, told: ArmDrift, chosen: Any) -> Formulas:
        def window() -> int:
            horizon, changes = problem.horizon, told.changes(problem, chosen)
            length = 2 * math.sqrt(horizon * math.log(horizon) / changes) if changes else horizon
            return max(1, math.ceil(min(length, horizon)))

        return super()._formulas(problem, told, chosen) | {"window": window}

    def blank(self, arms: int) -> RecentPlays:
        return RecentPlays(Tally.blank(arms), Ring.empty(self.capacity, 2))

    def remember(self, memory: RecentPlays, arm: jax.Array, reward: jax.Array) -> RecentPlays:
        tally = memory.tally.add(arm, reward)
        history = memory.history.push(jnp.stack([arm.astype(float), reward]))
        old_arm, old_reward = history.back(jnp.asarray(self.window, jnp.int32))
        tally = tally.remove(old_arm.astype(jnp.int32), old_reward, tally.rounds > self.window)
        return RecentPlays(tally, history)

    def update(self, state: IndexState, actions: Any, x: jax.Array, reward: jax.Array) -> Any:
        # A resumed run could not shorten its window, and the host cannot see a traced one.
        fits = (state.memory.tally.rounds <= self.window) & (self.window <= self.capacity)
        return super().update(state, actions, x, jnp.where(fits, reward, jnp.nan))

    def reset(self, state: IndexState, actions: Any) -> IndexState:
        return state._replace(memory=state.memory._replace(tally=Tally.blank(actions.count)))


class WindowUCB1(WindowPolicy):
    """SW-UCB: `UCB1` with a sliding window (Garivier and Moulines 2011).

    From the last τ rounds, it plays the arm with the highest

        S_a/N_a + √(ξ ln n / N_a).

    The index and the tuning follow later papers' accounts, by which its proof needs ξ > 1/2.

    Attributes:
        window, capacity: τ, and its buffer. `WindowPolicy` has the tuning.
        exploration: ξ, which scales the width of the confidence bound.
        low, high: the rewards' range. Left out, it is that of any Bernoulli noise, or else 0 to 1.

    >>> import nsbjax as nsb
    >>> nsb.WindowUCB1.tuned(nsb.scenarios.besson_2022()).window
    207
    """

    exploration: Scalar = setting(NON_NEGATIVE, default=0.6, kw_only=True)

    def index(self, key: jax.Array, memory: RecentPlays) -> jax.Array:
        return upper_bounds(memory.plays, memory.totals, self.exploration * memory.tally.log_rounds)


class WindowKLUCB(WindowPolicy):
    """SW-klUCB: `KLUCB` with a sliding window (Besson, Kaufmann, Maillard and Seznec 2022).

    From the last τ rounds, it plays the arm with the highest

        max { q : N_a·kl(S_a/N_a, q) ≤ ln n }.

    Attributes:
        window, capacity: τ, and its buffer. `WindowPolicy` has the tuning.
        low, high: the rewards' range. Left out, it is that of any Bernoulli noise, or else 0 to 1.

    >>> import nsbjax as nsb
    >>> nsb.WindowKLUCB.tuned(nsb.scenarios.besson_2022(), segments=2).window
    413
    """

    def index(self, key: jax.Array, memory: RecentPlays) -> jax.Array:
        return kl_bounds(memory.plays, memory.totals, memory.tally.log_rounds)


class WindowThompson(WindowPolicy):
    """`ThompsonSampling` with a sliding window.

    From the last τ rounds, it plays the arm with the highest draw from
    Beta(1 + S_a, 1 + N_a − S_a).

    `.tuned` gives it SW-UCB's window, which is our choice.

    Attributes:
        window, capacity: τ, and its buffer. `WindowPolicy` has the tuning.
        low, high: the rewards' range. Left out, it is that of any Bernoulli noise, or else 0 to 1.

    >>> import nsbjax as nsb
    >>> nsb.WindowThompson.tuned(nsb.scenarios.besson_2022(), window=50).label
    'WindowThompson (window=50)'
    """

    _learns_clicks: ClassVar[bool] = True

    def index(self, key: jax.Array, memory: RecentPlays) -> jax.Array:
        return posterior_draws(key, memory.plays, memory.totals)
