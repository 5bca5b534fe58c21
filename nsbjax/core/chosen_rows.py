"""Lets a row's number travel with its action, although the action is a plain array.

While a round is traced, `Arms.argmax` notes the number here. Whoever is then handed that very array
can look it up, and for any other array `Arms.row_of` searches the rows.
"""

import contextlib
import contextvars
from collections.abc import Iterator
from typing import Any, NamedTuple

import jax


class Chosen(NamedTuple):
    row: jax.Array
    spoilt: jax.Array  # Whether a score was NaN, so that the action is too.


_notes: contextvars.ContextVar[list[Any] | None] = contextvars.ContextVar("rows", default=None)


@contextlib.contextmanager
def within_round() -> Iterator[None]:
    token = _notes.set([])
    try:
        yield
    finally:
        _notes.reset(token)


def note(x: jax.Array, table: Any, chosen: Chosen) -> None:
    if (notes := _notes.get()) is not None:
        notes.append((x, table, chosen))


def look_up(x: jax.Array, table: Any) -> Chosen | None:
    return next((found for y, of, found in _notes.get() or () if y is x and of is table), None)
