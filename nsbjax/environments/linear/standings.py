"""What an episode remembers of fixed arms, so that it need not score them all in every round."""

from typing import Any, NamedTuple

import jax
import jax.numpy as jnp

from nsbjax.core.actions import Arms
from nsbjax.core.domains import Ball
from nsbjax.core.vectors import dot, largest, squared_norm

_ROUNDINGS = 3
_LEAST_TABULATED_DIM = 4  # Below it, a score is as cheap as a look-up.


class Standings(NamedTuple):
    """For a path that jumps: what holds for as long as θ stays in one piece."""

    piece: jax.Array
    best: jax.Array  # The best xᵀθ on offer,
    rounding: jax.Array  # and by how much it may differ if it is computed again.
    scores: jax.Array | None  # Each arm's, where a look-up is cheaper.

    @classmethod
    def of(cls, actions: Any, theta: jax.Array, piece: jax.Array) -> "Standings":
        if not isinstance(actions, Arms):
            return cls(piece, best_score(actions, theta), jnp.zeros(()), None)
        scores = actions.scores(theta)
        offered = actions.on_offer(scores, -jnp.inf)
        rounding = rounding_of(actions, actions.row(jnp.argmax(offered)), theta)
        is_tabulated = type(actions) is Arms and actions.dim >= _LEAST_TABULATED_DIM
        return cls(piece, largest(offered), rounding, scores if is_tabulated else None)


class Leader(NamedTuple):
    """For a path that glides: the best arm at `anchor`, and how far from there it stays the best.

    An arm y that is behind x by g cannot overtake it until θ has moved by g/‖x − y‖.
    """

    row: jax.Array
    anchor: jax.Array
    squared_reach: jax.Array

    @classmethod
    def unknown(cls, theta: jax.Array) -> "Leader":
        return cls(jnp.zeros_like(theta), jnp.zeros_like(theta), jnp.zeros(()))

    @classmethod
    def of(cls, arms: Arms, theta: jax.Array) -> "Leader":
        theta = jax.lax.stop_gradient(theta)
        scores = arms.scores(theta)
        row = arms.row(jnp.argmax(~(scores < largest(scores))))
        leads, squares = jnp.maximum(dot(row, theta) - scores, 0), arms.squared_distances(row)
        nearness = jnp.where(squares > 0, squares / leads**2, 0)  # A twin never overtakes it.
        return cls(row, theta, 1 / largest(nearness))

    def best(self, arms: Arms, theta: jax.Array) -> jax.Array:
        """The best xᵀθ, for any θ."""
        holds, score = squared_norm(theta - self.anchor) < self.squared_reach, dot(self.row, theta)
        return jax.lax.cond(holds, lambda: score, lambda: best_score(arms, theta))


def rounding_of(actions: Any, x: jax.Array, theta: jax.Array) -> jax.Array:
    """By how much an arm's score may differ between two places where it is computed."""
    if not isinstance(actions, Arms):
        return jnp.zeros(())
    size = actions.score_size(x, theta)
    return _ROUNDINGS * jnp.finfo(size.dtype).eps * size


def best_score(actions: Any, theta: jax.Array) -> jax.Array:
    if isinstance(actions, Ball):
        return actions.radius * jnp.sqrt(squared_norm(theta))
    return largest(actions.on_offer(actions.scores(theta), -jnp.inf))
