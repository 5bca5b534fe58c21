"""Keeping Python's cycle collector from slowing a study."""

import contextlib
import gc
from collections.abc import Iterator

_ALLOCATIONS = 100_000


@contextlib.contextmanager
def collecting_seldom() -> Iterator[None]:
    """Imports, traces and figures make many lasting objects, and each full pass visits them all."""
    usual = gc.get_threshold()
    if not 0 < usual[0] < _ALLOCATIONS:  # It is off, or another thread's study will restore it.
        yield
        return
    gc.set_threshold(_ALLOCATIONS)
    try:
        yield
    finally:
        gc.set_threshold(*usual)
