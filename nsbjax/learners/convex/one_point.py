"""Learners that estimate the gradient of a smoothed loss from one or two noisy values."""

from typing import Any, ClassVar, NamedTuple

import jax
import jax.numpy as jnp

from nsbjax.core.domains import ConvexSet
from nsbjax.core.errors import must
from nsbjax.core.ranges import POSITIVE
from nsbjax.core.settings import Scalar, flag, setting
from nsbjax.core.sweeps import greatest, least
from nsbjax.learners.convex.base import ConvexLearner, if_own, recentred


class OnePointState(NamedTuple):
    t: jax.Array  # The coming round, counted from 1.
    point: jax.Array  # x_t, [d]
    direction: jax.Array  # ζ_t, [d]
    level: jax.Array  # The running mean of the losses; 0 unless centred.
    inner: Any  # The algorithm's own.

    @classmethod
    def first(cls, domain: ConvexSet, inner: Any) -> "OnePointState":
        centre = jnp.asarray(domain.centre, float)
        return cls(jnp.int32(1), centre, 0 * centre, jnp.zeros(()), inner)

    def following(self, level: jax.Array, inner: Any) -> "OnePointState":
        return self._replace(t=self.t + 1, level=level, inner=inner)


class OnePointLearner(ConvexLearner):
    """The estimator of Flaxman, Kalai and McMahan (2005), around a full-information algorithm.

    In round t the algorithm proposes x_t, at least h from the boundary. The learner plays
    x_t + hζ, with ζ uniform on the unit sphere, and sees the loss y. Then g = (d/h)·y·ζ is an
    unbiased estimate of the gradient at x_t of the loss averaged over a ball of radius h.

    A subclass that can make two queries a round declares `queries` as a setting.

    Attributes:
        perturbation: h, at most the domain's inradius.
        queries: 1 or 2 points a round. With 2 it plays x_t − hζ as well, y is half the difference
            of the two losses (Agarwal, Dekel and Xiao 2010), and it cannot be `centred`.
        centred: a variant that subtracts the running mean of earlier losses from y. That leaves g
            unbiased, and makes its variance far smaller wherever the losses are not near 0.
    """

    perturbation: Scalar = setting(POSITIVE, kw_only=True)
    centred: bool = flag(default=False, kw_only=True)

    _for_two_queries: ClassVar[tuple[str, ...]] = ("lipschitz",)  # Hints that one query ignores.

    def gradient(self, state: OnePointState, loss: jax.Array) -> jax.Array:
        """The estimate g of the gradient, of shape [d]."""
        return len(state.direction) / self.perturbation * loss * state.direction

    def project(self, domain: ConvexSet, x: jax.Array) -> jax.Array:
        """Π, onto the points at least h from the boundary."""
        return domain.project(x, margin=self.perturbation)

    def check(self) -> None:
        if self.centred and self.queries > 1:
            raise self._must("centred", "be False with two queries, whose difference is centred")

    def _unread(self) -> tuple[str, ...]:
        return self._ignored if self.queries > 1 else (*self._ignored, *self._for_two_queries)

    def check_problem(self, actions: Any, horizon: int) -> None:
        super().check_problem(actions, horizon)
        if (perturbation := greatest(self.perturbation)) > least(actions.inradius):
            demand = f"be at most the domain's inradius, {actions.inradius:g}"
            raise must("perturbation", demand, f"{perturbation:g}", owner=self.label)

    def diagnostics(self, state: OnePointState) -> dict[str, jax.Array]:
        return {"point": state.point}

    def _around(self, point: jax.Array, direction: jax.Array) -> jax.Array:
        """x_t + hζ, and with two queries x_t − hζ too."""
        offset = self.perturbation * direction
        return point + (offset if self.queries == 1 else jnp.stack([offset, -offset]))

    def _observed(self, state: OnePointState, x: jax.Array, reward: jax.Array) -> tuple[Any, Any]:
        """y, centred if it is to be, and the next running mean."""
        losses = -if_own(x, self._around(state.point, state.direction), self.perturbation, reward)
        loss = losses if self.queries == 1 else (losses[0] - losses[1]) / 2
        return recentred(loss, state.level, state.t) if self.centred else (loss, state.level)
