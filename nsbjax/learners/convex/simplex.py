"""Distributions on finitely many points."""

import jax
import jax.numpy as jnp


def project_clipped(weights: jax.Array, floor: jax.Array) -> jax.Array:
    """The KL projection of a distribution [n] onto those with every entry at least `floor` ≤ 1/n.

    It is max(floor, λ·weights) for the λ at which that sums to 1. If the k largest weights stay
    above the floor, λ = (1 − (n − k)·floor) / (their sum), and the right k gives the least λ.
    """
    stays = weights >= weights[:, None]  # For each cut. A kernel would sort in O(n²) too.
    left = jnp.where(stays, 0, floor).sum(axis=1)
    scale = jnp.min((1 - left) / jnp.where(stays, weights, 0).sum(axis=1))
    return jnp.maximum(floor, scale * weights)
