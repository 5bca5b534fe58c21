"""Loops and branches on which lanes disagree, and the memory that they carry."""

import jax
import jax.numpy as jnp
import numpy as np
import pytest
from jax import lax

from nsbjax.compiler.census import census
from nsbjax.numerics.trees import rarely
from tests.compiler.harness import assert_agrees, integers, normals, plan_of

both_sizes = pytest.mark.parametrize("length", [5, 50], ids=["in registers", "in memory"])


@both_sizes
def test_each_lane_stops_its_own_loop(length):
    def function(x, n):
        def step(carry):
            i, x, y = carry
            inner = lax.fori_loop(0, i % 3, lambda j, y: y.at[j].add(x[i % length]), y)
            return i + 1, x.at[i % length].set(inner.sum() / 9), inner

        return lax.while_loop(lambda c: (c[0] < n) & (c[1].max() < 3), step, (0, x, x[::-1]))

    assert_agrees(function, normals(length), integers(0, 12))


def test_a_vmapped_loop():
    def halvings(x):
        return lax.while_loop(lambda c: c[0] > 1, lambda c: (c[0] / 2, c[1] + 1), (x, 0))

    assert_agrees(jax.vmap(halvings), np.exp(3 * normals(3)))


@both_sizes
def test_each_lane_takes_its_own_branch(length):
    def function(x, which):
        def step(x, t):
            branches = [
                lambda x: x,
                lambda x: x.at[t].add(1),
                lambda x: x[::-1] * 0.5,
                lambda x: lax.cond(x[0] > 0, jnp.cumsum, lambda x: x.at[which].set(7), x),
            ]
            x = lax.switch(which + t - 2, branches, x)
            return lax.cond(t % 2 == 0, lambda: x, lambda: x.at[0].mul(2)), x.sum()

        return lax.scan(step, x, jnp.arange(5)), x

    assert_agrees(function, normals(length), integers(-1, 5), tolerance=1e-4)


@both_sizes
def test_carries_that_read_each_other(length):
    def function(a, b):
        def step(carry, _):
            a, b, c, d = carry
            return (b, a, c[::-1] + d, 0.5 * d - c.mean() + c), a * c

        return lax.scan(step, (a, b, a + b, a), length=5)

    assert_agrees(function, normals(length), normals(length, seed=1))


@both_sizes
@pytest.mark.parametrize("unroll", [1, True])
def test_scan_over_rows(length, unroll):
    def function(rows):
        def step(total, row):
            return total + row, (total, row.max())

        empty = lax.scan(step, rows[0], rows[:0])
        return lax.scan(step, rows[0], 2 * rows, reverse=True, unroll=unroll), empty

    assert_agrees(function, normals(6, length))


def test_an_update_in_place_leaves_the_old_array_as_it_was():
    def function(x, i):
        def step(old, t):
            doubled = 2 * old
            new = old.at[i + t].set(-1)
            return new, (old[i + t], doubled[i + t], new[i + t], start[i + t])

        start = x + 1
        return lax.scan(step, start, jnp.arange(4)), start

    assert_agrees(function, normals(60), integers(0, 50))


def test_a_row_that_outlives_an_update_is_copied_and_not_its_matrix():
    def function(x, i):
        def swap(t, rows):
            first, second = rows[i], rows[t]
            return rows.at[i].set(second + 1).at[t].set(2 * first)

        return lax.fori_loop(0, 9, swap, x + jnp.arange(30.0)[:, None]).sum(0)

    arguments = normals(40), integers(0, 30)
    assert plan_of(function, *arguments).scratch.size < 1.5 * 4 * 30 * 40
    assert_agrees(function, *arguments, tolerance=1e-4)


def test_a_ring_buffer_is_held_once():
    def function(x):
        def step(ring, t):
            ring = lax.cond(x > 0, lambda: ring.at[t % 1000].set(x), lambda: ring)
            return ring, None

        return lax.scan(step, jnp.zeros(1000), jnp.arange(5000))[0][7]

    assert plan_of(function, normals()).scratch.size == 4 * 1000
    assert_agrees(function, normals())


def test_temporary_arrays_share_their_memory():
    def function(x):
        for _ in range(20):
            x = jax.nn.softmax(3 * x)
        return x[0]

    assert plan_of(function, normals(100)).scratch.size <= 3 * 4 * 100


def test_calls_with_custom_derivatives():
    def function(x):
        return jax.nn.relu(x), jax.checkpoint(jnp.sin)(x), jax.grad(lambda x: jnp.tanh(x) @ x)(x)

    assert_agrees(function, normals(3))


@pytest.mark.parametrize("length", [5, 40])
def test_the_gradient_through_a_branch(length):
    def total(x):
        return lax.cond(x[0] > 0, jnp.tanh, lambda x: x * jnp.sin(x), x).sum()

    assert_agrees(jax.grad(total), normals(length))


def test_a_derivative_beside_an_array_of_integers():
    def function(x):
        values, (slopes, _) = jax.jvp(lambda x: (jnp.sin(x), x.astype("i4")), (x,), (x,))
        return values, slopes

    assert_agrees(function, normals(5))


@pytest.mark.parametrize("length", [6, 40])
def test_what_a_loop_only_passes_on_is_not_carried(length):
    """`kept` goes through a call, a branch and an inner loop. The other two change places."""

    def function(x):
        def step(t, now):
            total, kept, a, b = now
            total, kept = rarely(t % 3 == 0, lambda now: (now[0] / 2, now[1]), (total, kept))
            a, b = jax.jit(lambda a, b: (b, a))(a, b)
            return total + jnp.sqrt(abs(kept)) * a, kept, a, b

        return lax.fori_loop(0, 1001, step, (x, x, x[0], x[1]))

    assert_agrees(function, normals(length), tolerance=1e-4)
    assert census(plan_of(function, normals(length)))["sqrt"] == length
