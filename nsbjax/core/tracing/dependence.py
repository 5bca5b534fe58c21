"""Which of a function's results depend on which arguments, judged from its code."""

from collections.abc import Callable
from typing import Any

import jax
import jax.numpy as jnp


def reached(function: Callable, arguments: tuple[Any, ...], sources: tuple[Any, ...]) -> Any:
    """For each array that `function` returns, whether it depends on a marked argument.

    `sources` has a boolean for each leaf of `arguments`, or for a whole subtree. `vmap` knows the
    answer, through loops and branches too, since those are the results that it has to batch.

    >>> reached(lambda a, b: (a + 1, b, a * b), (1.0, 2.0), (True, False))
    (True, False, True)
    """
    leaves, structure = jax.tree.flatten(arguments)
    marks = jax.tree.leaves(jax.tree.broadcast(sources, arguments))
    found = []

    @jax.custom_batching.custom_vmap
    def probe(results: Any) -> Any:
        return results

    @probe.def_vmap
    def note_batched(size: int, batched: Any, results: Any) -> Any:
        found.append(batched[0])
        return results, batched[0]

    def probed(*leaves: Any) -> Any:
        return probe(function(*jax.tree.unflatten(structure, leaves)))

    def mapped(*leaves: Any) -> Any:
        stacked = [jnp.stack([x, x]) if mark else x for x, mark in zip(leaves, marks, strict=True)]
        return jax.vmap(probed, [0 if mark else None for mark in marks], axis_size=2)(*stacked)

    results = jax.eval_shape(mapped, *leaves)
    return found[-1] if found else jax.tree.map(lambda _: False, results)
