"""TEWA-SE: a tilted exponentially weighted average of sleeping experts."""

from typing import Any, ClassVar, NamedTuple

import equinox as eqx
import jax
import jax.numpy as jnp
import numpy as np

from nsbjax.core.actions import ConvexSet
from nsbjax.core.environment import Environment
from nsbjax.core.ranges import HORIZON, POSITIVE
from nsbjax.core.settings import Scalar, setting
from nsbjax.core.vectors import dot
from nsbjax.learners.convex.one_point import OnePointLearner, OnePointState
from nsbjax.learners.convex.tuning import (
    Knowledge,
    block_length,
    candidate_intervals,
    domain_of,
    smoothing_radius,
)
from nsbjax.learners.pool import Pool


class Experts(NamedTuple):
    points: jax.Array  # x_e, [experts, d]
    logits: jax.Array  # ln 2⁻ⁱ − L_e, or −∞ while asleep, [experts]
    variance: jax.Array  # The running mean of y²; 0 unless centred.


class TewaSE(OnePointLearner):
    """Algorithm 1 of Liu, Baudry, Zimmert, Rebeschini and Akhavan (2025).

    Level k ≥ 0 wakes in round 2ᵏ and restarts its experts every 2ᵏ rounds. It has one for each
    rate η = 2⁻ⁱ/(5GD), i = 0, …, ⌈k/2⌉, where G = dM/h and D is the diameter. In round t:

        x_t = Σ_e w_e x_e,   w_e ∝ η_e exp(−L_e) over the experts awake;
        play x_t + hζ, with ζ uniform on the sphere, see the loss y, and put g = (d/h)·y·ζ;
        ℓ_e(x) = η_e g·(x − x_t) + η_e²G²‖x − x_t‖²,   L_e ← L_e + ℓ_e(x_e);
        x_e ← Π(x_e − ∇ℓ_e(x_e) / (2η_e²G²·age)),

    where Π projects onto the points at least h from the boundary. The code works with c = ηG and
    g/G = (y/M)·ζ. `tuned` sets h = min(√d·B^(−1/4), r/2) for the inradius r; what is known of the
    drift acts through h alone.

    Attributes:
        horizon: the most rounds that it will play. It sets the number of levels.
        perturbation: h, at most the domain's inradius.
        feedback_bound: M, a bound on the size of a noisy loss.
        warm_start: restart experts at the last x_t and not at the centre. The paper allows either.
        strongly_convex: whether `tuned` and `pool` use the formulas for such losses. The rounds
            themselves are the same.
        centred: a variant outside the paper's theorem, with far less regret where losses are not
            near 0. It subtracts a running mean from y, and uses y's running spread for M.

    >>> import nsbjax as nsb
    >>> learner = nsb.TewaSE.tuned(nsb.scenarios.switching_quadratic(10_000), centred=True)
    >>> learner.label, round(learner.perturbation, 4)
    ('TEWA-SE (centred)', 0.1414)
    """

    name: ClassVar[str] = "TEWA-SE"
    horizon: int = setting(HORIZON, static=True)
    feedback_bound: Scalar = setting(POSITIVE)
    warm_start: bool = eqx.field(default=False, static=True, kw_only=True)
    strongly_convex: bool = eqx.field(default=False, static=True, kw_only=True)

    _from_problem: ClassVar[tuple[str, ...]] = ("warm_start", "strongly_convex")

    @classmethod
    def _complete(cls, env: Environment, knowledge: Knowledge, settings: dict[str, Any]) -> None:
        settings.setdefault("horizon", env.horizon)
        settings.setdefault("warm_start", settings["centred"])
        settings["strongly_convex"] = knowledge.strongly_convex
        if "perturbation" not in settings:
            interval = knowledge.interval_length(env)
            settings["perturbation"] = smoothing_radius(domain_of(env), interval)

    def pool(self, env: Environment, block: int | None = None) -> Pool:
        """For `BanditOverBandit`: the h of each B = 1, 2, 4, …, T."""
        block = block_length(env, "strongly convex" if self.strongly_convex else "convex", block)
        radii = [smoothing_radius(domain_of(env), length) for length in candidate_intervals(env)]
        scale = 2 * block * self.feedback_bound
        return Pool(self._with(horizon=block), {"perturbation": radii}, block, scale)

    def check_problem(self, actions: Any, horizon: int) -> None:
        super().check_problem(actions, horizon)
        self._require_horizon(self.horizon, horizon)

    def schedule(self) -> tuple[np.ndarray, np.ndarray]:
        """Each expert's level k and its 2⁻ⁱ."""
        levels = range(self.horizon.bit_length())
        k, i = np.array([(k, i) for k in levels for i in range((k + 1) // 2 + 1)]).T
        return k.astype(np.int32), 0.5**i

    def weights(self, state: OnePointState) -> jax.Array:
        """The experts' weights in the coming round; 0 for those asleep."""
        return jax.nn.softmax(state.inner.logits)

    def diagnostics(self, state: OnePointState) -> dict[str, jax.Array]:
        return super().diagnostics(state) | {"weights": self.weights(state)}

    def start(self, centre: jax.Array) -> Experts:
        level, _ = self.schedule()
        logits = jnp.asarray(np.where(level == 0, 0, -np.inf))
        return Experts(jnp.broadcast_to(centre, (len(level), len(centre))), logits, jnp.zeros(()))

    def propose(self, state: OnePointState) -> jax.Array:
        points, logits, _ = state.inner
        weights = jnp.exp(logits - jax.lax.stop_gradient(logits.max()))
        return weights @ points / weights.sum()

    def learn(self, state: OnePointState, domain: ConvexSet, loss: jax.Array) -> Experts:
        points, logits, variance = state.inner
        bound = self.feedback_bound
        if self.centred:  # The spread includes this loss, so |loss/bound| ≤ 10.
            variance += jnp.maximum(0.01, 1 / state.t.astype(float)) * (loss**2 - variance)
            bound = jnp.sqrt(variance + 1e-12 * bound**2)
        gradient = loss / bound * state.direction

        level, tilt = self.schedule()
        lifetimes = 2 ** np.arange(level[-1] + 1, dtype=np.int32)
        ages = (state.t & (lifetimes - 1)) + 1
        rate = tilt / (5 * domain.diameter)
        offset = points - state.point
        logits -= rate * dot(offset, gradient + rate[:, None] * offset)
        step = (gradient * (0.5 / rate[:, None]) + offset) * (1 / ages.astype(float))[level, None]
        points = self.project(domain, points - step)

        # A level restarts on waking too, so what it did while asleep never counts.
        expired = level < jnp.sum(ages == lifetimes)
        start = state.point if self.warm_start else domain.centre
        points = jnp.where(expired[:, None], start, points)
        return Experts(points, jnp.where(expired, np.log(tilt), logits), variance)
