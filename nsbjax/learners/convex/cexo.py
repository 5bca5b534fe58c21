"""cExO: clipped exploration by optimisation."""

import math
from decimal import Decimal
from typing import Any, ClassVar, NamedTuple, Self

import equinox as eqx
import jax
import jax.numpy as jnp
import numpy as np
from jax.lax import stop_gradient

from nsbjax.core.actions import ConvexSet
from nsbjax.core.environment import Environment
from nsbjax.core.ranges import COUNT, POSITIVE, PROBABILITY, is_traced
from nsbjax.core.settings import Scalar, setting, values_of
from nsbjax.learners.convex import exo, exo_losses, simplex
from nsbjax.learners.convex.cover import CoverLearner
from nsbjax.learners.convex.tuning import Knowledge, block_length, candidate_intervals, domain_of
from nsbjax.learners.pool import Pool
from nsbjax.numerics import draws

_FIRST_ITERATIONS = 1500, 10**5  # The least and the most, from a cold start.
_MAX_PRODUCTS = 2 * 10**7  # In one iteration of the solver.


class CExOState(NamedTuple):
    log_q: jax.Array  # The reference distribution, [n].
    log_weights: jax.Array  # What the next step starts from, [n]: log_q itself unless lazy.
    solver: exo.Solver
    estimates: jax.Array  # E_t(z_t, 0) and E_t(z_t, 1), [2, n]
    report: dict[str, jax.Array]


class Audit(NamedTuple):
    """One ExO step's value Λ, in the units of u."""

    lower: float  # No p and E reach less, against the dictionary or against all convex losses.
    upper: float  # What the step's p and E reach against the dictionary,
    exact: float  # and against all convex losses.


def _rate(env: Environment, floor: float, interval: int) -> float:
    return math.sqrt(-2 * math.log(floor) / (domain_of(env).dim * interval))


