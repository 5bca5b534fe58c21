"""Inner products and norms along the last axis, which in a bandit is usually very short."""

import functools
import operator
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np

_SHORT = 8


def dot(a: Any, b: Any) -> jax.Array:
    """Σ a·b over the last axis, with broadcasting over the others."""
    if (jnp.ndim(a), jnp.ndim(b)) == (2, 1) and min(jnp.shape(a)) > _SHORT and len(b) > 1:
        return jnp.matmul(a, b, precision="highest")
    products = jnp.multiply(a, b)
    if products.shape[-1] > _SHORT:
        return products.sum(axis=-1)
    # XLA fuses written-out additions into their neighbours, but not a reduction.
    return functools.reduce(operator.add, jnp.unstack(products, axis=-1))


def inner_products(a: jax.Array, b: jax.Array) -> jax.Array:
    """Of each row of `a` with each row of `b`."""
    if a.shape[-1] > _SHORT:
        return jnp.matmul(a, b.T, precision="highest")
    return dot(a[:, None], b)


def squared_norm(x: Any) -> jax.Array:
    return dot(x, x)


@jax.custom_jvp
def largest(values: jax.Array) -> jax.Array:
    """Of a vector, in half the operations of `max`. If one is NaN, it may be any of them."""
    lowest = np.array(-np.inf, values.dtype)
    return jax.lax.reduce(values, lowest, _larger, [0])


def _larger(a: jax.Array, b: jax.Array) -> jax.Array:
    return jax.lax.select(a > b, a, b)


# Not that of `max`, which finds the place by equality: XLA may round the two sides differently.
largest.defjvps(lambda steps, _, values: steps[jnp.argmax(values)])


def unit(x: jax.Array) -> jax.Array:
    x = x / jax.lax.stop_gradient(abs(x).max())  # Or the squares of a tiny vector would underflow.
    return x / jnp.sqrt(squared_norm(x))


def clipped(x: jax.Array, radius: jax.Array) -> jax.Array:
    return x * (radius / jnp.maximum(jnp.sqrt(squared_norm(x)), radius))


def length_along(points: np.ndarray) -> float:
    """Of the path through `points` [n, d], on the host."""
    return float(np.linalg.norm(np.diff(points, axis=0), axis=1).sum())
