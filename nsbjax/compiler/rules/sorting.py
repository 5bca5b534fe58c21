"""Sorting by counting: O(n²) comparisons, with no branch on which lanes could disagree."""

from typing import Any

import jax
import jax.numpy as jnp

from nsbjax.compiler.errors import UnsupportedError
from nsbjax.compiler.rules.context import Rule, in_jax

_MAX_LENGTH = 1024  # Past this, XLA's O(n log n) wins.


def _below(a: jax.Array, b: jax.Array) -> jax.Array:
    """The order of `sort`, in which the zeros are equal and every NaN comes last."""
    if jnp.issubdtype(a.dtype, jnp.floating):
        return (a < b) | (jnp.isnan(b) & ~jnp.isnan(a))
    return a < b


def _order(keys: list[jax.Array], count: int, *, descending: bool = False) -> jax.Array:
    """The positions, along the last axis, of the first `count` elements of a stable sort."""
    length = keys[0].shape[-1]
    if length > _MAX_LENGTH:
        raise UnsupportedError(f"it is implemented for up to {_MAX_LENGTH:,} elements")
    position = jnp.arange(length, dtype=jnp.int32)
    precedes = position < position[:, None]
    for key in reversed(keys):
        other, own = key[..., None, :], key[..., :, None]
        other, own = (own, other) if descending else (other, own)
        precedes = _below(other, own) | (precedes & ~_below(own, other))
    rank = precedes.sum(axis=-1, dtype=jnp.int32)
    found = rank[..., None, :] == position[:count, None]
    return jnp.where(found, position, 0).sum(axis=-1, dtype=jnp.int32)


def _taken(x: jax.Array, order: jax.Array) -> jax.Array:
    return jnp.take_along_axis(x, order, axis=-1, mode="promise_in_bounds")


def _sort(*operands: jax.Array, dimension: int, is_stable: bool, num_keys: int) -> list[jax.Array]:
    rows = [jnp.moveaxis(x, dimension, -1) for x in operands]
    order = _order(rows[:num_keys], rows[0].shape[-1])
    return [jnp.moveaxis(_taken(x, order), -1, dimension) for x in rows]


def _total_order(x: jax.Array) -> jax.Array:
    """Integers in the order −NaN < −∞ < −0 < 0 < ∞ < NaN, which is that of `top_k`."""
    if not jnp.issubdtype(x.dtype, jnp.floating):
        return x
    bits = x.view(f"i{x.dtype.itemsize}")
    return jnp.where(bits < 0, bits ^ jnp.iinfo(bits.dtype).max, bits)


def _top_k(x: jax.Array, *, k: int, axis: int = -1, is_stable: bool = True) -> Any:
    rows = jnp.moveaxis(x, axis, -1)
    order = _order([_total_order(rows)], k, descending=True)
    return jnp.moveaxis(_taken(rows, order), -1, axis), jnp.moveaxis(order, -1, axis)


RULES: dict[str, Rule] = {"sort": in_jax(_sort), "top_k": in_jax(_top_k)}
