"""Work on other threads. LLVM, XLA and kernels release the GIL, so Python carries on meanwhile."""

import contextlib
import functools
import sys
from collections.abc import Iterator, Sequence
from concurrent.futures import Executor, ThreadPoolExecutor, as_completed
from typing import Any, TypeVar

import jax

_Item = TypeVar("_Item")
_SWITCH_SECONDS = 3e-4  # A kernel's threads wait so long for the GIL after each share of work.


@contextlib.contextmanager
def other_threads(count: int) -> Iterator[Executor | None]:
    """None inside a context such as `jax.enable_x64`, which another thread would not be in.

    On leaving, tasks that have not begun are dropped. The rest are awaited, so keep each brief.
    """
    _lower_once()
    pool, usual = ThreadPoolExecutor(count), sys.getswitchinterval()
    sys.setswitchinterval(min(usual, _SWITCH_SECONDS))
    try:
        yield pool if pool.submit(lambda: jax.config.values).result() == jax.config.values else None
    finally:
        sys.setswitchinterval(usual)
        pool.shutdown(cancel_futures=True)


@functools.cache
def _lower_once() -> None:
    """JAX's first lowering imports a dialect. If a race breaks that, no later try succeeds."""
    jax.jit(lambda: 0).lower()


def interleaved(streams: Sequence[Iterator[_Item]], at_once: int) -> Iterator[_Item]:
    """The items of all `streams`, as they come. A stream waits until its last item was used."""
    with other_threads(at_once) as pool:
        if pool is None or len(streams) < 2:
            for stream in streams:
                yield from stream
            return
        waiting, ended = list(reversed(streams)), object()
        running: dict[Any, Iterator[_Item]] = {}
        while waiting or running:
            while waiting and len(running) < at_once:
                stream = waiting.pop()
                running[pool.submit(next, stream, ended)] = stream
            done = next(as_completed(running))
            stream = running.pop(done)
            if (item := done.result()) is not ended:
                yield item
                waiting.append(stream)
