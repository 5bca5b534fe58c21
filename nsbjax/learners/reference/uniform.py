"""Uniformly random play."""

from typing import Any

import jax
import jax.numpy as jnp

from nsbjax.core.actions import Arms
from nsbjax.core.domains import Ball, Box
from nsbjax.learners.published import Published
from nsbjax.numerics.draws import categorical, uniform, unit_vectors


class UniformRandom(Published):
    """Plays a uniformly drawn arm on offer, or a uniformly drawn point of a ball or a box.

    >>> import nsbjax as nsb
    >>> run = nsb.simulate(nsb.UniformRandom(), nsb.scenarios.stationary(100), seeds=3)
    >>> run.regret.shape
    (3, 100)
    """

    def init(self, actions: Any) -> tuple[()]:
        return ()

    def act(self, key: jax.Array, state: Any, actions: Arms | Ball | Box) -> tuple[jax.Array, Any]:
        if isinstance(actions, Arms):
            weights = actions.on_offer(jnp.ones(actions.count), 0)
            return actions.row(categorical(key, weights)), state
        if isinstance(actions, Ball):
            # Dropping two coordinates of a uniform point on a sphere leaves one in a ball.
            return actions.radius * unit_vectors(key, (actions.dim + 2,))[: actions.dim], state
        return actions.low + (actions.high - actions.low) * uniform(key, (actions.dim,)), state

    def update(self, state: Any, actions: Any, x: jax.Array, reward: jax.Array) -> Any:
        return state
