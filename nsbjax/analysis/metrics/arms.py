"""The best comparators among finitely many arms."""

import numpy as np

from nsbjax.analysis.metrics import switches
from nsbjax.analysis.metrics.bracket import ZERO, Bracket
from nsbjax.analysis.metrics.pieces import first_rounds
from nsbjax.core.vectors import length_along

_SLACK = 1 + 1e-6  # A path's length may pass its budget by the rounding of the arms.
_MAX_LABELS = 2 * 10**7  # That the exact search for a path may examine.
_MAX_MOVES = 10**10  # That the priced searches may examine in all.


class ArmComparators:
    """`features` is [K, d], `losses` [T, K] and `least` [T]."""

    def __init__(self, features: np.ndarray, losses: np.ndarray, least: np.ndarray) -> None:
        self.features, self.least = features.astype(np.float64), least.astype(np.float64)
        starts = first_rounds((losses, least))
        self.rounds = np.diff(starts, append=len(least))
        self.gaps = np.maximum(losses[starts].T - self.least[starts], 0)  # [K, pieces]

    def with_pieces(self, pieces: int) -> Bracket:
        excess = self.gaps * self.rounds
        if pieces > np.count_nonzero(np.diff(self.gaps.argmin(axis=0))):
            least = float(excess.min(axis=0).sum())
        else:
            none = np.zeros(len(self.rounds), bool)
            least = switches.least_excess(switches.by_actions(excess), pieces, none)
        return Bracket(least, least)

    def worst_interval(self, excess: np.ndarray, length: int) -> Bracket:
        worst = max(
            best_window(excess - np.repeat(gap, self.rounds), length)[0] for gap in self.gaps
        )
        return Bracket(worst, worst)

    def with_length(self, budget: float) -> Bracket:
        """A shortest path under a constraint. That is NP-hard, so only small cases are exact."""
        from scipy.spatial.distance import cdist

        budget, excess = budget * _SLACK, (self.gaps * self.rounds).T
        greedy = self.features[excess.argmin(axis=1)]
        if length_along(greedy) <= budget:
            return ZERO
        distances = cdist(self.features, self.features)
        exact = _by_labels(excess, distances, budget)
        return _by_prices(excess, distances, budget) if exact is None else Bracket(exact, exact)


def best_window(values: np.ndarray, length: int) -> tuple[float, int, int]:
    """The largest sum of 1 to `length` consecutive values, and that slice's start and stop."""
    from scipy.ndimage import minimum_filter1d

    totals = np.append(0, np.cumsum(values))
    lowest = minimum_filter1d(totals[:-1], length, mode="nearest", origin=(length - 1) // 2)
    stop = int(np.argmax(totals[1:] - lowest)) + 1
    earliest = max(stop - length, 0)
    start = earliest + int(np.argmin(totals[earliest:stop]))
    return float(totals[stop] - totals[start]), start, stop


def _by_labels(excess: np.ndarray, distances: np.ndarray, budget: float) -> float | None:
    """Keep every path that no shorter one to the same arm beats. None if they grow too many."""
    arms = np.arange(len(distances))
    arm, length, cost, examined = arms, np.zeros(len(arms)), excess[0], 0
    for done, piece in enumerate(excess[1:]):
        step = len(arm) * len(arms) + 1000
        examined += step
        if examined + step * (len(excess) - done - 2) > _MAX_LABELS:
            return None
        lengths = length + distances[:, arm]
        order = np.argsort(lengths, axis=1)
        lengths, costs = np.take_along_axis(lengths, order, axis=1), cost[order] + piece[:, None]
        record = np.minimum.accumulate(costs, axis=1)
        kept = (np.diff(record, axis=1, prepend=np.inf) < 0) & (lengths <= budget)
        arm, length, cost = np.nonzero(kept)[0], lengths[kept], costs[kept]
    return float(cost.min())


def _by_prices(excess: np.ndarray, distances: np.ndarray, budget: float) -> Bracket:
    """Charge for length instead of limiting it. Every price gives a lower bound, and every path
    within the budget an upper one; the next price is that at which the two last paths tie."""
    within, beyond = (excess.sum(axis=0).min(), 0.0), None
    lower, upper, price = 0.0, within[0], 0.0
    for _ in range(int(np.clip(_MAX_MOVES // (len(excess) * distances.size), 3, 12))):
        cost, length = _cheapest(excess, distances, price)
        lower = max(lower, cost + price * (length - budget))
        if (cost, length) in (within, beyond):
            break
        if length <= budget:
            within, upper = (cost, length), min(upper, cost)
        else:
            beyond = (cost, length)
        if beyond is None:
            break
        price = (within[0] - beyond[0]) / (beyond[1] - within[1])
    return Bracket(min(lower, upper), upper)


def _cheapest(excess: np.ndarray, distances: np.ndarray, price: float) -> tuple[float, float]:
    """The excess and the length of the path with the least excess + price·length."""
    arms, fares = np.arange(len(distances)), price * distances
    total, length = excess[0], np.zeros(len(arms))
    for piece in excess[1:]:
        options = total + fares
        source = options.argmin(axis=1)
        total, length = options[arms, source] + piece, length[source] + distances[arms, source]
    best = total.argmin()
    return total[best] - price * length[best], length[best]