class CExO(CoverLearner):
    """Algorithm 2 of Liu, Baudry, Zimmert, Rebeschini and Akhavan (2025).

    It plays a cover of n points, and rescales losses from [−M, M] to u in [0, 1]. In round t:

        (p, E) ← the ExO step for q, solved from the last round's solution (`exo.py`);
        play z ~ p and see u;
        q ← the KL projection of q·exp(−η E(z, u)) onto the distributions with q ≥ γ.

    `tuned` sets γ = 1/(Tn) and η = √(2 ln(1/γ)/(dB)), which minimises the bound below at the
    step's typical value, ηd/2.

    Each round's diagnostics give `lower` and `upper` bounds on the step's optimum, in the units
    of u. On any interval I, the expected regret against the cover's best point is at most
    2M·(ln(1/γ)/η + Σ upper + nγ|I|). In one dimension that holds for all convex losses. In more,
    it holds for mixtures of a dictionary of hinges and cones, and `audit` checks the rest.

    Attributes:
        rate: η.
        floor: γ, at most 1/n.
        iterations: of the solver in each round, at least.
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
    iterations: int = setting(COUNT, static=True, default=8)
    max_iterations: int = setting(COUNT, static=True, default=1000)
    converge: bool = eqx.field(default=False, static=True, kw_only=True)
    lazy: bool = eqx.field(default=False, static=True, kw_only=True)

    @classmethod
    def tuned(cls, env: Environment, points: int | None = None, **keywords: Any) -> Self:  # type: ignore[override]
        """As `ConvexLearner.tuned`. `points` is 17 in one dimension, and 5 an axis in two."""
        return cls._tuned(env, keywords if points is None else keywords | {"points": points})

    @classmethod
    def _complete(cls, env: Environment, knowledge: Knowledge, settings: dict[str, Any]) -> None:
        size = cls._complete_cover(env, settings)
        floor = settings.setdefault("floor", 1 / (env.horizon * size))
        if "rate" not in settings:
            settings["rate"] = _rate(env, floor, knowledge.interval_length(env, "cExO"))

    def pool(self, env: Environment, block: int | None = None) -> Pool:
        """For `BanditOverBandit`: the η of each B = 1, 2, 4, …, T."""
        block = block_length(env, "cExO", block)
        rates = [_rate(env, self.floor, length) for length in candidate_intervals(env)]
        return Pool(self, {"rate": rates}, block, 2 * block * self.feedback_bound)

    @classmethod
    def _require_affordable(cls, size: int, dim: int, horizon: int) -> None:
        products = 2 * exo_losses.dictionary_size(size, dim) * size**2
        if products > _MAX_PRODUCTS:
            raise ValueError(
                f"CExO: the cover is too large to solve. Its {Decimal(size):.4g} points in {dim} "
                f"dimension(s) would cost about {Decimal(products):.1e} multiplications an "
                f"iteration, and {Decimal(8 * products * horizon):.1e} a seed; the limit is "
                f"{_MAX_PRODUCTS:.0e} an iteration (170 points on a line, or 11 by 11). Give "
                "fewer points along each axis or your own cover, or use TewaSE"
            )

    @property
    def failure_hint(self) -> str:
        return (
            "cExO plays NaN when its solver has diverged: lower its rate, or raise "
            f"max_iterations from {self.max_iterations}."
        )

    def check(self) -> None:
        super().check()
        self._require_floor(len(self.cover) if self.cover else self.points)
        if self.max_iterations < self.iterations:
            raise ValueError(
                f"CExO: max_iterations must be at least iterations, {self.iterations}; "
                f"got {self.max_iterations}"
            )

    def check_problem(self, actions: Any, horizon: int) -> None:
        super().check_problem(actions, horizon)
        self._require_floor(len(self.layout(actions)))

    def diagnostics(self, state: CExOState) -> dict[str, jax.Array]:
        return state.report

    def audit(self, state: CExOState, domain: ConvexSet) -> Audit:
        """Check the step that `act` would take from `state` against all convex losses.

        It runs on the host, and solves a linear program for each point of the cover.
        """
        solution, _, _ = self._solve(state, domain)
        exact = exo.exact_upper(solution, self._problem(state.log_q, domain), self.layout(domain))
        return Audit(float(solution.lower), float(solution.upper), exact)

    def init(self, actions: ConvexSet) -> CExOState:
        size = len(self.layout(actions))
        log_q = jnp.full(size, -math.log(size), float)
        problem = self._problem(log_q, actions)
        steps = exo.Steps.online(problem.losses)
        # The solver's steps are in proportion to η.
        first = jnp.clip(30 / problem.rate, *_FIRST_ITERATIONS).astype(jnp.int32)
        solver = exo.improve(exo.Solver.cold(problem.losses), problem, steps, first)
        report = {
            "sampling": jnp.exp(log_q),
            "lower": jnp.zeros(()),
            "upper": jnp.zeros(()),
            "iterations": jnp.int32(0),
            "converged": jnp.bool(False),
            "clipped": jnp.bool(False),
        }
        return CExOState(log_q, log_q, solver, jnp.zeros((2, size)), report)

    def act(
        self, key: jax.Array, state: CExOState, actions: ConvexSet
    ) -> tuple[jax.Array, CExOState]:
        solution, solver, iterations = self._solve(state, actions)
        z = draws.categorical(key, solution.sampling)
        estimates = jnp.stack([solution.if_zero[:, z], solution.if_one[:, z]])
        gap = solution.upper - solution.lower
        report = state.report | {
            "sampling": solution.sampling,
            "lower": solution.lower,
            "upper": solution.upper,
            "iterations": iterations,
            "converged": gap <= self._tolerance(actions),
        }
        x = jnp.where(gap <= self._divergence(actions), self.cover_of(actions)[z], jnp.nan)
        return x, state._replace(solver=solver, estimates=estimates, report=report)

    def update(
        self, state: CExOState, actions: ConvexSet, x: jax.Array, reward: jax.Array
    ) -> CExOState:
        u = self.unit_loss(reward)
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

    def _solve(
        self, state: CExOState, domain: ConvexSet
    ) -> tuple[exo.Solution, exo.Solver, jax.Array]:
        problem = self._problem(state.log_q, domain)
        steps = exo.Steps.online(problem.losses)
        allowed = self._tolerance(domain) if self.converge else self._divergence(domain)

        def go_on(now: tuple[exo.Solution, exo.Solver, jax.Array]) -> jax.Array:
            solution, _, done = now
            room = done + self.iterations <= self.max_iterations
            return (solution.upper - solution.lower > allowed) & room

        def more(now: tuple[exo.Solution, exo.Solver, jax.Array]) -> Any:
            solver = exo.improve(now[1], problem, steps, self.iterations)
            return exo.read_off(solver, problem, steps), solver, now[2] + self.iterations

        size = len(state.log_q)
        blank, unsolved = jnp.zeros((size, size)), jnp.full((), jnp.inf, float)
        first = exo.Solution(blank[0], blank, blank, jnp.zeros(()), unsolved)
        return jax.lax.while_loop(go_on, more, (first, stop_gradient(state.solver), jnp.int32(0)))

    def _problem(self, log_q: jax.Array, domain: ConvexSet) -> exo.Problem:
        # A drawn point has no derivative, and reverse mode could not pass the solver's loops.
        log_q, rate = stop_gradient((log_q, jnp.asarray(self.rate)))
        return exo.Problem(exo_losses.dictionary(self.layout(domain)), log_q, rate)

    def _tolerance(self, domain: ConvexSet) -> Scalar:
        return self.rate * domain.dim / 4

    def _divergence(self, domain: ConvexSet) -> Scalar:
        return self.rate * domain.dim * len(self.layout(domain))

    def _require_floor(self, size: int) -> None:
        floor = values_of(self.floor)
        if not is_traced(floor) and np.max(floor) * size > 1 + 1e-6:
            raise ValueError(
                f"CExO: floor must be at most 1/(the cover's {size} points) = {1 / size:g}; "
                f"got {np.max(floor):g}"
            )
