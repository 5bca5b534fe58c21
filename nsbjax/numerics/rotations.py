"""Rotates a row [xᵀ | r] into the factor of `ridge.py`, with no square root (Gentleman 1973)."""

from typing import Any, NamedTuple

import jax
import jax.numpy as jnp

from nsbjax.numerics.compensated import Kahan
from nsbjax.numerics.trees import select

_BAND = 8  # The rows that are updated together, and the columns of a strip.
_LEAST_IN_MEMORY = 33  # A kernel keeps a shorter vector in registers, which it cannot index.


class Rotated(NamedTuple):
    """The new factor, and then what `RidgeStep` describes."""

    pivots: Kahan
    rows: Kahan
    error: jax.Array
    weight: jax.Array


def rotate_in(pivots: Kahan, rows: Kahan, x: jax.Array, reward: jax.Array, rare: bool) -> Rotated:
    if len(x) < _BAND or rare:
        return _by_rows(pivots, rows, x, reward, jnp.ones(()), unroll=not rare)[0]
    return _by_bands(pivots, rows, x, reward)


def _by_rows(
    pivots: Kahan, rows: Kahan, x: Any, reward: Any, weight: Any, unroll: bool = True
) -> tuple[Rotated, Any]:
    """Also the entry that each row took from what earlier ones had left of x, and its pull."""
    dim = len(x)

    def rotate(carry: Any, step: Any) -> tuple[Any, Any]:
        (left, weight), (i, pivot, row) = carry, step
        entry = left[i]
        grown = pivot.add(weight * entry**2)
        share = weight / grown.total
        left, rotated = _rotated(left, row, entry, pull := share * entry)
        row = select(jnp.arange(dim + 1) > i, rotated, row)
        return (left, share * pivot.total), (grown, row, (entry, pull))

    (left, weight), (pivots, rows, taken) = jax.lax.scan(
        rotate, (jnp.append(x, reward), weight), (jnp.arange(dim), pivots, rows), unroll=unroll
    )
    return Rotated(pivots, rows, left[dim], weight), taken


def _rotated(left: jax.Array, row: Kahan, entry: jax.Array, pull: jax.Array) -> tuple[Any, Kahan]:
    left = left - entry * row.total
    return left, row.add(pull * left)


def _by_bands(pivots: Kahan, rows: Kahan, x: jax.Array, reward: jax.Array) -> Rotated:
    """The same sums in place, with the empty triangle skipped. The first band has the odd rows."""
    dim, odd = len(x), len(x) % _BAND
    starts = jnp.arange(odd, dim, _BAND, dtype=jnp.int32)

    def band(carry: Any, given: Any) -> tuple[Any, Any]:
        (x, error, weight, rows), (start, pivots) = carry, given
        size = len(pivots.total)
        tiles = _tile(rows, (start, start), size, size), _tile(rows, (start, dim), size, 1)
        corner = jax.tree.map(lambda *parts: jnp.hstack(parts), *tiles)
        step, taken = _by_rows(pivots, corner, _tile(x, (0, start), 1, size)[0], error, weight)
        rows = _with_tile(rows, _tile(step.rows, (0, 0), size, size), (start, start))
        rows = _with_tile(rows, _tile(step.rows, (0, size), size, 1), (start, dim))

        def strip(now: Any, column: jax.Array) -> tuple[Any, None]:
            def rotated(x: jax.Array, rows: Kahan) -> Any:
                tile, left = (
                    _tile(rows, (start, column), size, _BAND),
                    _tile(x, (0, column), 1, _BAND),
                )
                left, tile = jax.lax.scan(
                    lambda left, row: _rotated(left, *row),
                    left[0],
                    (tile, *taken),
                    unroll=True,
                )
                rows = _with_tile(rows, tile, (start, column))  # First, so that few values wait.
                return _with_tile(x, left[None], (0, column)), rows

            # A loop from this band on would be of unknown length, and have no reverse derivative.
            return jax.lax.cond(column > start, rotated, lambda *now: now, *now), None

        (x, rows), _ = jax.lax.scan(strip, (x, rows), starts)
        return (x, step.error, step.weight, rows), step.pivots

    padding = jnp.zeros(max(_LEAST_IN_MEMORY - dim, 0) if len(starts) > 1 else 0)
    now = jnp.append(x, padding)[None], reward, jnp.ones(()), rows
    first = Kahan(*(part[:odd] for part in pivots))
    now, done = band(now, (0, first)) if odd else (now, first)
    others = Kahan(*(part[odd:].reshape(-1, _BAND) for part in pivots))
    (_, error, weight, rows), more = jax.lax.scan(band, now, (starts, others))
    return Rotated(jax.tree.map(jnp.append, done, more), rows, error, weight)


def _tile(arrays: Any, corner: tuple[Any, Any], *shape: int) -> Any:
    at = list(map(jnp.int32, corner))
    return jax.tree.map(
        lambda array: jax.lax.dynamic_slice(array, at, shape, allow_negative_indices=False), arrays
    )


def _with_tile(arrays: Any, tiles: Any, corner: tuple[Any, Any]) -> Any:
    def replaced(array: jax.Array, tile: jax.Array) -> jax.Array:
        at = list(map(jnp.int32, corner))
        return jax.lax.dynamic_update_slice(array, tile, at, allow_negative_indices=False)

    return jax.tree.map(replaced, arrays, tiles)
