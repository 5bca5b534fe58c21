"""SCBWeightUCB: a discounted learner whose radius follows the logistic link's own curvature."""

import math
from typing import Any, ClassVar

import jax
import jax.numpy as jnp

from nsbjax.core.actions import ActionSet
from nsbjax.core.declared import Declared
from nsbjax.core.settings import Scalar
from nsbjax.learners.armed.rewards import unit_reward
from nsbjax.learners.glm.base import GeneralisedState, require_logistic
from nsbjax.learners.glm.quasi_likelihood import Equation
from nsbjax.learners.glm.tuning import PapersRule, slopes
from nsbjax.learners.glm.weight import WeightGLB
from nsbjax.learners.published import Formulas, Hints


class SCBWeightUCB(WeightGLB):
    """SCB-WeightUCB (Wang, Zhao and Zhou 2023), for logistic rewards in [0, 1].

    With the weights w = γ^age:

        g(θ) = λc·θ + Σ w·μ(xᵀθ)·x,   H(θ) = λc·I + Σ w·μ′(xᵀθ)·xxᵀ,   V = λI + Σ w·xxᵀ;
        θ̂ solves g(θ̂) = Σ w·r·x;
        θ̃ is the point with ‖θ̃‖ ≤ S at which g(θ̃) − g(θ̂) is least in the norm of H(θ̃)⁻¹;
        play the x that maximises μ(xᵀθ̃) + 2√(1 + 2LS)·(k/√c)·β̃·√(xᵀV⁻¹x).

    With ρ = √(λc) and n ← γ²n + 1,

        β̃ = ρ/2 + ρS + (2/ρ)·(ln(1/δ) + d ln 2) + (d/ρ)·ln(1 + kL²n/(ρ²d)).

    So its radius grows as 1/√c where `WeightGLB`'s grows as 1/c. The search for θ̃ is not convex,
    and finds a local minimum. With `discount=1` it is the LogUCB1 of that paper's Figure 2.

    `.tuned` sets λ = d·ln T/c, δ = 1/T and 1 − γ = max(1/T, √(kP/(dT))). With `rule="experiment"`
    it leaves k out, as the paper's experiments do.

    Attributes:
        link: μ, which must be "logistic".
        noise_std: it is accepted, as by `WeightGLB`, and does not change the play.
        radius_scale: multiplies the radius β̃. `WeightGLB` lists the other settings.

    >>> import nsbjax as nsb
    >>> round(nsb.SCBWeightUCB.tuned(nsb.scenarios.wang_2023()).discount, 4)
    0.9886
    """

    failure_hint = "SCBWeightUCB needs rewards from 0 to 1."
    _hints: ClassVar[type[Hints]] = PapersRule
    _from_problem: ClassVar[tuple[str, ...]] = ("reg", "delta")

    def __init__(
        self,
        discount: Scalar = None,
        capacity: int | None = None,
        *,
        noise_std: Scalar = 0.5,
        **settings: Any,
    ) -> None:
        super().__init__(discount, capacity, noise_std=noise_std, **settings)

    def check(self) -> None:
        super().check()
        require_logistic("SCBWeightUCB", self.link)

    @classmethod
    def _papers_formulas(cls, problem: Declared, told: Any, chosen: Any) -> Formulas:
        horizon = max(problem.horizon, 2)
        return {
            "reg": lambda: problem.dim * math.log(horizon) / slopes(chosen)[0],
            "delta": lambda: 1 / horizon,
            "discount": lambda: told.papers_discount(problem, chosen, 1),
        }

    def update(
        self, state: GeneralisedState, actions: ActionSet, x: jax.Array, reward: jax.Array
    ) -> GeneralisedState:
        reward, in_range = unit_reward(reward, 0, 1)
        return super().update(state, actions, x, jnp.where(in_range, reward, jnp.nan))

    def radius(self, state: GeneralisedState, dim: int) -> jax.Array:
        (c, k), n = self.slope_range(), self._effective_count(state.observations)
        rho, bound = jnp.sqrt(self.reg * c), self.theta_norm
        volume = dim * jnp.log1p(k * self.arm_norm**2 * n / (rho**2 * dim))
        beta = rho * (0.5 + bound) + (2 * (dim * math.log(2) - jnp.log(self.delta)) + volume) / rho
        return 2 * jnp.sqrt((1 + 2 * self.arm_norm * bound) / c) * k * beta

    def _projected(self, equation: Equation, root: Any, design: Any, radius: Any) -> jax.Array:
        return equation.projected_by_curvature(root, radius)
