"""WeightGLB: a generalised linear learner that discounts the past."""

import math
from typing import Any, ClassVar

import jax
import jax.numpy as jnp
import numpy as np

from nsbjax.core.actions import ActionSet
from nsbjax.core.declared import Declared
from nsbjax.core.ranges import MAX_COUNT, is_traced
from nsbjax.core.settings import Scalar, room_for
from nsbjax.learners.glm.base import GeneralisedState, GeneralisedUCB
from nsbjax.learners.glm.history import History, decay
from nsbjax.learners.glm.tuning import WeightRule, slopes
from nsbjax.learners.linear.memories import Discounted
from nsbjax.learners.published import Formulas, Hints

_NEGLIGIBLE = 1e-7  # Weights below this hold this share of the total: float32's rounding.


def _lifetime(forgetting: Any) -> int | None:
    """The age at which a weight is negligible at any of these rates. None if none ever is."""
    rates = np.extract(np.greater(forgetting, 0), forgetting)
    if not rates.size or rates.min() == 1:
        return 1 if rates.size else None
    return min(math.ceil(math.log(_NEGLIGIBLE) / math.log1p(-rates.min())), MAX_COUNT)


class WeightGLB(Discounted, GeneralisedUCB):
    """GLB-WeightUCB (Wang, Zhao and Zhou 2023): a generalised linear learner with a discount.

    With the weights w = γ^age, and n ← γ²n + 1 in each round:

        θ̂ solves λc·θ + Σ w·(μ(xᵀθ) − r)·x = 0,   V = λI + Σ w·xxᵀ;
        θ̃ is the point with ‖θ̃‖ ≤ S at which that left side is least in the norm of V⁻¹;
        play the x that maximises μ(xᵀθ̃) + (2k/c)·β̄(n)·√(xᵀV⁻¹x);
        β̄(n) = c√λ·S + R·√(2 ln(1/δ) + d ln(1 + nL²/(λd))).

    These follow the Linear-Bandits-Lab code.

    `.tuned` sets γ as for `WeightUCB`, unless `rule` asks for one of the paper's tunings. With
    "theorem", λ = d/c², δ = 1/(2T) and 1 − γ = max(1/T, √(kcP/(dT))). With "experiment", as in its
    Figure 2, k is left out of γ, and R = 1.

    Attributes:
        capacity: for how many rounds it can keep a play of an arm that the first round did not
            offer; by default, until its weight is 1e-7. Give it when `discount` is 1 or traced. If
            it is too small, the run stops on a NaN. `Discounted` lists the other settings.

    >>> import nsbjax as nsb
    >>> nsb.WeightGLB(discount=0.99, link="logistic", noise_std=0.5).capacity
    1604
    """

    capacity: int = room_for("forgetting", _lifetime, default=None)

    _projects: ClassVar[bool] = True
    _hints: ClassVar[type[Hints]] = WeightRule

    def __init__(
        self, discount: Scalar = None, capacity: int | None = None, **settings: Any
    ) -> None:
        super().__init__(discount, **settings)
        self.capacity = capacity  # type: ignore[assignment]

    @classmethod
    def _formulas(cls, problem: Declared, told: Any, chosen: Any) -> Formulas:
        def capacity() -> int | None:
            given = chosen.get("discount")
            rate = chosen["forgetting"] if given is None else cls._complement(given)
            short = not is_traced(rate) and (_lifetime(rate) or MAX_COUNT) < problem.horizon
            return None if short else problem.horizon

        formulas = super()._formulas(problem, told, chosen)
        if told.is_the_papers:
            formulas |= cls._papers_formulas(problem, told, chosen)
        return formulas | {"capacity": capacity}

    @classmethod
    def _papers_formulas(cls, problem: Declared, told: WeightRule, chosen: Any) -> Formulas:
        return {
            "noise_std": lambda: problem.noise_std if told.rule == "theorem" else 1.0,
            "reg": lambda: problem.dim / slopes(chosen)[0] ** 2,
            "delta": lambda: 1 / (2 * problem.horizon),
            "discount": lambda: told.papers_discount(problem, chosen, slopes(chosen)[0]),
        }

    def _departures(self) -> dict[str, Any]:
        found, rule = super()._departures(), dict(self._tuning.keywords).get("rule")
        # These rules set more than the discount, so they still count once that is given.
        return found | {"rule": rule} if rule in ("theorem", "experiment") else found

    def init(self, actions: Any) -> GeneralisedState:
        return self._blank(History.empty(actions, self.capacity))

    def act(self, key: jax.Array, state: GeneralisedState, actions: Any) -> tuple[jax.Array, Any]:
        return self._most_optimistic(key, state, actions), state

    def update(
        self, state: GeneralisedState, actions: ActionSet, x: jax.Array, reward: jax.Array
    ) -> GeneralisedState:
        history = state.history.add(x, reward, self.forgetting)
        whole = ~history.overflowed | (decay(self.forgetting, self.capacity) < 1.1 * _NEGLIGIBLE)
        return self._refitted(state, history, whole, self.forgetting)

    def _effective_count(self, rounds: jax.Array) -> jax.Array:
        forgetting = jnp.where(self.forgetting > 0, self._forgetting_twice, 1)
        faded = jnp.where(rounds == 0, 0, -jnp.expm1(rounds * jnp.log1p(-forgetting)))
        return jnp.where(self.forgetting > 0, faded / forgetting, rounds)
