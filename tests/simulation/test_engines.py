"""The engines agree, and on the fused one a seed's bits depend on nothing else."""

import os
import signal
import subprocess
import sys
import time

import jax
import jax.numpy as jnp
import numpy as np
import pytest

import nsbjax as nsb
from nsbjax.compiler.census import census
from nsbjax.simulation import engines
from nsbjax.simulation.round import offer, play
from tests.compiler.harness import assert_agrees
from tests.simulation.jobs import job_of
from tests.simulation.learners import Fixed, Thompson, Unfusable

LINEAR = nsb.scenarios.abrupt(600, arms=7, dim=3)
CONVEX = nsb.scenarios.switching_quadratic(600, dim=2)
PROBLEMS = {
    "RestartUCB": lambda: (nsb.RestartUCB.tuned(LINEAR), LINEAR),
    "WindowUCB": lambda: (nsb.WindowUCB.tuned(LINEAR), LINEAR),
    "WeightUCB": lambda: (nsb.WeightUCB.tuned(LINEAR), LINEAR),
    "TewaSE": lambda: (nsb.TewaSE.tuned(CONVEX, horizon=10_000), CONVEX),
    "a user's": lambda: (Thompson(), LINEAR),
}


@pytest.fixture(scope="module", params=PROBLEMS)
def runs(request):
    learner, env = PROBLEMS[request.param]()
    both = [
        nsb.simulate(learner, env, seeds=256, engine=e, record="states") for e in ("fused", "scan")
    ]
    return learner, env, *both


@pytest.mark.slow
def test_whole_runs_agree_in_distribution(runs):
    _, _, fused, scan = runs
    difference = np.asarray(fused.regret - scan.regret)[:, [49, 99, -1]]
    error = difference.std(axis=0) / np.sqrt(len(difference))
    assert np.all(abs(difference.mean(axis=0)) <= 4 * error + 1e-4 * scan.regret[:, -1].mean())


@pytest.mark.slow
def test_one_round_from_the_same_state_agrees_to_rounding(runs):
    learner, env, fused, _ = runs
    learner, env = jax.tree.map(jnp.asarray, (learner, env))

    def one_round(seed, state):
        t = jnp.int32(599)
        offered = offer(env, seed, t, env.init(jax.random.key(seed)))
        played, world = play(learner, env, seed, t, offered, state)
        return world, played._replace(learner=None, env=None, actions=None)

    assert_agrees(one_round, np.arange(256, dtype="u4"), fused.states, tolerance=2e-4)


def test_a_seeds_bits_depend_on_no_batch_or_order(runs):
    learner, env, fused, _ = runs
    chosen = [200, 3, 3, 77, 0]
    again = nsb.simulate(learner, env, seeds=chosen, engine="fused", record="states")
    np.testing.assert_array_equal(again.regret, fused.regret[np.array(chosen)])


@pytest.mark.parametrize("seeds", [2, 16], ids=["points share a group", "a group a point"])
def test_a_seeds_bits_depend_on_no_grid(seeds):
    env = nsb.scenarios.gradual(700)
    sweep = nsb.grid(nsb.WindowUCB.tuned(env, window=30), window=[5, 30, 200], reg=[0.1, 1])
    swept = nsb.simulate(sweep, nsb.grid(env, noise_std=[0.1, 0.5]), seeds=seeds)
    single = nsb.WindowUCB.tuned(env, window=30, reg=0.1)
    alone = nsb.simulate(single, nsb.scenarios.gradual(700, noise_std=0.5), seeds=seeds)
    assert swept.regret.shape == (3, 2, 2, seeds, 200)
    np.testing.assert_array_equal(swept.regret[1, 0, 1], alone.regret)


def test_a_seed_is_the_same_world_for_every_learner_and_engine():
    class Witness(Fixed):
        def init(self, actions):
            return jnp.zeros(())

        def update(self, state, actions, x, reward):
            return state + reward

    env = nsb.scenarios.gradual(50, redraw=True)
    fused = nsb.simulate(Witness(), env, seeds=[2**32 - 1, 5, 6], engine="fused", record="states")
    scan = nsb.simulate(Witness(), env, seeds=[5, 2**32 - 1], engine="scan", record="states")
    np.testing.assert_allclose(fused.states[:2], scan.states[::-1], atol=1e-3)
    assert abs(fused.states[1] - fused.states[2]) > 0.01


