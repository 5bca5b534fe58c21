"""The regularised quasi-likelihood estimate: the root of

F(θ) = penalty·θ + Σ w·(μ(xᵀθ) − r)·x.
"""

from typing import Any, NamedTuple

import jax
import jax.numpy as jnp

from nsbjax.core.links import Link
from nsbjax.core.vectors import clipped, dot, squared_norm
from nsbjax.learners.glm.history import History
from nsbjax.learners.glm.matrices import (
    combination,
    gram,
    model_minimum,
    product,
    scores,
    shifted,
    solution,
)
from nsbjax.numerics.ridge import Ridge

_MAX_EVALUATIONS = 500
_MAX_PROJECTION_STEPS = 20


class _Newton(NamedTuple):
    theta: jax.Array
    step: jax.Array
    squared_residual: jax.Array
    evaluations: jax.Array

    @classmethod
    def at(cls, start: jax.Array) -> "_Newton":
        return cls(start, jnp.zeros_like(start), jnp.full((), jnp.inf, float), jnp.int32(0))

    def after_trial(self, squared_residual: jax.Array, next_step: jax.Array) -> "_Newton":
        """It keeps `step` if the residual fell there, and otherwise tries half of it."""
        better = squared_residual < self.squared_residual
        return _Newton(
            jnp.where(better, self.theta + self.step, self.theta),
            jnp.where(better, next_step, self.step / 2),
            jnp.where(better, squared_residual, self.squared_residual),
            self.evaluations + 1,
        )


class Equation(NamedTuple):
    history: History
    forgetting: Any  # 1 − γ, or None.
    link: Link
    penalty: jax.Array
    arm_norm: jax.Array  # Turns a change in θ into one in xᵀθ, on which tolerances are set.

    def linearised(self, theta: jax.Array) -> tuple[jax.Array, jax.Array]:
        """F(θ), and its Jacobian without the penalty's part."""

        def term(x: Any, weights: jax.Array, rewards: jax.Array) -> Any:
            z = scores(x, theta)
            residuals = weights * self.link.mean(z) - rewards
            return combination(x, residuals), gram(x, weights * self.link.slope(z))

        value, jacobian = self.history.total(term, self.forgetting)
        return self.penalty * theta + value, jacobian

    def root(self, start: jax.Array) -> jax.Array:
        """By Newton's method, halving any step that does not shrink ‖F‖. NaN if it fails."""

        def improve(now: _Newton) -> _Newton:
            trial = now.theta + now.step
            value, jacobian = self.linearised(trial)
            return now.after_trial(squared_norm(value), solution(jacobian, self.penalty, -value))

        def unfinished(now: _Newton) -> jax.Array:
            # The last step is taken too, and leaves an error of about its square.
            moving = self._exceeds(now.step, jnp.finfo(start.dtype).eps ** (1 / 3))
            return (now.evaluations == 0) | (moving & (now.evaluations < _MAX_EVALUATIONS))

        last = jax.lax.while_loop(unfinished, improve, _Newton.at(start))
        solved = (last.evaluations < _MAX_EVALUATIONS) & (last.squared_residual < jnp.inf)
        return jnp.where(solved, last.theta + last.step, jnp.nan)

    def projected(self, root: jax.Array, design: Ridge, radius: jax.Array) -> jax.Array:
        """The θ with ‖θ‖ ≤ `radius` that minimises ‖F(θ)‖ in the norm of V⁻¹, for the `design` V.

        The problem is not convex. We take Gauss–Newton steps from the root scaled into the ball.
        """
        radius, precision = jnp.maximum(radius, 1e-6 / self.arm_norm), jnp.finfo(root.dtype).eps

        def improve(now: Any) -> Any:
            theta, _, steps = now
            value, jacobian = self.linearised(theta)
            jacobian = shifted(jacobian, self.penalty)
            weighted = design.dividing(jacobian) if jacobian.ndim == 2 else jacobian / design.pivots
            curvature, gradient = product(weighted, jacobian), product(weighted, value)
            better = model_minimum(curvature, theta, gradient, radius)
            return better, self._exceeds(better - theta, precision**0.5), steps + 1

        first = clipped(root, radius), squared_norm(root) > radius**2, jnp.int32(0)
        return jax.lax.while_loop(
            lambda now: now[1] & (now[2] < _MAX_PROJECTION_STEPS), improve, first
        )[0]

    def projected_by_curvature(self, root: jax.Array, radius: jax.Array) -> jax.Array:
        """As `projected`, in the norm of the inverse of F's own Jacobian H(θ).

        Each step takes the exact gradient and H for the curvature, and is halved until it descends.
        """
        radius, precision = jnp.maximum(radius, 1e-6 / self.arm_norm), jnp.finfo(root.dtype).eps

        def improve(now: _Newton) -> _Newton:
            trial = now.theta + now.step
            value, jacobian = self.linearised(trial)
            newton = solution(jacobian, self.penalty, value)

            def bending(x: Any, weights: jax.Array, _: jax.Array) -> jax.Array:
                second = jax.jvp(self.link.slope, (scores(x, trial),), (weights,))[1]
                return combination(x, second * scores(x, newton) ** 2)

            gradient = value - self.history.total(bending, self.forgetting) / 2
            step = model_minimum(shifted(jacobian, self.penalty), trial, gradient, radius) - trial
            return now.after_trial(dot(value, newton), step)

        def unfinished(now: _Newton) -> jax.Array:
            moving = (now.evaluations == 0) | self._exceeds(now.step, precision**0.5)
            return (squared_norm(root) > radius**2) & moving & (now.evaluations < _MAX_EVALUATIONS)

        return jax.lax.while_loop(unfinished, improve, _Newton.at(clipped(root, radius))).theta

    def _exceeds(self, step: jax.Array, tolerance: Any) -> jax.Array:
        return squared_norm(step) * self.arm_norm**2 > tolerance**2
