"""Where work that is too small for a GPU should go."""

from typing import Any

import jax


def host_device() -> Any:
    """JAX's CPU, or its default device if it has no CPU backend, as with `JAX_PLATFORMS=cuda`."""
    try:
        return jax.local_devices(backend="cpu")[0]
    except RuntimeError:
        return jax.local_devices()[0]
