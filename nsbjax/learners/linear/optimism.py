"""Playing the action with the highest upper confidence bound."""

import jax

from nsbjax.core.actions import Arms, Ball
from nsbjax.learners.linear.estimators import Estimator, forecasts
from nsbjax.numerics.ellipsoid import most_optimistic


def optimistic_action(
    key: jax.Array, actions: Arms | Ball, estimator: Estimator, beta: jax.Array
) -> jax.Array:
    """The x that maximises xᵀθ̂ + β·width(x), with ties broken at random."""
    if isinstance(actions, Arms):
        means, widths = forecasts(estimator, actions)
        return actions.argmax(key, means + beta * widths)
    shape = beta**2 * estimator.width_matrix()
    return actions.radius * most_optimistic(key, estimator.estimate(), shape)
