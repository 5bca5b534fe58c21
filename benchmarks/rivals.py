"""What a careful researcher would write in Numba, in the cheapest known form for each shape.

All are in float32 with fast-math, have a seed on each thread, break no ties, compensate no sums and
check nothing. Arms lie along the last axis, so that LLVM vectorises the loops over them.
"""

from collections.abc import Callable
from typing import NamedTuple

import numba
import numpy as np
from numpy import float32 as f4

import nsbjax as nsb
from nsbjax.environments import LinearBandit, random_switches

NOISE_STD, DELTA = 0.1, 0.01
serial = numba.njit(fastmath=True, error_model="numpy")
by_seed = numba.njit(fastmath=True, error_model="numpy", parallel=True)


class Work(NamedTuple):
    learner: nsb.Learner
    env: nsb.Environment
    rival: Callable[[int], np.ndarray]  # From a number of seeds to their final regrets.


@numba.njit(inline="always")
def _normal():
    return np.random.standard_normal()  # noqa: NPY002


@serial
def _fill_with_directions(columns):
    for k in range(columns.shape[1]):
        size = f4(0)
        for i in range(len(columns)):
            columns[i, k] = _normal()
            size += columns[i, k] ** 2
        for i in range(len(columns)):
            columns[i, k] /= np.sqrt(size)


@serial
def _combine_rows(result, weights, rows):
    result[:] = 0
    for i in range(len(rows)):
        weight = weights[i]
        for k in range(len(result)):
            result[k] += weight * rows[i, k]


@serial
def _most_optimistic(scratch, means, squares, radius):
    for k in range(len(scratch)):
        scratch[k] = means[k] + radius * np.sqrt(max(squares[k], f4(0)))
    return scratch.argmax()


@by_seed
def _restarted_counts(seeds, thetas, tops, radii):
    regrets = np.zeros(seeds)
    for seed in numba.prange(seeds):
        count, regret = thetas.shape[1], 0.0
        plays, sums, scores = np.ones(count, f4), np.zeros(count, f4), np.zeros(count, f4)
        means, widths = np.zeros(count, f4), np.ones(count, f4)
        for t in range(len(thetas)):
            age = t % len(radii)
            if not age:
                plays[:], widths[:], sums[:], means[:] = 1, 1, 0, 0
            for k in range(count):
                scores[k] = means[k] + radii[age] * widths[k]
            arm = scores.argmax()
            regret += tops[t] - thetas[t, arm]
            plays[arm] += 1
            sums[arm] += thetas[t, arm] + NOISE_STD * _normal()
            means[arm], widths[arm] = sums[arm] / plays[arm], 1 / np.sqrt(plays[arm])
        regrets[seed] = regret
    return regrets


@by_seed
def _restarted_inverse(seeds, count, redraw, thetas, radii):
    (horizon, dim), regrets = thetas.shape, np.zeros(seeds)
    for seed in numba.prange(seeds):
        arms, inverse = np.empty((dim, count), f4), np.empty((dim, dim), f4)
        estimate, gain = np.empty(dim, f4), np.empty(dim, f4)
        means, squares = np.empty(count, f4), np.empty(count, f4)
        payoffs, scratch = np.empty(count, f4), np.empty(count, f4)
        _fill_with_directions(arms)
        for t in range(horizon):
            age = t % len(radii)
            if not age:
                inverse[:], estimate[:], means[:], squares[:] = np.eye(dim, dtype=f4), 0, 0, 1
            if redraw:
                _fill_with_directions(arms)
                _combine_rows(means, estimate, arms)
                squares[:] = 0
                for i in range(dim):
                    _combine_rows(scratch, inverse[i], arms)
                    for k in range(count):
                        squares[k] += scratch[k] * arms[i, k]
            _combine_rows(payoffs, thetas[t], arms)
            arm = _most_optimistic(scratch, means, squares, radii[age])
            regrets[seed] += payoffs.max() - payoffs[arm]
            _combine_rows(gain, arms[:, arm], inverse)
            weight = f4(1) / (f4(1) + squares[arm])
            step = weight * f4(payoffs[arm] + NOISE_STD * _normal() - means[arm])
            for i in range(dim):
                estimate[i] += step * gain[i]
                for j in range(dim):
                    inverse[i, j] -= weight * gain[i] * gain[j]
            if not redraw:
                _combine_rows(scratch, gain, arms)
                for k in range(count):
                    means[k] += step * scratch[k]
                    squares[k] -= weight * scratch[k] ** 2
    return regrets


