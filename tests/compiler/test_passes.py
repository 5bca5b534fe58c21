"""The passes that rewrite a program, and the schedule, change no bit."""

import functools

import jax
import jax.numpy as jnp
import numpy as np
import pytest
from jax import lax

from nsbjax.compiler import bulk, plan
from nsbjax.compiler.census import census
from nsbjax.compiler.ir import Loop
from nsbjax.compiler.kernel import Kernel
from nsbjax.compiler.storage import Storage
from tests.compiler.harness import (
    assert_same,
    fused,
    in_team,
    integers,
    normals,
    plan_of,
    reference,
)
from tests.compiler.host_gpu import on_host_gpu


def walk(seed, stop, table):
    """`age` is a clock that is reset, and `hits` is none, since it depends on the position."""

    def step(now):
        t, age, hits, x = now
        age = lax.cond(age >= 3, lambda: 0, lambda: age)
        noise = jax.random.normal(jax.random.fold_in(jax.random.key(seed), t), (), "f4")
        x = x / 2 + noise * jnp.log1p(age + table[t] ** 2) + jnp.log1p(1.0 * hits)
        return t + 1, age + 1, hits + (x > 1), x

    return lax.while_loop(lambda now: now[0] < stop, step, (0, 0, 0, 0.0))


def test_work_done_a_pass_ahead_changes_no_bit(monkeypatch):
    arguments = integers(0, 99), integers(0, 9, seed=1), normals(8)
    loops = [s for s in plan_of(walk, *arguments).program.body.statements if isinstance(s, Loop)]
    assert len(loops[-1].body.ahead) > 100
    ahead = fused(walk, *arguments)
    assert_same(ahead, reference(walk, *arguments))
    monkeypatch.setattr(plan, "work_ahead", lambda program: None)
    assert_same(ahead, fused(walk, *arguments), tolerance=0)


def test_a_hash_goes_a_further_pass_ahead_than_its_normal():
    def summed(seed):
        def step(t, x):
            return x / 2 + jax.random.normal(jax.random.fold_in(jax.random.key(seed), t), (), "f4")

        return lax.fori_loop(0, 30, step, 0.0)

    seeds = integers(0, 99)
    body = next(
        s for s in plan_of(summed, seeds).program.body.statements if isinstance(s, Loop)
    ).body
    floats = [value for value in body.ahead if value.dtype.kind == "f"]
    assert floats
    assert not any(arg.op == "xor" for value in floats for arg in sources_in(body, value))
    assert_same(fused(summed, seeds), reference(summed, seeds))


def sources_in(block, value):
    found, pending = set(), [value]
    while pending:
        if (value := pending.pop()).block is block and value not in found:
            found.add(value)
            pending += value.args
    return found


def on_schedule(start, stop):
    """All but `x` follows from the clocks, of which `age` is reset and `hops` is no counter."""

    def step(now):
        t, age, hops, x = now
        age = lax.cond(age >= 4, lambda: 0, lambda: age)
        level = lax.cond(t % 3 == 0, lambda: jnp.exp(jnp.log1p(1.0 * hops) / 7), lambda: 0.5)
        x = x / 2 + level * jnp.sqrt(jnp.log1p(age / 3)) + jnp.cos(x)
        return t + 1, age + 1, (5 * hops + 3) % 11, x

    return lax.while_loop(lambda now: now[0] < stop, step, (0, 0, 1, start))


def test_work_done_in_bulk_changes_no_bit(monkeypatch):
    function, starts = functools.partial(on_schedule, stop=37), normals()
    assert census(plan_of(function, starts))["uniform"] < 100
    found = [
        fused(function, starts),
        in_team(function, starts, lanes=16),
        in_team(function, starts, lanes=32, compiled_by=on_host_gpu),
    ]
    assert_same(found[0], reference(function, starts))
    monkeypatch.setattr(plan, "work_in_bulk", lambda program: None)
    assert census(plan_of(function, starts))["uniform"] > 100
    assert_same(found, [fused(function, starts)] * 3, tolerance=0)


