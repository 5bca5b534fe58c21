"""DOMDGLB: one step of discounted mirror descent a round, in place of a fit to the whole past."""

import math
from typing import Any, ClassVar, NamedTuple

import jax
import jax.numpy as jnp

from nsbjax.core.actions import Arms
from nsbjax.core.block_arms import is_one_hot
from nsbjax.core.declared import Declared
from nsbjax.core.domains import Ball
from nsbjax.core.host import on_host
from nsbjax.core.links import link_of
from nsbjax.core.ranges import FRACTION, NON_NEGATIVE, POSITIVE, PROBABILITY
from nsbjax.core.settings import Scalar, assumed, attribute, setting
from nsbjax.core.vectors import dot, squared_norm
from nsbjax.learners.armed.rewards import unit_reward
from nsbjax.learners.glm.base import Linked, require_logistic
from nsbjax.learners.glm.matrices import model_minimum, shifted, solution
from nsbjax.learners.linear.memories import discounted
from nsbjax.learners.linear.optimism import optimistic_action
from nsbjax.learners.published import Formulas, Published
from nsbjax.numerics.compensated import Kahan
from nsbjax.numerics.ridge import Ridge

_LOGISTIC = link_of("logistic")


class MirrorState(NamedTuple):
    theta: Kahan  # For arms divided by L, as is the curvature.
    curvature: Kahan  # H − λI; on one-hot arms, its diagonal.
    observations: Kahan  # n = Σ γ^age
    rounds: jax.Array  # t − 1

    def without_structure(self, arms: Any) -> "MirrorState":
        whole = Kahan(*map(jnp.diag, self.curvature))
        return self._replace(curvature=whole) if is_one_hot(arms) else self


