"""Every target gives a lane the same bits. The GPU's code runs here on a stand-in driver."""

import functools
import re
import shutil
import subprocess
import types

import jax
import jax.numpy as jnp
import numpy as np
import pytest

import nsbjax as nsb
from nsbjax.compiler import calling, cpu, cuda, gpu_check, kernel, ptx
from nsbjax.compiler.census import census
from nsbjax.compiler.llvm import optimised, target
from nsbjax.compiler.plan import Mapping, planned
from nsbjax.compiler.storage import Storage
from nsbjax.compiler.threads import CpuKernel
from nsbjax.simulation import engines
from nsbjax.simulation.job import Job, arguments
from nsbjax.simulation.measures import RECORDS
from tests.compiler.harness import normals, plan_of
from tests.compiler.host_gpu import on_host_gpu
from tests.simulation.jobs import job_of, whole_run

LINEAR = nsb.scenarios.abrupt(300, arms=5)
CONVEX = nsb.scenarios.switching_quadratic(300, dim=2)
WIDE = nsb.scenarios.abrupt(30, arms=45, dim=34)
PROBLEMS = {
    "wide": lambda: (nsb.grid(nsb.RestartUCB.tuned(WIDE), epoch=[7, 20]), WIDE),
    "tiles": lambda: (nsb.grid(nsb.WeightUCB.tuned(WIDE), discount=[0.7, 0.9]), WIDE),
    "restart": lambda: (nsb.grid(nsb.RestartUCB.tuned(LINEAR), epoch=[20, 90]), LINEAR),
    "window": lambda: (nsb.grid(nsb.WindowUCB.tuned(LINEAR), window=[20, 90]), LINEAR),
    "tewa": lambda: (nsb.grid(nsb.TewaSE.tuned(CONVEX), perturbation=[0.1, 0.2]), CONVEX),
}


@pytest.fixture(scope="module", params=PROBLEMS)
def episode(request):
    """Its plan in any mapping, a way to run that, and what the usual kernel gives."""
    modules = whole_run(*PROBLEMS[request.param](), 7, {("record", "actions"): RECORDS["actions"]})
    job = Job.of(*modules)
    source, results = calling.trace(job.episode, job.argument_types)
    usual = planned(*source)

    def plan(mapping, lanes=ptx.WARP):
        is_team = mapping is Mapping.TEAM
        return planned(*source, lanes, Storage.PADDED) if is_team else usual.mapped(mapping)

    def run(compiled, mapping, seeds=37):
        launch = functools.partial(calling.run, compiled, mapping, results)
        return jax.jit(launch)(*arguments(*modules), np.arange(seeds, dtype="u4"))

    return plan, run, run(CpuKernel(usual), Mapping.COLUMNS)


def assert_same_bits(got, expected):
    assert np.isfinite(expected.regret).all()
    jax.tree.map(np.testing.assert_array_equal, got, expected)


@pytest.mark.parametrize(
    ("mapping", "lanes"),
    [(Mapping.COLUMNS, 1), (Mapping.COLUMNS, 16), (Mapping.ROWS, 8), (Mapping.TEAM, 16)],
)
@pytest.mark.slow
def test_any_mapping_and_simd_width(episode, mapping, lanes):
    plan, run, expected = episode
    assert_same_bits(run(CpuKernel(plan(mapping, lanes), lanes), mapping), expected)


def test_any_number_of_threads(episode, monkeypatch):
    plan, run, expected = episode
    monkeypatch.setattr(cpu, "usable_cores", lambda: 5)
    assert_same_bits(run(CpuKernel(plan(Mapping.PAIRS)), Mapping.PAIRS), expected)


def test_the_gpus_code_and_launcher(episode):
    plan, run, expected = episode
    assert_same_bits(run(on_host_gpu(plan(Mapping.PAIRS)), Mapping.PAIRS), expected)


@pytest.mark.slow
def test_a_warp_that_shares_an_episode(episode):
    plan, run, expected = episode
    got = run(on_host_gpu(plan(Mapping.TEAM)), Mapping.TEAM, seeds=1)
    assert_same_bits(got, jax.tree.map(lambda leaf: leaf[:, :1], expected))


on_gpus = pytest.mark.parametrize("mapping", [Mapping.PAIRS, Mapping.TEAM])


@on_gpus
def test_ptx_rounds_every_operation_correctly(episode, mapping):
    text = ptx.to_ptx(episode[0](mapping))
    arithmetic = set(re.findall(r"\b(?:add|sub|mul|mad|fma|div|rcp|r?sqrt)\.[\w.]*f32", text))
    assert {"fma.rn.ftz.f32", "sqrt.rn.ftz.f32"} <= arithmetic
    # Without `.rn`, ptxas would be free to fuse a product into a sum.
    assert all(".rn.ftz." in instruction for instruction in arithmetic)


def test_ptx_serves_a_v100(episode):
    assert int(re.search(r"\.target sm_(\d+)", ptx.to_ptx(episode[0](Mapping.PAIRS)))[1]) <= 70


