"""The compiler's passes in order, and their result: a program with what a target needs to know."""

import dataclasses
import enum
from collections.abc import Sequence
from typing import Any, NamedTuple

from nsbjax.compiler import analysis
from nsbjax.compiler.ahead import work_ahead
from nsbjax.compiler.bulk import work_in_bulk
from nsbjax.compiler.in_place import work_in_place
from nsbjax.compiler.ir import Program, Value
from nsbjax.compiler.lowering import Role, lower
from nsbjax.compiler.packing import pack_strips
from nsbjax.compiler.schedule import Schedule, schedule
from nsbjax.compiler.scratch import Scratch, lay_out
from nsbjax.compiler.storage import Storage


class Mapping(enum.Enum):
    """What the lanes of a vector, or the threads of a warp, are. All give a call the same bits."""

    COLUMNS = "lanes are columns of one row"
    ROWS = "lanes are rows of one column"
    PAIRS = "lanes are any calls"
    TEAM = "lanes share one call"


class Plan(NamedTuple):
    program: Program
    mapping: Mapping
    needed: analysis.Graph
    varying: set[analysis.Node]
    strides: dict[Value, int]
    orders: Schedule
    scratch: Scratch

    def mapped(self, mapping: Mapping) -> "Plan":
        """A plan for `COLUMNS`, in another mapping that gives each lane a call."""
        program = self.program
        if mapping is Mapping.ROWS:
            program = dataclasses.replace(program, row=program.column, column=program.row)
        origins = [program.column, *([program.row] if mapping is Mapping.PAIRS else [])]
        varying = analysis.between_calls(program, self.needed, *origins)
        return self._replace(program=program, mapping=mapping, varying=varying)


def planned(
    jaxpr: Any, roles: Sequence[Role], team: int = 0, storage: Storage = Storage.DENSE
) -> Plan:
    """With a `team` of so many lanes for each call, or else with a lane for each column."""
    program = lower(jaxpr, roles, team, storage)
    work_in_place(program)
    pack_strips(program)
    work_in_bulk(program)
    work_ahead(program)
    needed = analysis.dependencies(program)
    if team:
        mapping, varying = Mapping.TEAM, analysis.within_team(needed, program.lane)
    else:
        mapping = Mapping.COLUMNS
        varying = analysis.between_calls(program, needed, program.column)
    strides = analysis.strides(varying, program.lane)
    orders = schedule(program, needed, varying)
    scratch = lay_out(program, orders)
    return Plan(program, mapping, needed, varying, strides, orders, scratch)