class DOMDGLB(Published):
    """DOMD-GLB (Lee and Oh 2026): discounted mirror descent, for logistic rewards in [0, 1].

    It keeps no history, so a round costs the same however long its memory, and whether or not the
    arms change.

    With η = 1 + S and λ = max(3ηS/2, 48ηd/7), and from θ = 0 and H = λI, in round t:

        play the x that maximises xᵀθ + β·√(xᵀH⁻¹x), and see r;
        A = γH + (1 − γ)·λI,   B = A + η·μ′(xᵀθ)·xxᵀ,   u = θ − η·(μ(xᵀθ) − r)·B⁻¹x;
        θ ← the point with ‖θ‖ ≤ S that is nearest to u in the norm of B;
        H ← A + μ′(xᵀθ)·xxᵀ, at the new θ,   n ← γn + 1.

    Here β² = 4λS² + 10η·ln(π²t²/(3δ)) + η(6η + 1)·d·ln(1 + n/(4λd)). That is for arms of norm 1 at
    most, so it divides them by L, and takes LS for S.

    These constants are unchecked against the paper, and come from a third party's implementation
    of it. `.tuned` sets 1 − γ to √(P/(dT)) or, for Υ changes, to (√c·Υ/(dT))^(2/3), whichever is
    less, where c = μ′(LS). Those give the abstract's two rates, and are not checked either.

    Attributes:
        discount: γ, the factor by which the past curvature shrinks in a round.
        delta: δ, the probability that the confidence set fails.
        theta_norm, arm_norm: S and L. Left out, they are the environment's, or else 1.
        radius_scale: multiplies the confidence radius β.

    >>> import nsbjax as nsb
    >>> round(nsb.DOMDGLB.tuned(nsb.scenarios.wang_2023()).discount, 4)
    0.9771
    """

    discount: Scalar = setting(FRACTION)
    delta: Scalar = setting(PROBABILITY, default=0.05, kw_only=True)
    theta_norm: Scalar = assumed(1.0, POSITIVE, attribute("theta_norm"), kw_only=True)
    arm_norm: Scalar = assumed(1.0, POSITIVE, attribute("arm_norm"), kw_only=True)
    radius_scale: Scalar = setting(NON_NEGATIVE, default=1.0, kw_only=True)

    failure_hint = "DOMDGLB needs rewards from 0 to 1."
    _as_declared: ClassVar[tuple[str, ...]] = ("theta_norm", "arm_norm")

    @classmethod
    def _formulas(cls, problem: Declared, told: Any, chosen: Any) -> Formulas:
        require_logistic(cls.__name__, getattr(problem.env, "link", "logistic"))

        def discount() -> float:
            size, horizon = problem.dim * problem.horizon, problem.horizon
            rates = [math.sqrt(chosen["arm_norm"] * problem.path_length / size)]
            if (segments := problem.get("segments")) is not None:
                least = on_host(_LOGISTIC.slope, float(chosen["arm_norm"] * chosen["theta_norm"]))
                rates.append((math.sqrt(least) * (segments - 1) / size) ** (2 / 3))
            return max(1 - min(rates), 1 / (horizon + 1))

        return super()._formulas(problem, told, chosen) | {"discount": discount}

    def check_problem(self, actions: Any, horizon: int) -> None:
        self._require_actions(actions, Arms | Ball, "finitely many Arms or a Ball")

    def init(self, actions: Arms | Ball) -> MirrorState:
        shapes = actions.dim, actions.dim if is_one_hot(actions) else (actions.dim,) * 2, ()
        theta, curvature, n = (Kahan.of(jnp.zeros(shape)) for shape in shapes)
        return MirrorState(theta, curvature, n, jnp.int32(0))

    def act(self, key: jax.Array, state: MirrorState, actions: Any) -> tuple[jax.Array, Any]:
        theta, curvature, reg = state.theta.total, state.curvature.total, self._reg(actions.dim)
        beta = self.radius_scale * self.radius(state, actions.dim)
        if curvature.ndim == 1 and is_one_hot(actions):
            return actions.argmax(key, theta + beta * jax.lax.rsqrt(reg + curvature)), state
        metric = Ridge.from_moments(jnp.pad(curvature, ((0, 0), (0, 1))), reg)
        estimator = Linked(link_of("identity"), theta, metric)
        return optimistic_action(key, actions, estimator, beta), state

    def update(self, state: MirrorState, actions: Any, x: jax.Array, reward: jax.Array) -> Any:
        x, curvature, reg = x / self.arm_norm, state.curvature.total, self._reg(len(x))
        square = jnp.outer(x, x) if curvature.ndim == 2 else x**2  # xxᵀ
        (reward, in_range), z = unit_reward(reward, 0, 1), dot(x, state.theta.total)
        gradient = (_LOGISTIC.mean(z) - jnp.where(in_range, reward, jnp.nan)) * x
        metric = self.discount * curvature + self._step * _LOGISTIC.slope(z) * square  # B − λI
        u = state.theta.add(-self._step * solution(metric, reg, gradient))
        theta, forgetting = self._within_ball(u, shifted(metric, reg)), 1 - self.discount
        return MirrorState(
            theta,
            discounted(state.curvature, forgetting, _LOGISTIC.slope(dot(x, theta.total)) * square),
            discounted(state.observations, forgetting, 1),
            state.rounds + 1,
        )

    def radius(self, state: MirrorState, dim: int) -> jax.Array:
        """β for the next round, before `radius_scale`."""
        eta, reg, t = self._step, self._reg(dim), (state.rounds + 1).astype(float)
        confidence = 10 * eta * (2 * jnp.log(math.pi * t) - jnp.log(3 * self.delta))
        volume = eta * (6 * eta + 1) * dim * jnp.log1p(state.observations.total / (4 * reg * dim))
        return jnp.sqrt(4 * reg * self._bound**2 + confidence + volume)

    def diagnostics(self, state: MirrorState) -> dict[str, jax.Array]:
        return {"estimate": state.theta.total / self.arm_norm}

    def _within_ball(self, point: Kahan, metric: jax.Array) -> Kahan:
        def projected() -> Kahan:
            return Kahan.of(model_minimum(metric, point.total, jnp.zeros(()), self._bound))

        return jax.lax.cond(squared_norm(point.total) > self._bound**2, projected, lambda: point)

    @property
    def _bound(self) -> Scalar:
        return self.theta_norm * self.arm_norm

    @property
    def _step(self) -> Scalar:
        """The step size η."""
        return 1 + self._bound

    def _reg(self, dim: int) -> jax.Array:
        """The penalty λ."""
        return self._step * jnp.maximum(1.5 * self._bound, 48 / 7 * dim)
