"""The expected logistic loss."""

import jax
import jax.numpy as jnp
import numpy as np

from nsbjax.core.domains import Box
from nsbjax.core.ranges import NON_NEGATIVE, POSITIVE
from nsbjax.core.settings import Scalar, setting
from nsbjax.environments.convex.moving import Averageable
from nsbjax.numerics.convex_sets import radius_of


class LogisticLossBandit(Averageable):
    """The expected logistic loss of the logits k·x, less that of the true logits k·c, which move.

        f(x) = `low` + `scale`·Σ_i KL(σ(k·c_i) ‖ σ(k·x_i)).

    Here σ is the logistic function. On a ball of two or more dimensions, c must stay inside.

    Attributes:
        scale: a factor that scales the loss.
        sharpness: k, which makes the loss flatter beyond c as it grows.

    >>> from nsbjax import Ball
    >>> from nsbjax.environments import Piecewise
    >>> path = Piecewise([[0.5], [-0.5]], change_points=[50])
    >>> env = LogisticLossBandit(100, path, noise_std=0.1, domain=Ball(1))
    >>> env.segments, env.path_length
    (2, 1.0)
    """

    scale: Scalar = setting(NON_NEGATIVE, default=1.0)
    sharpness: Scalar = setting(POSITIVE, default=4.0)

    @property
    def is_round(self) -> bool:
        return self.dim == 1

    def height(self, x: jax.Array, centre: jax.Array) -> jax.Array:
        guess, truth = self.sharpness * x, self.sharpness * centre
        rise = jax.nn.softplus(guess) - jax.nn.softplus(truth)
        return self.scale * jnp.sum(rise - jax.nn.sigmoid(truth) * (guess - truth))

    def height_range(self, centres: np.ndarray) -> tuple[float, float]:
        domain, k = self.domain, self.sharpness
        if isinstance(domain, Box):
            ends = [domain.low, domain.high]
        else:
            ends = [-radius_of(domain), radius_of(domain)]
        chance = (1 + np.tanh(k * centres / 2)) / 2
        at_ends = [
            np.logaddexp(0, k * end) - np.logaddexp(0, k * centres) - chance * k * (end - centres)
            for end in ends
        ]
        by_corners = np.maximum(*at_ends).sum(axis=1)
        by_curvature = (k * domain.reach(centres)) ** 2 / 8
        return 0, self.scale * np.minimum(by_corners, by_curvature).max()

    def statistic(self, centre: jax.Array) -> jax.Array:
        """Both labels' probabilities, since the smaller cannot be recovered from the larger."""
        return jax.nn.sigmoid(self.sharpness * jnp.stack([centre, -centre]))

    def centre_of(self, statistic: jax.Array) -> jax.Array:
        one, zero = jnp.log(jnp.maximum(statistic, 1e-300))
        return (one - zero) / self.sharpness
