"""The exploration-by-optimisation (ExO) step on a cover of n points.

Given a reference distribution q and a rate η, the step chooses a sampling distribution p and a
loss estimator E that minimise the worst case, over comparators x and mixtures f of convex losses
in [0, 1] (`exo_losses`), of

    Λ = ⟨p, f⟩ − f(x) + Σ_z p_z [ E(z, f(z))_x + ln(Σ_y q_y exp(−η E(z, f(z))_y)) / η ].

We take E(z, u) = (1 − u)·E₀[:, z] + u·E₁[:, z]. The bracket is then at most its linear
interpolation in u, which is exact for the worst feedback in [0, 1] with mean f(z), Bernoulli.

The solver works on the dual. An adversary holds a prior over comparators and, for each, a mean
loss; the best estimator against it is the log ratio of its prior and posterior. Both players take
multiplicative steps. The step sizes are empirical and convergence is not proved, so every solution
comes with bounds on the optimum that hold whatever the solver did.
"""

import math
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jax.nn import log_softmax, logsumexp, softmax

from nsbjax.learners.convex.exo_losses import dictionary, worst_convex

_EDGE = 1e-6  # Keeps the logarithms of mean losses finite.
_FIRST_ITERATIONS = 1500, 10**5  # The least and the most, from a cold start.


class Steps(NamedTuple):
    """The solver's constants."""

    momentum: float  # Of the adversary's losses.
    sampling_step: float
    lookahead: float  # p anticipates its own gradient; without this the iteration oscillates.
    depth: float  # No logit falls further below the largest, so that each can recover.

    @classmethod
    def online(cls, losses: np.ndarray) -> "Steps":
        """For a few iterations a round from the last round's state."""
        depth = 5.2 + math.log(losses.shape[1])
        return cls(momentum=0.9, sampling_step=0.05, lookahead=1.0, depth=depth)


ACCURATE = Steps(momentum=0.95, sampling_step=0.015, lookahead=0.6, depth=12.0)
"""For one solve of thousands of iterations."""


class Problem(NamedTuple):
    losses: np.ndarray  # The dictionary, [block, function, point].
    log_q: jax.Array
    rate: jax.Array  # η

    @classmethod
    def on(cls, cover: np.ndarray, log_q: jax.Array, rate: Any) -> "Problem":
        # A drawn point has no derivative, and reverse mode could not pass the solver's loops.
        return cls(dictionary(cover), *jax.lax.stop_gradient((log_q, jnp.asarray(rate))))


class Solver(NamedTuple):
    """The two players' state, which warm-starts the next solve."""

    loss_logits: jax.Array  # [block, function, comparator]
    velocity: jax.Array  # [block, function, comparator]
    tilt: jax.Array  # [comparator]: the log of the adversary's prior over q.
    sampling_logits: jax.Array  # [point]

    @classmethod
    def cold(cls, losses: np.ndarray) -> "Solver":
        logits, points = jnp.zeros(losses.shape), losses.shape[-1]
        return cls(logits, logits, jnp.zeros(points), jnp.zeros(points))

    def following(self, log_q_change: jax.Array) -> "Solver":
        """A better start after q has moved: p moves roughly as its square root."""
        return self._replace(sampling_logits=self.sampling_logits + log_q_change / 2)


class Solution(NamedTuple):
    """`upper` is Λ at this p and E. No p and E reach less than `lower`."""

    sampling: jax.Array  # p [point]
    if_zero: jax.Array  # E₀ [comparator, point]
    if_one: jax.Array  # E₁ [comparator, point]
    lower: jax.Array
    upper: jax.Array


class _Play(NamedTuple):
    """The learner's reply to the adversary of one state."""

    mixture: jax.Array  # [block, function, comparator]
    tilt: jax.Array  # Normalised.
    sampling: jax.Array
    if_zero: jax.Array
    if_one: jax.Array
    payoff: jax.Array  # [comparator, point]: Λ if that point were sampled.
    cost: jax.Array  # [point]: the payoff under the adversary's prior.
    gradient: jax.Array  # [point]: of the sampling logits.


def warmed_up(problem: Problem) -> Solver:
    """From a cold start. The solver's steps are in proportion to η, so a small one needs more."""
    iterations = jnp.clip(30 / problem.rate, *_FIRST_ITERATIONS).astype(jnp.int32)
    return improve(Solver.cold(problem.losses), problem, Steps.online(problem.losses), iterations)


def solve(
    solver: Solver, problem: Problem, gap: Any, stride: int, most: int
) -> tuple[Solution, Solver, jax.Array]:
    """Iterates, `stride` at a time and at most `most` in all, until the bounds are within `gap`."""
    steps = Steps.online(problem.losses)

    def go_on(now: tuple[Solution, Solver, jax.Array]) -> jax.Array:
        solution, _, done = now
        return (solution.upper - solution.lower > gap) & (done + stride <= most)

    def more(now: tuple[Solution, Solver, jax.Array]) -> Any:
        solver = improve(now[1], problem, steps, stride)
        return read_off(solver, problem, steps), solver, now[2] + stride

    blank, unsolved = jnp.zeros(2 * problem.log_q.shape), jnp.full((), jnp.inf, float)
    first = Solution(blank[0], blank, blank, jnp.zeros(()), unsolved)
    return jax.lax.while_loop(go_on, more, (first, jax.lax.stop_gradient(solver), jnp.int32(0)))


