"""The named convex problems."""

import functools
import math
from collections.abc import Callable
from typing import Any

import numpy as np

from nsbjax.core.domains import Ball
from nsbjax.core.errors import must, require_choice
from nsbjax.core.ranges import (
    HORIZON,
    NON_NEGATIVE,
    POSITIVE,
    SEED,
    Range,
    require,
    whole,
    whole_numbers,
)
from nsbjax.core.settings import Scalar, setting
from nsbjax.environments.convex import (
    AbsoluteBandit,
    HuberBandit,
    LinearLossBandit,
    LogisticLossBandit,
    QuadraticBandit,
)
from nsbjax.environments.convex.moving import MovingOptimum
from nsbjax.environments.paths import Piecewise, random_switches, random_tour
from nsbjax.environments.scenarios.arguments import dimension, equal_parts, named

__all__ = ["drifting_convex", "hard_convex", "switching_quadratic"]

_MAX_SEGMENTS = 10**6
_LOW = Range("a finite number, at most 1", lambda v: (v > -math.inf) & (v <= 1))

# Each lies in [−1, 1] on the unit ball while ‖c‖ ≤ 0.5, so that ‖x − c‖ ≤ 1.5.
_LOSSES: dict[str, Callable[..., MovingOptimum]] = {
    "quadratic": functools.partial(QuadraticBandit, curvature=2 / 2.25, low=-1),
    "ill-conditioned": functools.partial(
        QuadraticBandit, curvature=2 / 2.25, low=-1, condition=100
    ),
    "absolute": functools.partial(AbsoluteBandit, slope=2 / 1.5, low=-1),
    "huber": functools.partial(HuberBandit, slope=2 / 1.375, width=0.25, low=-1),
    "linear": functools.partial(LinearLossBandit, slope=2),
    "logistic": functools.partial(LogisticLossBandit, scale=2 / 4.5, sharpness=4, low=-1),
}


class SwitchingQuadratic(QuadraticBandit):
    """Its `curvature` is multiplied by 1 − `low`, so that a grid over `low` keeps the top at 1."""

    low: Scalar = setting(_LOW, default=-1.0, kw_only=True)

    @property
    def _scale(self) -> Scalar:
        return (1 - self.low) * self.curvature


@named
def switching_quadratic(
    horizon: int, dim: int = 1, segments: int = 4, noise_std: float = 0.1, low: float = -1.0
) -> QuadraticBandit:
    """On the unit ball, f(x) = low + (1 − low)·‖x − c‖²/2.25, which ranges over [low, 1].

    c is 0.5·(1, …, 1)/√d in the first of the equal segments, and changes sign in each next one.

    Args:
        low: the least value of the loss.

    >>> switching_quadratic(1000, segments=4).change_points.tolist()
    [250, 500, 750]
    """
    horizon, dim = whole("horizon", horizon, HORIZON), dimension(dim, least=1)
    segments = whole("segments", segments, whole_numbers(1, _MAX_SEGMENTS))
    values = np.outer((-1) ** np.arange(segments), np.full(dim, 0.5 / math.sqrt(dim)))
    path = Piecewise(values, equal_parts(horizon, segments))
    return SwitchingQuadratic(horizon, path, noise_std, Ball(dim), 1 / 2.25, low=low)


