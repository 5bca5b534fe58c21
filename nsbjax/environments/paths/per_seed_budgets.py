"""What `per_seed=True` makes of the paths in `drawn.py`: the same laws, drawn within each run."""

import math
from typing import Any, NamedTuple

import equinox as eqx
import jax
import jax.numpy as jnp
import numpy as np

from nsbjax.core.draws import normal, uniform, unit_vectors
from nsbjax.core.errors import SettingError
from nsbjax.core.ranges import COUNT, HORIZON, NON_NEGATIVE, POSITIVE, whole_numbers
from nsbjax.core.settings import Scalar, setting
from nsbjax.core.sweeps import greatest, least
from nsbjax.core.vectors import dot, squared_norm
from nsbjax.environments.paths.base import Position
from nsbjax.environments.paths.per_seed import PerSeedPath

_MOST_PLACES = 2**29  # On an interval, so that a place there and back fits in 32 bits.


class _Leg(NamedTuple):
    """A stretch of a great circle of the unit sphere."""

    origin: jax.Array
    heading: jax.Array
    steps: jax.Array


class RandomSteps(PerSeedPath):
    """Steps of one size on a sphere, in every round: `random_walk` and `random_tour` make it.

    Attributes:
        step: the distance from one point to the next.
        leg: for how many radians it keeps its heading. In one dimension, any but 0 is for ever.
    """

    dim: int = setting(COUNT, static=True)
    radius: Scalar = setting(POSITIVE)
    step: Scalar = setting(NON_NEGATIVE)
    leg: float = eqx.field(static=True, default=0.0)

    @property
    def reach(self) -> Scalar:
        return self.radius

    def length(self, horizon: int) -> float:
        return (horizon - 1) * self.step

    def _first(self, key: jax.Array) -> Position:
        if self.dim == 1:
            return self._on_interval((uniform(key) * 2 * self._last_place).astype(jnp.int32))
        origin = unit_vectors(key, (self.dim,))
        return Position(self.radius * origin, _Leg(origin, 0 * origin, jnp.int32(0)))

    def _moved(self, key: jax.Array, now: Position, t: jax.Array) -> Position:
        if self.dim == 1:
            onward = 1 if self.leg else jnp.where(uniform(key) < 0.5, 1, -1).astype(jnp.int32)
            return self._on_interval(now.hidden + onward)

        def turned() -> _Leg:
            origin, heading = _unit(now.theta), normal(key, (self.dim,))
            for _ in range(2):  # Once leaves much rounding if the draw is nearly parallel.
                heading = _unit(heading - dot(heading, origin) * origin)
            return _Leg(origin, heading, jnp.int32(0))

        angle = 2 * jnp.arcsin(self.step / (2 * self.radius))
        ends = (now.hidden.steps == 0) | ((now.hidden.steps + 1) * angle > self.leg)
        origin, heading, steps = jax.lax.cond(ends, turned, lambda: now.hidden)
        turn = (steps + 1) * angle
        point = self.radius * (jnp.cos(turn) * origin + jnp.sin(turn) * heading)
        return Position(point, _Leg(origin, heading, steps + 1))

    def _field_for(self, name: str, values: Any) -> tuple[str, Any]:
        if name == "length":
            message = (
                "a grid varies this path's length through step, the length of one round's move"
            )
            raise SettingError(message, name)
        return name, values

    @property
    def _last_place(self) -> jax.Array:
        places = jnp.clip(jnp.divide(2 * self.radius, self.step) * (1 + 1e-6), 1, _MOST_PLACES)
        return places.astype(jnp.int32)

    def _on_interval(self, place: jax.Array) -> Position:
        """On a lattice whose ends reflect, so that no step is cut short."""
        place %= 2 * self._last_place
        from_the_end = jnp.minimum(place, 2 * self._last_place - place)
        return Position((self.radius - self.step * from_the_end).astype(float)[None], place)


class _Schedule(NamedTuple):
    next: jax.Array  # The round of the coming switch.
    left: jax.Array  # How many switches have no round yet,
    spare: jax.Array  # and the rounds that their segments may have beyond the shortest.
    hidden: Any  # Of `jumps`.


