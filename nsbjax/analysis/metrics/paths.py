"""The best comparator in a convex set whose path has at most a given length.

Cutting planes solve the problem on blocks of rounds. The bounds do not rest on that solve: the
upper is the excess of a feasible path. The lower is weak duality: for any z with ‖z_i‖ ≤ λ that
is 0 before the first piece and after the last, no feasible path has less excess than

    Σ_i min_u [excess_i(u) + ⟨z_i − z_{i+1}, u⟩] − λ·budget.
"""

from typing import Any, NamedTuple

import jax
import numpy as np

from nsbjax.analysis.metrics.bracket import ZERO, Bracket
from nsbjax.analysis.metrics.pieces import Pieces
from nsbjax.core.domains import ConvexSet
from nsbjax.core.host import on_host
from nsbjax.core.vectors import length_along
from nsbjax.numerics.convex_sets import half_widths

_MAX_VARIABLES = 400
_MAX_WORK = 4 * 10**7  # Rows times variables, over all the linear programs.
_MAX_ROUNDS = 300
_PATIENCE = 12  # Rounds for which a cut may lie idle.
_TOLERANCE = 1e-10
_MERGED_TOLERANCE = 1e-5  # Where blocks merge pieces, that costs more than this anyway.
_SCALE = 1e3  # Of the objective, so that the solver's absolute tolerances do not limit it.