@pytest.mark.parametrize("taped_bytes", [0, 4 * 16, 2**22])
def test_later_groups_read_from_tape_only_what_is_this_launchs(monkeypatch, taped_bytes):
    """The tapes hold none of the passes, some, or all. Each launch and row has its own speed."""
    monkeypatch.setattr(bulk, "_TAPED_BYTES", taped_bytes)

    def drift(speed, rate, start):
        def step(t, x):
            return x / 2 + jnp.log1p(speed * t) + jnp.log1p(rate * t) * jnp.cos(x)

        return lax.fori_loop(0, 37, step, start)

    kernel = Kernel(drift, (jax.ShapeDtypeStruct((), "f4"),) * 3, jax.devices()[0])
    assert len(kernel.plan.scratch.tapes) == 1
    rates, starts = np.float32([0.1, 0.2, 0.3]), normals(lanes=500)
    for speed in np.float32([0.5, 3]):
        expected = jax.vmap(jax.vmap(drift, (None, None, 0)), (None, 0, None))(speed, rates, starts)
        assert_same(jax.jit(kernel)(speed, rates, starts), expected, tolerance=1e-3)


def assert_taped_rightly(step, dtype):
    """`step(speed, t, x)` has one value on tape, which many groups then read."""

    def walk(speed, _, start):
        return lax.fori_loop(0, 37, lambda t, x: step(speed, t, x), start)

    kernel = Kernel(walk, (jax.ShapeDtypeStruct((), "f4"),) * 3, jax.devices()[0])
    assert [tape.dtype for tape in kernel.plan.scratch.tapes] == [dtype]
    speed, row, starts = np.float32(0.7), np.zeros(1, "f4"), normals(lanes=500)
    expected = jax.vmap(walk, (None, None, 0))(speed, row, starts)
    assert_same(jax.jit(kernel)(speed, row, starts)[0], expected)


def test_a_tape_holds_booleans():
    def step(speed, t, x):
        return jnp.where(jnp.sin(9 * jnp.log1p(speed * t)) > 0, x + 1, x / 2)

    assert_taped_rightly(step, bool)


def test_a_tape_holds_a_branchs_result_that_is_the_same_in_every_pass():
    def slow(x):
        for _ in range(3):
            x = jnp.log1p(jnp.exp(-x))
        return x

    def step(speed, _, x):
        return x / 2 + lax.cond(speed > 0, lambda: slow(speed), lambda: slow(speed + 1))

    assert_taped_rightly(step, np.float32)


def test_slow_work_on_shared_settings_in_a_loop_that_each_lane_ends_for_itself():
    def drift(speed, _, stop):
        def step(t, x):
            return x / 2 + lax.cond(speed > 1, lambda: jnp.exp(jnp.log1p(speed) / 7), lambda: 0.5)

        return lax.fori_loop(0, stop, step, 0.0)

    number, count = (jax.ShapeDtypeStruct((), dtype) for dtype in ("f4", "i4"))
    kernel = Kernel(drift, (number, number, count), jax.devices()[0])
    stops = np.arange(500, dtype="i4") // 10
    found = jax.jit(kernel)(np.float32(3), np.zeros(1, "f4"), stops)[0]
    np.testing.assert_allclose(found, 2 * 4 ** (1 / 7) * (1 - 0.5**stops), rtol=1e-5)


def test_indices_that_all_lanes_share_need_no_gather_within_one_lanes_branch():
    def perhaps(table, flag):
        def summed():
            rows = jnp.arange(30) * 7 % 40
            return lax.scan(
                lambda total, i: (total / 2 + doubled[i], None), 0.0, rows.cumsum() % 40
            )[0]

        doubled = table.cumsum()
        return lax.cond(flag > 0, summed, lambda: 0.0)

    arguments = normals(40), normals(seed=1)
    assert_same(fused(perhaps, *arguments), reference(perhaps, *arguments))
    made = plan_of(perhaps, *arguments)
    loads = [v for v in made.needed if getattr(v, "op", None) == "load"]
    assert loads
    assert not any(load.args[0] in made.varying for load in loads)


def strips(width, shift):
    def rewritten(a, scale):
        def step(k, a):
            part = lax.dynamic_slice(a, [k * width], [width])
            return lax.dynamic_update_slice(
                a, jnp.maximum(part * scale + k, 0), [k * width + shift]
            )

        return lax.fori_loop(0, 4, step, a)

    return rewritten


