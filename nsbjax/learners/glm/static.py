"""GLMUCB: a generalised linear learner that never forgets."""

from typing import Any, ClassVar

import jax

from nsbjax.core.actions import ActionSet
from nsbjax.core.declared import Declared
from nsbjax.core.ranges import COUNT
from nsbjax.core.settings import setting
from nsbjax.learners.glm.base import GeneralisedState, GeneralisedUCB
from nsbjax.learners.glm.history import History
from nsbjax.learners.linear.tuning import MemoryRule
from nsbjax.learners.published import Formulas


class GLMUCB(GeneralisedUCB):
    """GLM-UCB (Filippi, Cappé, Garivier and Szepesvári 2010), which assumes that θ never moves.

    It has the regularised form in which Wang, Zhao and Zhou (2023) compare with it:

        θ̂ solves λc·θ + Σ (μ(xᵀθ) − r)·x = 0,   V = λI + Σ xxᵀ;
        θ̃ is the point with ‖θ̃‖ ≤ S at which that left side is least in the norm of V⁻¹;
        play the x that maximises μ(xᵀθ̃) + (2k/c)·β̄(n)·√(xᵀV⁻¹x);
        β̄(n) = c√λ·S + R·√(2 ln(1/δ) + d ln(1 + nL²/(λd))).

    Here n counts all the rounds so far. `.tuned` sets λ = d and δ = 1/(2T), as they do.

    Attributes:
        capacity: for how many rounds it can keep a play of an arm that the first round did not
            offer. With fixed arms 1 is enough, and otherwise it needs the horizon, as `.tuned`
            knows. If it is too small, the run stops on a NaN. `GeneralisedUCB` lists the other
            settings.

    >>> import nsbjax as nsb
    >>> learner = nsb.GLMUCB.tuned(nsb.scenarios.wang_2023())
    >>> learner.reg, learner.capacity
    (2.0, 1)
    """

    capacity: int = setting(COUNT, static=True, default=1)

    failure_hint = "On arms that change, GLMUCB needs a capacity as large as the horizon."
    _projects: ClassVar[bool] = True
    _from_problem: ClassVar[tuple[str, ...]] = ("reg", "delta")

    @classmethod
    def _formulas(cls, problem: Declared, told: MemoryRule, chosen: Any) -> Formulas:
        return super()._formulas(problem, told, chosen) | {
            "reg": lambda: problem.dim,
            "delta": lambda: 1 / (2 * problem.horizon),
            "capacity": lambda: 1 if problem.fixed_arms else problem.horizon,
        }

    def init(self, actions: Any) -> GeneralisedState:
        return self._blank(History.empty(actions, self.capacity))

    def act(self, key: jax.Array, state: GeneralisedState, actions: Any) -> tuple[jax.Array, Any]:
        return self._most_optimistic(key, state, actions), state

    def update(
        self, state: GeneralisedState, actions: ActionSet, x: jax.Array, reward: jax.Array
    ) -> GeneralisedState:
        history = state.history.add(x, reward)
        return self._refitted(state, history, whole=~history.overflowed)
