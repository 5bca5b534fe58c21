"""A compiled function as a JAX operation."""

import collections
import functools
import os
import sys
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np

from nsbjax.compiler import cpu, ptx
from nsbjax.compiler.census import census
from nsbjax.compiler.choice import Choice, group_bytes, groups_for, quickest
from nsbjax.compiler.cuda import CudaKernel
from nsbjax.compiler.errors import CannotFuseError
from nsbjax.compiler.listing import listing
from nsbjax.compiler.loader import require_fit_host
from nsbjax.compiler.lowering import Role
from nsbjax.compiler.plan import Mapping, Plan, planned
from nsbjax.compiler.threads import CpuKernel, DeferredCpuKernel

_ROLES: tuple[Role, ...] = ("shared", "row", "column")

Compiled = CpuKernel | DeferredCpuKernel | CudaKernel


class Kernel:
    """`function(shared, row, column)` for every row and column, as one kernel.

    The three arguments are pytrees of arrays; `types` describes those of one call. Calling the
    kernel is `vmap` over rows of `vmap` over columns, for any number of each, and works under
    `jit`. Raises `CannotFuseError`.
    """

    def __init__(self, function: Callable, types: tuple[Any, Any, Any], device: Any) -> None:
        if device.platform == "cpu":
            require_fit_host()
        elif reason := _fault_of(device):
            raise CannotFuseError(f"kernels cannot run on {device.device_kind}: {reason}")
        self.function, self.types, self.device = function, types, device
        self._source, self._results = trace(function, types)
        self.plan = planned(*self._source)
        self._on_gpu = device.platform != "cpu"
        self._survey = functools.cache(self._surveyed)
        self._compiled = functools.cache(self._compile)
        if self._on_gpu:  # Now, so that a driver's refusal comes while there is another engine.
            self._compiled(Choice(Mapping.PAIRS, ptx.WARP), True)

    def __call__(self, shared: Any, rows: Any, columns: Any) -> Any:
        """Results have the axes [row, column, ...]."""
        on_host, on_gpu = (functools.partial(self._run, gpu) for gpu in (False, True))
        if not self._on_gpu:
            return on_host(shared, rows, columns)
        # The caller's arrays or `jit` may still put the computation on the CPU.
        return jax.lax.platform_dependent(shared, rows, columns, cuda=on_gpu, cpu=on_host)

    def scratch_bytes(self, rows: int, columns: int) -> int:
        """The working memory of a launch, beside its arguments and results."""
        choice = self._choice(self._on_gpu, rows, columns)
        groups = groups_for(choice, rows, columns)
        at_once = groups if self._on_gpu else min(groups, cpu.usable_cores())
        return at_once * group_bytes(self._survey(choice)[0], choice)

    def _choice(self, on_gpu: bool, rows: int, columns: int) -> Choice:
        return quickest(self._survey, ptx.HARDWARE if on_gpu else cpu.hardware(), rows, columns)

    def _surveyed(self, choice: Choice) -> tuple[Plan, collections.Counter[str]]:
        plan = self.plan
        if choice.mapping is Mapping.TEAM:
            try:
                plan = planned(*self._source, choice.lanes)
            except CannotFuseError:  # Its code is longer, and may be past the limit.
                return plan, collections.Counter(refused=sys.maxsize)
        elif choice.mapping is not Mapping.COLUMNS:
            plan = plan.mapped(choice.mapping)
        return plan, census(plan)

    def _compile(self, choice: Choice, on_gpu: bool) -> Compiled:
        plan = self._survey(choice)[0]
        if os.environ.get("NSBJAX_PRINT_KERNELS"):
            print(listing(plan), file=sys.stderr)
        if on_gpu:
            return CudaKernel(plan, self.device.local_hardware_id)
        # JAX traces the host's branch for a GPU too, and drops it only when it lowers.
        return (DeferredCpuKernel if self._on_gpu else CpuKernel)(plan, choice.lanes)

    def _run(self, on_gpu: bool, shared: Any, rows: Any, columns: Any) -> Any:
        choice = self._choice(on_gpu, _count(rows), _count(columns))
        compiled = self._compiled(choice, on_gpu)
        return run(compiled, choice.mapping, self._results, shared, rows, columns)


def trace(function: Callable, types: tuple[Any, Any, Any]) -> tuple[tuple[Any, list[Role]], Any]:
    """What `planned` needs, and the types of the results. Keys cross as their words."""

    def on_words(*arguments: Any) -> Any:
        results = function(*jax.tree.map(_from_words, arguments, types))
        result_types.append(jax.eval_shape(lambda: results))
        return jax.tree.map(_to_words, results)

    result_types: list[Any] = []
    jaxpr = jax.make_jaxpr(on_words)(*jax.eval_shape(lambda t: jax.tree.map(_to_words, t), types))
    roles = [role for role, tree in zip(_ROLES, types, strict=True) for _ in jax.tree.leaves(tree)]
    return (jaxpr, roles), result_types[0]


def _count(tree: Any) -> int:
    return len(jax.tree.leaves(tree)[0])


def _is_key(array: Any) -> bool:
    return jax.dtypes.issubdtype(array.dtype, jax.dtypes.prng_key)


def _to_words(array: Any) -> jax.Array:
    array = jnp.asarray(array)
    return jax.random.key_data(array) if _is_key(array) else array


def _from_words(words: jax.Array, like: Any) -> jax.Array:
    return jax.random.wrap_key_data(words, dtype=like.dtype) if _is_key(like) else words


def run(
    compiled: Compiled, mapping: Mapping, results: Any, shared: Any, rows: Any, columns: Any
) -> Any:
    down, across = _count(rows), _count(columns)
    if mapping is Mapping.ROWS:
        turned = _launched(compiled, results, (shared, rows, columns), across, down)
        return jax.tree.map(lambda leaf: leaf.swapaxes(0, 1), turned)
    if mapping is not Mapping.PAIRS:
        return _launched(compiled, results, (shared, rows, columns), down, across)
    rows = jax.tree.map(lambda leaf: jnp.repeat(leaf, across, axis=0), rows)
    columns = jax.tree.map(lambda leaf: jnp.tile(leaf, (down, *[1] * (leaf.ndim - 1))), columns)
    flat = _launched(compiled, results, (shared, rows, columns), 1, down * across)
    return jax.tree.map(lambda leaf: leaf.reshape(down, across, *leaf.shape[2:]), flat)


def _launched(
    compiled: Compiled, results: Any, arguments: tuple, row_count: int, column_count: int
) -> Any:
    from jax.experimental.buffer_callback import buffer_callback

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
            draws = jax.random.normal(jax.random.fold_in(key, t), (40,), jnp.float32)
            history = history.at[t].set(history.max() + shift) / 2 + scale * draws
            return history, history[t // 2]

        return jax.lax.scan(step, jnp.zeros(40, jnp.float32), jnp.arange(8))[1]

    def compare() -> str | None:
        arguments = np.float32(0.5), np.arange(2, dtype=np.float32), np.arange(35, dtype=np.int32)
        types = jax.tree.map(lambda a: jax.ShapeDtypeStruct((), a.dtype), arguments)
        (source, results), placed = trace(walk, types), jax.device_put(arguments, device)
        expected = jax.jit(jax.vmap(jax.vmap(walk, (None, None, 0)), (None, 0, None)))(*placed)
        for plan in planned(*source).mapped(Mapping.PAIRS), planned(*source, ptx.WARP):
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
