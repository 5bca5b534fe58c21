"""Paths that go round, or to and fro."""

from typing import Any

import jax
import jax.numpy as jnp
import numpy as np

from nsbjax.core.errors import require_same_dim
from nsbjax.core.ranges import FINITE, NON_NEGATIVE, POSITIVE, VECTOR, whole_numbers
from nsbjax.core.settings import Scalar, setting
from nsbjax.core.sweeps import values_of
from nsbjax.environments.paths.base import Path


class Rotation(Path):
    """A point that goes round a circle.

        θ_t = `radius`·(cos ωt, sin ωt, 0, …, 0).

    Attributes:
        speed: ω, the angle that it turns in a round, in radians.
        dim: d, the dimension of the point.
        radius: the radius of the circle.

    >>> round(Rotation(speed=0.01, radius=2.0).length(horizon=101), 3)
    2.0
    """

    speed: Scalar = setting(FINITE)
    dim: int = setting(whole_numbers(2), static=True, default=2)
    radius: Scalar = setting(NON_NEGATIVE, default=1.0)

    def at(self, t: jax.Array) -> jax.Array:
        angle = self.speed * t  # From the integer clock: an accumulated angle drifts.
        return jnp.pad(self.radius * jnp.stack([jnp.cos(angle), jnp.sin(angle)]), (0, self.dim - 2))

    def length(self, horizon: int) -> float:
        return float((horizon - 1) * 2 * self.radius * abs(np.sin(self.speed / 2)))

    def piece_count(self, horizon: int) -> int:
        return horizon if self.length(horizon) else 1

    def outline(self, horizon: int) -> np.ndarray:
        angle = np.linspace(0, np.clip(self.speed * (horizon - 1), -2 * np.pi, 2 * np.pi), 4097)
        circle = self.radius * np.c_[np.cos(angle), np.sin(angle)]
        return np.pad(circle, ((0, 0), (0, self.dim - 2)))


class Sinusoid(Path):
    """A point that swings to and fro.

        θ_t = `centre` + `amplitude`·sin(2πt/`period` + `phase`).

    Opposite amplitudes give two arms that take turns at being best.

    Attributes:
        centre: the point about which it swings.
        amplitude: how far it swings along each axis.
        period: the number of rounds in one swing.
        phase: the angle in round 0, in radians.

    >>> path = Sinusoid(centre=[0.5, 0.5], amplitude=[0.3, -0.3], period=400)
    >>> path.points(101)[-1].round(6).tolist()
    [0.8, 0.2]
    """

    centre: Any = setting(VECTOR)
    amplitude: Any = setting(VECTOR)
    period: Scalar = setting(POSITIVE)
    phase: Scalar = setting(FINITE, default=0.0)

    def check(self) -> None:
        amplitudes = values_of(self.amplitude).shape[-1]
        require_same_dim("Sinusoid", centre=self.dim, amplitude=amplitudes)

    @property
    def dim(self) -> int:
        return values_of(self.centre).shape[-1]

    def at(self, t: jax.Array) -> jax.Array:
        angle = 2 * np.pi / self.period * jnp.asarray(t, float) + self.phase
        return self.centre + self.amplitude * jnp.sin(angle)