def assert_shared(function, arguments, op):
    """That a team does `op` on vectors, and that no mapping or target changes a bit."""
    alone = fused(function, *arguments)
    assert_same(alone, reference(function, *arguments))
    assert_same(in_team(function, *arguments), alone, tolerance=0)
    first = [argument[:1] for argument in arguments]
    on_warp = in_team(function, *first, lanes=32, compiled_by=on_host_gpu)
    assert_same(on_warp, jax.tree.map(lambda leaf: leaf[:1], alone), tolerance=0)
    assert census(plan_of(function, *arguments, team=8))[op]


@pytest.mark.parametrize(("width", "shift"), [(6, 0), (19, 1)])
def test_a_team_shares_a_strip_of_a_large_array(width, shift):
    assert_shared(strips(width, shift), (normals(80), normals(seed=1)), "fma")


def test_a_team_shares_small_arrays_that_a_loop_carries_reduces_and_indexes():
    def played(rows, scores):
        def step(t, now):
            scores, total = lax.cond(t == 3, lambda: (now[0][::-1], 0 * now[1]), lambda: now)
            row = rows[jnp.argmax(scores)]
            return jnp.sqrt(abs(scores - rows @ row)), total + row.cumsum() * (scores > 1).sum()

        return lax.fori_loop(0, 6, step, (scores, jnp.zeros(5)))

    assert_shared(played, (normals(13, 5), normals(13, seed=1)), "sqrt")


@pytest.mark.parametrize("shape", [(37, 3), pytest.param((53, 19), marks=pytest.mark.slow)])
def test_a_team_keeps_a_tall_matrix_by_columns(shape):
    def pulled(points, weights):
        def step(t, points):
            offsets = points.at[t].set(points[t + 1] / 2) - weights @ points / 9
            return offsets * lax.rsqrt(1 + (offsets**2).sum(1, keepdims=True))

        points = lax.fori_loop(0, 4, step, points)
        return points, points.ravel()[5:], points.sum(0)

    def scattered(team, storage):
        counts = census(plan_of(pulled, *arguments, team=team, storage=storage))
        return counts["gather"] + counts["scatter"]

    arguments = normals(*shape, lanes=2), normals(shape[0], seed=1, lanes=2)
    alone = fused(pulled, *arguments)
    assert_same(alone, reference(pulled, *arguments))
    for team in {"lanes": 8}, {"lanes": 32, "compiled_by": on_host_gpu}:
        assert_same(
            in_team(pulled, *arguments, **team, storage=Storage.BY_COLUMNS), alone, tolerance=0
        )
    assert scattered(8, Storage.BY_COLUMNS) < scattered(8, Storage.PADDED)


def test_a_team_finds_the_same_zero_as_a_lone_lane():
    def signs(rows):
        return lax.map(lambda row: jnp.signbit((2 * row).max()), rows)

    rows = np.float32([-1, -0.0, 0.0])[integers(0, 3, 30, 14)]
    np.testing.assert_array_equal(in_team(signs, rows), fused(signs, rows))


@pytest.mark.parametrize("length", [27, 43])
def test_constants_at_the_ends_of_a_long_array_are_rounded_as_the_rest(length):
    table = normals(length, seed=2)[0]

    def with_constants(x):
        terms = jnp.asarray(table) * 0.3 + x
        return jnp.arange(length) * 0.1 + x, terms.sum(), (jnp.asarray(table) * 0.7 - x).max()

    x = normals(length, lanes=200)
    assert_same(in_team(with_constants, x), fused(with_constants, x), tolerance=0)


def test_a_store_waits_for_the_loads_of_its_own_element():
    def reversed_pairs(a):
        def step(k, a):
            return lax.dynamic_update_slice(a, lax.dynamic_slice(a, [k], [6])[::-1] + 1, [k])

        return lax.fori_loop(0, 30, step, a)

    np.testing.assert_array_equal(
        fused(reversed_pairs, normals(40)), reference(reversed_pairs, normals(40))
    )


def test_a_narrow_matrix_is_computed_once_though_each_column_is_read_apart():
    def unit_rows(x):
        roots = jnp.sqrt(abs(x[:, None] + jnp.arange(8)))
        return roots / sum(jnp.unstack(roots, axis=1))[:, None]

    assert_same(fused(unit_rows, normals(20)), reference(unit_rows, normals(20)))
    assert census(plan_of(unit_rows, normals(20)))["sqrt"] == 20 * 8
