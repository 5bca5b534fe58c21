"""WeightGLB: a generalised linear learner that discounts the past."""

import math
from typing import Any, ClassVar, Self

import jax
import jax.numpy as jnp
import numpy as np

from nsbjax.core.actions import ActionSet
from nsbjax.core.defaults import DerivedCount, is_given
from nsbjax.core.environment import Environment
from nsbjax.core.ranges import COUNT, MAX_COUNT, is_traced
from nsbjax.core.settings import Scalar, Sweep, setting, values_of
from nsbjax.learners.glm.base import GeneralisedState, GeneralisedUCB
from nsbjax.learners.glm.history import decay
from nsbjax.learners.linear.discounted import Discounted
from nsbjax.learners.linear.tuning import Rule

_NEGLIGIBLE = 1e-7  # Weights below this hold this share of the total: float32's rounding.


class WeightGLB(Discounted, GeneralisedUCB):
    """GLB-WeightUCB, of "Revisiting Weighted Strategy for Non-stationary Parametric Bandits".

    It is `GeneralisedUCB` with weights γ^age, n ← γ²n + 1, and twice the radius. If ‖θ̂‖ > S, it
    acts on the point of that ball at which the equation's left side is least in the norm of V⁻¹.
    These follow the Linear-Bandits-Lab code. `.tuned` sets γ as for `WeightUCB`.

    Attributes:
        capacity: for how many rounds it can keep a play of an arm that the first round did not
            offer; by default, until its weight is 1e-7. Give it when `discount` is 1 or traced. If
            it is too small, the run stops on a NaN. `Discounted` lists the other settings.

    >>> import nsbjax as nsb
    >>> nsb.WeightGLB(discount=0.99, link="logistic", noise_std=0.5).capacity
    1604
    """

    capacity: int = setting(COUNT, static=True)

    _projects: ClassVar[bool] = True

    def __init__(
        self, discount: Scalar = None, capacity: int | None = None, **settings: Any
    ) -> None:
        super().__init__(discount, **settings)
        if capacity is not None and (is_given(capacity) or discount is None or is_traced(discount)):
            self.capacity = capacity
        elif is_traced(self.forgetting) or self.forgetting == 0:
            raise ValueError("WeightGLB: a traced discount, or one of 1, needs a capacity")
        else:
            self.capacity = DerivedCount(_lifetime(self.forgetting))

    @classmethod
    def _with_memory(cls, env: Environment, rule: Rule, settings: dict[str, Any]) -> dict[str, Any]:
        settings = super()._with_memory(env, rule, settings)
        forgetting = cls._complement(settings["discount"])
        if is_traced(forgetting) or _lifetime(forgetting) >= env.horizon:
            return {"capacity": env.horizon} | settings
        return settings

    def swept(self, name: str, sweep: Sweep) -> Self:
        swept = super().swept(name, sweep)
        if name not in ("discount", "forgetting") or is_traced(sweep):
            return swept
        rates = np.asarray(values_of(swept.forgetting))
        return swept._with(capacity=max([self.capacity, *map(_lifetime, rates[rates > 0])]))

    def _remembering(self, lengths: list[int]) -> tuple[Self, dict[str, Any]]:
        return self._with(capacity=1), super()._remembering(lengths)[1]

    def _effective_count(self, rounds: jax.Array) -> jax.Array:
        forgetting = jnp.where(self.forgetting > 0, self._forgetting_twice, 1)
        faded = jnp.where(rounds == 0, 0, -jnp.expm1(rounds * jnp.log1p(-forgetting)))
        return jnp.where(self.forgetting > 0, faded / forgetting, rounds)

    def update(
        self, state: GeneralisedState, actions: ActionSet, x: jax.Array, reward: jax.Array
    ) -> GeneralisedState:
        history = state.history.add(x, reward, self.forgetting)
        whole = ~history.overflowed | (decay(self.forgetting, self.capacity) < 1.1 * _NEGLIGIBLE)
        return self._refitted(state, history, whole, self.forgetting)


def _lifetime(forgetting: float) -> int:
    """The age at which a weight becomes negligible."""
    if forgetting in (0, 1):
        return 1 if forgetting else MAX_COUNT
    return min(math.ceil(math.log(_NEGLIGIBLE) / math.log1p(-forgetting)), MAX_COUNT)
