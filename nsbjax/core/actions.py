"""Action sets. An action is always a vector of shape [d]."""

import abc
import reprlib
from typing import TYPE_CHECKING, Any

import chex
import equinox as eqx
import jax
import jax.numpy as jnp
import numpy as np

from nsbjax.core.ranges import COUNT, POSITIVE, VECTOR, finite, is_traced
from nsbjax.core.settings import Scalar, Settings, as_array, setting
from nsbjax.core.tracing import steppable
from nsbjax.core.vectors import squared_norm

# Feasibility allows for this much rounding, relative to the size of the set.
_TOLERANCE = 1e-5
_HUGE = float(np.finfo(np.float32).max)
_TINY = float(np.finfo(np.float32).tiny)
_MAX_SUMMED = 2**15  # With more arms, a sum of their numbers could overflow.


def as_mask(mask: Any) -> Any:
    """Booleans. Anything but 0 and 1 is refused: it is more likely a list of arms' numbers."""
    if mask is None:
        return None
    array = as_array(mask)
    if not is_traced(array) and array.dtype != bool and not np.isin(array, (0, 1)).all():
        raise ValueError(f"mask must hold True and False, or 1 and 0; got {reprlib.repr(mask)}")
    return array != 0


class ActionSet(Settings):
    """What a learner may play in one round."""

    if TYPE_CHECKING:  # Type checkers take an AbstractVar for a field.

        @property
        def dim(self) -> int: ...

    else:
        dim: eqx.AbstractVar[int]

    @abc.abstractmethod
    def contains(self, x: jax.Array) -> jax.Array:
        """Whether `x` may be played, up to rounding. False if it is not finite."""


class Arms(ActionSet):
    """Finitely many arms: the rows of `features` [K, d] at which `mask` [K] is true.

    >>> arms = Arms([[1.0, 0.0], [0.0, 1.0], [0.6, 0.8]], mask=[False, True, True])
    >>> arms.argmax(jax.random.key(0), jnp.array([9.0, 2.0, 1.0])).tolist()
    [0.0, 1.0]
    """

    features: Any = setting(finite("a [K, d] array of finite numbers", ndim=2))
    mask: Any = eqx.field(default=None, converter=as_mask)

    def check(self) -> None:
        shape = np.shape(self.features)
        if 0 in shape:
            raise ValueError(f"Arms: features must have a row and a column; got shape {shape}")
        if self.mask is None:
            return
        if self.mask.shape != shape[:1]:
            raise ValueError(
                f"Arms: mask must have shape {shape[:1]}, an entry for each row of features; "
                f"got {self.mask.shape}"
            )
        if not is_traced(self.mask) and not np.any(self.mask):
            raise ValueError("Arms: mask must leave at least one arm on offer")

    @property
    def dim(self) -> int:
        return self.features.shape[1]

    def on_offer(self, values: jax.Array, otherwise: Any) -> jax.Array:
        """`values` [K], with `otherwise` in place of each masked arm's."""
        return values if self.mask is None else jnp.where(self.mask, values, otherwise)

    @steppable
    def argmax(self, key: jax.Array, scores: jax.Array) -> jax.Array:
        """The row on offer with the best score, with exact ties broken uniformly at random.

        If the score of an arm on offer is NaN, so is the result.
        """
        chex.assert_shape(scores, self.features.shape[:1])
        scores, arms = self.on_offer(jnp.asarray(scores), -jnp.inf), len(scores)
        best = scores.max()
        # XLA may compute the scores again for each use, and round them differently, so that none
        # equals `best`. Hence one sum tells both whether a single arm leads and which it is.
        tied = self.on_offer(scores == best, False)
        leader = jnp.sum(jnp.where(tied, np.arange(arms, 2 * arms), 0), dtype=jnp.int32) - arms

        def any_of_the_tied() -> jax.Array:
            counts = jnp.cumsum(tied, dtype=jnp.int32)
            rank = (jax.random.uniform(key, (), jnp.float32) * counts[-1]).astype(jnp.int32)
            marked = jnp.where(counts > rank, jnp.inf, jnp.minimum(scores, _HUGE))
            return jnp.argmax(marked).astype(jnp.int32)

        # The fused engine skips the draw unless some seed needs it.
        alone = (leader >= 0) & (leader < arms) & (arms <= _MAX_SUMMED)
        index = jax.lax.cond(alone, lambda: leader, any_of_the_tied)
        return jnp.where(jnp.isnan(best), jnp.nan, jnp.asarray(self.features)[index])

    def contains(self, x: jax.Array) -> jax.Array:
        squared_distance = squared_norm(self.features - x)
        slack = _TOLERANCE**2 * squared_norm(x)
        return jnp.any(self.on_offer(squared_distance <= slack, False)) & jnp.isfinite(slack)


class ConvexSet(ActionSet):
    """A convex body."""

    @property
    @abc.abstractmethod
    def centre(self) -> Any:
        """[d]"""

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
    """The Euclidean ball of the given radius about the origin."""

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
        return squared_norm(x) <= (self.radius * (1 + _TOLERANCE)) ** 2


def _corner() -> Any:
    def as_vector(value: Any) -> Any:
        return [value] if jnp.isscalar(value) else value

    return setting(VECTOR, converter=as_vector)


class Box(ConvexSet):
    """The points between the corners `low` [d] and `high` [d]. Two numbers give an interval."""

    low: Any = _corner()
    high: Any = _corner()

    def check(self) -> None:
        if np.shape(self.low) != np.shape(self.high) or not len(self.low):
            raise ValueError(
                "Box: low and high must have the same dimension, 1 or more; "
                f"got {len(self.low)} and {len(self.high)}"
            )
        if not is_traced(self) and np.any(np.asarray(self.low) >= np.asarray(self.high)):
            raise ValueError(
                f"Box: low must be below high in every coordinate; got {self.low} and {self.high}"
            )

    @property
    def dim(self) -> int:
        return len(self.low)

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
        slack = _TOLERANCE * jnp.maximum(abs(self.low), abs(self.high))
        return jnp.all((x >= self.low - slack) & (x <= self.high + slack))
