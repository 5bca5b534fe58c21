"""Orthogonal decompositions of small matrices, by Jacobi's rotations and Householder's reflections.

`qr` has LAPACK's signs. Those of eigenvectors and singular vectors are not defined, and may differ.
"""

import itertools
from collections.abc import Callable, Sequence
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np

from nsbjax.compiler.errors import UnsupportedError
from nsbjax.compiler.rules.context import Rule
from nsbjax.compiler.rules.linalg import batched, each_column, swapped

_MAX_SIDE = 32  # The shorter one. Past this, LAPACK's fewer operations win.
_MAX_LENGTH = 1024
_MAX_UNROLLED_SIDE = 6
_MAX_SWEEPS = 30  # Convergence is quadratic, and seldom takes ten.

Turn = Callable[[Any, Any, Any], tuple[Any, jax.Array]]
"""From two rows' numbers and some arrays to those arrays turned, and whether that was needed."""


def _require_small(a: jax.Array, subset_by_index: Any = None) -> None:
    if not a.size or min(a.shape) > _MAX_SIDE or max(a.shape) > _MAX_LENGTH:
        raise UnsupportedError(
            f"it is implemented for matrices with one side of 1 to {_MAX_SIDE}, "
            f"and the other of up to {_MAX_LENGTH:,}"
        )
    if subset_by_index not in (None, (0, min(a.shape))):
        raise UnsupportedError("subset_by_index is not implemented")


def _scale_of(x: jax.Array) -> jax.Array:
    """A power of two near the largest entry. Dividing by it is exact, and lets us take squares."""
    info, word = jnp.finfo(x.dtype), f"i{x.dtype.itemsize}"
    largest = jnp.clip(abs(x).max(), info.tiny, 1 / info.tiny)
    return (largest.view(word) >> info.nmant << info.nmant).view(x.dtype)


def _tangent(first: jax.Array, second: jax.Array, off: jax.Array) -> jax.Array:
    """Of the lesser turn that makes [[first, off], [off, second]] diagonal."""
    ratio = (second - first) / (2 * off)  # If its square overflows, the tangent is rightly 0.
    size = 1 / (abs(ratio) + jnp.sqrt(1 + ratio**2))
    return jnp.where(off == 0, 0, jnp.where(ratio < 0, -size, size))


def _turned(rows: Sequence[jax.Array], tangent: jax.Array) -> list[jax.Array]:
    """As corrections to the two, since a cosine that rounds to 1 would let their lengths creep."""
    (u, v), secant = rows, jnp.sqrt(1 + tangent**2)
    sine, half = tangent / secant, tangent / (1 + secant)
    return [u - sine * (v + half * u), v + sine * (u - half * v)]


def _rows(a: jax.Array, *positions: Any) -> list[jax.Array]:
    return [
        jax.lax.dynamic_index_in_dim(a, i, 0, False, allow_negative_indices=False)
        for i in positions
    ]


def _replaced(a: jax.Array, p: Any, q: Any, rows: Sequence[jax.Array], axis: int = 0) -> jax.Array:
    for i, row in zip((p, q), rows, strict=True):
        a = jax.lax.dynamic_update_index_in_dim(a, row, i, axis, allow_negative_indices=False)
    return a


def _until_settled(turn: Turn, arrays: Any, side: int) -> Any:
    """Sweeps over every pair of `side` rows, until a whole sweep was needless."""
    pairs = np.array(list(itertools.combinations(range(side), 2)), np.int32).reshape(-1, 2)

    def step(carry: Any, pair: Any) -> Any:
        arrays, needed = turn(pair[0], pair[1], carry[0])
        return (arrays, needed | carry[1]), None

    def sweep(carry: Any) -> Any:
        start, unroll = (carry[0], jnp.bool(False)), side <= _MAX_UNROLLED_SIDE
        return *jax.lax.scan(step, start, pairs, unroll=unroll)[0], carry[2] + 1

    start = arrays, jnp.bool(True), jnp.int32(0)
    return jax.lax.while_loop(lambda now: now[1] & (now[2] < _MAX_SWEEPS), sweep, start)[0]


def _nan_unless_finite(a: jax.Array, results: Sequence[jax.Array]) -> list[jax.Array]:
    return [jnp.where(jnp.isfinite(a).all(), result, jnp.nan) for result in results]


def _eigh(
    a: jax.Array, *, lower: bool, sort_eigenvalues: bool, subset_by_index: Any, algorithm: Any
) -> list[jax.Array]:
    """The eigenvalues always rise, as they do in XLA on a CPU or a GPU."""
    _require_small(a, subset_by_index)
    side, index = len(a), jnp.arange(len(a), dtype=jnp.int32)
    a = jnp.where(np.tri(side, dtype=bool) == lower, a, a.T)
    scale, negligible = _scale_of(a), jnp.finfo(a.dtype).eps / side

    def turn(p: Any, q: Any, arrays: Any) -> Any:
        a, vectors = arrays
        u, v = _rows(a, p, q)
        (first, off), (second,) = _rows(u, p, q), _rows(v, q)
        tangent = _tangent(first, second, off)
        u, v = _turned([u, v], tangent)
        u = jnp.where(index == p, first - tangent * off, jnp.where(index == q, 0, u))
        v = jnp.where(index == q, second + tangent * off, jnp.where(index == p, 0, v))
        a = _replaced(_replaced(a, p, q, [u, v]), p, q, [u, v], axis=1)
        vectors = _replaced(vectors, p, q, _turned(_rows(vectors, p, q), tangent))
        return (a, vectors), abs(off) > negligible * jnp.sqrt(abs(first * second))

    start = a * (1 / scale), jnp.eye(side, dtype=a.dtype)
    if side > 2:
        diagonal, vectors = _until_settled(turn, start, side)
    else:
        diagonal, vectors = turn(0, 1, start)[0] if side == 2 else start
    values = diagonal[index, index] * scale
    order = jnp.argsort(values)
    return _nan_unless_finite(a, [vectors[order].T, values[order]])


