"""What the generalised linear learners share: the estimate, the index and the radius."""

from typing import Any, ClassVar, NamedTuple, cast

import jax
import jax.numpy as jnp

from nsbjax.core import sweeps
from nsbjax.core.actions import Arms
from nsbjax.core.block_arms import is_one_hot
from nsbjax.core.errors import must
from nsbjax.core.host import on_host
from nsbjax.core.links import Link, LinkLike, link_of
from nsbjax.core.ranges import is_traced
from nsbjax.core.settings import Scalar, assumed_link, bookkeeping
from nsbjax.core.vectors import dot
from nsbjax.learners.glm.history import History
from nsbjax.learners.glm.matrices import gram
from nsbjax.learners.glm.quasi_likelihood import Equation
from nsbjax.learners.linear.base import LinearUCB
from nsbjax.learners.linear.optimism import optimistic_action
from nsbjax.numerics.ridge import Ridge

_FLATTEST = 1e-12  # The least c/k for which the radius means anything in float32.


def require_logistic(owner: str, link: LinkLike) -> None:
    if link != "logistic":
        raise must("link", "be 'logistic', for which its constants hold", repr(link), owner=owner)


class GeneralisedState(NamedTuple):
    history: History
    design: Ridge  # V = λI + Σ w xxᵀ. On one-hot arms it has only its pivots.
    root: jax.Array  # θ̂, [d]
    theta: jax.Array  # What it acts on: θ̂, projected if the algorithm says so.

    @property
    def observations(self) -> jax.Array:
        return self.history.rounds

    def without_structure(self, arms: Any) -> "GeneralisedState":
        history = self.history.dense() if is_one_hot(arms) else self.history
        return self._replace(history=history, design=_with_rows(self.design))


def _with_rows(design: Ridge) -> Ridge:
    dim = len(design.pivots)
    return design._replace(rows=jnp.zeros((dim, dim + 1))) if design.rows is None else design


class Linked(NamedTuple):
    """Means μ(xᵀθ̂), with the widths of V⁻¹."""

    link: Link
    theta: jax.Array
    design: Ridge

    def estimate(self) -> jax.Array:
        return self.theta

    def predict(self, features: jax.Array) -> tuple[jax.Array, jax.Array]:
        means = self.link.mean(dot(features, self.theta))
        if self.design.rows is None:
            return means, dot(features**2, 1 / self.design.pivots)
        return means, self.design.predict(features)[1]

    def width_matrix(self) -> jax.Array:
        return _with_rows(self.design).width_matrix()


