"""Computes one pass ahead what follows from a loop's clocks alone, such as a round's noise.

A hash or a logarithm is a long chain of dependent operations, which the rest of a pass would wait
for. A pass ahead, nothing waits for it, and its steps can fill the gaps between the others.
"""

from nsbjax.compiler import analysis
from nsbjax.compiler.clocks import LEAST_WAIT, clocked, copy_of, outermost_loops
from nsbjax.compiler.ir import Block, Loop, Program, Value

_MOST_VALUES = 1500  # Among so many, the chains already overlap each other.


def work_ahead(program: Program) -> None:
    """Rewrite the outermost loops. The same operations are applied, so no bit changes."""
    needed = analysis.dependencies(program)
    for loop in outermost_loops(program, needed):
        _rotate(loop, needed, program.body)


def _rotate(loop: Loop, needed: analysis.Graph, outside: Block) -> None:
    waits = clocked(loop, needed)
    sources = (sources for node, sources in needed.items() if node not in waits)
    read = {source for each in sources for source in each}
    awaited = [value for value in waits if value in read and waits[value] > LEAST_WAIT]
    if not awaited or len(waits) > _MOST_VALUES:
        return

    def copies(block: Block, clocks: list[Value]) -> dict[Value, Value]:
        made = dict(zip(loop.carried, clocks, strict=True))
        for old in (value for value in waits if value not in made):
            made[old] = copy_of(old, block, made)
        return made

    first, following = copies(outside, loop.initial), copies(loop.body, loop.following)
    loop.body.ahead = set(following.values()).difference(loop.following)
    for value in awaited:
        loop.carry(value, first[value], following[value])
        value.op, value.args, value.data, value.block = "parameter", (), None, loop.test
