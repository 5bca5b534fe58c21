"""What the learners with a sliding window share."""

from typing import Any, ClassVar, Self

import numpy as np

from nsbjax.core.environment import Environment
from nsbjax.core.ranges import COUNT, is_traced
from nsbjax.core.settings import Scalar, Sweep, setting, values_of
from nsbjax.learners.linear.base import LinearUCB
from nsbjax.learners.linear.capacity import capacity_for, with_room
from nsbjax.learners.linear.tuning import Rule, memory_length


class Windowed(LinearUCB):
    """Remembers the last w observations.

    Attributes:
        window: w.
        capacity: the longest window that the buffer holds; by default, `window`. Give it when
            `window` is traced. A traced window above it makes the regret NaN.
    """

    window: Scalar = setting(COUNT)
    capacity: int = setting(COUNT, static=True, default=None)

    _memory: ClassVar[str | None] = "window"

    def __post_init__(self) -> None:
        self.capacity = capacity_for(self, "window")

    def check(self) -> None:
        super().check()
        windows = values_of(self.window)
        if not is_traced(windows) and np.max(windows) > self.capacity:
            raise ValueError(
                f"{type(self).__name__}: window must be at most the capacity, {self.capacity}; "
                f"got {np.max(windows)}"
            )

    def swept(self, name: str, sweep: Sweep) -> Self:
        swept = super().swept(name, sweep)
        return with_room(swept, name) if name == "window" else swept

    @classmethod
    def _with_memory(cls, env: Environment, rule: Rule, settings: dict[str, Any]) -> dict[str, Any]:
        return settings if "window" in settings else settings | {"window": memory_length(env, rule)}

    def _remembering(self, lengths: list[int]) -> tuple[Self, dict[str, Any]]:
        return self._with(window=1, capacity=1), {"window": lengths}
