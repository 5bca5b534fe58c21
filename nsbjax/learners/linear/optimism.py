"""Playing the action with the highest upper confidence bound."""

import jax
import jax.numpy as jnp

from nsbjax.core.actions import Arms
from nsbjax.core.block_arms import BlockArms
from nsbjax.core.domains import Ball
from nsbjax.learners.linear.estimators import Blocks, Estimator, Tabulated
from nsbjax.numerics.ellipsoid import most_optimistic
from nsbjax.numerics.ridge import Ridge


def optimistic_action(
    key: jax.Array, actions: Arms | Ball, estimator: Estimator, beta: jax.Array
) -> jax.Array:
    """The x that maximises xᵀθ̂ + β·width(x), with ties broken at random."""
    if isinstance(actions, Arms) and isinstance(estimator, Ridge):
        return actions.argmax(key, estimator.bounds(jnp.asarray(actions.features, float), beta))
    if isinstance(actions, Arms):
        means, widths = forecasts(estimator, actions)
        return actions.argmax(key, means + beta * widths)
    shape = beta**2 * estimator.width_matrix()
    return actions.radius * most_optimistic(key, estimator.estimate(), shape)


def forecasts(estimator: Estimator, arms: Arms) -> tuple[jax.Array, jax.Array]:
    """The predicted mean and the width of each of the arms that it learns on, [K] and [K]."""
    if isinstance(estimator, Tabulated) and estimator.describes(arms):
        return estimator.means, estimator.widths
    if (
        isinstance(estimator, Blocks)
        and isinstance(arms, BlockArms)
        and estimator.arms == arms.count
    ):
        context = arms.shared[None]
        means, squares = jax.vmap(lambda one: one.predict(context))(estimator.each)
        return means[:, 0], jnp.sqrt(squares[:, 0])
    means, squares = estimator.predict(jnp.asarray(arms.features, float))
    return means, jnp.sqrt(squares)
