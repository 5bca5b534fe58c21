"""Kalman filters for coefficients θ that move at a velocity.

The joint covariance is kept as three of its four quarters. These are most of a round's work, and
the fourth is a mirror image.
"""

from typing import Any, NamedTuple

import jax

from nsbjax.core.vectors import dot
from nsbjax.learners.auto.kalman import Belief, Linear, outer, short_of_one, times

Links = tuple[jax.Array, jax.Array]  # A forecast's covariance with θ, and with the velocity.


class Trends(NamedTuple):
    """It has the steps of a `Belief`, for θ and its velocity together."""

    place: Belief  # About θ.
    velocity: Belief
    cross: jax.Array  # [filters, blocks, n, n] The covariance of θ with the velocity.

    def coasted(self, push: jax.Array) -> "Trends":
        """One round on, in which the velocity takes a step whose covariance is `push`."""
        place, velocity, cross = self
        cov = place.cov + (cross + cross.mT) + velocity.cov
        moved = Belief(place.mean + velocity.mean, cov)
        return Trends(moved, velocity.widened(push), cross + velocity.cov)

    def pulled(self, home: jax.Array, keep: jax.Array, keep_speed: jax.Array) -> "Trends":
        place, velocity = self.place.pulled(home, keep), self.velocity.pulled(0, keep_speed)
        return Trends(place, velocity, times(keep * keep_speed, self.cross))

    def mapped(self, linear: Linear) -> "Trends":
        """About Aθ, which moves at the velocity that θ had."""
        return Trends(self.place.mapped(linear), self.velocity, linear(self.cross.mT).mT)

    def widened(self, cov: Any) -> "Trends":
        return self._replace(place=self.place.widened(cov))

    def mended(self) -> "Trends":
        cross = self.cross * short_of_one(self.cross)
        return Trends(self.place.mended(), self.velocity.mended(), cross)

    def forecast(self, x: jax.Array) -> tuple[jax.Array, jax.Array, Links]:
        mean, variance, link = self.place.forecast(x)
        return mean, variance, (link, dot(self.cross.mT, x[:, None]))

    def corrected(self, links: Links, variance: jax.Array, error: Any) -> "Trends":
        return Trends(
            self.place.corrected(links[0], variance, error),
            self.velocity.corrected(links[1], variance, error),
            self.cross - outer(times(1 / variance, links[0]), links[1]),
        )

    def blended(
        self, place: Belief, velocity: Belief, share: jax.Array, noise: jax.Array
    ) -> "Trends":
        """With a `share` of two beliefs that are independent of each other."""
        gap = times(share * (1 - share) / noise, place.mean - self.place.mean)
        return Trends(
            self.place.blended(place, share, noise),
            self.velocity.blended(velocity, share, noise),
            times(1 - share, self.cross) + outer(gap, velocity.mean - self.velocity.mean),
        )
