"""The best comparators in a convex set."""

import itertools
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np

from nsbjax.analysis.metrics import adaptive, paths, switches
from nsbjax.analysis.metrics.bracket import ZERO, Bracket
from nsbjax.analysis.metrics.fixed import ByAveraging, BySearch
from nsbjax.analysis.metrics.pieces import WORK, Pieces, loss_in
from nsbjax.environments.convex.moving import Averageable
from nsbjax.numerics.batches import map_rows
from nsbjax.numerics.convex_sets import half_widths

_MAX_BLOCKS = 2000
_CELLS_AN_AXIS = {1: 1024, 2: 40, 3: 11}


class ConvexComparators:
    def __init__(self, pieces: Pieces) -> None:
        self.pieces, self.least = pieces, pieces.least
        self.fixed = (ByAveraging if isinstance(pieces.env, Averageable) else BySearch)(pieces)

    def worst_interval(self, excess: np.ndarray, length: int) -> Bracket:
        return adaptive.worst_interval(self.fixed, excess, length)

    def with_length(self, budget: float) -> Bracket:
        return paths.least_excess(self.pieces, budget)

    def with_pieces(self, pieces: int) -> Bracket:
        """A best comparator switches only where the loss does, since its cost is concave in the
        position of a switch within a piece. Where those are too many, it switches between blocks.
        """
        if pieces == 1:
            return Bracket(*self.fixed.excess(*self.pieces.bounds[[0, -1], None])[:, 0])
        if pieces > np.any(np.diff(self.pieces.minimisers, axis=0), axis=1).sum():
            return ZERO
        blocks = self.pieces.blocks(self._affordable_blocks(pieces))
        whole = len(blocks) == len(self.pieces)
        if whole or isinstance(self.fixed, ByAveraging) or self.pieces.domain.dim > 3:
            extend = [switches.by_intervals(bound) for bound in self._between(blocks)]
        else:
            blocks = self.pieces.blocks(_MAX_BLOCKS)
            extend = [switches.by_actions(bound) for bound in self._on_cells(blocks)]
        merged = np.diff(blocks, append=len(self.pieces)) > 1
        return Bracket(
            switches.least_excess(extend[0], pieces, merged),
            switches.least_excess(extend[1], pieces, np.zeros_like(merged)),
        )

    def _affordable_blocks(self, pieces: int) -> int:
        ends = np.linspace(0, self.pieces.bounds[-1], 20).astype(int)
        typical = self.fixed.work(*ends[np.array(np.triu_indices(20, 1))]).mean() + pieces
        return int(np.clip(np.sqrt(2 * WORK / typical), 2, _MAX_BLOCKS))

    def _between(self, blocks: np.ndarray) -> np.ndarray:
        """Bounds on the best fixed point's excess between each two boundaries, [2, from, to]."""
        bounds = self.pieces.bounds[np.append(blocks, -1)]
        first, last = np.triu_indices(len(bounds))
        excess = np.full((2, len(bounds), len(bounds)), np.inf)
        for part in np.array_split(np.arange(len(first)), len(first) // 2**18 + 1):
            a, b = first[part], last[part]
            excess[:, a, b] = self.fixed.excess(bounds[a], bounds[b])
        return excess

    def _on_cells(self, blocks: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Two finite sets of actions, [actions, blocks], whose best are below and above the best
        point on every interval: tangent planes at the corners of small cells, and their anchors.
        """
        pieces, domain = self.pieces, self.pieces.domain
        count, dim, half = _CELLS_AN_AXIS[domain.dim], domain.dim, half_widths(domain)
        ticks = (2 * np.arange(count) + 1) / count - 1
        cells = np.array([*itertools.product(ticks, repeat=dim)])
        centres = np.asarray(domain.centre) + half * cells
        corners = half / count * np.array([*itertools.product([-1, 1], repeat=dim)])
        anchors = paths.projected(domain, centres + corners[0] / np.pi**4)  # Off round numbers.
        met = np.linalg.norm(anchors - centres, axis=1) <= 1.02 * np.linalg.norm(corners[0])
        anchors, centres = anchors[met], centres[met]

        block_of = pieces.block_of_each(blocks)
        shared = pieces.env, pieces.worlds, pieces.floors, pieces.rounds, block_of, len(blocks)
        values, slopes = map_rows(_block_tangents, shared, anchors, most=1)
        steps = (centres - anchors)[:, None] + corners
        planes = values[:, None] + np.einsum("acd,abd->acb", steps, slopes)
        return planes.reshape(-1, len(blocks)), values


def _block_tangents(shared: tuple, x: jax.Array) -> Any:
    env, worlds, floors, rounds, block_of, count = shared
    tangent = jax.value_and_grad(lambda x, world: loss_in(env, world, x))
    values, slopes = jax.vmap(tangent, (None, 0))(x, worlds)
    weighted = rounds * (values - floors), jnp.asarray(rounds)[:, None] * slopes
    return [
        jax.ops.segment_sum(part, block_of, count, indices_are_sorted=True) for part in weighted
    ]
