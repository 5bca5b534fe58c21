"""What `.tuned` needs to know about a problem, estimated from its data in hindsight."""

from typing import Any, NamedTuple

import equinox as eqx
import numpy as np

from nsbjax.core.settings import Settings
from nsbjax.core.vectors import length_along

_MAX_BLOCKS = 256
_ROWS_PER_PARAMETER = 8
_MAX_WORK = 10**9  # Blocks × d³.


class Estimated(Settings):
    """What data declares. All but the bounds come from a piecewise-constant linear fit.

    Attributes:
        arm_norm: the largest norm of an arm's features.
        reward_bound: the largest size of a reward.
        noise_std: the deviation of the residuals.
        theta_norm: the largest norm of a piece's θ.
        path_length: the distance that θ covers, free of units (see `estimate`).
        mean_theta: the least-squares θ of the whole history.
    """

    arm_norm: float = eqx.field(static=True, kw_only=True)
    reward_bound: float = eqx.field(static=True, kw_only=True)
    noise_std: float = eqx.field(static=True, kw_only=True)
    theta_norm: float = eqx.field(static=True, kw_only=True)
    path_length: float = eqx.field(static=True, kw_only=True)
    mean_theta: Any = eqx.field(kw_only=True)


Owners = tuple[np.ndarray, int] | None
"""Where each arm has a parameter of its own: each observation's arm, and the number of arms."""


class _Piece(NamedTuple):
    theta: np.ndarray
    residual: float  # The sum of squares.


class Fit(NamedTuple):
    """A linear model of the rewards, whose θ is constant on each of some pieces of time."""

    thetas: np.ndarray  # [pieces, d]
    unit_thetas: np.ndarray  # The same where the features are white, and the largest norm is 1.
    mean_theta: np.ndarray
    noise_std: float


def estimate(
    pool: np.ndarray,
    rows: np.ndarray,
    rewards: np.ndarray,
    rounds: np.ndarray,
    owners: Owners = None,
) -> dict[str, Any]:
    """The fields of `Estimated`, from the arguments of `fit_in_pieces`.

    The tuning formulas assume features and rewards of size 1, so the path length is free of units:
    a step counts as the RMS change in fitted rewards, over their RMS size. For a unit θ and arms
    spread over the unit sphere, that is ‖θ′ − θ‖.
    """
    fit = fit_in_pieces(pool, rows, rewards, rounds, owners)
    return {
        "arm_norm": largest_norm(pool),
        "reward_bound": largest_norm(rewards[:, None]),
        "noise_std": fit.noise_std,
        "theta_norm": float(np.linalg.norm(fit.thetas, axis=1).max()),
        "path_length": length_along(fit.unit_thetas),
        "mean_theta": fit.mean_theta,
    }


def fit_in_pieces(
    pool: np.ndarray,
    rows: np.ndarray,
    rewards: np.ndarray,
    rounds: np.ndarray,
    owners: Owners = None,
) -> Fit:
    """Least squares on pieces of time, which are halved where that improves the BIC.

    Observation i is `rewards[i]`, for the features `pool[rows[i]]`, in round `rounds[i]`; the
    rounds are in order. With `owners`, those features are one block of the arm's.
    """
    count, size = len(rewards), pool.shape[1]
    owner, arms = owners or (np.zeros(count, int), 1)
    most = min(count // (_ROWS_PER_PARAMETER * arms * size), _MAX_WORK // (arms * size**3))
    blocks = max(1, min(_MAX_BLOCKS, most))
    starts = np.unique(np.searchsorted(rounds, rounds[np.arange(blocks) * count // blocks]))
    parts = zip(*(np.split(each, starts[1:]) for each in (rows, rewards, owner)), strict=True)
    moments = (_moments(pool, arms, *part) for part in parts)
    grams, sums, squares = map(np.array, zip(*moments, strict=True))

    basis = _whitening(grams.sum(0) / count)
    grams, sums, rank = basis.mT @ grams @ basis, basis.mT @ sums, basis.any(axis=1).sum()
    overall = sums.sum(0) / count

    def fit(first: int, end: int) -> _Piece:
        gram, total = grams[first:end].sum(0), sums[first:end].sum(0)
        # Directions that a piece has not seen keep the overall fit.
        theta = overall + np.linalg.solve(gram + np.eye(size), total - gram @ overall)
        residual = squares[first:end].sum() - np.vdot(theta, 2 * total - gram @ theta)
        return _Piece(theta, max(residual, 0.0))

    def variance(pieces: list[_Piece]) -> float:
        return sum(piece.residual for piece in pieces) / max(count - rank * len(pieces), 1)

    finest = variance([fit(i, i + 1) for i in range(len(starts))])
    penalty = rank * np.log(count) * max(finest, 1e-12 * squares.sum() / count)

    def best_pieces(first: int, end: int) -> list[_Piece]:
        options, middle = [[fit(first, end)]], (first + end) // 2
        if middle > first:
            options.append(best_pieces(first, middle) + best_pieces(middle, end))
        return min(options, key=lambda pieces: sum(p.residual + penalty for p in pieces))

    pieces = best_pieces(0, len(starts))
    white = np.array([piece.theta for piece in pieces])
    thetas, unit_thetas = (each.reshape(len(pieces), -1) for each in (basis @ white, white))
    unit_thetas = unit_thetas / (np.linalg.norm(unit_thetas, axis=1).max() or 1)
    return Fit(thetas, unit_thetas, (basis @ overall).ravel(), float(np.sqrt(variance(pieces))))


def largest_norm(features: np.ndarray) -> float:
    """Of the vectors along the last axis. 1 if all are zero, as a bound must be positive."""
    return float(np.sqrt(np.einsum("...i,...i", features, features, dtype=float).max())) or 1.0


def _moments(
    pool: np.ndarray, arms: int, rows: np.ndarray, rewards: np.ndarray, owner: np.ndarray
) -> tuple:
    """Σ xxᵀ [arms, d, d], Σ rx [arms, d, 1] and Σ r²."""
    pairs, inverse, counts = np.unique(owner * len(pool) + rows, False, True, True)
    x, earned = pool[pairs % len(pool)].astype(float), np.bincount(inverse, rewards)
    grams, sums = np.zeros((arms, x.shape[1], x.shape[1])), np.zeros((arms, x.shape[1], 1))
    present, firsts = np.unique(pairs // len(pool), return_index=True)
    for arm, own in zip(present, map(slice, firsts, [*firsts[1:], None]), strict=True):
        grams[arm], sums[arm, :, 0] = (x[own].T * counts[own]) @ x[own], earned[own] @ x[own]
    return grams, sums, rewards @ rewards


def _whitening(grams: np.ndarray) -> np.ndarray:
    """For each G, a W with WᵀGW = I but for columns of zeros, one for each that G's rank lacks.

    G's columns are scaled first, so that their units do not matter.
    """
    scale = np.sqrt(np.diagonal(grams, axis1=1, axis2=2))[..., None]
    scale = np.where(scale == 0, 1, scale)
    values, vectors = np.linalg.eigh(grams / (scale * scale.mT))
    return vectors / np.sqrt(np.where(values > 1e-10, values, np.inf))[:, None] / scale
