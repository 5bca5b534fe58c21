"""DLinTS: discount the past, and play greedily on a random θ."""

from typing import Any

import jax
import jax.numpy as jnp

from nsbjax.core.actions import Arms
from nsbjax.core.declared import Declared, declared_reward_bound
from nsbjax.core.defaults import AssumedNumber
from nsbjax.core.domains import Ball
from nsbjax.core.draws import key_apart, normal, unit_vectors
from nsbjax.core.ranges import NON_NEGATIVE
from nsbjax.core.settings import Scalar, assumed
from nsbjax.core.vectors import unit
from nsbjax.learners.linear.tuning import MemoryRule
from nsbjax.learners.linear.weight import WeightState, WeightUCB
from nsbjax.learners.published import Formulas

_PERTURBATION = AssumedNumber(1.0)


class DLinTS(WeightUCB):
    """Discounted linear Thompson sampling (Kim and Tewari 2020).

    With V = λI + G, in each round:

        draw z ~ N(0, I), and put θ̃ = V⁻¹b + a·V⁻¹(λI + G₂)^(1/2)·z;
        play the x that maximises xᵀθ̃, and see r;
        G ← γG + xxᵀ,   b ← γb + rx,   G₂ ← γ²G₂ + xxᵀ.

    It plays finitely many arms or a whole ball, and has no confidence radius. The authors' code
    also plays its first d rounds at random.

    Attributes:
        perturbation: a, the scale of the random part. Left out, it is the environment's bound on a
            mean reward: on the usual problems that is 1, as in the authors' code.
        radius_scale: multiplies the perturbation a.
        noise_std: R in the bound that `Master` tests. It does not change the play.
        delta: δ in the bound that `Master` tests. It does not change the play.
        theta_norm: S in the bound that `Master` tests. It does not change the play.
        arm_norm: L in the bound that `Master` tests. It does not change the play.

    >>> import nsbjax as nsb
    >>> nsb.DLinTS.tuned(nsb.scenarios.abrupt()).perturbation
    1.0
    """

    perturbation: Scalar = assumed(_PERTURBATION, NON_NEGATIVE, declared_reward_bound)

    def __init__(
        self, discount: Scalar = None, *, perturbation: Scalar = _PERTURBATION, **settings: Any
    ) -> None:
        super().__init__(discount, **settings)
        self.perturbation = perturbation

    @classmethod
    def _formulas(cls, problem: Declared, told: MemoryRule, chosen: Any) -> Formulas:
        own = {"perturbation": lambda: problem.reward_bound}
        return super()._formulas(problem, told, chosen) | own

    def act(
        self, key: jax.Array, state: WeightState, actions: Arms | Ball
    ) -> tuple[jax.Array, WeightState]:
        estimator = self._estimator(state)
        noise = estimator.perturbation(normal(key, (actions.dim,)))
        theta = estimator.estimate() + self.radius_scale * self.perturbation * noise
        if isinstance(actions, Arms):
            return actions.argmax(key_apart(key), actions.scores(theta)), state
        direction = jax.lax.cond(
            jnp.all(theta == 0),
            lambda: unit_vectors(key_apart(key), theta.shape),
            lambda: unit(theta),
        )
        return actions.radius * direction, state
