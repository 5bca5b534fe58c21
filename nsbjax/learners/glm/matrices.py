"""The estimator's linear algebra, which costs O(K) on one-hot arms.

There the rows x are the identity, given as None, and each matrix is diagonal, given as a vector.
"""

from typing import Any

import jax
import jax.numpy as jnp

from nsbjax.core.vectors import clipped, dot, inner_products, squared_norm
from nsbjax.numerics.ridge import Ridge

_MULTIPLIER_STEPS = 9


def scores(x: Any, theta: jax.Array) -> jax.Array:
    """xᵀθ for each row."""
    return theta if x is None else dot(x, theta)


def combination(x: Any, weights: jax.Array) -> jax.Array:
    """Σ w·x over the rows."""
    return weights if x is None else dot(x.T, weights)


def gram(x: Any, weights: jax.Array) -> jax.Array:
    """Σ w·xxᵀ over the rows."""
    return weights if x is None else inner_products(x.T * weights, x.T)


def product(matrix: jax.Array, other: jax.Array) -> jax.Array:
    """With a matrix or a vector."""
    return matrix * other if matrix.ndim == 1 else matrix @ other


def shifted(matrix: jax.Array, penalty: jax.Array) -> jax.Array:
    """`matrix` + penalty·I."""
    return matrix + (penalty if matrix.ndim == 1 else penalty * jnp.eye(len(matrix)))


def solution(matrix: jax.Array, penalty: jax.Array, vector: jax.Array) -> jax.Array:
    """(`matrix` + penalty·I)⁻¹·`vector`."""
    return _solutions(matrix, penalty, vector)[0]


def _solutions(matrix: jax.Array, penalty: jax.Array, vector: jax.Array) -> tuple[Any, Any]:
    """`solution`, and that divided by the same sum once more."""
    if matrix.ndim == 1:
        return (once := vector / (matrix + penalty)), once / (matrix + penalty)
    ridge = Ridge.from_moments(jnp.column_stack([matrix, vector]), penalty)
    once = ridge.estimate()
    return once, ridge.unwhiten(ridge.whiten(once[None])[:, 0] / ridge.pivots)


def model_minimum(
    curvature: jax.Array, theta: jax.Array, gradient: jax.Array, radius: jax.Array
) -> jax.Array:
    """Within the ball, of the quadratic that has this curvature A, and this gradient g at θ.

    That is (A + νI)⁻¹(Aθ − g), and Newton's method on the reciprocal of its norm finds ν (Moré and
    Sorensen 1983). It starts from the ν that would hold if θ were the answer.
    """
    pull, precision = product(curvature, theta) - gradient, jnp.finfo(theta.dtype).eps
    floor = precision * (jnp.trace(curvature) if curvature.ndim == 2 else curvature.min())

    def improved(multiplier: jax.Array, _: jax.Array, __: jax.Array) -> Any:
        point, shrinking = _solutions(curvature, multiplier, pull)
        squared = squared_norm(point)
        step = (jnp.sqrt(squared) / radius - 1) * squared / dot(point, shrinking)
        step = jnp.fmax(step, floor - multiplier)
        # The last step moves the point too, and leaves an error of about its square.
        settled = abs(step) <= precision ** (1 / 3) * multiplier
        following = jnp.maximum(multiplier + step, floor)
        return following, point - jnp.where(settled, step, 0) * shrinking, settled

    def unless_settled(_: int, now: Any) -> Any:  # A `while_loop` has no reverse derivative.
        return jax.lax.cond(now[2], lambda *same: same, improved, *now)

    start = jnp.fmax(-jnp.sum(theta * gradient) / squared_norm(theta), floor), theta, False
    return clipped(jax.lax.fori_loop(0, _MULTIPLIER_STEPS, unless_settled, start)[1], radius)
