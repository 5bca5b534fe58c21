"""The start-up check, which a GPU must pass before it is trusted with a kernel."""

import functools
from concurrent.futures import ThreadPoolExecutor
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np

from nsbjax.compiler import ptx
from nsbjax.compiler.batching import in_xla
from nsbjax.compiler.calling import run, trace
from nsbjax.compiler.cuda import CudaKernel
from nsbjax.compiler.plan import Mapping, planned
from nsbjax.compiler.storage import Storage


@functools.cache
def fault_of(device: Any) -> str | None:
    """Run a tiny kernel on `device`, beside XLA, and say what went wrong, if anything did."""
    if "cuda" not in device.client.platform_version.lower():
        return "only CPUs and NVIDIA GPUs are supported"

    def walk(scale: jax.Array, shift: jax.Array, seed: jax.Array) -> jax.Array:
        key = jax.random.key(seed, impl="threefry2x32")

        def step(history: jax.Array, t: jax.Array) -> tuple[jax.Array, jax.Array]:
            draws = jax.random.normal(jax.random.fold_in(key, t), (40,), jnp.float32)
            history = history.at[t].set(history.max() + shift) / 2 + scale * draws
            return history, history[t // 2]

        return jax.lax.scan(step, jnp.zeros(40, jnp.float32), jnp.arange(8))[1]

    def compare() -> str | None:
        arguments = np.float32(0.5), np.arange(2, dtype=np.float32), np.arange(35, dtype=np.int32)
        types = jax.tree.map(lambda a: jax.ShapeDtypeStruct((), a.dtype), arguments)
        (source, results), placed = trace(walk, types), jax.device_put(arguments, device)
        expected = jax.jit(in_xla(walk))(*placed)
        alone = planned(*source).mapped(Mapping.PAIRS)
        for plan in alone, planned(*source, ptx.WARP, Storage.PADDED):
            on_gpu = CudaKernel(plan, device.local_hardware_id)
            got = jax.jit(functools.partial(run, on_gpu, plan.mapping, results))(*placed)
            if not np.allclose(got, expected, atol=1e-4):
                return f"a test kernel in which {plan.mapping.value} gave wrong numbers"
        return None

    try:
        with ThreadPoolExecutor(1) as outside_any_trace:
            return outside_any_trace.submit(compare).result()
    except Exception as error:  # Whatever the failure, the caller has another engine.
        return str(error)
