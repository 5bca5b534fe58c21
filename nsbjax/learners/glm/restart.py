"""RestartGLB: a generalised linear learner that forgets everything at fixed intervals."""

from typing import Any

import jax

from nsbjax.core.actions import ActionSet
from nsbjax.core.settings import room_for
from nsbjax.learners.glm.base import GeneralisedState, GeneralisedUCB
from nsbjax.learners.glm.history import History
from nsbjax.learners.linear.memories import Restarted
from nsbjax.numerics.trees import select


class RestartGLB(Restarted, GeneralisedUCB):
    """A generalised linear learner that restarts every H rounds.

    It plays equations 13 to 15 of Zhao, Zhang, Jiang and Zhou (2020), Section 4.1, in each epoch.
    With sums over the n rounds since the last restart:

        θ̂ solves λc·θ + Σ (μ(xᵀθ) − r)·x = 0,   V = λI + Σ xxᵀ;
        play the x that maximises μ(xᵀθ̂) + (k/c)·β̄(n)·√(xᵀV⁻¹x);
        β̄(n) = c√λ·S + R·√(2 ln(1/δ) + d ln(1 + nL²/(λd))).

    As in the paper, θ̂ is not projected. The paper takes c over all θ, where the logistic link's is
    0; we take it over ‖θ‖ ≤ S.

    Attributes:
        epoch: H. `GeneralisedUCB` lists the other settings.
        capacity: for how many rounds it can keep a play of an arm that the first round did not
            offer; by default, `epoch`. With fixed arms 1 is enough. If it is too small, the run
            stops on a NaN.

    >>> import nsbjax as nsb
    >>> learner = nsb.RestartGLB.tuned(nsb.scenarios.abrupt(link="logistic"))
    >>> learner.link, learner.epoch, learner.noise_std
    ('logistic', 598, 0.5)
    """

    capacity: int = room_for("epoch", default=None)

    def init(self, actions: Any) -> GeneralisedState:
        return self._blank(History.empty(actions, self.capacity))

    def act(self, key: jax.Array, state: GeneralisedState, actions: Any) -> tuple[jax.Array, Any]:
        now = self._entering(state, actions)
        return self._most_optimistic(key, now, actions), state

    def update(
        self, state: GeneralisedState, actions: ActionSet, x: jax.Array, reward: jax.Array
    ) -> GeneralisedState:
        state = self._entering(state, actions)
        history = state.history.add(x, reward)
        return self._refitted(state, history, whole=~history.overflowed)

    def _entering(self, state: GeneralisedState, actions: ActionSet) -> GeneralisedState:
        """The restart: at a round's start and not at its end, so a final state is never blank."""
        return select(state.observations >= self.epoch, self.reset(state, actions), state)
