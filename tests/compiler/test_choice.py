"""Which mapping is chosen, and that nothing but the speed depends on it."""

import jax
import numpy as np
import pytest

import nsbjax as nsb
from nsbjax.compiler import cpu, ptx
from nsbjax.compiler.choice import Choice, Hardware, quickest
from nsbjax.compiler.plan import Mapping
from nsbjax.compiler.storage import Storage
from nsbjax.simulation import engines
from tests.simulation.jobs import job_of

HOST = Hardware((8,), groups_at_once=2, cache_bytes=2**20, is_simd=True)


@pytest.mark.parametrize(
    ("options", "hardware", "rows", "columns", "expected"),
    [
        ({"dim": 5, "arms": 30}, HOST, 1, 1, Mapping.TEAM),
        ({"dim": 5, "arms": 30}, HOST, 1, 64, Mapping.COLUMNS),
        ({"dim": 100, "arms": 2000}, HOST, 1, 64, Mapping.TEAM),
        ({"redraw": True}, HOST, 64, 64, Mapping.ROWS),
        ({}, HOST, 3, 3, Mapping.PAIRS),
        ({"dim": 20, "arms": 200}, ptx.HARDWARE, 1, 1024, Mapping.TEAM),
        ({}, ptx.HARDWARE, 1, 2**18, Mapping.PAIRS),
    ],
)
def test_the_choice(options, hardware, rows, columns, expected):
    env = nsb.scenarios.gradual(10**6, **options)
    learner = nsb.RestartUCB.tuned(env)
    job = job_of(nsb.grid(learner, radius_scale=[0.1, 1]) if rows > 1 else learner, env, 1)
    survey = engines.kernel_of(job, jax.devices()[0])._survey
    assert quickest(survey, hardware, rows, columns).mapping is expected


@pytest.mark.slow
def test_a_learner_that_often_moves_a_large_state_by_its_own_index_gets_a_team():
    env = nsb.scenarios.gradual(10**5, dim=20, arms=100)
    survey = engines.kernel_of(job_of(nsb.Master.tuned(env), env, 1), jax.devices()[0])._survey
    assert quickest(survey, Hardware((16,), 2, 2**22, is_simd=True), 1, 64).mapping is Mapping.TEAM


def test_one_seed_of_tewa_keeps_its_experts_by_columns():
    env = nsb.scenarios.switching_quadratic(10**6, dim=3)
    survey = engines.kernel_of(job_of(nsb.TewaSE.tuned(env), env, 1), jax.devices()[0])._survey
    assert quickest(survey, HOST, 1, 1) == Choice(Mapping.TEAM, 8, Storage.BY_COLUMNS)


def test_a_seeds_bits_do_not_depend_on_how_many_there_are(monkeypatch, capsys):
    monkeypatch.setattr(cpu, "hardware", lambda: HOST)
    monkeypatch.setenv("NSBJAX_PRINT_KERNELS", "1")
    env = nsb.scenarios.gradual(4000, dim=101, arms=60, redraw=True)
    few, many = (nsb.simulate(nsb.StaticUCB.tuned(env), env, seeds=n, until=20) for n in (1, 16))
    np.testing.assert_array_equal(few.regret[0], many.regret[0])
    printed = capsys.readouterr().err
    assert all(
        word in printed for word in (Mapping.TEAM.value, Mapping.COLUMNS.value, "fma", "loop")
    )
