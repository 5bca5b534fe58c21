"""Random programs against JAX, on small whole numbers, and between mappings, on any numbers."""

import jax.numpy as jnp
import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st
from jax import lax

from nsbjax.compiler.storage import Storage
from nsbjax.numerics.columns import update_columns
from tests.compiler.harness import (
    assert_agrees,
    assert_same,
    fused,
    in_team,
    integers,
    normals,
    reference,
)
from tests.compiler.host_gpu import on_host_gpu


def bounded(x):
    return x - 8 * jnp.floor(x / 8) - 3


def whole(x):
    return x[0, -1].astype("i4")


# Each makes a matrix from two of the same shape.
OPERATIONS = {
    "add": lambda a, b: bounded(a + b),
    "multiply_add": lambda a, b: bounded(a * b - a),
    "maximum": jnp.maximum,
    "select": lambda a, b: jnp.where(a > b[0], a, -b),
    "reverse": lambda a, b: a[::-1],
    "reshape": lambda a, b: a.T.reshape(b.shape),
    "concatenate": lambda a, b: jnp.concatenate([a[1:], b[:1]]),
    "pad": lambda a, b: jnp.pad(a[:, 1:], ((0, 0), (1, 0)), constant_values=b[0, 0]),
    "row_sums": lambda a, b: bounded(a.sum(1, keepdims=True) + b),
    "column_argmax": lambda a, b: bounded(a.argmax(0) + b),
    "largest": lambda a, b: bounded(a.max() - b),
    "cumsum": lambda a, b: bounded(a.cumsum(0)),
    "product": lambda a, b: bounded(a @ (b.T @ a)),
    "sort": lambda a, b: jnp.sort(a, 1),
    "take_row": lambda a, b: jnp.minimum(a[whole(b)], b),
    "take_rows": lambda a, b: a[b[:, 0].astype("i4")],
    "set_row": lambda a, b: a.at[whole(b)].set(b[1]),
    "set_column": lambda a, b: a.at[:, whole(b) % 2].set(b[:, 0]),
    "set_window": lambda a, b: lax.dynamic_update_slice(a, b[2:, 1:], (whole(b), whole(a))),
    "column_extremes": lambda a, b: bounded(a.min(0) + b.max(1, keepdims=True)),
    "count": lambda a, b: bounded((a > b).sum() + a + jnp.argmin(b[:, 0]) + (a[0] > 3).any()),
    "matrix_vector": lambda a, b: bounded((a @ b[0])[:, None] + b[:, 0] @ a),
    "scatter": lambda a, b: bounded(a.at[b[:, 0].astype("i4"), 0].add(b[:, 1])),
    "integers": lambda a, b: bounded((a.astype("i4") // 2 ^ b.astype("i4") % 3).astype("f4")),
    "column_sums": lambda a, b: bounded((a * b).sum(0) + b),
    "row_counts": lambda a, b: bounded((a > b).sum(1, keepdims=True) + b),
    "dot": lambda a, b: bounded(a[0] @ b[1] + (a[:, 0] * b[:, 1]).sum() + b),
    "triangle": lambda a, b: bounded(jnp.triu(a * b[0]) + b),
    "outer": lambda a, b: bounded(a + jnp.outer(b[:, 0], a[-1])),
    "columns": lambda a, b: update_columns(lambda x, y: bounded(x[::-1] * y + x[0]), a, b),
    "iota": lambda a, b: bounded(jnp.arange(len(a))[:, None] + 0 * a[0, 0] + b[:1]),
}

picks = st.integers(0, 7)
operations = st.tuples(st.sampled_from(sorted(OPERATIONS)), picks, picks)
statements = st.recursive(
    operations,
    lambda inner: st.tuples(
        st.sampled_from(["cond", "clock_cond", "while", "scan"]),
        picks,
        picks,
        st.lists(inner, min_size=1, max_size=3),
    ),
    max_leaves=5,
)


def run(program, known, t):
    """Each statement reads two of the arrays so far, enclosing scopes' too, and adds to them."""
    for name, i, j, *body in program:
        a, b = known[-1 - i % len(known)], known[-1 - j % len(known)]
        made = nested(name, *body, known, a, b, t) if body else [OPERATIONS[name](a, b)]
        known = [*known, *made]
    return known


def nested(name, body, known, a, b, t):
    def step(pair, t=t):
        return tuple(run(body, [*known, *pair], t)[-2:])

    if name == "scan":
        pair, rows = lax.scan(lambda pair, t: (step(pair, t), pair[0]), (a, b), jnp.arange(3))
        return [rows[1], *pair]
    if name == "while":
        return lax.fori_loop(0, whole(a), lambda t, pair: step(pair, t), (a, b))
    return lax.cond(t % 2 == 0 if name == "clock_cond" else whole(b) > 0, step, tuple, (a, b))


programs = given(
    st.lists(statements, min_size=3, max_size=7),
    st.sampled_from(
        [(3, 4), (12, 3), (8, 8), (5, 19), (35, 2), (33, 5), (9, 41), (70, 36), (3, 270)]
    ),
)
seeded = settings(derandomize=True, database=None, deadline=None, suppress_health_check=HealthCheck)


def check(program, shape, rounded=False):
    arguments = [integers(-3, 5, *shape, seed=seed).astype("f4") for seed in (0, 1)]

    def function(a, b):
        shared = bounded(jnp.arange(a.size, dtype="f4").cumsum().reshape(shape))  # By all lanes.
        return run(program, [a, shared, b], jnp.int32(0))[3:]

    assert_agrees(function, *arguments, tolerance=0)
    first = [argument[:1] for argument in arguments]
    on_warp = in_team(function, *first, lanes=32, compiled_by=on_host_gpu)
    assert_same(on_warp, reference(function, *first), tolerance=0)

    if rounded:
        arguments = [3 * normals(*shape, seed=seed) for seed in (0, 1)]
        alone = fused(function, *arguments)
        for storage in Storage.PADDED, Storage.BY_COLUMNS if shape[0] > shape[1] else Storage.DENSE:
            assert_same(in_team(function, *arguments, storage=storage), alone, tolerance=0)


@settings(seeded, max_examples=2)
@programs
def test_a_few_random_programs(program, shape):
    check(program, shape)


@pytest.mark.slow
@settings(seeded, max_examples=40)
@programs
def test_many_random_programs(program, shape):
    check(program, shape, rounded=True)