class RandomSwitches(PerSeedPath):
    """So many jumps on a sphere, at irregular rounds: `random_switches` makes it.

    Attributes:
        jumps: the steps that it takes. If None, each goes to a uniformly drawn point.
    """

    dim: int = setting(COUNT, static=True)
    radius: Scalar = setting(POSITIVE)
    horizon: int = setting(HORIZON)
    switches: int = setting(whole_numbers(0))
    jumps: RandomSteps | None = None

    def check(self) -> None:
        if greatest(self.switches) >= least(self.horizon):
            raise self._must("switches", "be fewer than the horizon's rounds")

    @property
    def reach(self) -> Scalar:
        return self.radius

    def length(self, horizon: int) -> float:
        # The mean distance between two uniform points of a sphere. In one dimension they alternate.
        d = self.dim
        chord = math.exp((d - 1) * math.log(2) + 2 * math.lgamma(d / 2) - math.lgamma(d - 0.5))
        jump = self.radius * (2 if d == 1 else chord / math.sqrt(math.pi))
        return self._expected_switches(horizon) * (jump if self.jumps is None else self.jumps.step)

    def piece_count(self, horizon: int) -> int:
        return 1 + round(self._expected_switches(horizon)) * (self.length(horizon) > 0)

    def _expected_switches(self, horizon: int) -> float:
        return self.switches * min(horizon / self.horizon, 1)

    def _first(self, key: jax.Array) -> Position:
        when, where = jax.random.split(key)
        point, hidden = self._anywhere(where) if self.jumps is None else self._steps._first(where)
        switches = jnp.asarray(self.switches, jnp.int32)
        spare = jnp.asarray(self.horizon, jnp.int32) - self._shortest * (switches + 1)
        return Position(
            point, self._scheduled(when, _Schedule(jnp.int32(0), switches, spare, hidden))
        )

    def _moves(self, now: Position, t: jax.Array) -> jax.Array:
        return t == now.hidden.next

    def piece(self, t: jax.Array, hidden: Any) -> jax.Array:
        return hidden.left + 1

    def _moved(self, key: jax.Array, now: Position, t: jax.Array) -> Position:
        when, where = jax.random.split(key)
        if self.jumps is not None:
            point, hidden = self._steps._moved(where, Position(now.theta, now.hidden.hidden), t)
        else:
            point, hidden = Position(-now.theta) if self.dim == 1 else self._anywhere(where)
        return Position(point, self._scheduled(when, now.hidden._replace(hidden=hidden)))

    def _anywhere(self, key: jax.Array) -> Position:
        return Position(self.radius * unit_vectors(key, (self.dim,)))

    def _scheduled(self, key: jax.Array, now: _Schedule) -> _Schedule:
        """With the next switch, whose share of the spare rounds is the least of `left` uniforms."""
        share = -jnp.expm1(jnp.log1p(-uniform(key)) / jnp.maximum(now.left, 1))
        extra = jnp.minimum((share * (now.spare + 1)).astype(jnp.int32), now.spare)
        coming = jnp.where(now.left > 0, now.next + self._shortest + extra, -1)
        return now._replace(next=coming, left=now.left - 1, spare=now.spare - extra)

    @property
    def _shortest(self) -> jax.Array:
        return jnp.maximum(1, self.horizon // (2 * (self.switches + 1))).astype(jnp.int32)

    @property
    def _steps(self) -> Any:
        return self.jumps and self.jumps._with(radius=self.radius)


class RandomCorners(PerSeedPath):
    """A corner of the cube {±`size`}^d for each `block` rounds: `random_corners` makes it."""

    dim: int = setting(COUNT, static=True)
    block: Scalar = setting(COUNT)
    size: Scalar = setting(POSITIVE)

    @property
    def reach(self) -> Scalar:
        return self.size * math.sqrt(self.dim)

    def length(self, horizon: int) -> float:
        d = self.dim
        mean_root = sum(math.comb(d, flips) / 2**d * math.sqrt(flips) for flips in range(d + 1))
        return (self.piece_count(horizon) - 1) * 2 * self.size * mean_root

    def piece_count(self, horizon: int) -> int:
        return -(-horizon // self.block)

    def changes(self, horizon: int) -> np.ndarray:
        return np.arange(self.block, horizon, self.block)

    def _first(self, key: jax.Array) -> Position:
        return Position(self.size * unit_vectors(key, (self.dim, 1))[:, 0])

    def _moves(self, now: Position, t: jax.Array) -> jax.Array:
        return (t > 0) & (t % self.block == 0)

    def piece(self, t: jax.Array, hidden: Any) -> jax.Array:
        return t // self.block

    def _moved(self, key: jax.Array, now: Position, t: jax.Array) -> Position:
        return self._first(key)


def _unit(x: jax.Array) -> jax.Array:
    return x / jnp.sqrt(jnp.maximum(squared_norm(x), 1e-30))
