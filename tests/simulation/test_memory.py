import subprocess
import sys
import types

import jax
import jax.numpy as jnp
import numpy as np
import pytest

import nsbjax as nsb
from nsbjax.compiler import cpu
from nsbjax.core import memory
from nsbjax.simulation import engines, footprint

CPU = jax.devices()[0]


class Smooth(nsb.Learner):
    """Its state is K numbers, but a round makes K × K of them."""

    width: float = 1.0

    def init(self, actions):
        return jnp.ones(len(actions.features))

    def act(self, key, state, actions):
        gram = jnp.exp(self.width * actions.features @ actions.features.T)
        return actions.argmax(key, gram @ (gram @ state)), state

    def update(self, state, actions, x, reward):
        return state + reward * (actions.features @ x)


@pytest.fixture
def allow(monkeypatch):
    """Sets the free bytes, and returns a list of the batches that are then played."""
    batches, in_batches = [], engines._in_batches
    monkeypatch.setattr(engines, "_in_batches", lambda *a: batches.append(a[-1]) or in_batches(*a))
    monkeypatch.setattr(footprint, "_SMALL", 0)

    def set_free(free):
        monkeypatch.setattr(footprint, "free_bytes", lambda _: free)
        return batches

    return set_free


@pytest.mark.parametrize(
    ("engine", "seeds"),
    [
        pytest.param("fused", 700, marks=pytest.mark.slow),
        ("fused", 37),
        pytest.param("scan", 37, marks=pytest.mark.slow),
    ],
)
def test_a_run_is_cut_into_batches_with_the_same_results(allow, engine, seeds):
    env = nsb.scenarios.gradual(400)
    sweep = nsb.grid(nsb.RestartUCB.tuned(env), epoch=[10, 20, 30, 40, 50])
    options = {"seeds": seeds, "engine": engine, "record": ["actions", "states"]}
    whole = nsb.simulate(sweep, env, **options)
    kept = sum(leaf.nbytes for leaf in jax.tree.leaves(whole))
    batches = allow(kept * (1.5 if seeds == 700 else 2.6))
    cut = nsb.simulate(sweep, env, **options)
    assert len(batches) == 1
    assert np.prod(batches[0]) < 5 * seeds
    if engine == "fused":
        jax.tree.map(np.testing.assert_array_equal, cut, whole)
    else:  # XLA may round otherwise in another batch, and change a seed's path.
        assert np.isclose(cut.regret[..., -1], whole.regret[..., -1], rtol=1e-3).mean() > 0.9


@pytest.mark.slow
def test_a_rounds_scratch_counts(allow, monkeypatch):
    env = nsb.scenarios.gradual(3, arms=500)  # A megabyte for each seed's matrix.
    batches = allow(8e6)
    assert nsb.simulate(Smooth(), env, seeds=40).engine == "fused"  # Its lanes share an episode.
    hardware = cpu.hardware()._replace(cache_bytes=np.inf)
    monkeypatch.setattr(cpu, "hardware", lambda: hardware)
    batches.clear()
    with pytest.warns(UserWarning, match="does not fit in memory"):
        run = nsb.simulate(Smooth(), env, seeds=40)
    assert run.engine == "scan"
    assert 1 <= batches[0][1] <= 6
    assert np.isfinite(run.regret).all()
    with pytest.raises(ValueError, match=r"fused engine needs .* even one seed"):
        nsb.simulate(Smooth(), env, seeds=40, engine="fused")
    allow(5e5)
    with pytest.raises(ValueError, match=r"scan engine needs .* even one seed"):
        nsb.simulate(Smooth(), env, seeds=40)


@pytest.mark.parametrize(
    ("membership", "mount", "limit", "use", "cached"),
    [
        ("0::/job/step", "", "memory.max", "memory.current", "inactive_file"),
        (
            "5:cpu,cpuacct:/other\n4:memory:/job/step",
            "memory",
            "memory.limit_in_bytes",
            "memory.usage_in_bytes",
            "total_inactive_file",
        ),
    ],
)
def test_an_ancestors_cgroup_limit_holds(
    monkeypatch, tmp_path, membership, mount, limit, use, cached
):
    for group, allowed in (("job", "9000"), ("job/step", "max" if not mount else str(2**63))):
        folder = tmp_path / mount / group
        folder.mkdir(parents=True)
        (folder / limit).write_text(f"{allowed}\n")
        (folder / use).write_text("5000\n")
        (folder / "memory.stat").write_text(f"anon 3000\n{cached} 2000\n")
    (tmp_path / "cgroup").write_text(f"{membership}\n")
    monkeypatch.setattr(memory, "_MEMBERSHIP", tmp_path / "cgroup")
    monkeypatch.setattr(memory, "_GROUPS", tmp_path)
    assert memory.free_bytes(CPU) == 6000


def test_a_gpu_has_what_is_left_of_jaxs_share():
    gpu = types.SimpleNamespace(memory_stats=lambda: {"bytes_limit": 900, "bytes_in_use": 200})
    assert memory.free_bytes(gpu) == 700


@pytest.mark.skipif(sys.platform != "linux", reason="only Linux enforces the limit")
@pytest.mark.slow
def test_ulimit_is_known():
    code = """
import resource, psutil, nsbjax as nsb, jax
jax.numpy.zeros(1)
resource.setrlimit(resource.RLIMIT_AS, (psutil.Process().memory_info().vms + 10**9,) * 2)
env = nsb.scenarios.gradual(200)
nsb.simulate(nsb.RestartUCB.tuned(env), env, seeds=2_000_000)
"""
    done = subprocess.run([sys.executable, "-c", code], capture_output=True, text=True, timeout=300)
    assert "needs about 1.7 GB of memory" in done.stderr
