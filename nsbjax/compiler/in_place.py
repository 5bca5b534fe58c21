"""Puts a temporary array in the buffer of one that it is made from, or of one that it becomes.

A large state is usually updated in several steps. In one buffer they need half the cache, and the
copy at the end of the round disappears. No operation on a number changes.
"""

import collections
import itertools
import math
from typing import NamedTuple

from nsbjax.compiler import analysis
from nsbjax.compiler.ir import Block, Buffer, Fill, Load, Program, Store

_SMALLEST = 128  # A smaller buffer stays in the cache anyway.


class _Life(NamedTuple):
    """The statements of a block, first and last, between which a buffer's contents matter."""

    buffer: Buffer
    first: float
    last: float
    fill: Fill | None  # What writes them.


class _Access(NamedTuple):
    statement: Load | Store
    block: Block
    place: int  # Of the outer block's statement that holds it.


def work_in_place(program: Program) -> None:
    blocks = [b for each, _ in analysis.statements(program.body) for b in analysis.blocks_of(each)]
    blocks = [b for b in blocks if any(x.size >= _SMALLEST for f in b.fills for x in f.buffers)]
    if blocks:
        needed = analysis.dependencies(program)
        # What all lanes share must stay apart from what they do not.
        kinds = [analysis.dependants(needed, [origin]) for origin in (program.row, program.column)]
        for block in reversed(blocks):
            _Merger(block, needed, kinds).run()


class _Merger:
    def __init__(self, block: Block, needed: analysis.Graph, kinds: list[set]) -> None:
        self._block, self._kinds = block, kinds
        self._accesses: dict[Buffer, list[_Access]] = collections.defaultdict(list)
        for place, outer in enumerate(block.statements):
            for each, within in analysis.statements(Block(0, None, [outer])):
                if not isinstance(each, Load | Store) or each.buffer.size < _SMALLEST:
                    continue
                if (each.result if isinstance(each, Load) else each.buffer) in needed:
                    inner = within[-1][0] if within else block
                    self._accesses[each.buffer].append(_Access(each, inner, place))

    def run(self) -> None:
        lives = {buffer: self._lives(buffer) for buffer in self._accesses}
        hosts = {buffer: buffer for buffer in lives}
        for fill in self._block.fills:
            for made, source in itertools.product(fill.buffers, list(hosts)):
                if made in hosts and self._loads(source, fill):
                    # A temporary moves. One from outside must stay where it is.
                    host, guest = sorted((hosts[source], hosts[made]), key=lambda b: b.scope.depth)
                    if self._may_share(host, guest) and self._fit(lives[host], lives[guest]):
                        lives[host] += lives.pop(guest)
                        hosts |= {each: host for each in hosts if hosts[each] is guest}
        for buffer, host in hosts.items():
            if buffer is not host:
                self._move(buffer, host)
        for buffer in hosts:
            self._drop_copies(buffer)

    def _lives(self, buffer: Buffer) -> list[_Life]:
        accesses, is_local = self._accesses[buffer], buffer.scope is self._block
        fills = [fill for fill in self._block.fills if buffer in fill.buffers]
        lives = []
        for fill, following in itertools.pairwise([None, *fills, None]):
            first, end = fill.places.start if fill else -math.inf, math.inf
            places = [a.place for a in accesses if a.place >= first]
            if following:  # Its loads are still of these contents.
                places = [place for place in places if place < following.places.start]
                places += [load.place for load in self._loads(buffer, following)]
            if is_local and not places:
                continue
            if is_local:
                first = min(places) if fill is None else first
            if is_local or following:
                end = max(places, default=first)
            lives.append(_Life(buffer, first, end, fill))
        return lives

    def _loads(self, buffer: Buffer, fill: Fill) -> list[_Access]:
        found = self._accesses[buffer]
        return [a for a in found if a.place in fill.places and isinstance(a.statement, Load)]

    def _may_share(self, host: Buffer, guest: Buffer) -> bool:
        alike = (host.dtype, host.form) == (guest.dtype, guest.form) and host.dtype.kind == "f"
        alike &= all((host in kind) == (guest in kind) for kind in self._kinds)
        return alike and guest is not host and guest.scope is self._block

    def _fit(self, some: list[_Life], others: list[_Life]) -> bool:
        pairs = itertools.product(some, others)
        return all(self._precedes(a, b) or self._precedes(b, a) for a, b in pairs)

    def _precedes(self, old: _Life, new: _Life) -> bool:
        """Whether `old` ends first, or as `new` is written, each element just after it is read."""
        if old.last < new.first:
            return True
        if new.fill is None or old.first >= new.first or old.last not in new.fill.places:
            return False
        stores = {
            (a.block, a.statement.index): a.statement
            for a in self._accesses[new.buffer]
            if a.place in new.fill.places and isinstance(a.statement, Store)
        }
        return all(
            isinstance(a.statement, Load)
            and (store := stores.get((a.block, a.statement.index))) is not None
            and a.block.statements.index(a.statement) < a.block.statements.index(store)
            for a in self._accesses[old.buffer]
            if a.place in new.fill.places
        )

    def _move(self, guest: Buffer, host: Buffer) -> None:
        host.line_ends |= guest.line_ends
        for access in self._accesses[guest]:
            access.statement.buffer = host
            if isinstance(access.statement, Load):
                access.statement.result.data = host

    def _drop_copies(self, buffer: Buffer) -> None:
        """Those of it to itself. A fill's loop writes no element between its load and its store."""
        filling = {place for fill in self._block.fills for place in fill.places}
        for store, block, place in self._accesses[buffer]:
            if isinstance(store, Store) and place in filling and block is not self._block:
                value = store.value
                if (
                    value.data is store.buffer
                    and value.args[0] is store.index
                    and value.block is block
                ):
                    block.statements.remove(store)
