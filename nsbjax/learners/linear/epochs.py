"""What the learners that restart at fixed intervals share."""

from typing import Any, ClassVar, Self

import jax

from nsbjax.core.actions import ActionSet
from nsbjax.core.environment import Environment
from nsbjax.core.ranges import COUNT
from nsbjax.core.settings import Scalar, setting
from nsbjax.learners.linear.base import LinearUCB
from nsbjax.learners.linear.tuning import Rule, memory_length
from nsbjax.numerics.trees import select


class Restarted(LinearUCB):
    """Forgets everything after each epoch. Its state counts the `observations` since then.

    Attributes:
        epoch: H, the number of rounds between restarts.
    """

    epoch: Scalar = setting(COUNT)

    _memory: ClassVar[str | None] = "epoch"

    @classmethod
    def _with_memory(cls, env: Environment, rule: Rule, settings: dict[str, Any]) -> dict[str, Any]:
        return settings if "epoch" in settings else settings | {"epoch": memory_length(env, rule)}

    def _remembering(self, lengths: list[int]) -> tuple[Self, dict[str, Any]]:
        return self, {"epoch": lengths}

    def update(self, state: Any, actions: ActionSet, x: jax.Array, reward: jax.Array) -> Any:
        return super().update(self._entering(state, actions), actions, x, reward)  # type: ignore[safe-super]

    def _entering(self, state: Any, actions: ActionSet) -> Any:
        # At the start of a round and not at its end, so that a final state is never blank.
        return select(state.observations >= self.epoch, self.reset(state, actions), state)
