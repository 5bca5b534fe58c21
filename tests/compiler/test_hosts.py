"""On a host where a kernel would abort Python, XLA does the work."""

import os
import platform
import subprocess
import sys

import pytest

import nsbjax as nsb
from nsbjax import CannotFuseError
from nsbjax.compiler.loader import host_function, require_fit_host

on_x86 = pytest.mark.skipif(platform.machine() != "x86_64", reason="describes an x86 processor")

# In a process of its own, so that an abort fails one test.
WITHOUT_FMA = """
import llvmlite.binding as llvm
llvm.get_host_cpu_name, llvm.get_host_cpu_features = lambda: "ivybridge", llvm.targets.FeatureMap

import numpy as np, pytest, nsbjax as nsb
env = nsb.scenarios.gradual(20)
learner = nsb.RestartUCB.tuned(env)
assert nsb.simulate(learner, env, seeds=8).engine == "scan"
with pytest.raises(nsb.CannotFuseError, match="no instructions for fma, fmaf"):
    nsb.simulate(learner, env, seeds=8, engine="fused")

agent = nsb.AskTell(nsb.StaticUCB(noise_std=0.1), np.eye(3))
for _ in range(50):
    agent.tell(agent.ask() @ [0.1, 0.9, 0.3])
assert agent.ask().tolist() == [0, 1, 0]
"""

DISCARDED = """
import gc
from nsbjax.compiler.loader import host_function

for _ in range(20):
    cycle = [host_function("define void @f() { ret void }", "f")]
    cycle.append(cycle)
    del cycle
    gc.collect()
"""


def test_the_garbage_collector_frees_a_kernel_safely():
    scribbling = os.environ | {"MALLOC_PERTURB_": "165"}  # glibc then spoils what is freed.
    done = subprocess.run([sys.executable, "-c", DISCARDED], env=scribbling, capture_output=True)
    assert done.returncode == 0, done.stderr


@on_x86
@pytest.mark.slow
def test_a_processor_without_fused_multiply_add():
    done = subprocess.run([sys.executable, "-c", WITHOUT_FMA], capture_output=True, text=True)
    assert done.returncode == 0, done.stderr


@pytest.mark.slow
def test_a_mac_is_fused_only_on_request(monkeypatch):
    env = nsb.scenarios.gradual(20)
    learner = nsb.RestartUCB.tuned(env)
    nsb.simulate(learner, env, seeds=8, engine="fused")  # Compiled for the true host.
    monkeypatch.setattr(platform, "system", lambda: "Darwin")
    monkeypatch.setattr(platform, "machine", lambda: "arm64")
    with pytest.warns(UserWarning, match='Darwin arm64; engine="fused" tries one'):
        assert nsb.simulate(learner, env, seeds=8).engine == "scan"
    require_fit_host.cache_clear()
    require_fit_host()
    assert nsb.simulate(learner, env, seeds=8, engine="fused").engine == "fused"


@pytest.mark.parametrize(("system", "machine"), [("Windows", "AMD64"), ("Linux", "ppc64le")])
def test_a_host_that_was_never_tried(system, machine, monkeypatch):
    monkeypatch.setattr(platform, "system", lambda: system)
    monkeypatch.setattr(platform, "machine", lambda: machine)
    require_fit_host.cache_clear()
    with pytest.raises(CannotFuseError, match=f"this is {system} {machine}"):
        require_fit_host()


def test_no_code_with_an_undefined_symbol_is_loaded():
    text = "declare void @absent()\ndefine void @caller() { call void @absent()\nret void }"
    with pytest.raises(CannotFuseError, match="absent"):
        host_function(text, "caller")
