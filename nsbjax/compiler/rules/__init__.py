"""The table of primitives: for each, how to make its results from its operands.

A rule names every parameter that it understands. If JAX adds one, the call fails and the function
is not fused, so an upgrade can cost speed but not correctness.
"""

from nsbjax.compiler.rules import (
    control,
    decompositions,
    elementwise,
    indexing,
    linalg,
    random,
    reductions,
    shapes,
    sorting,
)

RULES = (
    control.RULES
    | decompositions.RULES
    | elementwise.RULES
    | indexing.RULES
    | linalg.RULES
    | random.RULES
    | reductions.RULES
    | shapes.RULES
    | sorting.RULES
)
