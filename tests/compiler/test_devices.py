"""Which device does the host's work, and how much memory a launch takes."""

import tracemalloc

import jax
import jax.numpy as jnp
import numpy as np
import pytest

import nsbjax as nsb
from nsbjax.compiler import cpu
from nsbjax.compiler.devices import host_device
from nsbjax.compiler.kernel import Kernel
from tests.simulation.learners import Unfusable


def test_the_host_is_the_cpu():
    assert host_device().platform == "cpu"


@pytest.mark.usefixtures("no_cpu_backend")
@pytest.mark.parametrize(
    "learner", [nsb.StaticUCB(noise_std=0.1), Unfusable()], ids=["kernel", "XLA"]
)
def test_ask_and_tell_where_jax_has_no_cpu(learner):
    agent = nsb.AskTell(learner, np.eye(3))
    for _ in range(50):
        agent.tell(agent.ask() @ [0.9, 0.1, 0.3])
    assert agent.ask().tolist() == [1, 0, 0]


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
    assert kernel.scratch_bytes(1, episodes) == pytest.approx(peak, rel=0.1)
