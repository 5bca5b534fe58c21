"""The five notions. Each is the learner's loss less that of the best comparator of some kind.

Both are measured above each round's least loss. That excess is never negative for a comparator,
so it can only grow with the interval, which is what the searches rely on.
"""

import reprlib
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from nsbjax.analysis.metrics.bracket import ZERO, Bracket
from nsbjax.analysis.metrics.worlds import Comparators, Worlds
from nsbjax.core.environment import Environment
from nsbjax.core.ranges import COUNT, Range, as_numbers, is_traced, require
from nsbjax.simulation.seeds import count_seeds, seed_numbers

Seeds = int | Sequence[int] | None

_ROUNDING = 1e-8  # Bounds this close, relative to the total size of the losses, are one value.
_BUDGET = Range("a number, 0 or more", lambda v: v >= 0)


def dynamic_regret(env: Environment, losses: Any, *, seeds: Seeds = None) -> Bracket:
    """Against each round's own best action. It is always exact.

    Args:
        env: the environment that was played.
        losses: the expected loss in each round, [T], as in `Run.mean_losses`. `Run.losses`,
            [seeds, T], is averaged over the seeds first.
        seeds: as given to `simulate`. It matters only where each seed draws its own world, such
            as its own arms; each then meets its own comparator, and the result is their mean.
            For [seeds, T] it defaults to the number of rows.

    >>> import nsbjax as nsb
    >>> env = nsb.scenarios.switching_quadratic(1000)
    >>> run = nsb.simulate(nsb.BGD.tuned(env), env, seeds=8, record="losses")
    >>> regret = nsb.metrics.dynamic_regret(env, run.mean_losses)
    >>> bool(abs(regret.lower - run.regret[:, -1].mean()) < 0.01)
    True
    """
    return _against(env, losses, seeds, None)


def static_regret(env: Environment, losses: Any, *, seeds: Seeds = None) -> Bracket:
    """Against the best fixed action. The arguments are those of `dynamic_regret`."""
    return switching_regret(env, losses, 1, seeds=seeds)


def switching_regret(env: Environment, losses: Any, pieces: int, *, seeds: Seeds = None) -> Bracket:
    """Against the best sequence of at most `pieces` constant pieces, so `pieces − 1` switches.

    The other arguments are those of `dynamic_regret`.
    """
    require("pieces", pieces, COUNT)
    return _against(env, losses, seeds, lambda found: found.with_pieces(int(pieces)))


def path_regret(env: Environment, losses: Any, budget: float, *, seeds: Seeds = None) -> Bracket:
    """Against the best sequence of actions whose steps add up to at most `budget` in length.

    The other arguments are those of `dynamic_regret`.
    """
    require("budget", budget, _BUDGET)
    if budget == 0:
        return static_regret(env, losses, seeds=seeds)
    return _against(env, losses, seeds, lambda found: found.with_length(float(budget)))


def adaptive_regret(env: Environment, losses: Any, length: int, *, seeds: Seeds = None) -> Bracket:
    """The largest static regret on any interval of 1 to `length` rounds.

    The maximum of a noisy mean is biased upward, so average over many seeds. Where each seed has
    its own world there is nothing to average over: give [seeds, T] for the mean of the seeds' own
    maxima, which is larger. The other arguments are those of `dynamic_regret`.
    """
    require("length", length, COUNT)
    worlds = Worlds(env)
    groups = _groups(worlds, losses, seeds)
    if np.ndim(losses) == 1 and len(groups) > 1:
        raise ValueError(
            "losses must be [seeds, T] for adaptive regret here: each seed has its own world, so "
            "a mean over seeds has no interval's best action to be compared with"
        )

    def of_one(seed: int, own: np.ndarray) -> Bracket:
        found = worlds.comparators(seed)
        worst = found.worst_interval(own - found.least, min(int(length), env.horizon))
        return _settled(worst, own, found.least)

    return _mean([of_one(*group) for group in groups])


def _against(
    env: Environment, losses: Any, seeds: Seeds, excess: Callable[[Comparators], Bracket] | None
) -> Bracket:
    worlds = Worlds(env)

    def of_one(seed: int, own: np.ndarray) -> Bracket:
        if excess is None:
            least, theirs = worlds.least(seed), ZERO
        else:
            found = worlds.comparators(seed)
            least, theirs = found.least, excess(found)
        total = np.sum(own - least)
        return _settled(Bracket(total - theirs.upper, total - theirs.lower), own, least)

    return _mean([of_one(*group) for group in _groups(worlds, losses, seeds)])


def _groups(worlds: Worlds, losses: Any, seeds: Seeds) -> list[tuple[int, np.ndarray]]:
    """A seed for each world, and the losses [T] to set against it."""
    horizon = worlds.env.horizon
    array = None if is_traced(losses) else as_numbers(losses)
    if array is None or array.ndim not in (1, 2) or array.shape[-1] != horizon or not array.size:
        got = reprlib.repr(losses) if array is None else f"shape {array.shape}"
        raise ValueError(
            f"losses must be known numbers of shape [{horizon}] or [seeds, {horizon}], as "
            f'simulate(..., record="losses") gives; got {got}'
        )
    if not np.isfinite(array).all():
        first = np.nonzero(~np.isfinite(array))[-1].min()
        raise ValueError(f"losses must be finite; they are not in round {first}")
    if array.ndim == 2 and seeds is not None and count_seeds(seeds) != len(array):
        raise ValueError(f"seeds must name one seed for each of the {len(array)} rows of losses")
    if not worlds.differs_by_seed:
        return [(0, np.atleast_2d(array).mean(axis=0))]
    if seeds is None and array.ndim == 1:
        raise ValueError(
            f"seeds must be given, as to simulate: each seed of this {type(worlds.env).__name__} "
            "draws its own world, and so has its own comparator"
        )
    seeds = len(array) if seeds is None else seeds
    rows = np.broadcast_to(array, (count_seeds(seeds), horizon))
    return list(zip(seed_numbers(seeds), rows, strict=True))


def _settled(regret: Bracket, losses: np.ndarray, least: np.ndarray) -> Bracket:
    if not np.isfinite(regret).all():
        raise ValueError("env's loss and its derivative must be finite on the whole action set")
    size = abs(losses).sum() + abs(least).sum()
    exact = regret.upper - regret.lower <= _ROUNDING * max(size, abs(regret.lower))
    return Bracket(regret.lower, regret.lower) if exact else regret


def _mean(brackets: list[Bracket]) -> Bracket:
    return Bracket(*np.mean(brackets, axis=0).tolist())
