"""Gives buffers new contents that are formulas of their old contents, with few copies."""

import math

from nsbjax.compiler.analysis import statements
from nsbjax.compiler.arrays import Array, Index, Stored, Unrolled, cost_of
from nsbjax.compiler.builder import Builder
from nsbjax.compiler.forms import Planner
from nsbjax.compiler.ir import I64, Load
from nsbjax.compiler.loops import for_each, indices_within, long_shape
from nsbjax.compiler.partial_arrays import StoredDraft

Writes = dict[StoredDraft, Array]


def overwrite(planner: Planner, writes: Writes) -> None:
    """As if all at once. Arrays with the same long axes share a loop, and so their common work."""
    pending = {home: array for home, array in writes.items() if not isinstance(array, Unrolled)}
    while pending:
        groups: dict[tuple, Writes] = {}
        for home, array in pending.items():
            groups.setdefault(long_shape(array.shape), {})[home] = array
        for group in groups.values():
            buffers = {home.buffer for home in group}
            blocking = [h for h in pending if h not in group and pending[h].sources & buffers]
            blocking += [h for h in group if _reads_elsewhere(planner.builder, group[h], group)]
            if not blocking:
                _write_together(planner.builder, group)
                pending = {home: array for home, array in pending.items() if home not in group}
                break
        else:
            pending[blocking[0]] = planner.copy(pending[blocking[0]])
    for home, array in writes.items():
        if isinstance(array, Unrolled):
            home.paste(array)


def _write_together(builder: Builder, group: Writes) -> None:
    def visit(positions: list[Index]) -> None:
        updates = [
            (home, index, array.at(index))
            for position in positions
            for home, array in group.items()
            for index in indices_within(builder, array.shape, position)
        ]
        for home, index, value in updates:
            home.put(index, value)

    largest = max(group.values(), key=lambda array: array.size)
    shape = long_shape(largest.shape)
    with builder.filling([home.buffer for home in group]):
        for_each(builder, shape, visit, cost_of(group.values()) * largest.size / math.prod(shape))


def _reads_elsewhere(builder: Builder, array: Array, group: Writes) -> bool:
    """Rehearse a step of the group's loop: does `array` read what another step overwrites?"""
    homes = {home.buffer for home in group}
    if not array.sources & homes:
        return False
    with builder.nested(hoist=False) as rehearsal, builder.glancing(at_few=True):
        position = tuple(builder.parameter(I64) for _ in long_shape(array.shape))
        for index in indices_within(builder, array.shape, position):
            array.at(index)
        own = {
            (home.buffer, home.position(index))
            for home, new in group.items()
            for index in indices_within(builder, new.shape, position)
        }
    loads = [s for s, _ in statements(rehearsal) if isinstance(s, Load) and s.buffer in homes]
    return any((load.buffer, load.index) not in own for load in loads)


def homes_for(planner: Planner, arrays: dict[int, Array]) -> dict[int, StoredDraft]:
    # Those that read more buffers come first, since the others may be about to overwrite them.
    order = sorted(arrays, key=lambda i: (planner.owns(arrays[i]), -len(arrays[i].sources)))
    return {i: _home_for(planner, arrays[i]) for i in order}


def _home_for(planner: Planner, array: Array) -> StoredDraft:
    """As `Planner.claim`, but a formula takes the place of a buffer that it merely updates."""
    builder = planner.builder
    for old in _stored_operands(array):
        if (old.shape, old.dtype) == (array.shape, array.dtype) and planner.may_overwrite(old):
            home = StoredDraft(old, planner.equation)
            if not _reads_elsewhere(builder, array, {home: array}):
                _write_together(builder, {home: array})
                return planner.claim(home.finished())
    return planner.claim(array)


def _stored_operands(array: Array) -> list[Stored]:
    """Of a sum's first term, as in `old + change`."""
    return [x for x in getattr(array, "operands", ())[:1] if isinstance(x, Stored)]
