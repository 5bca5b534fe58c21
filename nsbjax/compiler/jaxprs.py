"""Questions about JAX's own objects."""

from typing import Any

import jax


def opened(jaxpr: Any) -> Any:
    """JAX's releases differ in whether a jaxpr comes wrapped with its constants."""
    return getattr(jaxpr, "jaxpr", jaxpr)


def is_key_type(dtype: Any) -> bool:
    return jax.dtypes.issubdtype(dtype, jax.dtypes.prng_key)
