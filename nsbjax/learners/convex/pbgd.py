"""PBGD: bandit gradient descent at many step sizes, combined by Hedge."""

import math
from typing import Any, ClassVar, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np

from nsbjax.core.declared import Declared
from nsbjax.core.domains import ConvexSet
from nsbjax.core.draws import unit_vectors
from nsbjax.core.ranges import POSITIVE, whole_numbers
from nsbjax.core.settings import Scalar, setting
from nsbjax.core.vectors import dot
from nsbjax.learners.convex.one_point import OnePointLearner, OnePointState
from nsbjax.learners.convex.tuning import (
    INTERVAL_HINTS,
    Knowledge,
    difference_bound,
    feedback_bound,
)
from nsbjax.learners.published import Formulas


class Descents(NamedTuple):
    points: jax.Array  # x_i, [experts, d]
    log_weights: jax.Array  # ln w_i, up to a constant, [experts]


class PBGD(OnePointLearner):
    """Parameter-free bandit gradient descent (Zhao, Wang, Zhang and Zhou, 2021).

    Expert i = 1, …, N has the step s_i = 2ⁱ⁻¹·s. Its first weight is w_i ∝ 1/(i(i + 1)). With
    G = dM/h, the diameter D, and Π for the projection that stays h inside, in round t:

        x_t = Σ_i w_i x_i;
        w_i ∝ w_i·exp(−ε_t·g·(x_i − x_t)), where ε_t = 2/(GD√t);   x_i ← Π(x_i − s_i·g).

    It needs no knowledge of the drift. With R = D/2, `tuned` takes the constants of the authors'
    PyNOL library: h = min(√d·R·T^(−1/4), r/2), s = √7·R²/(√d·M·T^(3/4)) and
    N = ⌈log₂(1 + 2T/7)/2⌉ + 1. With two queries it takes the paper's: h as for `BGD`, G = dL and
    s = √(7R²/(2G²T)).

    The falling rate ε_t is that of the authors' code. Their paper has the same update with the
    constant rate 2/(GD√(2T)).

    Attributes:
        step: s, the smallest step.
        experts: N, the number of step sizes.
        feedback_bound: M, a bound on the size of a noisy loss.
            `OnePointLearner` defines g and Π, and lists the other settings.

    >>> import nsbjax as nsb
    >>> nsb.PBGD.tuned(nsb.scenarios.switching_quadratic(100_000)).experts
    9
    """

    name: ClassVar[str] = "PBGD"
    step: Scalar = setting(POSITIVE)
    experts: int = setting(whole_numbers(1, 64), static=True)
    feedback_bound: Scalar = setting(POSITIVE)
    queries: int = setting(whole_numbers(1, 2), static=True, default=1, kw_only=True)

    _ignored: ClassVar[tuple[str, ...]] = (*INTERVAL_HINTS, "path_length")

    @classmethod
    def _formulas(cls, problem: Declared, told: Knowledge, chosen: Any) -> Formulas:
        horizon, dim = problem.horizon, problem.domain.dim
        outer = float(problem.domain.diameter) / 2
        one_point = chosen.get("queries", 1) == 1

        def bound() -> float:
            if one_point:
                return feedback_bound(problem)
            return difference_bound(problem, told.slope(problem), chosen["perturbation"])

        def step() -> float:
            if one_point:
                return math.sqrt(7 / dim) * outer**2 / (chosen["feedback_bound"] * horizon**0.75)
            gradient_bound = dim * chosen["feedback_bound"] / chosen["perturbation"]
            return math.sqrt(7 / (2 * horizon)) * outer / gradient_bound

        return {
            "perturbation": lambda: told.radius(problem, chosen, horizon, outer),
            "feedback_bound": bound,
            "step": step,
            "experts": lambda: math.ceil(math.log2(1 + 2 * horizon / 7) / 2) + 1,
        }

    def init(self, actions: ConvexSet) -> OnePointState:
        points = jnp.tile(jnp.asarray(actions.centre, float), (self.experts, 1))
        i = jnp.arange(1.0, self.experts + 1)
        return OnePointState.first(actions, Descents(points, -jnp.log(i * (i + 1))))

    def act(self, key: jax.Array, state: OnePointState, actions: Any) -> tuple[jax.Array, Any]:
        point = self.weights(state) @ state.inner.points
        direction = unit_vectors(key, (actions.dim,))
        return self._around(point, direction), state._replace(point=point, direction=direction)

    def update(self, state: OnePointState, actions: Any, x: jax.Array, reward: jax.Array) -> Any:
        loss, level = self._observed(state, x, reward)
        gradient, (points, log_weights) = self.gradient(state, loss), state.inner
        scale = self.perturbation / (actions.dim * self.feedback_bound * actions.diameter)  # 1/(GD)
        rate = 2 * scale / jnp.sqrt(state.t.astype(float))
        log_weights -= dot(points - state.point, rate * gradient)
        steps = self.step * 2.0 ** np.arange(self.experts)[:, None]
        points = self.project(actions, points - steps * gradient)
        return state.following(level, Descents(points, log_weights - log_weights.max()))

    def weights(self, state: OnePointState) -> jax.Array:
        """The experts' weights in the coming round."""
        return jax.nn.softmax(state.inner.log_weights)

    def diagnostics(self, state: OnePointState) -> dict[str, jax.Array]:
        return super().diagnostics(state) | {"weights": self.weights(state)}
