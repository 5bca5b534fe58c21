"""From the numbers that the user gave to those that JAX computes with."""

from collections.abc import Hashable
from typing import Any

import equinox as eqx
import jax
import jax.numpy as jnp
import numpy as np


def in_working_precision(tree: Any) -> Any:
    """Every number as an array of the dtype that JAX will compute with."""

    def convert(path: Any, leaf: Any) -> Any:
        if isinstance(leaf, jax.Array):
            return jnp.asarray(leaf, leaf.dtype) if jax.typeof(leaf).weak_type else leaf
        name = jax.tree_util.keystr(path).removeprefix(".")
        if not is_number(leaf):
            if not isinstance(leaf, Hashable):
                raise ValueError(
                    f"{name} must hold numbers, or something hashable such as a tuple or a frozen "
                    f"dataclass, since it selects the compiled code; got a {type(leaf).__name__}"
                )
            return leaf
        exact = np.asarray(leaf)
        dtype = jax.dtypes.canonicalize_dtype(exact.dtype if exact.dtype != object else int)
        if dtype.kind in "iu" and exact.size:
            limits = np.iinfo(dtype)
            if exact.min() < limits.min or exact.max() > limits.max:
                raise ValueError(f"{name} must fit in {dtype}, up to {limits.max:,}; got {leaf}")
        with np.errstate(over="ignore"):
            return exact.astype(dtype, copy=False)

    return jax.tree.map_with_path(convert, tree)


def is_number(leaf: Any) -> bool:
    return eqx.is_array_like(leaf) and not isinstance(leaf, bool)


def is_key(array: Any) -> bool:
    return jax.dtypes.issubdtype(array.dtype, jax.dtypes.prng_key)


def is_float(array: Any) -> bool:
    return jnp.issubdtype(array.dtype, jnp.floating)
