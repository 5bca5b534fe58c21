"""Convex action sets: a ball and a box."""

import abc
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np

from nsbjax.core.actions import TOLERANCE, ActionSet
from nsbjax.core.draws import uniform, unit_vectors
from nsbjax.core.errors import require_same_dim
from nsbjax.core.ranges import COUNT, POSITIVE, VECTOR, is_traced
from nsbjax.core.settings import Scalar, setting
from nsbjax.core.sweeps import at_each_point, values_of
from nsbjax.core.vectors import squared_norm

_TINY = float(np.finfo(np.float32).tiny)


class ConvexSet(ActionSet):
    """A convex body."""

    @property
    @abc.abstractmethod
    def centre(self) -> Any:
        """The point at which a learner starts, of shape [d]."""

    @property
    @abc.abstractmethod
    def inradius(self) -> Scalar:
        """The radius of the largest ball about the centre that fits inside."""

    @property
    @abc.abstractmethod
    def diameter(self) -> Scalar:
        """The greatest distance between two points."""

    @abc.abstractmethod
    def project(self, x: jax.Array, margin: Scalar = 0.0) -> jax.Array:
        """The nearest point to `x` [..., d] that is at least `margin` from the boundary."""

    @abc.abstractmethod
    def reach(self, x: np.ndarray) -> np.ndarray:
        """The distance from `x` [..., d] to the farthest point of the set, on the host."""


class Ball(ConvexSet):
    """The Euclidean ball of the given radius about the origin.

    Attributes:
        dim: d, the dimension of an action.
        radius: the largest norm of an action.
    """

    dim: int = setting(COUNT, static=True)
    radius: Scalar = setting(POSITIVE, default=1.0)

    @property
    def centre(self) -> jax.Array:
        return jnp.zeros(self.dim)

    @property
    def inradius(self) -> Scalar:
        return self.radius

    @property
    def diameter(self) -> Scalar:
        return 2 * self.radius

    def project(self, x: jax.Array, margin: Scalar = 0.0) -> jax.Array:
        radius = self.radius - margin
        # The floor keeps a ball that has shrunk to a point from dividing 0 by 0.
        least, squared = jnp.maximum(radius**2, _TINY), squared_norm(x)
        return x * (radius / jnp.sqrt(jnp.where(squared > least, squared, least)))[..., None]

    def reach(self, x: np.ndarray) -> np.ndarray:
        return np.linalg.norm(x, axis=-1) + self.radius

    def contains(self, x: jax.Array) -> jax.Array:
        return squared_norm(x) <= (self.radius * (1 + TOLERANCE)) ** 2

    def sample(self, key: jax.Array) -> jax.Array:
        # Dropping two coordinates of a uniform point on a sphere leaves one in a ball.
        return self.radius * unit_vectors(key, (self.dim + 2,))[: self.dim]


def _as_vector(corner: Any) -> Any:
    return [corner] if jnp.isscalar(corner) else corner


class Box(ConvexSet):
    """The points between the corners `low` [d] and `high` [d]. Two numbers give an interval.

    Attributes:
        low, high: the least and the greatest value along each axis.
    """

    low: Any = setting(VECTOR, converter=_as_vector)
    high: Any = setting(VECTOR, converter=_as_vector)

    def check(self) -> None:
        require_same_dim("Box", low=self.dim, high=values_of(self.high).shape[-1])
        for box in () if is_traced(self) else at_each_point(self):
            if np.any((low := np.asarray(box.low)) >= (high := np.asarray(box.high))):
                raise self._must("low", "be below high along every axis", f"{low} and {high}")

    @property
    def dim(self) -> int:
        return values_of(self.low).shape[-1]

    @property
    def centre(self) -> Any:
        return (self.low + self.high) / 2

    @property
    def inradius(self) -> Scalar:
        return (self.high - self.low).min() / 2

    @property
    def diameter(self) -> Scalar:
        return jnp.linalg.norm(self.high - self.low)

    def project(self, x: jax.Array, margin: Scalar = 0.0) -> jax.Array:
        return jnp.clip(x, self.low + margin, self.high - margin)

    def reach(self, x: np.ndarray) -> np.ndarray:
        return np.linalg.norm(np.maximum(x - self.low, self.high - x), axis=-1)

    def contains(self, x: jax.Array) -> jax.Array:
        slack = TOLERANCE * jnp.maximum(abs(self.low), abs(self.high))
        return jnp.all((x >= self.low - slack) & (x <= self.high + slack))

    def sample(self, key: jax.Array) -> jax.Array:
        return self.low + (self.high - self.low) * uniform(key, (self.dim,))
