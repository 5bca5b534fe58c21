"""A sequence of convex losses, as the stretches in which the loss stays the same."""

import functools
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np

from nsbjax.core.environment import Environment
from nsbjax.environments.convex.base import ConvexDrift
from nsbjax.numerics import minimum
from nsbjax.numerics.batches import map_rows

WORK = 4 * 10**9
"""How many evaluations of one round's loss a search may spend: some tens of seconds."""

MANY = 1000
"""With more pieces than this, the budget limits a search's accuracy before its tolerance does."""


def first_rounds(history: Any) -> np.ndarray:
    """The rounds in which any array [T, ...] of `history` differs from the round before, and 0."""
    rows = [leaf.reshape(len(leaf), -1) for leaf in jax.tree.leaves(history)]
    moved = np.any([np.any(leaf[1:] != leaf[:-1], axis=1) for leaf in rows], axis=0)
    return np.flatnonzero(np.append(True, moved))


class Pieces:
    """The losses of `env` in `history`, its worlds stacked over the rounds.

    Attributes:
        bounds: [N + 1], each piece's first round, and then the horizon.
        rounds: [N], each piece's length.
        worlds: each piece's world.
        floors: [N], each piece's least loss.
    """

    def __init__(self, env: Environment, history: Any) -> None:
        starts = first_rounds(history)
        self.env, self.bounds = env, np.append(starts, env.horizon)
        self.rounds = np.diff(self.bounds)
        self.worlds = jax.tree.map(lambda leaf: leaf[starts], history)
        self.floors = map_rows(_floor, env, self.worlds)
        self.domain: Any = jax.device_get(env.actions(jax.tree.map(lambda x: x[0], self.worlds)))

    def __len__(self) -> int:
        return len(self.rounds)

    @property
    def least(self) -> np.ndarray:
        """Each round's least loss, [T]."""
        return np.repeat(self.floors, self.rounds)

    @functools.cached_property
    def minimisers(self) -> np.ndarray:
        """Each piece's best point, [N, d]."""
        if isinstance(self.env, ConvexDrift):
            return map_rows(_best, self.env, self.worlds)
        return np.asarray(self.tilted(np.zeros((len(self), self.domain.dim))).point)

    def excess(self, points: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Each piece's total excess [N] at its own one of `points` [N, d], and the gradient."""
        values, slopes = map_rows(_tangent, self.env, self.worlds, points, most=65536)
        return self.rounds * (values - self.floors), self.rounds[:, None] * slopes

    def tilted(self, tilts: np.ndarray) -> minimum.Minimum:
        """For each piece, the minimum over u of its loss in one round plus ⟨tilt, u⟩."""
        dim, tolerance = self.domain.dim, 1e-7 if len(self) > MANY else 1e-12
        steps = min(minimum.steps_needed(dim, tolerance), WORK // (4 * len(self) * dim**2) + 1)
        return map_rows(_tilted, (self.env, tolerance, steps), self.worlds, tilts)

    def block_of_each(self, blocks: np.ndarray) -> np.ndarray:
        return np.searchsorted(blocks, np.arange(len(self)), side="right") - 1

    def blocks(self, count: int) -> np.ndarray:
        """The first pieces of at most `count` blocks, which share both the rounds and the moves."""
        if count >= len(self):
            return np.arange(len(self))
        moves = np.linalg.norm(np.diff(self.minimisers, axis=0), axis=1)
        moved = np.append(0, moves.cumsum()) / (moves.sum() or 1)
        share = self.bounds[:-1] / self.bounds[-1] + moved
        return np.unique(np.minimum(share * count / 2, count - 1).astype(int), return_index=True)[1]


def loss_in(env: Environment, world: Any, x: jax.Array) -> jax.Array:
    return -jnp.asarray(env.mean_reward(world, x), float)


def _floor(env: Any, world: Any) -> jax.Array:
    centre = jnp.asarray(env.actions(world).centre, float)
    return loss_in(env, world, centre) - env.regret(world, centre)


def _best(env: ConvexDrift, world: Any) -> jax.Array:
    return env.best(world)


def _tangent(env: Any, world: Any, x: jax.Array) -> tuple[jax.Array, jax.Array]:
    # A norm's derivative is NaN at its kink, so take the tangent a hair's breadth from x.
    domain = env.actions(world)
    aside = domain.centre + domain.inradius * np.sin(np.arange(1, domain.dim + 1)) / domain.dim
    return jax.value_and_grad(lambda x: loss_in(env, world, x))(x + 1e-13 * (aside - x))


def _tilted(shared: tuple, world: Any, tilt: jax.Array) -> minimum.Minimum:
    env, tolerance, steps = shared
    domain = env.actions(world)
    return minimum.minimise(lambda x: loss_in(env, world, x) + tilt @ x, domain, tolerance, steps)
