"""Paths of which each seed meets its own draw, made as the rounds go by."""

import abc
import math
from typing import Any, ClassVar

import jax
import jax.numpy as jnp
import numpy as np

from nsbjax.core.draws import key_apart, normal
from nsbjax.core.ranges import COUNT, NON_NEGATIVE, SEED, SHARE
from nsbjax.core.settings import Scalar, setting
from nsbjax.core.tracing import traced
from nsbjax.environments.paths.base import MAX_NUMBERS, Path, Position
from nsbjax.environments.paths.given import Trajectory

_STREAMS = 2**20  # For `key_apart`: an environment may use the round's key itself, for its arms.


class PerSeedPath(Path):
    """A random path. It has no `at`, and reports its budget or its expectation.

    Attributes:
        seed: another value gives every seed of a simulation another draw.
    """

    seed: int = setting(SEED, static=True, default=0, kw_only=True)

    per_seed: ClassVar[bool] = True

    @property
    @abc.abstractmethod
    def reach(self) -> Scalar:
        """A bound on the norm of a point."""

    @abc.abstractmethod
    def _first(self, key: jax.Array) -> Position: ...

    @abc.abstractmethod
    def _moved(self, key: jax.Array, now: Position, t: jax.Array) -> Position:
        """The position in round `t`, if it moves then."""

    def _moves(self, now: Position, t: jax.Array) -> jax.Array:
        return t > 0

    def first_position(self, key: jax.Array) -> Position:
        return self._first(self._own(key))

    def next_position(self, key: jax.Array, world: Any, t: jax.Array) -> Position:
        now = Position(world.theta, world.hidden)
        return jax.lax.cond(
            self._moves(now, t), lambda: self._moved(self._own(key), now, t), lambda: now
        )

    def _own(self, key: jax.Array) -> jax.Array:
        return key_apart(key, _STREAMS + self.seed % 2**31)

    def at(self, t: jax.Array) -> jax.Array:
        raise self._differs("one point in a round")

    def piece_count(self, horizon: int) -> int:
        return horizon if self.length(horizon) else 1

    def changes(self, horizon: int) -> np.ndarray | None:
        if self.piece_count(horizon) in (1, horizon):
            return super().changes(horizon)
        raise self._differs("one list of change points")

    def outline(self, horizon: int) -> np.ndarray:
        return self.reach * np.concatenate([np.eye(self.dim), -np.eye(self.dim)])

    def example(self, horizon: int) -> Trajectory:
        """One draw, to look at, or to measure what has no formula."""
        if horizon * self.dim > MAX_NUMBERS:
            raise self._differs(f"a table of over {MAX_NUMBERS:,} numbers")
        with jax.enable_x64(True), jax.core.eval_context():
            return Trajectory(np.asarray(traced(_points, self, horizon)(self)))

    def _differs(self, what: str) -> ValueError:
        return ValueError(
            f"Each seed meets its own draw of this {type(self).__name__}, so it cannot give {what}"
        )


def _points(path: PerSeedPath, horizon: int) -> jax.Array:
    start, key = jax.random.split(jax.random.key(0))

    def step(now: Position, t: jax.Array) -> tuple[Position, jax.Array]:
        now = path.next_position(jax.random.fold_in(key, t), now, t)
        return now, now.theta

    return jax.lax.scan(step, path.first_position(start), jnp.arange(horizon, dtype=jnp.int32))[1]


class Autoregressive(PerSeedPath):
    """An AR(1) process, of which each seed has its own draw.

        θ_t = a·θ_{t−1} + σ√(1 − a²)·z_t,   z_t ~ N(0, I).

    It starts in its stationary law, N(0, σ²I). It is unbounded, so the bound that it declares,
    σ(√d + 3), holds in about 99% of the rounds or more. Its length is the expected one.

    Attributes:
        dim: d, the dimension of the parameter.
        persistence: a, the correlation between one round and the next.
        std: σ, the stationary deviation of each coordinate.

    >>> round(Autoregressive(dim=1, persistence=0.5, std=1.0).length(101), 1)
    79.8
    """

    dim: int = setting(COUNT, static=True)
    persistence: Scalar = setting(SHARE)
    std: Scalar = setting(NON_NEGATIVE)

    @property
    def reach(self) -> Scalar:
        return self.std * (math.sqrt(self.dim) + 3)

    def length(self, horizon: int) -> float:
        mean_norm = math.sqrt(2) * math.exp(
            math.lgamma((self.dim + 1) / 2) - math.lgamma(self.dim / 2)
        )
        return (horizon - 1) * self.std * math.sqrt(2 * (1 - self.persistence)) * mean_norm

    def _first(self, key: jax.Array) -> Position:
        return Position(self.std * normal(key, (self.dim,)))

    def _moved(self, key: jax.Array, now: Position, t: jax.Array) -> Position:
        spread = self.std * jnp.sqrt((1 - self.persistence) * (1 + self.persistence))
        return Position(self.persistence * now.theta + spread * normal(key, (self.dim,)))
