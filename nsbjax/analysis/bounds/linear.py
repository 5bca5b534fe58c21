"""The bounds of Zhao et al. (2020), as printed and as corrected.

The printed forms (`rule="original"`) rest on the paper's Lemma 3, which is false: it bounds the
bias from drift by the path length, where only L√(dH/λ) times the path length holds. So the default
here is `rule="corrected"`.
"""

import math
from typing import Any, get_args

import numpy as np

from nsbjax.analysis.bounds.arguments import array_in
from nsbjax.core.declared import Declared
from nsbjax.core.environment import Environment
from nsbjax.core.errors import require_choice
from nsbjax.core.host import on_host
from nsbjax.core.ranges import NON_NEGATIVE, POSITIVE, require, whole_numbers
from nsbjax.core.sweeps import is_known
from nsbjax.learners.glm import RestartGLB
from nsbjax.learners.linear import RestartUCB
from nsbjax.learners.linear.tuning import Rule
from nsbjax.simulation.assumptions import with_declared


def epoch_regret(
    learner: RestartUCB | RestartGLB, dim: int, path_length: Any, rule: Rule = "corrected"
) -> Any:
    """Theorem 1: with probability 1 − 2δ, an epoch in which θ moves `path_length` costs at most

        2LH·P·a + 2β(H)·√(2dH ln(1 + L²H/(λd))),   a = 1 as printed, L√(dH/λ) corrected.

    For `RestartGLB`, the first term gains a factor k²/c, and (k/c)·β̄ takes β's place. The paper
    assumes mean rewards in [−1, 1], and the guarantee needs a `radius_scale` of at least 1.
    """
    require("dim", dim, whole_numbers(1))
    per_length, per_epoch = _epoch_terms(learner, dim, rule)
    return per_length * array_in("path_length", path_length, NON_NEGATIVE) + per_epoch


def restart_ucb(
    learner: RestartUCB, env: Environment, rounds: Any = None, rule: Rule = "corrected"
) -> Any:
    """Theorem 2 with its constants, after each of `rounds` (by default, the horizon).

    It sums `epoch_regret` over the epochs begun, with the distance that θ has moved so far. With
    E epochs it holds with probability 1 − 2δE: the paper takes δ = 1/(TE).

    >>> import nsbjax as nsb
    >>> env = nsb.scenarios.gradual()
    >>> round(float(restart_ucb(nsb.RestartUCB.tuned(env), env, rule="original")))
    45371
    """
    return _over_epochs(RestartUCB, learner, env, rounds, rule)


def restart_glb(
    learner: RestartGLB, env: Environment, rounds: Any = None, rule: Rule = "corrected"
) -> Any:
    """Theorem 3 with its constants, as `restart_ucb`. It assumes that θ̂ stays where μ′ ≥ c."""
    return _over_epochs(RestartGLB, learner, env, rounds, rule)


def minimax_rate(horizon: Any, dim: Any, path_length: Any) -> Any:
    """d^(2/3)·P^(1/3)·T^(2/3): the lower bound, and the rate that Theorems 2 and 3 claim.

    It is at least d√T, the rate without drift. Like the other rates, it has no constant.
    """
    t, d, p = _sizes(horizon, dim, path_length)
    return np.maximum((d * t) ** (2 / 3) * p ** (1 / 3), d * np.sqrt(t))


def corrected_rate(horizon: Any, dim: Any, path_length: Any) -> Any:
    """d^(7/8)·P^(1/4)·T^(3/4), and at least d√T: Theorems 2 and 3 under the corrected tuning."""
    t, d, p = _sizes(horizon, dim, path_length)
    return np.maximum(d ** (7 / 8) * p ** (1 / 4) * t ** (3 / 4), d * np.sqrt(t))


def parameter_free_rate(horizon: Any, dim: Any, path_length: Any, rule: Rule = "corrected") -> Any:
    """Theorem 4, for `BanditOverBandit`: the rate above, with a floor on P.

    As printed, the floor is T^(1/4)/√d. Corrected, it is d^(−3/2), below which the best epoch is
    longer than a block. Both make the rate at least √d·T^(3/4).
    """
    require_choice("rule", rule, get_args(Rule))
    t, d, p = _sizes(horizon, dim, path_length)
    if rule == "original":
        return minimax_rate(t, d, np.maximum(p, t**0.25 / np.sqrt(d)))
    return corrected_rate(t, d, np.maximum(p, d**-1.5))


def _over_epochs(kind: Any, learner: Any, env: Environment, rounds: Any, rule: Rule) -> Any:
    if not isinstance(learner, kind):
        raise ValueError(f"learner must be a {kind.__name__}; got {type(learner).__name__}")
    per_length, per_epoch = _epoch_terms(with_declared(learner, env), Declared(env).dim, rule)
    played = array_in(
        "rounds", env.horizon if rounds is None else rounds, whole_numbers(0, env.horizon)
    )
    return per_length * _moved(env, played) + per_epoch * np.ceil(played / learner.epoch)


def _epoch_terms(learner: Any, dim: int, rule: Rule) -> tuple[float, float]:
    """An epoch's cost for each unit of path length, and its cost without drift."""
    require_choice("rule", rule, get_args(Rule))
    if not isinstance(learner, RestartUCB | RestartGLB):
        raise ValueError(
            f"learner must be a RestartUCB or a RestartGLB; got {type(learner).__name__}"
        )
    if not is_known(learner):
        raise ValueError("learner must be one with known values, not a grid or a traced one")
    epoch, reg, norm = learner.epoch, learner.reg, learner.arm_norm
    c, k = on_host(learner.slope_range) if isinstance(learner, RestartGLB) else (1.0, 1.0)
    volume = dim * math.log1p(epoch * norm**2 / (reg * dim))
    noise = learner.noise_std * math.sqrt(volume - 2 * math.log(learner.delta))
    radius = learner.radius_scale * k / c * (c * math.sqrt(reg) * learner.theta_norm + noise)
    inflation = 1.0 if rule == "original" else norm * math.sqrt(dim * epoch / reg)
    return 2 * k**2 / c * norm * epoch * inflation, 2 * radius * math.sqrt(2 * epoch * volume)


def _moved(env: Any, rounds: np.ndarray) -> Any:
    """The path length within so many rounds; without a path to measure, the whole horizon's."""
    if not hasattr(env, "path") or np.all(rounds == env.horizon):
        return Declared(env).path_length * (rounds > 0)
    starts, points = env.path.pieces(env.horizon)
    moved = np.cumsum(np.append([0, 0], np.linalg.norm(np.diff(points, axis=0), axis=1)))
    return moved[np.searchsorted(starts, rounds)]


def _sizes(horizon: Any, dim: Any, path_length: Any) -> tuple[np.ndarray, ...]:
    return (
        array_in("horizon", horizon, NON_NEGATIVE),
        array_in("dim", dim, POSITIVE),
        array_in("path_length", path_length, NON_NEGATIVE),
    )
