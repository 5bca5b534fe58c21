"""Linear losses on a convex set."""

import jax
import numpy as np

from nsbjax.core.domains import Box
from nsbjax.core.ranges import NON_NEGATIVE
from nsbjax.core.settings import Scalar, setting
from nsbjax.core.vectors import dot
from nsbjax.environments.convex.moving import Averageable
from nsbjax.numerics.convex_sets import farthest_along, radius_of


class LinearLossBandit(Averageable):
    """A linear loss, which falls in a moving direction c.

        f(x) = `low` − `slope`·cᵀx.

    The optimum is the domain's farthest point in the direction c, so it is on the boundary, where
    a learner that perturbs its actions cannot stay.

    Attributes:
        slope: a factor that scales the loss.

    >>> from nsbjax import Ball
    >>> from nsbjax.environments import Piecewise
    >>> path = Piecewise([[0.5], [-0.5]], change_points=[50])
    >>> env = LinearLossBandit(100, path, noise_std=0.1, domain=Ball(1))
    >>> env.path_length  # The optimum jumps from one end to the other.
    2.0
    """

    slope: Scalar = setting(NON_NEGATIVE, default=1.0)

    def height(self, x: jax.Array, centre: jax.Array) -> jax.Array:
        return -self.slope * dot(centre, x)

    def height_range(self, centres: np.ndarray) -> tuple[float, float]:
        if isinstance(self.domain, Box):
            middle = centres @ self.domain.centre
            spread = abs(centres) @ (self.domain.high - self.domain.low) / 2
        else:
            middle, spread = 0, radius_of(self.domain) * np.linalg.norm(centres, axis=1)
        return -self.slope * np.max(middle + spread), -self.slope * np.min(middle - spread)

    def best(self, world: jax.Array) -> jax.Array:
        return farthest_along(self.domain, world)

    def _excess(self, x: jax.Array, centre: jax.Array) -> jax.Array:
        return self.height(x - self.best(centre), centre)
