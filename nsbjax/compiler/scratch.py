"""Lays out a lane's scratch memory. Buffers that are never alive together share their bytes."""

import itertools
from typing import NamedTuple

from nsbjax.compiler.analysis import blocks_of
from nsbjax.compiler.ir import Block, Buffer, Program, Store, Tape, Value
from nsbjax.compiler.schedule import Schedule


class Scratch(NamedTuple):
    """In bytes for each lane, but for the tapes, which are a thread's."""

    offsets: dict[Buffer, int]
    size: int
    tapes: dict[Tape, int]
    tape_size: int


def lay_out(program: Program, orders: Schedule) -> Scratch:
    offsets, size = {}, 0
    # Only equal buffers share: GPU threads drift apart, so each must keep to its own bytes.
    slots: dict[tuple[int, int], dict[int, int]] = {}  # For each offset, when it is next free.
    lifetimes = _lifetimes(program, orders)
    for buffer, (first, last) in sorted(lifetimes.items(), key=lambda item: item[1]):
        if buffer not in program.outputs:
            busy_until = slots.setdefault((buffer.dtype.itemsize, buffer.size), {})
            offset = next((offset for offset, end in busy_until.items() if end < first), None)
            if offset is None:
                padded, unit = buffer.size + program.team, 64 if program.team else 8
                offset, size = size, size + -(-padded * buffer.dtype.itemsize // unit) * unit
            offsets[buffer], busy_until[offset] = offset, last
    steps = itertools.chain.from_iterable(orders.values())
    tapes = [step.data for step in steps if isinstance(step, Value) and step.op == "record"]
    starts = [0, *itertools.accumulate(tape.size * tape.dtype.itemsize for tape in tapes)]
    return Scratch(offsets, size, dict(zip(tapes, starts, strict=False)), starts[-1])


def _lifetimes(program: Program, orders: Schedule) -> dict[Buffer, tuple[int, int]]:
    """From the first to the last step of a buffer's scope that touches it, loops and all."""
    clock = itertools.count()
    lifetimes: dict[Buffer, tuple[int, int]] = {}

    def visit(block: Block) -> list[Buffer]:
        outer: dict[Buffer, None] = {}
        for step in orders[block]:
            start = next(clock)
            if isinstance(step, Value):
                touched = [step.data] if step.op == "load" else []
            elif isinstance(step, Store):
                touched = [step.buffer]
            else:
                touched = [buffer for inner in blocks_of(step) for buffer in visit(inner)]
            end = next(clock)
            for buffer in touched:
                if buffer.scope is block:
                    lifetimes[buffer] = lifetimes.get(buffer, (start,))[0], end
                else:
                    outer[buffer] = None
        return list(outer)

    escaped = visit(program.body)
    assert not escaped, "a buffer is used outside its scope"
    return lifetimes
