"""Uniformly random play."""

from typing import Any

import jax

from nsbjax.core.actions import ActionSet
from nsbjax.core.errors import must
from nsbjax.learners.published import Published


class UniformRandom(Published):
    """Plays a uniformly drawn arm on offer, or a uniformly drawn point of a ball or a box.

    On an action set of your own, it plays what that set's `sample(key)` returns.

    >>> import nsbjax as nsb
    >>> run = nsb.simulate(nsb.UniformRandom(), nsb.scenarios.stationary(100), seeds=3)
    >>> run.regret.shape
    (3, 100)
    """

    def check_problem(self, actions: Any, horizon: int) -> None:
        if type(actions).sample is ActionSet.sample:
            demand = f"have a method sample(key), which {type(actions).__name__} lacks"
            raise must("actions", demand, owner=self.label)

    def init(self, actions: Any) -> tuple[()]:
        return ()

    def act(self, key: jax.Array, state: Any, actions: ActionSet) -> tuple[jax.Array, Any]:
        return actions.sample(key), state

    def update(self, state: Any, actions: Any, x: jax.Array, reward: jax.Array) -> Any:
        return state