class GeneralisedUCB(LinearUCB):
    """A learner for finitely many arms whose rewards have the mean μ(xᵀθ).

    The link's slope μ′ lies between c and k on [−LS, LS]. The equation for θ̂ is solved to
    convergence in every round. That takes time in proportion to the number of arms while they stay
    as in the first round, and to the length of the memory when they change. One-hot arms take O(K)
    time and memory.

    A subclass chooses the weights w of the observations, and n. By default:

        θ̂ solves λc·θ + Σ w·(μ(xᵀθ) − r)·x = 0,   V = λI + Σ w·xxᵀ;
        play the x that maximises μ(xᵀθ̂) + (k/c)·β̄(n)·√(xᵀV⁻¹x);
        β̄(n) = c√λ·S + R·√(2 ln(1/δ) + d ln(1 + nL²/(λd))).

    Attributes:
        link: μ. "logistic", "probit", "poisson" (exp), "identity" or an increasing function.
            Left out, it is the environment's, or "logistic" if none is declared. `LinearUCB` lists
            the other settings.
    """

    link: LinkLike = assumed_link(default="logistic", kw_only=True)
    _link_assumed: bool = bookkeeping(default=False, kw_only=True)

    # Filippi et al.'s form keeps the estimate within ‖θ‖ ≤ S, at the price of twice the radius.
    _projects: ClassVar[bool] = False
    _as_declared: ClassVar[tuple[str, ...]] = (*LinearUCB._as_declared, "link")

    def check(self) -> None:
        super().check()
        link = link_of(self.link, type(self).__name__)
        if is_traced((self.theta_norm, self.arm_norm)):
            return
        bound = float(sweeps.greatest(self.theta_norm) * sweeps.greatest(self.arm_norm))
        least, greatest = on_host(link.slope_range, bound)
        if not least > greatest * _FLATTEST > 0:
            demand = f"increase throughout ±theta_norm·arm_norm = ±{bound:g}"
            found = f"slopes from {least:g} to {greatest:g}"
            raise self._must("link", f"{demand}, with slopes within {1 / _FLATTEST:g}-fold", found)

    def check_problem(self, actions: Any, horizon: int) -> None:
        self._require_actions(actions, Arms, "finitely many Arms")

    def slope_range(self) -> tuple[jax.Array, jax.Array]:
        """The link's least and greatest slopes, c and k."""
        return link_of(self.link).slope_range(self.theta_norm * self.arm_norm)

    def reset(self, state: GeneralisedState, actions: Any) -> GeneralisedState:
        return self._blank(state.history.cleared())

    def ridge(self, state: GeneralisedState) -> Ridge:
        """V alone: its estimate is 0."""
        return _with_rows(state.design)

    def _estimator(self, state: GeneralisedState) -> Linked:
        return Linked(link_of(self.link), state.theta, state.design)

    def radius(self, state: GeneralisedState, dim: int) -> jax.Array:
        least, greatest = self.slope_range()
        shrunk = self._with(theta_norm=least * self.theta_norm)
        radius = shrunk._beta(self._effective_count(state.observations), dim)
        return (2 if self._projects else 1) * greatest / least * radius

    def _most_optimistic(self, key: jax.Array, state: GeneralisedState, arms: Arms) -> jax.Array:
        """The x that maximises μ(xᵀθ) + radius·√(xᵀV⁻¹x)."""
        beta = self.radius_scale * self.radius(state, arms.dim)
        if state.history.arms is not None or not is_one_hot(arms):
            return optimistic_action(key, arms, self._estimator(state), beta)
        widths = jax.lax.rsqrt(state.design.pivots)
        return arms.argmax(key, link_of(self.link).mean(state.theta) + beta * widths)

    def _effective_count(self, rounds: jax.Array) -> jax.Array:
        """n, after so many rounds."""
        return rounds

    def _blank(self, history: History) -> GeneralisedState:
        is_diagonal = history.arms is None
        dim = (history.tally.total if is_diagonal else history.arms).shape[1]
        design = Ridge(jnp.full(dim, self.reg, float), cast(Any, None))
        design = design if is_diagonal else _with_rows(design)
        return GeneralisedState(history, design, jnp.zeros(dim), jnp.zeros(dim))

    def _refitted(
        self, state: GeneralisedState, history: History, whole: jax.Array, forgetting: Scalar = None
    ) -> GeneralisedState:
        """The state for `history`, or NaN unless it is `whole`: no shorter memory will do."""
        # Only an argmax reads the result, and the solver's loops have no reverse derivative.
        history, forgetting, start = jax.lax.stop_gradient((history, forgetting, state.root))
        reg, least, theta_norm, arm_norm = jax.lax.stop_gradient(
            (self.reg, self.slope_range()[0], self.theta_norm, self.arm_norm)
        )
        moments = history.total(lambda x, weights, _: gram(x, weights), forgetting)
        if history.arms is None:
            design = state.design._replace(pivots=reg + moments)
        else:
            design = Ridge.from_moments(jnp.pad(moments, ((0, 0), (0, 1))), reg)
        equation = Equation(history, forgetting, link_of(self.link), reg * least, arm_norm)
        root = equation.root(start)
        theta = self._projected(equation, root, design, theta_norm) if self._projects else root
        return GeneralisedState(history, design, root, jnp.where(whole, theta, jnp.nan))

    def _projected(self, equation: Equation, root: Any, design: Ridge, radius: Any) -> jax.Array:
        return equation.projected(root, design, radius)
