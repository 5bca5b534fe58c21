"""Learners that estimate the gradient of a smoothed loss from one noisy value of it."""

import abc
from typing import Any, NamedTuple

import equinox as eqx
import jax
import jax.numpy as jnp
import numpy as np

from nsbjax.core.actions import ConvexSet
from nsbjax.core.ranges import POSITIVE, is_traced
from nsbjax.core.settings import Scalar, setting, values_of
from nsbjax.learners.convex.base import ConvexLearner, recentred
from nsbjax.numerics.draws import unit_vectors


class OnePointState(NamedTuple):
    t: jax.Array  # The coming round, counted from 1.
    point: jax.Array  # x_t, [d]
    direction: jax.Array  # ζ_t, [d]
    level: jax.Array  # The running mean of the losses; 0 unless centred.
    inner: Any  # The algorithm's own.


class OnePointLearner(ConvexLearner):
    """The estimator of Flaxman, Kalai and McMahan (2005), around a full-information algorithm.

    In round t the algorithm proposes x_t, at least h from the boundary. The learner plays
    x_t + hζ, with ζ uniform on the unit sphere, and sees the loss y. Then g = (d/h)·y·ζ is an
    unbiased estimate of the gradient at x_t of the loss averaged over a ball of radius h.

    Attributes:
        perturbation: h, at most the domain's inradius.
        centred: a variant that subtracts the running mean of earlier losses from y. That leaves g
            unbiased, and makes its variance far smaller wherever the losses are not near 0.
    """

    perturbation: Scalar = setting(POSITIVE, kw_only=True)
    centred: bool = eqx.field(default=False, static=True, kw_only=True)

    @abc.abstractmethod
    def start(self, centre: jax.Array) -> Any:
        """The algorithm's own state before the first round."""

    @abc.abstractmethod
    def propose(self, state: OnePointState) -> jax.Array:
        """x_t."""

    @abc.abstractmethod
    def learn(self, state: OnePointState, domain: ConvexSet, loss: jax.Array) -> Any:
        """The algorithm's own state after seeing y, which is centred already if it is to be."""

    def gradient(self, state: OnePointState, loss: jax.Array) -> jax.Array:
        """g."""
        return len(state.direction) / self.perturbation * loss * state.direction

    def project(self, domain: ConvexSet, x: jax.Array) -> jax.Array:
        """Π, onto the points at least h from the boundary."""
        return domain.project(x, margin=self.perturbation)

    def check_problem(self, actions: Any, horizon: int) -> None:
        super().check_problem(actions, horizon)
        perturbation, inradius = values_of(self.perturbation), actions.inradius
        if not is_traced((perturbation, inradius)) and np.max(perturbation) > inradius:
            raise ValueError(
                f"{self.label}: perturbation must be at most the domain's inradius, "
                f"{inradius:g}; got {np.max(perturbation):g}"
            )

    def diagnostics(self, state: OnePointState) -> dict[str, jax.Array]:
        return {"point": state.point}

    def init(self, actions: ConvexSet) -> OnePointState:
        centre = jnp.asarray(actions.centre, float)
        return OnePointState(jnp.int32(1), centre, 0 * centre, jnp.zeros(()), self.start(centre))

    def act(
        self, key: jax.Array, state: OnePointState, actions: ConvexSet
    ) -> tuple[jax.Array, OnePointState]:
        point, direction = self.propose(state), unit_vectors(key, (actions.dim,))
        state = state._replace(point=point, direction=direction)
        return point + self.perturbation * direction, state

    def update(
        self, state: OnePointState, actions: ConvexSet, x: jax.Array, reward: jax.Array
    ) -> OnePointState:
        loss, level = -reward, state.level
        if self.centred:
            loss, level = recentred(loss, level, state.t)
        return state._replace(t=state.t + 1, level=level, inner=self.learn(state, actions, loss))
