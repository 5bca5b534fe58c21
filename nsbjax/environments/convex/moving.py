"""A loss of one shape, whose lowest point follows a path."""

import abc
from collections.abc import Iterator
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np

from nsbjax.core.domains import Box
from nsbjax.core.errors import require_same_dim
from nsbjax.core.ranges import FINITE
from nsbjax.core.settings import Scalar, setting
from nsbjax.core.sweeps import is_known
from nsbjax.environments.convex.base import ConvexDrift
from nsbjax.environments.paths import Path
from nsbjax.environments.paths.base import Position
from nsbjax.environments.paths.mapped import Mapped
from nsbjax.environments.paths.per_seed import PerSeedPath
from nsbjax.numerics.batches import map_rows
from nsbjax.numerics.convex_sets import radius_of


class MovingOptimum(ConvexDrift):
    """A loss of one fixed shape, which is placed by a point c that follows `path`.

    Where c is outside the domain, regret is against the best point inside. The world is c itself,
    or with a path for each seed, a pair whose `theta` is c.

    Attributes:
        path: the course of the point c over the rounds.
        low: a constant that is added to every loss.
    """

    low: Scalar = setting(FINITE, default=0.0, kw_only=True)

    @abc.abstractmethod
    def height(self, x: jax.Array, centre: jax.Array) -> jax.Array:
        """The loss less `low`."""

    @abc.abstractmethod
    def height_range(self, centres: np.ndarray) -> tuple[float, float]:
        """Bounds on the height over the domain, for all of `centres` [n, d]."""

    @property
    def is_round(self) -> Scalar:
        """Whether the point of a ball nearest to c is the best. On a box it always must be."""
        return True

    def check(self) -> None:
        super().check()
        require_same_dim(type(self).__name__, domain=self.domain.dim, path=self.path.dim)
        # `regret` checks what the host cannot.
        if is_known(self) and not (isinstance(self.domain, Box) or self.is_round):
            farthest = np.linalg.norm(self.path.extremes(self.horizon), axis=1).max()
            if farthest > (radius := radius_of(self.domain)) * (1 + 1e-5):
                demand = f"stay in the ball, of radius {radius:g}, for this loss"
                advice = "Use a Box, or a ConvexBandit"
                raise self._must("path", f"{demand}; it reaches {farthest:g}. {advice}")

    def loss_at(self, x: jax.Array, theta: jax.Array) -> jax.Array:
        return self.low + self.height(x, theta)

    def best(self, world: jax.Array) -> jax.Array:
        nearest = self.domain.project(world)
        if isinstance(self.domain, Box) or self.is_round is True:
            return nearest
        return jnp.where(self.is_round | self.domain.contains(world), nearest, jnp.nan)

    @property
    def optimum(self) -> Path:
        # The extremes show whether a path leaves a ball or a box, and so moves under projection.
        projects, path = type(self).best is MovingOptimum.best, self.path
        blocks = [path.extremes(self.horizon)] if projects else self._outline_blocks()
        if all(np.allclose(map_rows(_best, self, c), c, rtol=1e-12, atol=0) for c in blocks):
            return path
        return Mapped(self._listable_path, _best, self, self.dim)

    @property
    def loss_bound(self) -> float:
        """A bound on the size of the loss, over the domain and the horizon."""
        ranges = map(self.height_range, self._outline_blocks())
        return float(max(abs(self.low + height) for heights in ranges for height in heights))

    def _outline_blocks(self) -> Iterator[np.ndarray]:
        yield from self.path.outline_blocks(self.horizon)
        if isinstance(self.path, PerSeedPath) and isinstance(self.domain, Box):
            low, high = np.asarray(self.domain.low), np.asarray(self.domain.high)
            corner = np.where(abs(low) > abs(high), low, high)  # The path may go in any direction.
            yield self.path.reach * np.outer([1, -1], corner / np.linalg.norm(corner))

    def init(self, key: jax.Array) -> Any:
        return self._world(self.path.first_position(key))

    def advance(self, key: jax.Array, world: Any, t: jax.Array) -> Any:
        return self._world(self.path.next_position(key, world, t))

    def _world(self, position: Position) -> Any:
        return position if self.path.per_seed else position.theta

    def mean_reward(self, world: Any, x: jax.Array) -> jax.Array:
        return -self.loss_at(x, _centre(world))

    def regret(self, world: Any, x: jax.Array) -> jax.Array:
        return jnp.maximum(self._excess(x, _centre(world)), 0)

    def _excess(self, x: jax.Array, centre: jax.Array) -> jax.Array:
        return self.height(x, centre) - self.height(self.best(centre), centre)


class Averageable(MovingOptimum):
    """A family in which any average of losses is again one of them, plus a constant.

    That gives the best fixed point of an interval in closed form, and so exact regret notions.
    """

    def statistic(self, centre: jax.Array) -> jax.Array:
        """The quantity whose mean over some rounds describes their mean loss."""
        return centre

    def centre_of(self, statistic: jax.Array) -> jax.Array:
        """The inverse of `statistic`."""
        return statistic


def _centre(world: Any) -> jax.Array:
    return world.theta if isinstance(world, Position) else world


def _best(env: MovingOptimum, centre: jax.Array) -> jax.Array:
    return env.best(centre)