@named
def drifting_convex(
    horizon: int,
    dim: int = 1,
    loss: str = "quadratic",
    *,
    segments: int | None = None,
    path_length: float | None = None,
    variation: float | None = None,
    noise_std: float = 0.1,
    seed: int = 0,
) -> MovingOptimum:
    """A loss in [−1, 1] on the unit ball, whose drift is drawn from `seed` to fit a budget.

    With `segments` (4 if no budget is given), the optimum jumps at irregular rounds. With
    `path_length` or `variation` it moves steadily; with `segments` too, in jumps of one size.
    The result reports the S, P and Δ that it realises, which never exceed the budget.

    Args:
        loss: the kind of loss: "quadratic", "ill-conditioned", "absolute", "huber", "linear" or
            "logistic".
        variation: Δ, the most that the losses may change in all.

    >>> env = drifting_convex(1000, dim=2, loss="absolute", segments=5, variation=2.0)
    >>> env.segments, round(env.path_length, 6), round(env.variation, 6)
    (5, 1.5, 2.0)
    """
    horizon, dim = whole("horizon", horizon, HORIZON), dimension(dim, least=1)
    require_choice("loss", loss, _LOSSES)
    if path_length is not None and variation is not None:
        raise ValueError("give path_length or variation, not both: one sets the other")
    measure = "variation" if path_length is None else "path_length"
    budget = variation if path_length is None else path_length
    if segments is None and budget is None:
        segments = min(4, horizon)
    moves = horizon - 1
    if segments is not None:
        moves = whole("segments", segments, whole_numbers(1, min(horizon, _MAX_SEGMENTS))) - 1

    def of_length(length: Any) -> MovingOptimum:
        drawn: Any = (
            random_tour(horizon, length, dim, radius=0.5, seed=seed)
            if segments is None
            else random_switches(horizon, moves, dim, length=length, radius=0.5, seed=seed)
        )
        return _LOSSES[loss](horizon, drawn, noise_std, Ball(dim))

    return of_length(None) if budget is None else _fitted(of_length, moves, measure, budget)


def _fitted(
    of_length: Callable[[float], MovingOptimum], longest: float, measure: str, budget: float
) -> MovingOptimum:
    """The instance that comes nearest to spending the budget. The measure grows with the length
    roughly in proportion, but can jump, so the search keeps a bracket."""
    require(measure, budget, NON_NEGATIVE)
    short, long, length = 0.0, longest, min(budget, longest)
    within = of_length(0.0)
    for _ in range(30):
        env = of_length(length)
        spent = getattr(env, measure)
        if spent > budget * (1 + 1e-9):
            long = length
        elif spent >= budget * (1 - 1e-7):
            return env
        elif length == longest:
            raise must(measure, f"be at most {spent:g} here", f"{budget:g}")
        else:
            short, within = length, env
        length = min(length * budget / spent, longest) if spent else (short + long) / 2
        if not (short < length < long or (length == long == longest > 0 and spent < budget)):
            length = (short + long) / 2
    return within


@named
def hard_convex(
    horizon: int, dim: int = 1, segments: int = 4, noise_std: float = 0.5, seed: int = 0
) -> QuadraticBandit:
    """A family after the d√(ST) lower bound: f(x) = ‖x − c‖²/2 on the unit ball.

    In each of S equal segments every c_i is ±μ, by a fresh coin drawn from `seed`, where
    μ² = σ√(S/T)/2 for the noise's deviation σ (and at most 1/(4d)). Finding a sign then costs about
    as much as not knowing it, and staying at the centre loses σd√(ST)/4. The bound is on the
    average over coins, so average over `seed`; a repeated c makes `segments` less than S.

    >>> env = hard_convex(10_000, dim=3)
    >>> env.segments, abs(env.path.values).max().round(4).item()
    (3, 0.0707)
    """
    horizon, dim = whole("horizon", horizon, HORIZON), dimension(dim, least=1)
    segments = whole("segments", segments, whole_numbers(1, min(horizon, _MAX_SEGMENTS)))
    require("noise_std", noise_std, POSITIVE)
    coins = np.random.default_rng(whole("seed", seed, SEED))
    size = math.sqrt(min(noise_std * math.sqrt(segments / horizon) / 2, 1 / (4 * dim)))
    corners = size * coins.choice([-1, 1], (segments, dim))
    path = Piecewise(corners, equal_parts(horizon, segments), _drawn=True)
    return QuadraticBandit(horizon, path, noise_std, Ball(dim), curvature=0.5)