def improve(solver: Solver, problem: Problem, steps: Steps, iterations: int | jax.Array) -> Solver:
    return jax.lax.fori_loop(0, iterations, lambda _, s: _iterate(s, problem, steps), solver)


def read_off(solver: Solver, problem: Problem, steps: Steps) -> Solution:
    """The learner's best reply to the adversary that `solver` holds."""
    play = _reply(solver, problem, steps)
    # A constant added to one comparator's estimates moves its Λ alone, so level them.
    offset = _worst_case(problem, play.sampling, play.if_zero, play.if_one)[:, None]
    if_zero, if_one = play.if_zero - offset, play.if_one - offset
    upper = _worst_case(problem, play.sampling, *_brackets(problem, if_zero, if_one)).max()
    return Solution(play.sampling, if_zero, if_one, play.cost.min(), upper)


def exact_upper(solution: Solution, problem: Problem, cover: np.ndarray) -> float:
    """Λ at the solution against every convex loss, not only the dictionary's. On the host."""
    at_zero, at_one = _brackets(problem, solution.if_zero, solution.if_one)
    slopes = np.asarray(_slopes(solution.sampling, at_zero, at_one), np.float64)
    return float(np.max(np.asarray(at_zero @ solution.sampling) + worst_convex(cover, slopes)))


def log_mean_exp(log_q: jax.Array, losses: jax.Array) -> jax.Array:
    """ln Σ_x q_x exp(−losses[x, z]) for each z: the paper's S_q, less ⟨q, losses⟩."""
    return logsumexp(log_q[:, None] - losses, axis=0)


def _brackets(problem: Problem, *estimators: jax.Array) -> list[jax.Array]:
    """The square bracket of Λ, [comparator, point], for each estimator."""
    return [e + log_mean_exp(problem.log_q, problem.rate * e) / problem.rate for e in estimators]


def _slopes(sampling: jax.Array, if_zero: jax.Array, if_one: jax.Array) -> jax.Array:
    """[comparator, point]: each comparator's Λ is linear in the loss, with these coefficients."""
    return sampling - jnp.eye(len(sampling)) + sampling * (if_one - if_zero)


def _gains(problem: Problem, *play: jax.Array) -> jax.Array:
    """What each function of the dictionary adds to each comparator's Λ."""
    return jnp.einsum("bfz,xz->bfx", problem.losses, _slopes(*play))


def _worst_case(
    problem: Problem, sampling: jax.Array, if_zero: jax.Array, if_one: jax.Array
) -> jax.Array:
    """Each comparator's Λ under its worst loss, given the bracket at feedback 0 and 1."""
    return if_zero @ sampling + _gains(problem, sampling, if_zero, if_one).max(axis=1).sum(axis=0)


def _reply(solver: Solver, problem: Problem, steps: Steps) -> _Play:
    losses, log_q, rate = problem
    mixture = softmax(solver.loss_logits, axis=1)
    loss = jnp.clip(jnp.einsum("bfx,bfz->xz", mixture, losses), _EDGE, 1 - _EDGE)
    log_prior = log_softmax(log_q + solver.tilt)
    prior, tilt = jnp.exp(log_prior), log_prior - log_q

    def estimate(chance: jax.Array) -> jax.Array:
        return (jnp.log(chance * (1 / (prior @ chance))) + tilt[:, None]) * (-1 / rate)

    if_zero, if_one = estimate(1 - loss), estimate(loss)
    payoff = loss - jnp.diag(loss)[:, None] + loss * if_one + (1 - loss) * if_zero

    cost = prior @ payoff
    gradient = (cost - softmax(solver.sampling_logits) @ cost) / rate
    sampling = softmax(solver.sampling_logits - jnp.clip(steps.lookahead * gradient, -3, 3))
    return _Play(mixture, tilt, sampling, if_zero, if_one, payoff, cost, gradient)


def _iterate(solver: Solver, problem: Problem, steps: Steps) -> Solver:
    def levelled(logits: jax.Array, axis: int) -> jax.Array:
        return jnp.maximum(logits - logits.max(axis, keepdims=True), -steps.depth)

    play, rate = _reply(solver, problem, steps), problem.rate
    gains = _gains(problem, play.sampling, play.if_zero, play.if_one)
    advantage = gains - jnp.sum(play.mixture * gains, axis=1, keepdims=True)
    push = jnp.clip(rate * advantage, -0.5, 0.5)
    velocity = steps.momentum * solver.velocity + push
    descent = jnp.clip(steps.sampling_step * play.gradient, -0.1, 0.1)
    return Solver(
        loss_logits=levelled(solver.loss_logits + steps.momentum * velocity + push, axis=1),
        velocity=velocity,
        tilt=play.tilt + rate * (play.payoff @ play.sampling),
        sampling_logits=levelled(solver.sampling_logits - descent, axis=0),
    )
