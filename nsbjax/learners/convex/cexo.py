"""cExO: clipped exploration by optimisation."""

import math
from decimal import Decimal
from typing import Any, ClassVar, NamedTuple

import equinox as eqx
import jax
import jax.numpy as jnp

from nsbjax.core import draws
from nsbjax.core.declared import Declared
from nsbjax.core.domains import ConvexSet
from nsbjax.core.environment import Environment
from nsbjax.core.ranges import COUNT, POSITIVE, PROBABILITY, require, unboxed
from nsbjax.core.settings import Scalar, flag, setting
from nsbjax.core.sweeps import greatest
from nsbjax.learners.convex import exo, exo_losses, simplex
from nsbjax.learners.convex.cover import CoverLearner
from nsbjax.learners.convex.exo_steps import Solver, Steps
from nsbjax.learners.convex.tuning import Knowledge, block_length, candidate_intervals
from nsbjax.learners.pool import Pool
from nsbjax.learners.published import Formulas

_MAX_PRODUCTS = 2 * 10**7  # In one iteration of the solver.
_USUAL_ITERATIONS = 2


class CExOState(NamedTuple):
    log_q: jax.Array  # The reference distribution, [n].
    log_weights: jax.Array  # What the next step starts from, [n]: log_q itself unless lazy.
    solver: Solver
    played: jax.Array  # The number of z_t in the cover.
    estimates: jax.Array  # E_t(z_t, 0) and E_t(z_t, 1), [2, n]
    report: dict[str, jax.Array]


class Audit(NamedTuple):
    """One ExO step's value Λ, in the units of u."""

    lower: float  # No p and E reach less, against the dictionary or against all convex losses.
    upper: float  # What the step's p and E reach against the dictionary,
    exact: float  # and against all convex losses.


def _rate(problem: Declared, floor: float, interval: int) -> float:
    return math.sqrt(-2 * math.log(floor) / (problem.domain.dim * interval))


