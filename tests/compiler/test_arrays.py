"""Shapes, reductions and indexing, on arrays small enough to unroll and on ones that loop."""

import jax
import jax.numpy as jnp
import numpy as np
import pytest
from jax import lax

from nsbjax.compiler.census import census
from tests.compiler.harness import assert_agrees, fused, integers, normals, plan_of

both_sizes = pytest.mark.parametrize("shape", [(3, 5), (37, 6)], ids=["unrolled", "looped"])


@both_sizes
def test_rearranging(shape):
    def function(x):
        y = x + 1
        return [
            *(y.T, y[::-1], y[1:, ::2], y.reshape(-1), y.T.reshape(shape), y[:, None].squeeze(1)),
            *(jnp.concatenate([x, y], 1), jnp.stack([x, y], 1), jnp.tile(y[:, :2], (2, 1))),
            *(jnp.unstack(y, axis=1), jnp.split(y, [2]), jnp.roll(y, 2, 0), jnp.tril(y)),
            lax.pad(y, x[0, 0], [(1, -1, 0), (-1, 2, 1)]),
            lax.reshape(y, (x.size,), (1, 0)),
            jnp.broadcast_to(y[0], (2, *shape)),
            *(jnp.diag(y), jnp.diag(y[0]), jnp.eye(*shape), y[:0], jnp.pad(y[:0], 1)),
        ]

    assert_agrees(function, normals(*shape))


@pytest.mark.parametrize("shape", [(3, 5), (37, 6), (2, 1100)])
@pytest.mark.slow
def test_reductions(shape):
    def function(x):
        rough = jnp.round(x)  # Has ties.
        reductions = [jnp.sum, jnp.max, jnp.min, jnp.argmax, jnp.argmin]
        return [
            [
                f(y, axis)
                for f in reductions
                for axis in (0, 1)
                for y in (rough, rough.astype("i4"))
            ],
            [f(x > 2, 1) for f in (jnp.any, jnp.all, jnp.argmax, jnp.argmin, jnp.max)],
            *(x.sum(), x.max(), jnp.prod(1 + x / 99, 0), x.var(), x[:0].sum(0), x[:0].prod()),
            *(jax.nn.softmax(x), jax.nn.logsumexp(x, 0), jnp.linalg.norm(x)),
        ]

    x = normals(*shape)
    x[1, 1, 2], x[2, 0, :], x[3, -1, -1], x[4] = np.nan, -np.inf, np.nan, 0
    assert_agrees(function, x, tolerance=5e-5)


def test_a_long_sum_keeps_its_digits():
    terms = np.full((1, 10**6), 0.1, "f4")
    assert fused(jnp.sum, terms) == pytest.approx(1e5, rel=1e-5)


@both_sizes
def test_running_totals(shape):
    def function(x):
        running = [lax.cumsum, lax.cummax, lax.cummin, lax.cumprod, lax.cumlogsumexp]
        return [f(x, 0) for f in running], lax.cumsum(x, 1, reverse=True), jnp.cumsum(x > 0, 0)

    assert_agrees(function, normals(*shape))


@both_sizes
def test_products(shape):
    def function(x, y):
        cube = jnp.stack([x, y])
        return [
            *(x.T @ y, x @ y[0], jnp.exp(x[:, 0]) @ y, jnp.vdot(x, y), jnp.outer(x[0], y[:, 0])),
            *(jnp.einsum("bij,bik->bkj", cube, cube), x[:, :0] @ y[:0]),
            (x > 0).astype("i4") @ (y[0] > 0).astype("i4"),
        ]

    assert_agrees(function, normals(*shape), normals(*shape, seed=1), tolerance=3e-5)


@both_sizes
def test_reading_at_any_index(shape):
    table = np.arange(1000, dtype="f4")

    def function(x, i, several):
        return [
            *(x[i], x[:, i], x[i, i], (2 * x)[several], x[several, several], jnp.asarray(table)[i]),
            x.at[several].get(mode="fill", fill_value=-1),
            jnp.take_along_axis(x, several[: shape[1]][None], 0),
            lax.dynamic_slice(x, (i, i), (2, 3)),
            jax.vmap(lambda row, j: row[j])(x[:3], several[:3]),
        ]

    reach = shape[0] + 3
    assert_agrees(function, normals(*shape), integers(-reach, reach), integers(-reach, reach, 7))


