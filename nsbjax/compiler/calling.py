"""Between JAX's pytrees and a kernel's flat buffers: tracing a function, and calling its code."""

from collections.abc import Callable
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np

from nsbjax.compiler.cuda import CudaKernel
from nsbjax.compiler.jaxprs import is_key_type
from nsbjax.compiler.lowering import Role
from nsbjax.compiler.plan import Mapping
from nsbjax.compiler.threads import CpuKernel, DeferredCpuKernel

_ROLES: tuple[Role, ...] = ("shared", "row", "column")

Compiled = CpuKernel | DeferredCpuKernel | CudaKernel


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


def count_of(tree: Any) -> int:
    """The number of rows or columns."""
    return len(jax.tree.leaves(tree)[0])


def _to_words(array: Any) -> jax.Array:
    array = jnp.asarray(array)
    return jax.random.key_data(array) if is_key_type(array.dtype) else array


def _from_words(words: jax.Array, like: Any) -> jax.Array:
    return jax.random.wrap_key_data(words, dtype=like.dtype) if is_key_type(like.dtype) else words


def run(
    compiled: Compiled, mapping: Mapping, results: Any, shared: Any, rows: Any, columns: Any
) -> Any:
    down, across = count_of(rows), count_of(columns)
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
