"""Which mapping should finish a launch soonest. It changes only the speed."""

import collections
import math
from collections.abc import Callable
from typing import NamedTuple

from nsbjax.compiler.ir import Loop
from nsbjax.compiler.plan import Mapping, Plan
from nsbjax.compiler.storage import Storage

_BRIEF = 4e7  # So many operations take about 10 ms, which is not worth a second lowering.
_UNIFORM = 0.6  # Of a vector operation's time: scalars have pipes of their own.
_SLOW = {"div": 7, "sqrt": 10}
_SLOWEST_MEMORY = 6
_MUCH_GATHERING = 9  # It then takes a quarter of a team's time, which is worth another lowering.
_INNER_CACHE, _PAST_INNER_CACHE = 0.2, 1.3  # Its share of the cache, and the cost of leaving it.


class Hardware(NamedTuple):
    widths: tuple[int, ...]  # The numbers of lanes that a group may have, the best first.
    groups_at_once: int
    cache_bytes: float  # For one group.
    is_simd: bool  # Or else lanes are threads, which repeat uniform work and gather at no cost.


class Choice(NamedTuple):
    mapping: Mapping
    lanes: int
    storage: Storage = Storage.DENSE


Survey = Callable[[Choice], tuple[Plan, collections.Counter[str]]]
"""A plan and its census."""


def groups_for(choice: Choice, rows: int, columns: int) -> int:
    lanes = choice.lanes
    return {
        Mapping.COLUMNS: rows * math.ceil(columns / lanes),
        Mapping.ROWS: columns * math.ceil(rows / lanes),
        Mapping.PAIRS: math.ceil(rows * columns / lanes),
        Mapping.TEAM: rows * columns,
    }[choice.mapping]


def group_bytes(plan: Plan, choice: Choice) -> int:
    return plan.scratch.size * (1 if choice.mapping is Mapping.TEAM else choice.lanes)


def quickest(survey: Survey, hardware: Hardware, rows: int, columns: int) -> Choice:
    def time(choice: Choice) -> float:
        plan, counts = survey(choice)
        weights: dict[str, float] = dict(_SLOW)
        if hardware.is_simd:
            weights |= dict.fromkeys(["gather", "scatter"], 3 * choice.lanes) | {
                "uniform": _UNIFORM
            }
        work = sum(weights.get(op, 1) * count for op, count in counts.items())
        if choice.lanes > widest:  # Each operation is then several, on too few registers.
            shared = _UNIFORM * counts["uniform"]
            work = shared + (work - shared) * 1.5 * choice.lanes / widest
        spill = group_bytes(plan, choice) / hardware.cache_bytes
        slowing = min(max(spill, _PAST_INNER_CACHE), _SLOWEST_MEMORY) if spill > _INNER_CACHE else 1
        waves = math.ceil(groups_for(choice, rows, columns) / hardware.groups_at_once)
        return waves * work * slowing

    widest = hardware.widths[0]
    usual = Choice(Mapping.COLUMNS if hardware.is_simd else Mapping.PAIRS, widest)
    plan, counts = survey(usual)
    spill = group_bytes(plan, usual) / hardware.cache_bytes
    is_cramped = spill > 1
    open_ended = any(
        isinstance(step, Loop) and step.passes is None for step in plan.orders[plan.program.body]
    )
    is_long = open_ended or counts.total() * groups_for(usual, rows, columns) > _BRIEF
    mappings = [usual.mapping]
    if rows > 1 and hardware.is_simd:
        mappings += [Mapping.PAIRS, Mapping.ROWS] if is_long else [Mapping.PAIRS]
    choices = [Choice(m, n) for n in hardware.widths[: None if is_cramped else 1] for m in mappings]
    if Mapping.ROWS in mappings:  # A column's own work is then done once for yet more rows.
        choices.append(Choice(Mapping.ROWS, 4 * widest))
    has_idle_lanes = rows * columns <= 0.75 * widest * hardware.groups_at_once
    if is_cramped or (is_long and (has_idle_lanes or spill > _INNER_CACHE)):
        choices.append(team := Choice(Mapping.TEAM, widest, Storage.PADDED))
        counts = survey(team)[1]
        if _MUCH_GATHERING * widest * (counts["gather"] + counts["scatter"]) > counts.total():
            choices.append(team._replace(storage=Storage.BY_COLUMNS))
    return min(choices, key=time) if len(choices) > 1 else usual