def test_each_lane_reads_its_own_place_in_an_array_that_all_share():
    def function(i):
        return jnp.cumsum(jnp.sqrt(jnp.arange(50.0)))[i]

    assert_agrees(function, integers(0, 50))


@both_sizes
@pytest.mark.parametrize("count", [3, 40])
def test_writing_at_any_index(shape, count):
    def function(x, i, several):
        values = several.astype("f4")[:, None] * x[0]
        at = x.at[several]
        return [
            *(x.at[i].set(x[0]), x.at[1, i].add(2), x.at[:, 2].mul(x[:, 0]), x.at[1:3].set(x[:2])),
            *(at.add(values), at.max(values), at.min(values), at.subtract(values, mode="clip")),
            lax.dynamic_update_slice(x, -x[:2, :3], (i, i)),
            jnp.bincount(several, length=5),
            x,
        ]

    reach = shape[0] + 3
    arguments = normals(*shape), integers(-reach, reach), integers(-reach, reach, count)
    assert_agrees(function, *arguments, tolerance=1e-4)


@both_sizes
def test_an_update_from_the_array_itself(shape):
    # Against NumPy, since XLA (jax 0.10.2) can overwrite rows here that it has yet to read.
    def function(x):
        return lax.fori_loop(0, 2, lambda _, x: x.at[1:].set(x[:-1]), x)

    x = normals(*shape)
    np.testing.assert_array_equal(fused(function, x), x[:, np.maximum(np.arange(shape[0]) - 2, 0)])


@pytest.mark.parametrize("length", [1, 6, 40])
@pytest.mark.slow
def test_sorting_is_stable_with_nan_last(length):
    def function(x, y):
        return [
            *(jnp.sort(x), jnp.argsort(x), jnp.argsort(x, descending=True), jnp.median(y)),
            lax.sort((x, y), num_keys=2),
            jnp.sort(jnp.stack([x, y]), axis=0),
            lax.top_k(jnp.round(y) + 5, min(3, length)),
            jnp.searchsorted(jnp.sort(y), y[0]),
        ]

    x = np.round(normals(length))
    x[0, 0], x[1, ::2], x[2, -1] = np.nan, np.nan, np.inf
    assert_agrees(function, x, normals(length, seed=1))


@pytest.mark.parametrize("dim", [1, 3, 20])
@pytest.mark.slow
def test_linear_algebra(dim):
    def function(a, b):
        gram = a @ a.T / dim + jnp.eye(dim)
        factor, shuffled = jnp.linalg.cholesky(gram), jnp.roll(gram, 1, 0)
        return [
            *(factor, jnp.linalg.solve(shuffled, b), jnp.linalg.inv(shuffled)),
            *(jnp.linalg.slogdet(shuffled), jnp.linalg.det(gram / 2), jnp.linalg.cholesky(-gram)),
            jax.scipy.linalg.cho_solve((factor, True), b),
            lax.linalg.triangular_solve(gram, a, lower=False, unit_diagonal=True),
            lax.linalg.triangular_solve(gram, a, lower=True, transpose_a=True),
            jnp.linalg.inv(jnp.stack([gram, shuffled])),
        ]

    assert_agrees(function, normals(dim, dim), normals(dim, seed=1), tolerance=1e-4)


def test_code_does_not_grow_with_a_long_axis():
    def function(x, w):
        return jax.nn.softmax(jnp.tanh(x) @ w) @ x

    def size(length):
        return len(plan_of(function, normals(length, 2), normals(2)).needed)

    assert size(1000) < 1.2 * size(100)


def test_a_masked_update_stores_only_what_it_changes():
    def function(array, corner):
        tile = lax.dynamic_slice(array, corner, (4, 4))
        return lax.dynamic_update_slice(array, jnp.where(np.eye(4), tile.T[::-1], tile), corner)

    def copy_only(array, corner):
        return lax.dynamic_update_slice(array, lax.dynamic_slice(array, corner, (4, 4)), corner)

    arguments = normals(30, 30), integers(0, 40, 2)
    assert_agrees(function, *arguments)
    stores = [census(plan_of(f, *arguments)) for f in (function, copy_only)]
    assert stores[0]["scatter"] - stores[1]["scatter"] == 4
