"""A pytree of arrays as one vector of 32-bit words.

Calling compiled code costs microseconds for each array that goes in or comes out, which is more
than a bandit's round. So everything crosses in one.
"""

import dataclasses
import itertools
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np

from nsbjax.core.precision import is_float, is_key


@dataclasses.dataclass(frozen=True)
class Packing:
    """Where each leaf of a pytree lies in the vector."""

    structure: Any
    types: tuple[jax.ShapeDtypeStruct, ...]
    carriers: tuple[jax.ShapeDtypeStruct, ...]  # Those of the leaves once they are `carried`.

    @classmethod
    def of(cls, tree: Any) -> "Packing":
        leaves, structure = jax.tree.flatten(tree)
        types = tuple(jax.ShapeDtypeStruct(leaf.shape, leaf.dtype) for leaf in leaves)
        return cls(structure, types, jax.eval_shape(carried, types))

    @property
    def size(self) -> int:
        return sum(map(_word_count, self.carriers))

    def views(self, words: Any) -> Any:
        """The pytree as it is `carried`. Of NumPy's `words`, its arrays share the memory."""
        ends = itertools.accumulate(map(_word_count, self.carriers))
        return self.structure.unflatten(
            words[end - _word_count(like) : end].view(like.dtype).reshape(like.shape)
            for end, like in zip(ends, self.carriers, strict=True)
        )

    def unpack(self, words: jax.Array) -> Any:
        return jax.tree.map(restored, self.views(words), self.structure.unflatten(self.types))

    def pack(self, tree: Any) -> jax.Array:
        leaves = list(map(_as_type, self.structure.flatten_up_to(tree), self.types))
        return jnp.concatenate([leaf.ravel().view(np.uint32) for leaf in carried(leaves)])


def carried(tree: Any) -> Any:
    """Each array in a dtype of whole words that holds it exactly."""

    def widened(leaf: Any) -> Any:
        leaf = jax.random.key_data(leaf) if is_key(leaf) else leaf
        return leaf if leaf.dtype.itemsize >= 4 else leaf.astype("f4" if is_float(leaf) else "i4")

    return jax.tree.map(widened, tree)


def restored(view: Any, like: jax.ShapeDtypeStruct) -> Any:
    """A copy of an array that was `carried`, in its own dtype again."""
    if is_key(like):
        return jax.random.wrap_key_data(jnp.array(view), dtype=like.dtype)
    return view.astype(like.dtype)


def _as_type(leaf: Any, like: jax.ShapeDtypeStruct) -> jax.Array:
    if (leaf := jnp.asarray(leaf)).shape != like.shape or is_float(leaf) != is_float(like):
        got, wanted = (f"{each.dtype}{list(each.shape)}" for each in (leaf, like))
        raise ValueError(f"a state's shapes and dtypes must never change; got {got} for {wanted}")
    return jnp.asarray(leaf, like.dtype)


def _word_count(carrier: jax.ShapeDtypeStruct) -> int:
    return carrier.size * carrier.dtype.itemsize // 4
