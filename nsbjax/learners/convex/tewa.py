"""TEWA-SE: a tilted exponentially weighted average of sleeping experts."""

from typing import Any, ClassVar, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np

from nsbjax.core.declared import Declared
from nsbjax.core.domains import ConvexSet
from nsbjax.core.draws import unit_vectors
from nsbjax.core.environment import Environment
from nsbjax.core.ranges import HORIZON, POSITIVE
from nsbjax.core.settings import Scalar, flag, setting
from nsbjax.core.vectors import dot, largest
from nsbjax.learners.convex.one_point import OnePointLearner, OnePointState
from nsbjax.learners.convex.tuning import (
    Knowledge,
    Rule,
    block_length,
    candidate_intervals,
    feedback_bound,
    smoothing_radius,
)
from nsbjax.learners.pool import Pool
from nsbjax.learners.published import Formulas


class Experts(NamedTuple):
    points: jax.Array  # x_e, [experts, d]
    logits: jax.Array  # ln 2⁻ⁱ − L_e, or −∞ while asleep, [experts]
    variance: jax.Array  # The running mean of y²; 0 unless centred.


class TewaSE(OnePointLearner):
    """Tilted sleeping experts: Algorithm 1 of Liu, Baudry, Zimmert, Rebeschini and Akhavan (2025).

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
    warm_start: bool = flag(default=False, kw_only=True)
    strongly_convex: bool = flag(default=False, kw_only=True)

    _from_problem: ClassVar[tuple[str, ...]] = ("warm_start", "strongly_convex")
    _ignored: ClassVar[tuple[str, ...]] = ("lipschitz",)

    @classmethod
    def _formulas(cls, problem: Declared, told: Knowledge, chosen: Any) -> Formulas:
        return {
            "feedback_bound": lambda: feedback_bound(problem),
            "horizon": lambda: problem.horizon,
            "warm_start": lambda: chosen.get("centred", False),
            "strongly_convex": lambda: told.strongly_convex,
            "perturbation": lambda: smoothing_radius(problem.domain, told.interval_length(problem)),
        }

    def pool(self, env: Environment, block: int | None = None) -> Pool:
        """For `BanditOverBandit`: the h of each B = 1, 2, 4, …, T."""
        problem = Declared(env)
        rule: Rule = "strongly convex" if self.strongly_convex else "convex"
        block = block_length(problem, rule, block)
        radii = [smoothing_radius(problem.domain, b) for b in candidate_intervals(problem)]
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

    def init(self, actions: ConvexSet) -> OnePointState:
        level, _ = self.schedule()
        points = jnp.broadcast_to(jnp.asarray(actions.centre, float), (len(level), actions.dim))
        logits = jnp.asarray(np.where(level == 0, 0, -np.inf))
        return OnePointState.first(actions, Experts(points, logits, jnp.zeros(())))

    def act(self, key: jax.Array, state: OnePointState, actions: Any) -> tuple[jax.Array, Any]:
        point, direction = self._tilted_average(state.inner), unit_vectors(key, (actions.dim,))
        return self._around(point, direction), state._replace(point=point, direction=direction)

    def update(self, state: OnePointState, actions: Any, x: jax.Array, reward: jax.Array) -> Any:
        loss, level = self._observed(state, x, reward)
        bound, variance = self._loss_scale(state, loss)
        gradient = loss / bound * state.direction  # g/G
        logits = state.inner.logits - self._surrogate_losses(state, actions, gradient)
        points = self.project(actions, self._descended(state, actions, gradient))
        experts = self._with_restarts(state, actions, Experts(points, logits, variance))
        return state.following(level, experts)

    def _tilted_average(self, experts: Experts) -> jax.Array:
        """The experts' weighted mean, x_t."""
        weights = jnp.exp(experts.logits - largest(jax.lax.stop_gradient(experts.logits)))
        return weights @ experts.points / weights.sum()

    def _loss_scale(self, state: OnePointState, loss: jax.Array) -> tuple[Scalar, jax.Array]:
        """M, or if centred the running spread of y; and the running mean of y²."""
        variance = state.inner.variance
        if not self.centred:
            return self.feedback_bound, variance
        # The spread includes this loss, so |y/spread| ≤ 10.
        variance += jnp.maximum(0.01, 1 / state.t.astype(float)) * (loss**2 - variance)
        return jnp.sqrt(variance + 1e-12 * self.feedback_bound**2), variance

    def _surrogate_losses(self, state: OnePointState, domain: Any, gradient: jax.Array) -> Any:
        """Each expert's surrogate loss, ℓ_e(x_e)."""
        rate, offset = self._rates(domain), state.inner.points - state.point
        return rate * dot(offset, gradient + rate[:, None] * offset)

    def _descended(self, state: OnePointState, domain: Any, gradient: jax.Array) -> jax.Array:
        """Each expert's point after its gradient step, x_e − ∇ℓ_e(x_e)/(2η_e²G²·age)."""
        level, points = self.schedule()[0], state.inner.points
        slope = gradient * (0.5 / self._rates(domain)[:, None]) + (points - state.point)
        return points - slope * (1 / self._ages(state).astype(float))[level, None]

    def _with_restarts(self, state: OnePointState, domain: Any, experts: Experts) -> Experts:
        """A level restarts on waking too, so what it did while asleep never counts."""
        level, tilt = self.schedule()
        expired = level < jnp.sum(self._ages(state) == self._lifetimes)
        start = state.point if self.warm_start else domain.centre
        return experts._replace(
            points=jnp.where(expired[:, None], start, experts.points),
            logits=jnp.where(expired, np.log(tilt), experts.logits),
        )

    def _rates(self, domain: ConvexSet) -> Any:
        """Each expert's scaled rate, c = ηG."""
        return self.schedule()[1] / (5 * domain.diameter)

    def _ages(self, state: OnePointState) -> jax.Array:
        """Of each level's experts in this round, from 1."""
        return (state.t & (self._lifetimes - 1)) + 1

    @property
    def _lifetimes(self) -> np.ndarray:
        return 2 ** np.arange(self.horizon.bit_length(), dtype=np.int32)
