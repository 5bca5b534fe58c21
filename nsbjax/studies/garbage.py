"""Keeping Python's cycle collector from slowing a study."""

import contextlib
import gc
from collections.abc import Iterator

_ALLOCATIONS = 100_000


@contextlib.contextmanager
def collecting_seldom() -> Iterator[None]:
    """Imports, traces and figures make many lasting objects, and each full pass visits them all."""
    usual = gc.get_threshold()
    gc.set_threshold(usual[0] and max(usual[0], _ALLOCATIONS))  # Zero means never.
    try:
        yield
    finally:
        gc.set_threshold(*usual)