def test_auto_falls_back_and_fused_names_the_operation_and_line():
    assert nsb.simulate(Unfusable(), LINEAR, seeds=2).engine == "scan"
    with pytest.raises(nsb.CannotFuseError, match=r"`fft` at .*learners\.py:\d+.*Unfusable\.act"):
        nsb.simulate(Unfusable(), LINEAR, seeds=2, engine="fused")


@pytest.mark.parametrize("engine", ["fused", "scan"])
@pytest.mark.slow
def test_other_values_compile_nothing(engine, compilations):
    nsb.simulate(nsb.RestartUCB.tuned(LINEAR), LINEAR, seeds=3, engine=engine)
    learner = nsb.RestartUCB.tuned(LINEAR, epoch=7.0, reg=2, noise_std=np.float32(0.2))
    env = nsb.scenarios.abrupt(600, arms=7, noise_std=1, dim=3)
    compilations.clear()
    nsb.simulate(learner, env, seeds=[9, 8, 7], engine=engine)
    assert not compilations
    nsb.simulate(learner, env, seeds=13, engine=engine)
    assert compilations


@pytest.mark.parametrize("engine", ["fused", "scan"])
@pytest.mark.slow
def test_memory_does_not_grow_with_the_horizon(engine):
    def bytes_used(horizon):
        learner, env = nsb.WindowUCB(50, noise_std=0.3), nsb.scenarios.gradual(horizon)
        if engine == "fused":
            job = job_of(learner, env)
            return engines.kernel_of(job, jax.devices()[0]).plan.scratch.size
        run = jax.jit(lambda: nsb.simulate(learner, env, seeds=8, engine="scan").regret)
        return run.lower().compile().memory_analysis().temp_size_in_bytes

    assert 0 < bytes_used(10**9) <= bytes_used(1000)


@pytest.mark.parametrize("kind", [nsb.WindowUCB, nsb.WindowGLB])
def test_a_rounds_work_does_not_grow_with_the_window(kind):
    def operations(window):
        env = nsb.scenarios.gradual(10**6, link="logistic")
        job = job_of(kind.tuned(env, window=window), env)
        return census(engines.kernel_of(job, jax.devices()[0]).plan).total()

    assert operations(5000) < 1.05 * operations(500)


ENDLESS = """
import signal

import nsbjax as nsb
from nsbjax.compiler.threads import CpuKernel

signal.signal(signal.SIGINT, signal.default_int_handler)  # A background job ignores it.
launch = CpuKernel.launch
CpuKernel.launch = lambda *given: print("running", flush=True) or launch(*given)
env = nsb.scenarios.gradual(10**9)
try:
    nsb.simulate(nsb.RestartUCB.tuned(env), env, seeds=4096)
except KeyboardInterrupt:
    print("interrupted")
"""


@pytest.mark.skipif(
    os.name != "posix" or jax.default_backend() != "cpu", reason="needs SIGINT and a CPU"
)
@pytest.mark.slow
def test_ctrl_c_stops_a_run_that_would_take_hours():
    with subprocess.Popen(
        [sys.executable, "-c", ENDLESS], stdout=subprocess.PIPE, text=True
    ) as child:
        try:
            assert child.stdout.readline() == "running\n"
            time.sleep(0.3)
            child.send_signal(signal.SIGINT)
            assert child.communicate(timeout=60)[0] == "interrupted\n"
        finally:
            child.kill()


@pytest.mark.slow
def test_auto_says_once_why_it_does_not_fuse():
    class Spectral(Fixed):
        def act(self, key, state, actions):
            return actions.features[jnp.fft.fft(actions.features[:, 1]).real.argmax()], state

    env = nsb.scenarios.gradual(5)
    with pytest.warns(UserWarning, match="scan engine.*fft.*test_engines.py") as said:
        runs = [nsb.simulate(Spectral(), env, seeds=seeds) for seeds in (2, 2, 3)]
    assert [run.engine for run in runs] == ["scan"] * 3
    assert [warning.filename for warning in said] == [__file__]
