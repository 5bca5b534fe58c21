"""Lets a row's number travel with its action, although the action is a plain array.

While a round is traced, `Arms.argmax` notes the number here. Whoever is then handed that very array
can look it up, and for any other array `Arms.row_of` searches the rows.
"""

import contextlib
import contextvars
from collections.abc import Iterator
from typing import Any

import jax

_notes: contextvars.ContextVar[list[Any] | None] = contextvars.ContextVar("rows", default=None)


@contextlib.contextmanager
def within_round() -> Iterator[None]:
    token = _notes.set([])
    try:
        yield
    finally:
        _notes.reset(token)


def note(x: jax.Array, table: Any, row: jax.Array) -> None:
    if (notes := _notes.get()) is not None:
        notes.append((x, table, row))


def look_up(x: jax.Array, table: Any) -> jax.Array | None:
    return next((row for y, of, row in _notes.get() or () if y is x and of is table), None)
