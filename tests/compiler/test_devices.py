"""Which device does the host's work, and how much memory a launch takes."""

import tracemalloc

import jax
import jax.numpy as jnp
import numpy as np
import pytest

from nsbjax.compiler import cpu
from nsbjax.compiler.devices import host_device
from nsbjax.compiler.kernel import Kernel


def test_the_default_device_serves_where_jax_has_no_cpu(monkeypatch):
    def local_devices(backend=None):
        if backend == "cpu":
            raise RuntimeError("Unknown backend cpu. Available backends are ['cuda']")
        return ["a GPU"]

    assert host_device().platform == "cpu"
    monkeypatch.setattr(jax, "local_devices", local_devices)
    assert host_device() == "a GPU"


@pytest.mark.parametrize("episodes", [1, 200])
def test_scratch_bytes_is_what_a_launch_allocates(episodes, monkeypatch):
    def walk(shared, row, start):
        def step(t, history):
            return history.at[t].set(history[t // 2] + start)

        return jax.lax.fori_loop(0, 50_000, step, jnp.zeros(50_000, jnp.float32))[-1]

    monkeypatch.setattr(cpu, "usable_cores", lambda: 3)
    scalar = jax.ShapeDtypeStruct((), "f4")
    kernel = Kernel(walk, ((), scalar, scalar), host_device())
    arguments = (), np.zeros(1, "f4"), np.ones(episodes, "f4")
    launch = jax.jit(kernel).lower(*arguments).compile()
    tracemalloc.start()
    launch(*arguments).block_until_ready()
    _, peak = tracemalloc.get_traced_memory()
    tracemalloc.stop()
    assert kernel.scratch_bytes(episodes) == pytest.approx(peak, rel=0.1)
