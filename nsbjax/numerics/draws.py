"""Random draws and keys. The draws are in `core`, since the action sets make them too."""

import jax
import numpy as np

from nsbjax.core.draws import categorical, normal, uniform, unit_vectors

__all__ = ["categorical", "key_apart", "normal", "uniform", "unit_vectors"]


def key_apart(key: jax.Array, stream: int = 0) -> jax.Array:
    """A key unrelated to `key`'s own draws and splits, so that `key` can be used as it is.

    Splitting would cost a hash for each user, where this costs one only if it is needed.
    """
    return jax.random.fold_in(key, np.uint32(2**32 - 1 - stream))