def _reflected(x: jax.Array, k: jax.Array, mirror: jax.Array, weight: jax.Array) -> jax.Array:
    """(I − weight·mirror·mirrorᵀ)·x, in the columns from k on."""
    image = x - mirror[:, None] * (weight * (mirror @ x))
    return jnp.where(jnp.arange(x.shape[1]) >= k, image, x)


def _householder(a: jax.Array, width: int, pivoting: bool) -> list[jax.Array]:
    """`width` columns of Q, as many rows of R, and the order of the columns."""
    rows, columns = (jnp.arange(n, dtype=jnp.int32) for n in a.shape)
    count = min(a.shape)

    def eliminate(k: jax.Array, carry: Any) -> Any:
        a, mirrors, weights, order = carry
        if pivoting:
            rest = jnp.where((rows >= k)[:, None] & (columns >= k), a, 0)
            lengths = jnp.sum((rest * (1 / _scale_of(rest))) ** 2, axis=0)
            longest = jnp.maximum(jnp.argmax(lengths), k).astype(jnp.int32)
            a, order = swapped(a.T, k, longest).T, swapped(order, k, longest)
        column = jnp.where(rows >= k, a[:, k], 0)
        column *= 1 / _scale_of(column)
        head, tail = column[k], jnp.where(rows > k, column, 0)
        length, done = jnp.sqrt(column @ column), jnp.all(tail == 0)
        image = jnp.where(jnp.signbit(head), length, -length)
        mirror = jnp.where(rows == k, 1, tail / jnp.where(done, 1, head - image))
        weight = jnp.where(done, 0, (image - head) / image)
        a = _reflected(a, k, mirror, weight)
        return a, mirrors.at[k].set(mirror), weights.at[k].set(weight), order

    start = a, jnp.zeros((count, len(a)), a.dtype), jnp.zeros(count, a.dtype), columns
    r, mirrors, weights, order = each_column(eliminate, start, count)

    def undo(step: jax.Array, q: jax.Array) -> jax.Array:
        k = count - 1 - step
        return _reflected(q, k, mirrors[k], weights[k])

    q = each_column(undo, jnp.eye(len(a), width, dtype=a.dtype), count)
    return [q, jnp.triu(r[:width]), order]


def _qr(a: jax.Array, *, pivoting: bool, full_matrices: bool, use_magma: Any) -> list[jax.Array]:
    _require_small(a)
    q, r, order = _householder(a, len(a) if full_matrices else min(a.shape), pivoting)
    return [q, r, order] if pivoting else [q, r]


def _orthogonal_rows(a: jax.Array) -> list[jax.Array]:
    """W·a, whose rows are orthogonal, and the rotation W. No entry of `a` is much above 1."""
    info = jnp.finfo(a.dtype)

    def turn(p: Any, q: Any, arrays: Any) -> Any:
        u, v = _rows(arrays[0], p, q)
        first, second, off = u @ u, v @ v, u @ v
        tangent = _tangent(first, second, off)
        turned = [_replaced(x, p, q, _turned(_rows(x, p, q), tangent)) for x in arrays]
        # Beneath the floor, squares lose their digits to underflow.
        noise = 2 * info.eps * jnp.sqrt(first) * jnp.sqrt(second) + info.tiny / info.eps
        return turned, (abs(off) > noise) & (tangent != 0)

    start = [a, jnp.eye(len(a), dtype=a.dtype)]
    return _until_settled(turn, start, len(a)) if len(a) > 1 else start


def _svd(
    a: jax.Array, *, full_matrices: bool, compute_uv: bool, subset_by_index: Any, algorithm: Any
) -> list[jax.Array]:
    """Turns the columns of a tall matrix until they are orthogonal (Hestenes 1958)."""
    _require_small(a, subset_by_index)
    wide, scale = a.shape[0] < a.shape[1], _scale_of(a)
    tall = (a.T if wide else a) * (1 / scale)
    columns, right = _orthogonal_rows(tall.T)
    sizes = jax.vmap(_scale_of)(columns)
    lengths = sizes * jnp.linalg.norm(columns * (1 / sizes)[:, None], axis=1)
    order = jnp.argsort(-lengths)
    values = lengths[order] * scale
    if not compute_uv:
        return _nan_unless_finite(a, [values])
    # A column of zeros has no direction, so reflections make the basis, from the longest down.
    left, r, _ = _householder(columns[order].T, len(tall) if full_matrices else len(order), False)
    right = jnp.where(jnp.diag(r)[:, None] < 0, -right[order], right[order])
    return _nan_unless_finite(a, [values, right.T, left.T] if wide else [values, left, right])


RULES: dict[str, Rule] = {"eigh": batched(_eigh), "qr": batched(_qr), "svd": batched(_svd)}
