"""A kernel's program as text. With `NSBJAX_PRINT_KERNELS=1`, each is printed when compiled."""

import itertools
from collections.abc import Iterable, Iterator
from typing import Any

from nsbjax.compiler.census import census
from nsbjax.compiler.ir import Block, Branch, Buffer, Loop, Store, Table, Value
from nsbjax.compiler.plan import Plan


def listing(plan: Plan) -> str:
    """A value named v… is a vector, and one named s… is the same in all the lanes."""
    names: dict[Any, str] = {}
    numbers = itertools.count()

    def name(node: Any) -> str:
        if isinstance(node, Value) and node.is_constant:
            return str(node.data)
        if node not in names:
            kind = {Buffer: "buffer", Table: "table"}.get(type(node))
            names[node] = f"{kind or ('v' if node in plan.varying else 's')}{next(numbers)}"
        return names[node]

    def assigned(targets: Iterable[Value], values: Iterable[Value]) -> str:
        pairs = (pair for pair in zip(targets, values, strict=True) if pair[0] in plan.needed)
        return ", ".join(f"{name(a)} = {name(b)}" for a, b in pairs if a is not b)

    def lines(block: Block, indent: str) -> Iterator[str]:
        inner = indent + "  "
        for step in plan.orders[block]:
            match step:
                case Value(op="constant" | "parameter"):
                    pass
                case Value(op="load" | "lookup"):
                    yield f"{indent}{name(step)} = {name(step.data)}[{name(step.args[0])}]"
                case Value():
                    yield f"{indent}{name(step)} = {step.op} {' '.join(map(name, step.args))}"
                case Store():
                    yield f"{indent}{name(step.buffer)}[{name(step.index)}] = {name(step.value)}"
                case Loop():
                    start = assigned(step.carried, step.initial)
                    yield f"{indent}loop ×{step.passes or '?'} from {start}"
                    yield from lines(step.test, inner)
                    yield f"{inner}while {name(step.condition)}"
                    yield from lines(step.body, inner)
                    yield f"{inner}next {assigned(step.carried, step.following)}"
                    names.update(zip(step.results, map(name, step.carried), strict=True))
                case Branch():
                    for word, (arm, values) in zip(("if", "unless"), step.arms, strict=True):
                        yield f"{indent}{word} {name(step.condition)}"
                        yield from lines(arm, inner)
                        yield f"{inner}give {assigned(step.results, values)}"

    counts = ", ".join(f"{op} {count:,}" for op, count in census(plan).most_common())
    summary = f"{plan.mapping.value}; {plan.scratch.size:,} bytes of scratch; operations: {counts}"
    return "\n".join([*lines(plan.program.body, ""), summary])
