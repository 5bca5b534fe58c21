"""Playing the action with the highest upper confidence bound."""

from typing import Protocol

import jax
import jax.numpy as jnp

from nsbjax.core.actions import Arms, Ball
from nsbjax.numerics.ellipsoid import most_optimistic


class Estimator(Protocol):
    """An estimate θ̂, and a matrix M for which width(x)² = xᵀMx."""

    def estimate(self) -> jax.Array:
        """θ̂."""

    def predict(self, features: jax.Array) -> tuple[jax.Array, jax.Array]:
        """The predicted mean and width(x)² for each row x of `features` [K, d]."""

    def width_matrix(self) -> jax.Array:
        """M."""


def upper_bounds(estimator: Estimator, beta: jax.Array, features: jax.Array) -> jax.Array:
    """xᵀθ̂ + β·width(x) for each row x of `features`."""
    means, squared_widths = estimator.predict(jnp.asarray(features, float))
    return means + beta * jnp.sqrt(squared_widths)


def optimistic_action(
    key: jax.Array, actions: Arms | Ball, estimator: Estimator, beta: jax.Array
) -> jax.Array:
    """The x that maximises xᵀθ̂ + β·width(x), with ties broken at random."""
    if isinstance(actions, Arms):
        return actions.argmax(key, upper_bounds(estimator, beta, actions.features))
    shape = beta**2 * estimator.width_matrix()
    return actions.radius * most_optimistic(key, estimator.estimate(), shape)