def least_excess(pieces: Pieces, budget: float) -> Bracket:
    if length_along(pieces.minimisers) <= budget:
        return ZERO
    blocks = pieces.blocks(max(2, _MAX_VARIABLES // (pieces.domain.dim + 2)))
    program = _Program(pieces, blocks, budget)
    points, prices = program.solve()

    held = points[program.block_of]
    middles = (pieces.bounds[:-1] + pieces.bounds[1:]) / 2
    knots = np.add.reduceat(middles, blocks) / np.diff(blocks, append=len(pieces))
    smoothed = np.stack([np.interp(middles, knots, axis) for axis in points.T], axis=1)
    mean = np.average(held, axis=0, weights=pieces.rounds)
    paths = [held, smoothed, _shortened(pieces.minimisers, budget, mean)]
    upper = min(pieces.excess(path)[0].sum() for path in paths)

    pulls = [np.zeros_like(held)]
    if len(blocks) < len(pieces):
        pulls.append(pieces.excess(held)[1])
    duals = [_spread(pieces, blocks, prices, pull) for pull in pulls]
    lower = max(_dual(pieces, z, prices.of_length, budget) for z in duals)
    if lower < 0.9 * upper:  # The blocks hide jumps, so price each of the minimisers' own steps.
        steps = np.diff(pieces.minimisers, axis=0)
        for price in np.array([1, 2]) * upper / (length_along(pieces.minimisers) - budget):
            lower = max(lower, _dual(pieces, _capped(1e100 * steps, price), price, budget))
    return Bracket(float(np.clip(lower, 0, max(upper, 0))), max(upper, 0))


def projected(domain: ConvexSet, points: np.ndarray) -> np.ndarray:
    return on_host(domain.project, points)


def _shortened(points: np.ndarray, budget: float, towards: np.ndarray) -> np.ndarray:
    return towards + (points - towards) * (budget / max(length_along(points), budget))


class _Prices(NamedTuple):
    of_length: float  # λ
    between_blocks: np.ndarray  # z, [blocks − 1, d]


def _spread(pieces: Pieces, blocks: np.ndarray, prices: _Prices, pull: Any) -> np.ndarray:
    """Inside a block z follows the running total of `pull`, bent to meet its values at the ends."""
    ends = np.append(blocks, len(pieces))
    drift = np.pad(np.cumsum(pull, axis=0), ((1, 0), (0, 0)))
    misses = np.pad(prices.between_blocks, ((1, 1), (0, 0))) - drift[ends]
    z = drift + np.stack([np.interp(pieces.bounds, pieces.bounds[ends], m) for m in misses.T], 1)
    return _capped(z[1:-1], prices.of_length)


def _capped(z: np.ndarray, size: float) -> np.ndarray:
    return z * (size / np.maximum(np.linalg.norm(z, axis=1, keepdims=True), size or 1))


def _dual(pieces: Pieces, z: np.ndarray, price: float, budget: float) -> float:
    found = pieces.tilted(-np.diff(z, axis=0, prepend=0, append=0) / pieces.rounds[:, None])
    return pieces.rounds @ (found.lower - pieces.floors) - price * budget


class _Program:
    """A linear program in each block's point u and excess y, and each step's length r.

    Points are measured from the domain's centre in units of its diameter.
    """

    def __init__(self, pieces: Pieces, blocks: np.ndarray, budget: float) -> None:
        from scipy import sparse

        domain, count = pieces.domain, len(blocks)
        self.pieces, self.blocks, self.budget = pieces, blocks, budget
        self.block_of = pieces.block_of_each(blocks)
        self.centre = on_host(lambda: domain.centre)
        self.unit = float(on_host(lambda: domain.diameter))
        self.u = np.arange(count * domain.dim).reshape(count, domain.dim)
        self.y, self.r = self.u.size + np.arange(count), self.u.size + count + np.arange(count - 1)
        self.width = self.u.size + 2 * count - 1
        reach = np.broadcast_to(half_widths(domain) / self.unit, self.u.shape).ravel()
        self.limits = np.r_[np.c_[-reach, reach], [[0, np.inf]] * (2 * count - 1)]

        self.rows, self.sides = sparse.csr_array((0, self.width)), np.zeros(0)
        self.is_step, self.idle = np.zeros(0, bool), np.zeros(0, int)
        self._add(self.r[None], np.ones((1, count - 1)), np.array([budget / self.unit]))
        for axis in np.r_[np.eye(domain.dim), -np.eye(domain.dim)]:
            self._cut_steps(np.tile(axis, (count - 1, 1)))

    def solve(self) -> tuple[np.ndarray, _Prices]:
        """The best feasible points found, and the last program's prices."""
        from scipy.optimize import linprog

        best = np.tile(self.centre, (len(self.blocks), 1))
        least, slopes = self._excess(best)
        self.worth = _SCALE / (least.sum() + self.unit * abs(slopes).sum() or 1)
        self._cut(best)
        self._cut(self.pieces.minimisers[self.blocks])
        cost, work, upper = np.isin(np.arange(self.width), self.y), 0, least.sum()
        prices = _Prices(0.0, np.zeros_like(best[1:]))
        tolerance = _TOLERANCE if len(self.blocks) == len(self.pieces) else _MERGED_TOLERANCE
        for _ in range(_MAX_ROUNDS):
            result = linprog(cost, self.rows, self.sides, bounds=self.limits)
            if not result.success:  # The bounds from what was found so far still hold.
                break
            prices = self._prices(-result.ineqlin.marginals)
            work += len(self.sides) * self.width
            points = self.centre + self.unit * result.x[self.u]
            inside = projected(self.pieces.domain, points)
            feasible = _shortened(inside, self.budget, inside.mean(axis=0))
            for candidate in (feasible, (feasible + best) / 2):
                if (value := self._excess(candidate)[0].sum()) < upper:
                    best, upper = candidate, value
            if upper * self.worth - result.fun <= tolerance * _SCALE or work > _MAX_WORK:
                break
            self._drop_idle(result.ineqlin.marginals)
            self._cut(points)
            self._cut((points + 3 * best) / 4)
        return best, prices

    def _excess(self, points: np.ndarray) -> Any:
        parts = self.pieces.excess(points[self.block_of])
        return jax.tree.map(lambda part: np.add.reduceat(part, self.blocks), parts)

    def _cut(self, points: np.ndarray) -> None:
        """Add the tangent planes of the losses, of the steps' lengths and of the domain."""
        inside = projected(self.pieces.domain, points)
        values, slopes = self._excess(inside)
        sides = np.sum(slopes * (inside - self.centre), axis=1) - values
        entries = np.c_[self.worth * self.unit * slopes, -np.ones(len(points))]
        self._add(np.c_[self.u, self.y], entries, self.worth * sides)
        if self.u.shape[1] > 1:
            self._cut_steps(np.diff(points, axis=0))
        normals, outside = _directions(points - inside, self.unit)
        sides = np.sum(normals * (inside - self.centre)[outside], axis=1) / self.unit
        self._add(self.u[outside], _SCALE * normals, _SCALE * sides)

    def _cut_steps(self, steps: np.ndarray) -> None:
        normals, moved = _directions(steps, self.unit)
        columns = np.c_[self.u[1:], self.u[:-1], self.r][moved]
        entries = _SCALE * np.c_[normals, -normals, -np.ones(len(normals))]
        self._add(columns, entries, np.zeros(len(normals)), is_step=True)

    def _add(self, columns: Any, entries: Any, sides: np.ndarray, is_step: bool = False) -> None:
        from scipy import sparse

        starts = columns.shape[1] * np.arange(len(sides) + 1)
        new = sparse.csr_array((entries.ravel(), columns.ravel(), starts), (len(sides), self.width))
        self.rows, self.sides = sparse.vstack([self.rows, new]), np.append(self.sides, sides)
        self.is_step = np.append(self.is_step, np.full(len(sides), is_step))
        self.idle = np.append(self.idle, np.zeros(len(sides), int))

    def _drop_idle(self, multipliers: np.ndarray) -> None:
        self.idle = np.where(multipliers == 0, self.idle + 1, 0)
        kept = self.idle <= _PATIENCE
        kept[: 1 + 2 * self.u[1:].size] = True  # The budget, and the steps along the axes.
        self.rows, self.sides = self.rows[np.flatnonzero(kept)], self.sides[kept]
        self.is_step, self.idle = self.is_step[kept], self.idle[kept]

    def _prices(self, multipliers: np.ndarray) -> _Prices:
        multipliers = multipliers / (self.worth * self.unit)
        # A block's point is pulled by z before it less z after it.
        pulls = ((multipliers * self.is_step) @ self.rows)[self.u]
        return _Prices(max(multipliers[0], 0), -np.cumsum(pulls, axis=0)[:-1])


def _directions(vectors: np.ndarray, unit: float) -> tuple[np.ndarray, np.ndarray]:
    """Those of the vectors that are more than rounding beside `unit`, and which they are."""
    size = np.linalg.norm(vectors, axis=1)
    real = size > 1e-12 * unit
    return vectors[real] / size[real, None], real
