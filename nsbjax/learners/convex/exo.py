"""The exploration-by-optimisation (ExO) step on a cover of n points.

Given a reference distribution q and a rate η, the step chooses a sampling distribution p and a
loss estimator E that minimise the worst case, over comparators x and mixtures f of convex losses
in [0, 1] (`exo_losses`), of

    Λ = ⟨p, f⟩ − f(x) + Σ_z p_z [ E(z, f(z))_x + ln(Σ_y q_y exp(−η E(z, f(z))_y)) / η ].

The paper's worst case is over the convex losses that are also Lipschitz. We ask for no Lipschitz
constant, so on a line ours is over more losses, and an upper bound on it holds for the paper's too.

We take E(z, u) = (1 − u)·E₀[:, z] + u·E₁[:, z]. The bracket is then at most its linear
interpolation in u, which is exact for the worst feedback in [0, 1] with mean f(z), Bernoulli.

The solver works on the dual. An adversary holds a prior over comparators and, for each, a mean
loss; the best estimator against it is the log ratio of its prior and posterior. Both players take
multiplicative steps (`exo_steps`). The step sizes are empirical and convergence is not proved, so
every solution comes with bounds on the optimum that hold whatever the solver did.
"""

from collections.abc import Callable
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jax.nn import logsumexp

from nsbjax.core.vectors import largest
from nsbjax.learners.convex.exo_losses import Dictionary, dictionary, worst_convex
from nsbjax.learners.convex.exo_steps import Coins, Play, Solver, Steps, spreads
from nsbjax.numerics.columns import update_columns
from nsbjax.numerics.trees import entry

_FROM_COLD = 100, 10**5  # The least and the most iterations.

Enough = Callable[[jax.Array, jax.Array], jax.Array]
"""From the gap between the bounds and the iterations done, whether to stop."""


class Problem(NamedTuple):
    dictionary: Dictionary
    log_q: jax.Array
    rate: jax.Array  # η
    tolerance: jax.Array  # The paper's, in these units: ηd/4.

    @classmethod
    def on(cls, cover: np.ndarray, log_q: jax.Array, rate: Any) -> "Problem":
        # A drawn point has no derivative, and reverse mode could not pass the solver's loops.
        log_q, rate = jax.lax.stop_gradient((log_q, jnp.asarray(rate)))
        return cls(dictionary(cover), log_q, rate, rate * cover.shape[1] / 4)


class Solution(NamedTuple):
    """`upper` is Λ at this p and E. No p and E reach less than `lower`."""

    solver: Solver  # For the next solve to start from.
    sampling: jax.Array  # p [point]
    forecast: Coins
    offset: jax.Array  # [comparator]: what is taken from the log ratios to make ηE.
    lower: jax.Array
    upper: jax.Array
    iterations: jax.Array

    def estimates(self, point: Any, rate: Any) -> jax.Array:
        """E₀ and E₁ at one point, [2, comparator]."""
        coins, forecast = entry((self.solver.coins, self.forecast), point)
        if_zero = forecast.log_zero - coins.log_zero - self.offset
        if_one = if_zero + forecast.log_odds - coins.log_odds
        return jnp.stack([if_zero, if_one]) / rate


def cold(problem: Problem) -> Solver:
    """The solver's steps are in proportion to η, so a small one needs more of them to warm up."""
    losses, points = problem.dictionary.losses, jnp.zeros_like(problem.log_q)
    coins = Coins.of(jnp.asarray(losses.mean(axis=1).sum(axis=0)[:, None], float))
    return Solver(
        roots=jnp.full(losses.shape, losses.shape[1] ** -0.5, float),
        velocity=jnp.zeros(losses.shape),
        coins=Coins(*(part + points for part in coins)),
        tilt=points,
        sampling_logits=points,
        warm_up=jnp.clip(15 / problem.rate, *_FROM_COLD).astype(jnp.int32),
    )


def solve(solver: Solver, problem: Problem, steps: Steps, least: int, enough: Enough) -> Solution:
    """After at least `least` iterations. Those that warm the solver up are not counted."""

    def iterate(done: jax.Array, now: tuple[Solver, jax.Array, jax.Array]) -> Any:
        solver, spread, lower = now
        damped = steps.after(jnp.maximum(done, 0))
        play = _reply(solver, problem, damped)
        # This only scales the steps, so a round's usual few can share it.
        is_due = (done <= 0) | (done >= least)
        spread = jax.lax.cond(is_due, lambda: spreads(solver, play, losses), lambda: spread)
        stepped = _stepped(solver, play, problem, damped, spread)
        return stepped, spread, jnp.maximum(lower, play.least_cost)

    def improved(last: Solution) -> Solution:
        done, start = jnp.maximum(last.iterations + 1, least), (last.solver, unknown, last.lower)
        solver, _, lower = jax.lax.fori_loop(last.iterations, done, iterate, start)
        play = _reply(solver, problem, steps.after(done))
        offset, upper = _levelled(solver.coins, play, problem)
        lower = jnp.maximum(lower, play.least_cost)
        return Solution(solver, play.sampling, play.forecast, offset, lower, upper, done)

    def falls_short(last: Solution) -> jax.Array:
        return (last.iterations < least) | ~enough(last.upper - last.lower, last.iterations)

    solver, losses = jax.lax.stop_gradient(solver), problem.dictionary.losses
    unknown, blank = jnp.zeros(losses.shape[:2]), jnp.zeros_like(solver.tilt)
    warm, far = solver._replace(warm_up=jnp.int32(0)), jnp.full((), jnp.inf, float)
    first = Solution(warm, blank, Coins(blank, blank, blank), blank, -far, far, -solver.warm_up)
    return jax.lax.while_loop(falls_short, improved, first)


