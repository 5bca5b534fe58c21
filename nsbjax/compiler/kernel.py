"""A compiled function as a JAX operation."""

import functools
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np

from nsbjax.compiler import cpu
from nsbjax.compiler.cuda import CudaKernel
from nsbjax.compiler.errors import CannotFuseError
from nsbjax.compiler.loader import require_fit_host
from nsbjax.compiler.lowering import Role, lower
from nsbjax.compiler.plan import Plan
from nsbjax.compiler.threads import CpuKernel, DeferredCpuKernel

_ROLES: tuple[Role, ...] = ("shared", "row", "column")
_MAX_PADDING = 1.3  # Past this, filling the groups gains more than sharing a row's work does.

Compiled = CpuKernel | DeferredCpuKernel | CudaKernel


class Kernel:
    """`function(shared, row, column)` for every row and column, as one kernel.

    The three arguments are pytrees of arrays; `types` describes those of one call. Calling the
    kernel is `vmap` over rows of `vmap` over columns, for any number of each. It works under `jit`
    and `vmap`, and has no derivative. Raises `CannotFuseError`.
    """

    def __init__(self, function: Callable, types: tuple[Any, Any, Any], device: Any) -> None:
        if device.platform == "cpu":
            require_fit_host()
        elif reason := _fault_of(device):
            raise CannotFuseError(f"kernels cannot run on {device.device_kind}: {reason}")
        self.plan, self._results = trace(function, types)
        self._for_host: dict[bool, Compiled] = {}
        self._for_gpu = None
        if device.platform != "cpu":
            self._for_gpu = CudaKernel(self.plan.with_paired_rows(), device.local_hardware_id)

    def __call__(self, shared: Any, rows: Any, columns: Any) -> Any:
        """Results have the axes [row, column, ...]."""
        if self._for_gpu is None:
            return self._on_host(shared, rows, columns)
        # The caller's arrays or `jit` may still put the computation on the CPU.
        on_gpu = functools.partial(_run_paired, self._for_gpu, self._results)
        return jax.lax.platform_dependent(shared, rows, columns, cuda=on_gpu, cpu=self._on_host)

    def scratch_bytes(self, episodes: int) -> int:
        """The working memory of a launch of `episodes` calls, beside its arguments and results."""
        group = self._for_gpu.group if self._for_gpu else cpu.native_lanes()
        groups = -(-episodes // group)
        at_once = groups if self._for_gpu else min(groups, cpu.usable_cores())
        return at_once * group * self.plan.scratch.size

    def _on_host(self, shared: Any, rows: Any, columns: Any) -> Any:
        padded = -(-_count(columns) // cpu.native_lanes()) * cpu.native_lanes()
        paired = _count(rows) > 1 and padded > _MAX_PADDING * _count(columns)
        if paired not in self._for_host:
            # JAX traces this branch for a GPU too, and drops it only when it lowers.
            kind = DeferredCpuKernel if self._for_gpu else CpuKernel
            self._for_host[paired] = kind(self.plan.with_paired_rows() if paired else self.plan)
        run = _run_paired if paired else _run
        return run(self._for_host[paired], self._results, shared, rows, columns)


def trace(function: Callable, types: tuple[Any, Any, Any]) -> tuple[Plan, Any]:
    """The plan for `function`, and the types of its results. Keys cross as their words."""

    def on_words(*arguments: Any) -> Any:
        results = function(*jax.tree.map(_from_words, arguments, types))
        result_types.append(jax.eval_shape(lambda: results))
        return jax.tree.map(_to_words, results)

    result_types: list[Any] = []
    jaxpr = jax.make_jaxpr(on_words)(*jax.eval_shape(lambda t: jax.tree.map(_to_words, t), types))
    roles = [role for role, tree in zip(_ROLES, types, strict=True) for _ in jax.tree.leaves(tree)]
    return Plan.of(lower(jaxpr, roles)), result_types[0]


def _count(tree: Any) -> int:
    return len(jax.tree.leaves(tree)[0])


def _is_key(array: Any) -> bool:
    return jax.dtypes.issubdtype(array.dtype, jax.dtypes.prng_key)


def _to_words(array: Any) -> jax.Array:
    array = jnp.asarray(array)
    return jax.random.key_data(array) if _is_key(array) else array


def _from_words(words: jax.Array, like: Any) -> jax.Array:
    return jax.random.wrap_key_data(words, dtype=like.dtype) if _is_key(like) else words


def _run(compiled: Compiled, results: Any, shared: Any, rows: Any, columns: Any) -> Any:
    return _launched(compiled, results, (shared, rows, columns), _count(rows))


def _run_paired(compiled: Compiled, results: Any, shared: Any, rows: Any, columns: Any) -> Any:
    """With every pair of a row and a column as a column of its own."""
    shape = _count(rows), _count(columns)
    rows = jax.tree.map(lambda leaf: jnp.repeat(leaf, shape[1], axis=0), rows)
    columns = jax.tree.map(lambda leaf: jnp.tile(leaf, (shape[0], *[1] * (leaf.ndim - 1))), columns)
    flat = _launched(compiled, results, (shared, rows, columns), row_count=1)
    return jax.tree.map(lambda leaf: leaf.reshape(*shape, *leaf.shape[2:]), flat)


def _launched(compiled: Compiled, results: Any, arguments: tuple, row_count: int) -> Any:
    from jax.experimental.buffer_callback import buffer_callback

    column_count = _count(arguments[-1])
    groups_in_row = -(-column_count // compiled.group)
    groups = row_count * groups_in_row
    words = jax.eval_shape(lambda t: jax.tree.map(_to_words, t), results)
    laid_out = [
        jax.ShapeDtypeStruct((groups, result.size, compiled.group), result.dtype)
        for result in jax.tree.leaves(words)
    ]
    scratch = jax.ShapeDtypeStruct((groups, compiled.scratch_bytes, compiled.group), np.uint8)

    def launch(context: Any, outputs: list[Any], *inputs: Any) -> None:
        compiled.launch(context, [*inputs, *outputs], groups, column_count)

    def by_column(output: jax.Array, word: Any, result: Any) -> jax.Array:
        padded = output.swapaxes(1, 2).reshape(
            row_count, groups_in_row * compiled.group, *word.shape
        )
        return _from_words(padded[:, :column_count], result)

    inputs = map(_to_words, jax.tree.leaves(arguments))
    *outputs, _ = buffer_callback(launch, [*laid_out, scratch], vmap_method="sequential")(*inputs)
    outputs = jax.tree.unflatten(jax.tree.structure(results), outputs)
    return jax.tree.map(by_column, outputs, words, results)


@functools.cache
def _fault_of(device: Any) -> str | None:
    """Run a tiny kernel on `device`, beside XLA, and say what went wrong, if anything did."""
    if "cuda" not in device.client.platform_version.lower():
        return "only CPUs and NVIDIA GPUs are supported"

    def walk(scale: jax.Array, shift: jax.Array, seed: jax.Array) -> jax.Array:
        key = jax.random.key(seed, impl="threefry2x32")

        def step(history: jax.Array, t: jax.Array) -> tuple[jax.Array, jax.Array]:
            draw = jax.random.normal(jax.random.fold_in(key, t), (), jnp.float32)
            history = history.at[t].set(history[t - 1] + scale * draw + shift)
            return history, history[t // 2]

        return jax.lax.scan(step, jnp.zeros(40, jnp.float32), jnp.arange(40))[1]

    def compare() -> str | None:
        arguments = np.float32(0.5), np.arange(2, dtype=np.float32), np.arange(35, dtype=np.int32)
        plan, results = trace(
            walk, jax.tree.map(lambda a: jax.ShapeDtypeStruct((), a.dtype), arguments)
        )
        on_gpu = CudaKernel(plan.with_paired_rows(), device.local_hardware_id)
        placed = jax.device_put(arguments, device)
        got = jax.jit(functools.partial(_run_paired, on_gpu, results))(*placed)
        expected = jax.jit(jax.vmap(jax.vmap(walk, (None, None, 0)), (None, 0, None)))(*placed)
        return None if np.allclose(got, expected, atol=1e-4) else "a test kernel gave wrong numbers"

    try:
        with ThreadPoolExecutor(1) as outside_any_trace:
            return outside_any_trace.submit(compare).result()
    except Exception as error:  # Whatever the failure, the caller has another engine.
        return str(error)
