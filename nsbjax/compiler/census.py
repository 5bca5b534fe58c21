"""Counts the operations that a kernel carries out."""

import collections
import math

from nsbjax.compiler.ir import Block, Branch, Loop, Store, Value
from nsbjax.compiler.plan import Plan

_SELDOM = 4  # One round in so many is a guess at how often some lane takes a longer arm.
_FREE = {"constant", "parameter", "rounded", "bitcast"}


def census(plan: Plan) -> collections.Counter[str]:
    """For one group of lanes, by kind, with "uniform" for all that they share.

    A branch counts as its shorter arm, unless it is a team's last elements. Where each lane
    chooses for itself, some of the longer arm's gathers and scatters count too, since all wait.
    A loop within a triangle counts as its middle row, and any other of unknown length as one pass.
    """

    def access(kind: str, index: Value, is_vector: bool) -> str:
        if index in plan.varying and plan.strides.get(index) != 1:
            return {"load": "gather", "store": "scatter"}[kind]
        return kind if is_vector else "uniform"

    middles: dict[Value, float] = {}

    def middle(index: Value) -> float:
        base, offset = index.position
        return middles.get(base, 0) + offset if base is not None else offset

    def usual_passes(loop: Loop) -> int:
        if not (loop.over_array and (steps := loop.count)):
            return loop.passes or 1
        first, end = middle(steps.first), middle(steps.limit)
        middles[steps.counter] = (first + end - steps.step) / 2
        return max(math.ceil((end - first) / steps.step), 1)

    def count(block: Block) -> collections.Counter[str]:
        total: collections.Counter[str] = collections.Counter()
        for step in plan.orders[block]:
            match step:
                case Value(op="load" | "lookup"):
                    total[access("load", step.args[0], step in plan.varying)] += 1
                case Value() if step.op not in _FREE:
                    is_vector = step in plan.varying and step not in plan.strides
                    total[step.op if is_vector else "uniform"] += 1
                case Store():
                    is_vector = step.buffer in plan.varying or step.index in plan.varying
                    total[access("store", step.index, is_vector)] += 1
                case Branch():
                    arms = (count(arm) for arm, _ in step.arms)
                    shorter, longer = sorted(arms, key=collections.Counter.total)
                    diverges = step.condition in plan.varying
                    total += longer if diverges and plan.program.team else shorter
                    if diverges and not plan.program.team:
                        total.update({op: longer[op] // _SELDOM for op in ("gather", "scatter")})
                case Loop():
                    passes = usual_passes(step)
                    for op, number in (count(step.test) + count(step.body)).items():
                        total[op] += number * passes
        return total

    return count(plan.program.body)