@by_seed
def _restarted_covariances(seeds, count, moves, thetas, radii):
    (horizon, dim), regrets = thetas.shape, np.zeros(seeds)
    for seed in numba.prange(seeds):
        arms, gram = np.empty((dim, count), f4), np.empty((count, count), f4)
        covariances, gain = np.empty((count, count), f4), np.empty(count, f4)
        means, squares = np.empty(count, f4), np.empty(count, f4)
        payoffs, scratch, top = np.empty(count, f4), np.empty(count, f4), f4(0)
        _fill_with_directions(arms)
        for k in range(count):
            _combine_rows(gram[k], arms[:, k], arms)
        for t in range(horizon):
            age = t % len(radii)
            if not age:
                covariances[:], means[:], squares[:] = gram, 0, 1
            if moves[t]:
                _combine_rows(payoffs, thetas[t], arms)
                top = payoffs.max()
            arm = _most_optimistic(scratch, means, squares, radii[age])
            regrets[seed] += top - payoffs[arm]
            weight = f4(1) / (f4(1) + squares[arm])
            step = weight * f4(payoffs[arm] + NOISE_STD * _normal() - means[arm])
            for k in range(count):
                gain[k] = covariances[arm, k]
                means[k] += step * gain[k]
                squares[k] -= weight * gain[k] ** 2
            for i in range(count):
                for j in range(count):
                    covariances[i, j] -= weight * gain[i] * gain[j]
    return regrets


@by_seed
def _discounted_cholesky(seeds, count, discount, thetas, radii):
    (horizon, dim), regrets = thetas.shape, np.zeros(seeds)
    for seed in numba.prange(seeds):
        arms, white = np.empty((dim, count), f4), np.empty((dim, count), f4)
        gram, lower = np.zeros((dim, dim), f4), np.zeros((dim, dim), f4)
        earned, white_earned = np.zeros(dim, f4), np.zeros(dim, f4)
        means, squares = np.empty(count, f4), np.empty(count, f4)
        payoffs, scratch = np.empty(count, f4), np.empty(count, f4)
        _fill_with_directions(arms)
        for t in range(horizon):
            means[:], squares[:] = 0, 0
            for i in range(dim):
                for j in range(i + 1):
                    left = gram[i, j] + f4(i == j)
                    for m in range(j):
                        left -= lower[i, m] * lower[j, m]
                    lower[i, j] = np.sqrt(left) if i == j else left / lower[j, j]
                left, white[i] = earned[i], arms[i]
                for j in range(i):
                    left -= lower[i, j] * white_earned[j]
                    for k in range(count):
                        white[i, k] -= lower[i, j] * white[j, k]
                white_earned[i] = left / lower[i, i]
                for k in range(count):
                    white[i, k] /= lower[i, i]
                    means[k] += white_earned[i] * white[i, k]
                    squares[k] += white[i, k] ** 2
            _combine_rows(payoffs, thetas[t], arms)
            arm = _most_optimistic(scratch, means, squares, radii[t])
            regrets[seed] += payoffs.max() - payoffs[arm]
            x, reward = arms[:, arm].copy(), f4(payoffs[arm] + NOISE_STD * _normal())
            for i in range(dim):
                earned[i] = discount * earned[i] + reward * x[i]
                for j in range(dim):
                    gram[i, j] = discount * gram[i, j] + x[i] * x[j]
    return regrets