@pytest.mark.skipif(not shutil.which("ptxas"), reason="needs NVIDIA's ptxas")
@pytest.mark.parametrize("gpu", ["sm_60", "sm_70", "sm_90"])
@on_gpus
@pytest.mark.slow
def test_ptx_assembles(episode, mapping, gpu, tmp_path):
    if repr(gpu) not in subprocess.check_output(["ptxas", "--help"], text=True):
        pytest.skip("CUDA 13 has dropped this GPU")
    (tmp_path / "kernel.ptx").write_text(ptx.to_ptx(episode[0](mapping)))
    command = ["ptxas", "-v", f"-arch={gpu}", "kernel.ptx"]
    done = subprocess.run(command, cwd=tmp_path, capture_output=True, text=True, check=False)
    assert done.returncode == 0, done.stderr
    assert ptx.ENTRY in done.stderr


@pytest.mark.parametrize(
    ("triple", "processor", "lanes", "register"),
    [
        ("x86_64-linux-gnu", "skylake-avx512", 16, "zmm"),
        ("aarch64-linux-gnu", "neoverse-n1", 8, ".4s"),
    ],
)
@pytest.mark.slow
def test_other_processors_get_vector_code(episode, triple, processor, lanes, register):
    machine = target(triple).create_target_machine(cpu=processor)
    text = cpu.cpu_module(
        episode[0](Mapping.COLUMNS), lanes, pinned=lanes == 16, machine=triple.split("-")[0]
    )
    assert register in machine.emit_assembly(optimised(text, machine))


class FakeGpu:
    platform, device_kind, local_hardware_id = "gpu", "a test's GPU", 0

    def __init__(self, platform_version="cuda 13000"):
        self.client = types.SimpleNamespace(platform_version=platform_version)


def launch_with(stand_in, monkeypatch):
    for module in kernel, gpu_check:
        monkeypatch.setattr(module, "CudaKernel", lambda plan, _: stand_in(plan))


def refusing_driver(name, *_):
    raise RuntimeError(f"{name} returned CUDA_ERROR_NO_DEVICE")


@pytest.mark.parametrize(
    ("failure", "reason"),
    [("vendor", "NVIDIA"), ("driver", "CUDA_ERROR_NO_DEVICE"), ("numbers", "wrong numbers")],
)
@pytest.mark.slow
def test_scan_serves_a_gpu_on_which_kernels_fail(failure, reason, monkeypatch):
    class Careless(CpuKernel):
        def launch(self, context, buffers, *counts):
            super().launch(context, buffers, *counts)
            np.asarray(buffers[-2]).flat[0] += 1

    monkeypatch.setattr(cuda, "_call", refusing_driver)
    monkeypatch.setattr(jax, "device_put", lambda arrays, _: arrays)
    if failure == "numbers":
        launch_with(Careless, monkeypatch)
    device = FakeGpu("rocm 60000" if failure == "vendor" else "cuda 13000")
    job = job_of(*PROBLEMS["restart"](), 7)
    assert engines.choose(job, "auto", device)[0] == "scan"
    with pytest.raises(nsb.CannotFuseError, match=reason):
        engines.choose(job, "fused", device)


@pytest.fixture
def sound_gpu(monkeypatch):
    monkeypatch.setattr(jax, "device_put", lambda arrays, _: arrays)
    launch_with(on_host_gpu, monkeypatch)
    return FakeGpu()


@pytest.mark.usefixtures("no_cpu_backend")
@pytest.mark.slow
def test_a_gpu_is_fused_where_jax_has_no_cpu(sound_gpu):
    job = job_of(*PROBLEMS["restart"](), 7)
    assert engines.choose(job, "auto", sound_gpu)[0] == "fused"


@pytest.mark.skipif(jax.default_backend() != "cpu", reason="the CPU must take the computation")
@pytest.mark.slow
def test_a_gpu_job_compiles_for_the_host_only_if_it_runs_there(sound_gpu, monkeypatch):
    compiled, compile_for_host = [], cpu.compile_for_host
    monkeypatch.setattr(
        cpu, "compile_for_host", lambda *given: compiled.append(1) or compile_for_host(*given)
    )
    scalar, x = jax.ShapeDtypeStruct((), "f4"), np.arange(16, dtype="f4")
    run = jax.jit(kernel.Kernel(lambda _, a, b: a + b, ((), scalar, scalar), sound_gpu))
    for_gpu = run.trace((), x, x).lower(lowering_platforms=("cuda",)).as_text()
    assert re.findall(r"xla_buffer_python_(\w+)_callback", for_gpu) == ["gpu"]
    assert not compiled
    for _ in range(2):
        np.testing.assert_array_equal(run((), x, x), x[:, None] + x)
    assert len(compiled) == 1


def test_the_start_up_check_covers_a_warp_that_shares_a_call(monkeypatch):
    class Idle(CpuKernel):
        def launch(self, context, buffers, *counts):
            np.asarray(buffers[-2])[...] = 0

    monkeypatch.setattr(jax, "device_put", lambda arrays, _: arrays)
    launch_with(lambda plan: (Idle if plan.program.team else CpuKernel)(plan), monkeypatch)
    with pytest.raises(nsb.CannotFuseError, match="lanes share one call gave wrong numbers"):
        engines.choose(job_of(*PROBLEMS["restart"](), 7), "fused", FakeGpu())


def test_the_census_counts_loops_and_leaves_shared_work_apart():
    def function(x):
        return jax.lax.scan(lambda x, t: (x * jnp.sqrt(t) + 1, None), x, jnp.arange(100.0))[0]

    counts = census(plan_of(function, normals(3)))
    assert (counts["fma"], counts["sqrt"], counts["store"]) == (300, 0, 3)
