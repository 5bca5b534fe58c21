"""Keys, and random draws that are the same numbers in float32 and float64."""

import jax
import jax.numpy as jnp
import numpy as np

from nsbjax.core.vectors import squared_norm


def normal(key: jax.Array, shape: tuple[int, ...] = ()) -> jax.Array:
    """Standard normals, drawn in float32: a key's float64 draws are unrelated to those."""
    return jax.random.normal(key, shape, jnp.float32).astype(float)


def uniform(key: jax.Array, shape: tuple[int, ...] = ()) -> jax.Array:
    """Uniform on [0, 1), drawn in float32."""
    return jax.random.uniform(key, shape, jnp.float32).astype(float)


def unit_vectors(key: jax.Array, shape: tuple[int, ...]) -> jax.Array:
    """Vectors along the last axis, uniform on the unit sphere."""
    if shape[-1] == 1:
        return jnp.where(uniform(key, shape) < 0.5, -1, 1).astype(float)
    direction = normal(key, shape)
    return direction / jnp.sqrt(squared_norm(direction))[..., None]


def categorical(key: jax.Array, weights: jax.Array) -> jax.Array:
    """An int32 index, drawn in proportion to `weights` [n], from one uniform number."""
    totals = jnp.cumsum(weights)
    return jnp.sum(totals[:-1] <= uniform(key) * totals[-1], dtype=jnp.int32)


def key_apart(key: jax.Array, stream: int = 0) -> jax.Array:
    """A key unrelated to `key`'s own draws and splits, so that `key` can be used as it is.

    Splitting would cost a hash for each user, where this costs one only if it is needed.
    """
    return jax.random.fold_in(key, np.uint32(2**32 - 1 - stream))