@by_seed
def _awake_experts(seeds, dim, horizon, spread, bound, levels, tilts):
    count, regrets = len(levels), np.zeros(seeds)
    rates, priors = tilts / f4(10), np.log(tilts)
    for seed in numba.prange(seeds):
        points, logits, awake = np.zeros((dim, count), f4), priors.copy(), 0
        weights, ages, scales = np.empty(count, f4), np.empty(count, f4), np.empty(count, f4)
        x, direction = np.empty(dim, f4), np.empty((dim, 1), f4)
        for t in range(1, horizon + 1):
            while awake < count and t >> levels[awake]:
                awake += 1
            for e in range(awake):
                ages[e] = (t & ((1 << levels[e]) - 1)) + 1
                if ages[e] == 1:
                    points[:, e], logits[e] = 0, priors[e]
            highest, mass, gap = logits[:awake].max(), f4(0), f4(0)
            for e in range(awake):
                weights[e] = np.exp(logits[e] - highest)
                mass += weights[e]
            _fill_with_directions(direction)
            optimum = f4(0.5 / np.sqrt(dim)) * (1 - 2 * ((t - 1) * 4 // horizon % 2))
            for i in range(dim):
                weighted = f4(0)
                for e in range(awake):
                    weighted += weights[e] * points[i, e]
                x[i] = weighted / mass
                gap += (x[i] + spread * direction[i, 0] - optimum) ** 2
            regrets[seed] += 2 * gap / 2.25
            loss = f4((2 * gap / 2.25 - 1 + NOISE_STD * _normal()) / bound)
            scales[:] = 0
            for i in range(dim):
                slope, played = loss * direction[i, 0], x[i]
                for e in range(awake):
                    away = points[i, e] - played
                    logits[e] -= rates[e] * away * (slope + rates[e] * away)
                    points[i, e] -= (slope * f4(0.5) / rates[e] + away) / ages[e]
                    scales[e] += points[i, e] ** 2
            for e in range(awake):
                scales[e] = (f4(1) - spread) / np.sqrt(max(scales[e], (f4(1) - spread) ** 2))
            for i in range(dim):
                for e in range(awake):
                    points[i, e] *= scales[e]
    return regrets


def _switching(horizon, dim, **arms):
    env = LinearBandit(horizon, random_switches(horizon, 3, dim), NOISE_STD, **arms)
    return env, env.path.points(horizon).astype(f4)


def _radii(observations, dim):
    volume = dim * np.log1p(observations / dim)
    return (1 + NOISE_STD * np.sqrt(volume - 2 * np.log(DELTA))).astype(f4)


def one_hot(arms, horizon, epoch=1000):
    """RestartUCB with a count and a sum for each arm, in O(K) a round."""
    (env, thetas), radii = _switching(horizon, arms, arms="one-hot"), _radii(np.arange(epoch), arms)
    learner, tops = nsb.RestartUCB.tuned(env, epoch=epoch), thetas.max(axis=1)
    return Work(learner, env, lambda seeds: _restarted_counts(seeds, thetas, tops, radii))


def linear(dim, arms, horizon, epoch=500, redraw=False):
    """RestartUCB by Sherman–Morrison, in O(Kd + d²) or O(K²) a round, or O(Kd²) on redrawn arms."""
    env, thetas = _switching(horizon, dim, arms=arms, redraw=redraw)
    learner, radii = nsb.RestartUCB.tuned(env, epoch=epoch), _radii(np.arange(epoch), dim)
    if not redraw and arms**2 < 2 * dim * (arms + dim):
        moves = np.r_[True, np.diff(thetas, axis=0).any(axis=1)]
        return Work(learner, env, lambda n: _restarted_covariances(n, arms, moves, thetas, radii))
    return Work(learner, env, lambda n: _restarted_inverse(n, arms, redraw, thetas, radii))


def discounted(dim, arms, horizon, discount=0.995):
    """LB-WeightUCB with a new Cholesky factor in every round, in O(d³/6 + Kd²/2)."""
    env, thetas = _switching(horizon, dim, arms=arms)
    radii = _radii((1 - discount ** np.arange(horizon)) / (1 - discount), dim)
    learner = nsb.LBWeightUCB.tuned(env, discount=discount)
    return Work(learner, env, lambda n: _discounted_cholesky(n, arms, f4(discount), thetas, radii))


def tewa(dim, horizon):
    """TEWA-SE with its paper's constants, over only the experts that are awake."""
    env = nsb.scenarios.switching_quadratic(horizon, dim=dim)
    learner = nsb.TewaSE.tuned(env)
    levels, tilts = learner.schedule()
    settings = f4(learner.perturbation), f4(learner.feedback_bound), levels, tilts.astype(f4)
    return Work(learner, env, lambda seeds: _awake_experts(seeds, dim, horizon, *settings))
