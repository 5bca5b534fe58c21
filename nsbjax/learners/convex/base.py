"""What all the learners on a convex set share."""

from typing import Any, ClassVar

import jax
import jax.numpy as jnp

from nsbjax.core.domains import ConvexSet
from nsbjax.learners.convex.tuning import Knowledge
from nsbjax.learners.published import Hints, Published


def recentred(value: jax.Array, level: jax.Array, count: jax.Array) -> tuple[jax.Array, jax.Array]:
    """The `count`-th value less the running mean of those before it, and the next such mean."""
    surprise = value - level
    return surprise, level + jnp.maximum(0.1, 1 / count.astype(float)) * surprise


def if_own(x: jax.Array, drawn: jax.Array, spacing: Any, reward: jax.Array) -> jax.Array:
    """`reward`, or NaN unless `x` is the action that was `drawn`, among those `spacing` apart."""
    return jnp.where(jnp.all(abs(x - drawn) <= 1e-3 * spacing + 1e-6 * abs(drawn)), reward, jnp.nan)


class ConvexLearner(Published):
    """A learner that can play on a `Ball` or a `Box`. It learns only from its own actions.

    If `update` is handed an action that `act` did not just draw, the state becomes NaN, which stops
    a run. `Delayed`, `Batched` and `AskTell` bring an earlier draw back with its reward.

    A subclass's `.tuned` also takes the keywords `interval`, `segments`, `variation`,
    `path_length`, `known`, `strongly_convex` and `lipschitz`, which say what is known of the
    problem.
    """

    name: ClassVar[str]  # As its paper writes it.
    _hints: ClassVar[type[Hints]] = Knowledge
    _second: ClassVar[tuple[str, ...]] = ("centred",)

    def check_problem(self, actions: Any, horizon: int) -> None:
        self._require_actions(actions, ConvexSet, "a Ball or a Box")
