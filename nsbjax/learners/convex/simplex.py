"""Distributions on finitely many points."""

import jax
import jax.numpy as jnp


def project_clipped(weights: jax.Array, floor: jax.Array) -> jax.Array:
    """The KL projection of a distribution [n] onto those with every entry at least `floor` ≤ 1/n.

    It is max(floor, λ·weights) for the λ at which that sums to 1. If the k largest weights stay
    above the floor, λ = (1 − (n − k)·floor) / (their sum), and the right k gives the least λ.
    """
    n = len(weights)
    largest_first = jnp.sort(weights, descending=True)
    scale = jnp.min((1 - jnp.arange(n - 1, -1, -1) * floor) / jnp.cumsum(largest_first))
    return jnp.maximum(floor, scale * weights)