class CExO(CoverLearner):
    """Exploration by optimisation on a grid of points, with clipping so that it can follow drift.

    It is Algorithm 3 of Liu, Baudry, Zimmert, Rebeschini and Akhavan (2025), and 2 on their poster.

    It plays a cover of n points, and rescales losses from [−M, M] to u in [0, 1]. In round t:

        (p, E) ← the ExO step for q, solved from the last round's solution (`exo.py`);
        play z ~ p and see u;
        q ← the KL projection of q·exp(−η E(z, u)) onto the distributions with q ≥ γ.

    The paper's step guards against the convex Lipschitz losses. Ours needs no Lipschitz constant.

    `tuned` takes 17 points in one dimension and 5 an axis in two, unless it is given `points`. It
    sets γ = 1/(Tn) and η = √(2 ln(1/γ)/(dB)), which minimises the bound below at the step's
    typical value, ηd/2.

    Each round's diagnostics give `lower` and `upper` bounds on the step's optimum, in the units
    of u. On any interval I, the expected regret against the cover's best point is at most
    2M·(ln(1/γ)/η + Σ upper + nγ|I|). In one dimension that holds for all convex losses. In more,
    it holds for mixtures of a dictionary of hinges and cones, and `audit` checks the rest.

    Attributes:
        rate: η, the learning rate.
        floor: γ, the least weight that q gives a point. It is at most 1/n.
        iterations: of the solver in each round, at least; left out, 2. It stops after the kth if
            its gap is within k³ times the tolerance.
        max_iterations: in one round. A solve whose gap is still above nηd after so many has
            diverged, and stops the run with an error.
        converge: in each round, iterate until the gap meets the paper's tolerance, ηd/4, or until
            `max_iterations`. The diagnostic `converged` says whether it did.
        lazy: the variant on the paper's poster, which projects exp(−η ΣE) afresh in each round.
            It can fail to track a switch. `CoverLearner` lists the other settings.

    >>> import nsbjax as nsb
    >>> env = nsb.scenarios.switching_quadratic(50, noise_std=0)
    >>> run = nsb.simulate(nsb.CExO.tuned(env, points=5), env, seeds=2, record="diagnostics")
    >>> bool((run.diagnostics["lower"] <= run.diagnostics["upper"]).all())
    True
    """

    name: ClassVar[str] = "cExO"
    rate: Scalar = setting(POSITIVE)
    floor: Scalar = setting(PROBABILITY)
    iterations: int | None = eqx.field(default=None, static=True, converter=unboxed)
    max_iterations: int = setting(COUNT, static=True, default=1000)
    converge: bool = flag(default=False, kw_only=True)
    lazy: bool = flag(default=False, kw_only=True)

    _second: ClassVar[tuple[str, ...]] = ("points",)

    @classmethod
    def _formulas(cls, problem: Declared, told: Knowledge, chosen: Any) -> Formulas:
        if chosen.get("points", 0) is None:
            del chosen["points"]
        return super()._formulas(problem, told, chosen) | {
            "floor": lambda: 1 / (problem.horizon * cls._size(problem, chosen)),
            "rate": lambda: _rate(problem, chosen["floor"], told.interval_length(problem, "cExO")),
        }

    def pool(self, env: Environment, block: int | None = None) -> Pool:
        """For `BanditOverBandit`: the η of each B = 1, 2, 4, …, T."""
        problem = Declared(env)
        block = block_length(problem, "cExO", block)
        rates = [_rate(problem, self.floor, length) for length in candidate_intervals(problem)]
        return Pool(self, {"rate": rates}, block, 2 * block * self.feedback_bound)

    @classmethod
    def _require_affordable(cls, size: int, dim: int, horizon: int) -> None:
        products = 2 * exo_losses.dictionary_size(size, dim) * size**2
        if products > _MAX_PRODUCTS:
            raise ValueError(
                f"CExO: the cover is too large to solve. Its {Decimal(size):.4g} points in {dim} "
                f"dimension(s) would cost about {Decimal(products):.1e} multiplications an "
                f"iteration, and {Decimal(_USUAL_ITERATIONS * products * horizon):.1e} a seed; "
                f"the limit is {_MAX_PRODUCTS:.0e} an iteration (170 points on a line, or 11 by "
                "11). Give fewer points along each axis or your own cover, or use TewaSE"
            )

    @property
    def failure_hint(self) -> str:  # type: ignore[override]
        return (
            "cExO plays NaN when its solver has diverged, as it does at rates below about 0.001: "
            f"change its rate, or raise max_iterations from {self.max_iterations}."
        )

    def check(self) -> None:
        self._require_floor(len(self.cover) if self.cover else self.points)
        if self.iterations is None:
            return
        require("iterations", self.iterations, COUNT, owner="CExO")
        if self.max_iterations < self.iterations:
            demand = f"be at least iterations, {self.iterations}"
            raise self._must("max_iterations", demand, self.max_iterations)

    def check_problem(self, actions: Any, horizon: int) -> None:
        super().check_problem(actions, horizon)
        self._require_floor(len(self.layout(actions)))

    def diagnostics(self, state: CExOState) -> dict[str, jax.Array]:
        return state.report

    def audit(self, state: CExOState, domain: ConvexSet) -> Audit:
        """Check the step that `act` would take from `state` against all convex losses.

        It runs on the host, and solves a linear program for each point of the cover.
        """
        problem, solution = self._solve(state, domain)
        exact = exo.exact_upper(solution, problem, self.layout(domain))
        return Audit(float(solution.lower), float(solution.upper), exact)

    def init(self, actions: ConvexSet) -> CExOState:
        size = len(self.layout(actions))
        log_q = jnp.full(size, -math.log(size), float)
        solver = exo.cold(self._problem(log_q, actions))
        report = {
            "sampling": jnp.exp(log_q),
            "lower": jnp.zeros(()),
            "upper": jnp.zeros(()),
            "iterations": jnp.int32(0),
            "converged": jnp.bool(False),
            "clipped": jnp.bool(False),
        }
        return CExOState(log_q, log_q, solver, jnp.int32(0), jnp.zeros((2, size)), report)

    def act(
        self, key: jax.Array, state: CExOState, actions: ConvexSet
    ) -> tuple[jax.Array, CExOState]:
        problem, solution = self._solve(state, actions)
        z = draws.categorical(key, solution.sampling)
        estimates = solution.estimates(z, self.rate)
        gap = solution.upper - solution.lower
        report = state.report | {
            "sampling": solution.sampling,
            "lower": solution.lower,
            "upper": solution.upper,
            "iterations": solution.iterations,
            "converged": gap <= problem.tolerance,
        }
        x = jnp.where(gap <= self._divergence(actions), self.cover_of(actions)[z], jnp.nan)
        return x, state._replace(
            solver=solution.solver, played=z, estimates=estimates, report=report
        )

    def update(
        self, state: CExOState, actions: ConvexSet, x: jax.Array, reward: jax.Array
    ) -> CExOState:
        u = self._own_loss(actions, x, state.played, reward)
        estimate = (1 - u) * state.estimates[0] + u * state.estimates[1]
        stepped = jax.nn.log_softmax(state.log_weights - self.rate * estimate)
        floor = jnp.where(self.floor * len(stepped) <= 1 + 1e-6, self.floor, jnp.nan)
        log_q = jnp.log(simplex.project_clipped(jnp.exp(stepped), floor))
        return state._replace(
            log_q=log_q,
            log_weights=stepped if self.lazy else log_q,
            solver=state.solver.following(log_q - state.log_q),
            report=state.report | {"clipped": abs(reward) > self.feedback_bound * (1 + 1e-6)},
        )

    def memo_mask(self, state: CExOState, actions: ConvexSet) -> CExOState:
        return jax.tree.map(lambda _: False, state)._replace(played=True, estimates=True)

    def _solve(self, state: CExOState, domain: ConvexSet) -> tuple[exo.Problem, exo.Solution]:
        problem = self._problem(state.log_q, domain)
        tolerance, least = problem.tolerance, int(self.iterations or _USUAL_ITERATIONS)
        required = tolerance if self.converge else self._divergence(domain)

        def enough(gap: jax.Array, done: jax.Array) -> jax.Array:
            # The goal eases with each iteration, since a group of seeds waits for its slowest.
            goal = jnp.minimum(tolerance * done.astype(float) ** 3, required)
            return ~(gap > goal) | (done >= self.max_iterations)

        least = min(least, self.max_iterations)
        return problem, exo.solve(state.solver, problem, Steps(), least, enough)

    def _problem(self, log_q: jax.Array, domain: ConvexSet) -> exo.Problem:
        return exo.Problem.on(self.layout(domain), log_q, self.rate)

    def _divergence(self, domain: ConvexSet) -> Scalar:
        return self.rate * domain.dim * len(self.layout(domain))

    def _require_floor(self, size: int) -> None:
        if (floor := greatest(self.floor)) * size > 1 + 1e-6:
            demand = f"be at most 1/(the cover's {size} points) = {1 / size:g}"
            raise self._must("floor", demand, f"{floor:g}")