def estimators(solution: Solution, problem: Problem) -> jax.Array:
    """E₀ and E₁, [2, comparator, point]."""
    points = jnp.arange(len(problem.log_q))
    return jax.vmap(lambda point: solution.estimates(point, problem.rate), out_axes=-1)(points)


def exact_upper(solution: Solution, problem: Problem, cover: np.ndarray) -> float:
    """Λ at the solution against every convex loss, not only the dictionary's. On the host."""
    p, rate = solution.sampling, problem.rate
    at_zero, at_one = (
        e + log_mean_exp(problem.log_q, rate * e) / rate for e in estimators(solution, problem)
    )
    slopes = np.asarray(p * (1 + at_one - at_zero), np.float64) - np.eye(len(p))
    return float(np.max(np.asarray(at_zero @ p) + worst_convex(cover, slopes)))


def log_mean_exp(log_q: jax.Array, losses: jax.Array) -> jax.Array:
    """ln Σ_x q_x exp(−losses[x, z]) for each z: the paper's S_q, less ⟨q, losses⟩."""
    return logsumexp(log_q[:, None] - losses, axis=0)


def _reply(solver: Solver, problem: Problem, steps: Steps) -> Play:
    """A point costs the regret there, less 1/η times what its feedback says of the comparator."""
    coins, rate = solver.coins, problem.rate
    logits = problem.log_q + solver.tilt
    weights = jnp.exp(logits - (top := largest(logits)))
    prior, tilt = weights * (1 / weights.sum()), solver.tilt - (top + jnp.log(weights.sum()))
    forecast = Coins.of(coins.one @ prior)
    information = coins.negentropy @ prior - forecast.negentropy + prior @ tilt
    cost = forecast.one - prior @ jnp.diag(coins.one) - information * (1 / rate)
    sampling, next_logits = steps.sampling(solver.sampling_logits, cost * (1 / rate))
    return Play(prior, tilt, forecast, sampling, -largest(-cost), next_logits)


def _slopes(play: Play, rate: jax.Array, log_odds: jax.Array, place: jax.Array) -> jax.Array:
    """One comparator's ηΛ is linear in the loss, with these coefficients. `place` is one-hot."""
    p = play.sampling
    return p * (rate + play.forecast.log_odds) - p * log_odds - rate * place


def _stepped(
    solver: Solver, play: Play, problem: Problem, steps: Steps, spread: jax.Array
) -> Solver:
    def step(own: Any, place: jax.Array) -> Any:
        roots, velocity, coins, _ = own
        slopes = _slopes(play, problem.rate, coins.log_odds, place)
        roots, velocity = steps.losses(roots, velocity, problem.dictionary.products(slopes), spread)
        # The best prior against this p and E leans towards each comparator by its ηΛ.
        tilt = slopes @ coins.one - play.sampling @ coins.log_zero
        return roots, velocity, Coins.of(problem.dictionary.mixed(roots**2)), tilt

    columns = solver.roots, solver.velocity, solver.coins, solver.tilt
    columns = update_columns(step, columns, np.eye(len(solver.tilt)))
    return Solver(*columns, play.next_logits, solver.warm_up)


def _levelled(coins: Coins, play: Play, problem: Problem) -> tuple[jax.Array, jax.Array]:
    """What to take from each comparator's estimates so that their Λ are level, and the worst Λ.

    Since q·exp(−ηE) is the adversary's posterior, the logarithm in Λ is 0 before that. Afterwards
    it is that of a reweighted posterior's total, which needs no further exponential of E.
    """
    p = play.sampling

    def worst_gains(more_slopes: Any) -> jax.Array:
        def worst(_: jax.Array, log_odds: jax.Array, place: jax.Array) -> jax.Array:
            slopes = _slopes(play, problem.rate, log_odds, place) + more_slopes
            return jnp.stack(list(map(largest, problem.dictionary.products(slopes)))).sum()

        return update_columns(worst, jnp.zeros_like(p), coins.log_odds, np.eye(len(p)))

    worst = worst_gains(0)
    level = p @ play.forecast.log_zero - p @ coins.log_zero - play.tilt + worst
    highest = largest(level)
    weights = play.prior * jnp.exp(level - highest)
    at_zero = jnp.log((1 - coins.one) @ weights / (1 - play.forecast.one))
    at_one = jnp.log(coins.one @ weights / play.forecast.one)
    upper = highest + at_zero @ p + largest(worst_gains(p * (at_one - at_zero)) - worst)
    return level + play.tilt, upper / problem.rate
