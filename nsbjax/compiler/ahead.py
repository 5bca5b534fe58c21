"""Computes ahead what follows from a loop's clocks alone, such as a round's noise.

A hash or a logarithm is a long chain of dependent operations, which the rest of a pass would wait
for. A pass ahead, nothing waits for it, and its steps can fill the gaps between the others. The two
in series may outlast a whole pass, so a hash that feeds such a chain goes a further pass ahead.
"""

from collections.abc import Iterable

from nsbjax.compiler import analysis
from nsbjax.compiler.clocks import LEAST_WAIT, awaited, clocked, copy_of, outermost_loops
from nsbjax.compiler.ir import Block, Loop, Program, Value

_MOST_VALUES = 1500  # Among so many, the chains already overlap each other.
_MOST_HASHES = 2  # More of them overlap each other too, and would crowd the registers.


def work_ahead(program: Program) -> None:
    """Rewrite the outermost loops. The same operations are applied, so no bit changes."""
    needed = analysis.dependencies(program)
    for loop in outermost_loops(program, needed):
        waits = clocked(loop, needed)
        if len(waits) > _MOST_VALUES or not (slow := awaited(waits, needed)):
            continue
        _rotate(loop, waits, slow, program.body)
        needed = analysis.dependencies(program)
        waits = clocked(loop, needed)
        floats = [value for value in waits if value.dtype.kind == "f"]
        later = analysis.dependants({value: value.args for value in waits}, floats)
        hashing = {value: wait for value, wait in waits.items() if value not in later}
        hashes = awaited(hashing, {value: needed[value] for value in waits})
        if len(hashes) <= _MOST_HASHES and max(waits.values()) > max(hashing.values()) + LEAST_WAIT:
            _rotate(loop, hashing, hashes, program.body)
            needed = analysis.dependencies(program)


def _rotate(loop: Loop, values: Iterable[Value], moved: list[Value], outside: Block) -> None:
    """Takes the `moved` a pass ahead. `values` has, in order, all that they are made from."""

    def copies(block: Block, clocks: list[Value]) -> dict[Value, Value]:
        made = dict(zip(loop.carried, clocks, strict=True))
        for old in (value for value in values if value not in made):
            made[old] = copy_of(old, block, made)
        return made

    first, following = copies(outside, loop.initial), copies(loop.body, loop.following)
    loop.body.ahead |= set(following.values()).difference(loop.following)
    for value in moved:
        loop.carry(value, first[value], following[value])
        value.op, value.args, value.data, value.block = "parameter", (), None, loop.test
