"""Loops with a pass for each column, which a team shares only if the passes are independent."""

import jax
import jax.numpy as jnp
import numpy as np
import pytest
from jax import lax

from nsbjax.compiler.census import census
from nsbjax.compiler.storage import Storage
from nsbjax.numerics.columns import update_columns
from tests.compiler.harness import assert_agrees, assert_same, fused, in_team, normals, plan_of
from tests.compiler.host_gpu import on_host_gpu


def normalised(own, shift):
    column, total = own
    column = jnp.exp(column.cumsum(-1) / 9) * total + shift
    return column / jnp.abs(column).sum(), column.max()


def by_columns(x, totals):
    return update_columns(normalised, (x, totals), totals[::-1])


@pytest.mark.parametrize("shape", [(3, 4), (2, 5, 8), (7, 11), (30, 9), (6, 37)])
def test_each_column_is_updated_as_numpy_does_it(shape):
    x, totals = normals(*shape), normals(shape[-1], seed=1)
    per_column = (slice(None), *[None] * (len(shape) - 1))
    grown = np.exp(np.float64(x).cumsum(-2) / 9) * totals[per_column] + totals[:, ::-1][per_column]
    axes = tuple(range(1, len(shape)))
    expected = grown / abs(grown).sum(axes, keepdims=True), grown.max(axes)
    got = fused(by_columns, x, totals)
    for engine in got, jax.vmap(by_columns)(x, totals):
        assert_same(engine, jax.tree.map(np.float32, expected))
    for storage in Storage:
        assert_same(in_team(by_columns, x, totals, storage=storage), got, tolerance=0)
    on_warp = in_team(by_columns, x[:1], totals[:1], lanes=32, compiled_by=on_host_gpu)
    assert_same(on_warp, jax.tree.map(lambda leaf: leaf[:1], got), tolerance=0)


def by_subscripts(x, totals):
    def step(i, x):
        return x.at[:, i].set(normalised((x[:, i], totals[i]), 1)[0])

    return lax.fori_loop(0, len(totals), step, x)


@pytest.mark.parametrize(
    ("function", "length"), [(by_columns, 16), (by_columns, 301), (by_subscripts, 16)]
)
def test_a_team_gives_each_lane_a_column(function, length):
    arguments = normals(6, length), normals(length)
    alone, shared = (census(plan_of(function, *arguments, team=n)).total() for n in (0, 8))
    assert shared < alone / 4
    assert_same(in_team(function, *arguments), fused(function, *arguments), tolerance=0)


def column(x, i):
    return lax.dynamic_index_in_dim(x, i, -1, keepdims=False)


def with_column(x, i, new):
    return lax.dynamic_update_index_in_dim(x, new, i, x.ndim - 1, allow_negative_indices=False)


STEPS = {
    "reads the last column": lambda i, x: with_column(x, i, column(x, i - 1) + 1),
    "reads them all": lambda i, x: with_column(x, i, x.mean(-1)),
    "writes the next": lambda i, x: with_column(x, i + 1, 2 * column(x, i)),
    "writes the first": lambda i, x: with_column(x, 0, column(x, i) + x[..., 0]),
    "writes them all": lambda i, x: x / 2 + i,
    "needs a buffer": lambda i, x: with_column(x, i, jnp.sin(jnp.arange(40) + i).cumsum()[:3]),
    "looks past a short table": lambda i, x: with_column(x, i, column(jnp.eye(3), i)),
    "loops for long": lambda i, x: with_column(x, i, lax.fori_loop(0, i, jnp.add, x[:, 0] * 0)),
    "branches": lambda i, x: lax.cond(
        i % 3 == 0, lambda: with_column(x, i, jnp.ones(3)), lambda: x
    ),
}


@pytest.mark.parametrize("name", STEPS)
@pytest.mark.parametrize("length", [8, 19])
def test_other_loops_mean_what_they_say(name, length):
    def function(x):
        return lax.fori_loop(0, length, STEPS[name], x), x

    assert_agrees(function, normals(3, length))
    assert_same(in_team(function, normals(3, length)), fused(function, normals(3, length)), 0)


def doubled_until_large(x):
    """It would never end on the zeros that lie past an array's end."""
    return lax.while_loop(lambda x: x < 9, lambda x: 2 * x, x)


@pytest.mark.parametrize(
    "change",
    [
        lambda own, zero: doubled_until_large(own),
        lambda own, zero: lax.cond(own > 0, lambda: own, lambda: doubled_until_large(zero)),
    ],
)
def test_lanes_past_the_last_column_do_not_keep_a_loop_going(change):
    def function(x, zero):
        return update_columns(lambda own: change(own, zero), x)

    arguments = abs(normals(11)), np.zeros(11, "f4")
    assert_same(in_team(function, *arguments), fused(function, *arguments), tolerance=0)
