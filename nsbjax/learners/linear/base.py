"""What the linear UCB learners share: the settings and the confidence radius."""

from typing import Any, ClassVar

import jax
import jax.numpy as jnp

from nsbjax.core.actions import ActionSet, Arms
from nsbjax.core.declared import Declared
from nsbjax.core.domains import Ball
from nsbjax.core.environment import Environment
from nsbjax.core.ranges import NON_NEGATIVE, POSITIVE, PROBABILITY
from nsbjax.core.settings import Scalar, assumed, attribute, setting
from nsbjax.core.tracing import in_package
from nsbjax.learners.linear.estimators import Estimator
from nsbjax.learners.linear.tuning import (
    MemoryRule,
    block_length,
    block_reward_scale,
    memory_lengths,
)
from nsbjax.learners.pool import Pool
from nsbjax.learners.published import Formulas, Hints, Published


class LinearUCB(Published):
    """A learner that acts on a ridge estimate θ̂, from the observations that it remembers.

    A subclass chooses those observations, and how to act. The usual choice is the x that maximises
    xᵀθ̂ + β·width(x), among finitely many arms or on a ball. With n observations, the default is

        β(n) = √λ·S + R·√(2 ln(1/δ) + d ln(1 + nL²/(λd))).

    A subclass whose state is not a `fit` and its `observations` overrides `ridge` and `radius`.

    Attributes:
        noise_std: R, the sub-Gaussian scale of the noise (a standard deviation, not a variance).
        reg: λ, the ridge penalty. Forgetting never erodes it.
        delta: δ, the probability that the confidence set fails.
        theta_norm: S, a bound on ‖θ‖. Left out, it is the environment's, or 1 if none is declared.
        arm_norm: L, a bound on ‖x‖. Left out, it is found in the same way.
        radius_scale: multiplies the radius. The papers' guarantees need 1; less often does better.
    """

    noise_std: Scalar = setting(NON_NEGATIVE, kw_only=True)
    reg: Scalar = setting(POSITIVE, default=1.0, kw_only=True)
    delta: Scalar = setting(PROBABILITY, default=0.01, kw_only=True)
    theta_norm: Scalar = assumed(1.0, NON_NEGATIVE, attribute("theta_norm"), kw_only=True)
    arm_norm: Scalar = assumed(1.0, POSITIVE, attribute("arm_norm"), kw_only=True)
    radius_scale: Scalar = setting(NON_NEGATIVE, default=1.0, kw_only=True)

    _memory: ClassVar[str | None] = None  # The setting that `rule` decides.
    _as_declared: ClassVar[tuple[str, ...]] = ("arm_norm", "noise_std", "theta_norm")
    _hints: ClassVar[type[Hints]] = MemoryRule
    _ignored: ClassVar[tuple[str, ...]] = ("rule",)
    _keeps_no_memo: ClassVar[bool] = True
    _second: ClassVar[tuple[str, ...]] = ("rule",)

    @classmethod
    def _formulas(cls, problem: Declared, told: MemoryRule, chosen: Any) -> Formulas:
        rule = told.discount if cls._memory == "discount" else told.length
        own = {cls._memory: lambda: rule(problem)} if cls._memory else {}
        return super()._formulas(problem, told, chosen) | own

    def check(self) -> None:
        for name in ("scores", "predict", "width_matrix") if in_package(type(self).act) else ():
            if not in_package(getattr(type(self), name)):
                raise TypeError(
                    f"{type(self).__name__} overrides {name}, which the act that it inherits never "
                    "calls: override act too"
                )

    def _departures(self) -> dict[str, Any]:
        found = super()._departures()
        if self._memory in found:
            found.pop("rule", None)
        return found

    def pool(self, env: Environment, block: int | None = None) -> Pool | None:
        """Memory lengths from 1 to the block, for `BanditOverBandit`. None if it never forgets."""
        if self._memory is None:
            return None
        problem = Declared(env)
        block = block or block_length(problem)
        candidates = {self._memory: self._lasting(memory_lengths(block))}
        least = self._with(**{self._memory: 1}, capacity=1)  # The candidates make their own room.
        return Pool(least, candidates, block, block_reward_scale(problem, block))

    def _lasting(self, lengths: list[int]) -> list[Any]:
        """The values of its `_memory` that remember for so many rounds."""
        return lengths

    def ridge(self, state: Any) -> Estimator:
        """The regression on what `state` remembers. Its `estimate()` is θ̂."""
        return state.fit.estimator

    def radius(self, state: Any, dim: int) -> jax.Array:
        """β for the next round, before `radius_scale`."""
        return self._beta(state.observations, dim)

    def predict(self, state: Any, features: jax.Array) -> tuple[jax.Array, jax.Array]:
        """xᵀθ̂ and width(x)² for each row x of `features`."""
        return self._estimator(state).predict(features)

    def width_matrix(self, state: Any) -> jax.Array:
        """The matrix M for which the squared width of x is xᵀMx."""
        return self._estimator(state).width_matrix()

    def estimate(self, state: Any) -> jax.Array:
        """The ridge estimate θ̂, of shape [d]."""
        return self._estimator(state).estimate()

    def scores(self, state: Any, actions: Arms) -> jax.Array:
        """The upper confidence bound of every arm, [K]."""
        return self._bounds(state, actions, actions.features)

    def optimism(self, state: Any, actions: ActionSet, x: jax.Array) -> jax.Array:
        """The upper confidence bound of `x`, for `Master`."""
        return self._bounds(state, actions, x[None])[0]

    def diagnostics(self, state: Any) -> dict[str, jax.Array]:
        return {"estimate": self.estimate(state)}

    def check_problem(self, actions: Any, horizon: int) -> None:
        self._require_actions(actions, Arms | Ball, "finitely many Arms or a Ball")

    def _entering(self, state: Any, actions: ActionSet) -> Any:
        """The state as the next round sees it."""
        return state

    def _estimator(self, state: Any) -> Estimator:
        return self.ridge(state)

    def _bounds(self, state: Any, actions: ActionSet, features: jax.Array) -> jax.Array:
        state = self._entering(state, actions)
        beta = self.radius_scale * self.radius(state, actions.dim)
        means, squared_widths = self.predict(state, jnp.asarray(features, float))
        return means + beta * jnp.sqrt(squared_widths)

    def _beta(self, observations: jax.Array, dim: int) -> jax.Array:
        """The radius β(n) after n observations."""
        volume = dim * jnp.log1p(observations * (self.arm_norm**2 / (self.reg * dim)))
        return self._radius_for(volume - 2 * jnp.log(self.delta))

    def _radius_for(self, log_term: jax.Array) -> jax.Array:
        return jnp.sqrt(self.reg) * self.theta_norm + self.noise_std * jnp.sqrt(log_term)
