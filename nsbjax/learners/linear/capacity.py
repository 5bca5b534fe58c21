"""Sizing a buffer, whose shape is static, for a memory whose length is a number like any other."""

from typing import Any

import numpy as np

from nsbjax.core.defaults import DerivedCount, is_given
from nsbjax.core.ranges import COUNT, is_traced, require
from nsbjax.core.settings import is_known, values_of


def capacity_for(learner: Any, memory: str) -> int:
    """The capacity that `learner` was given, or else enough for its setting `memory`."""
    owner, length, capacity = type(learner).__name__, getattr(learner, memory), learner.capacity
    if capacity is None and is_traced(length):
        raise ValueError(f"{owner}: a traced {memory} needs a capacity, its largest value")
    if is_given(capacity) or not is_known(length):
        return capacity
    require(f"{owner}: {memory}", length, COUNT)
    return DerivedCount(max(int(length), capacity or 1))


def with_room(learner: Any, memory: str) -> Any:
    """With the capacity raised to every known value of the setting `memory`."""
    lengths = values_of(getattr(learner, memory))
    if is_traced(lengths):
        return learner
    return learner._with(capacity=max(learner.capacity, int(np.max(lengths))))
