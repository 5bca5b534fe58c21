"""The draw that Exp3 and its descendants share."""

import math
from typing import Any

import jax
import jax.numpy as jnp

from nsbjax.core import chosen_rows
from nsbjax.core.actions import Arms
from nsbjax.core.chosen_rows import Chosen
from nsbjax.core.draws import uniform
from nsbjax.core.settings import Scalar
from nsbjax.learners.armed.roster import Roster

_FEW_ARMS = 24


def offered_count(arms: Arms) -> Any:
    return arms.count if arms.mask is None else jnp.sum(arms.mask, dtype=float)


def exp3_draw(
    key: jax.Array, roster: Roster, arms: Arms, weights: jax.Array, exploration: Scalar
) -> tuple[jax.Array, jax.Array, jax.Array]:
    """The action, its arm and that arm's w/W, drawn from p = (1 − γ)·w/W + γ/K.

    Under a mask, W and K are those of the arms on offer.
    """
    weights, marks = arms.on_offer(weights, 0), arms.offered.astype(float)
    size = 1 if arms.count <= _FEW_ARMS else math.isqrt(arms.count)
    blocks, marks = (
        jnp.pad(v, (0, -arms.count % size)).reshape(-1, size) for v in (weights, marks)
    )
    sums = blocks.sum(axis=1)
    scale, each = roster.vouching(arms, 1 / sums.sum()), exploration / offered_count(arms)

    def passed(weights: jax.Array, counts: jax.Array, level: jax.Array) -> tuple[Any, Any]:
        """The place at which the running sum of p passes `level`, and the rest of that level."""
        chances = (1 - exploration) * scale * weights + each * counts
        below = jnp.cumsum(chances[:-1]) <= level
        return below.sum(dtype=jnp.int32), level - jnp.where(below, chances[:-1], 0).sum()

    arm, rest = passed(sums, marks.sum(axis=1), uniform(key))
    if size > 1:  # A running sum over all the arms would take far longer than these two.
        arm = jnp.minimum(arm * size + passed(blocks[arm], marks[arm], rest)[0], arms.count - 1)
    if arms.mask is not None:  # The rounding of a running sum can leave a masked arm a sliver.
        arm = jnp.where(jnp.asarray(arms.mask)[arm], arm, jnp.argmax(weights).astype(jnp.int32))
    return arms._action_of(Chosen(arm, jnp.isnan(scale))), arm, scale * weights[arm]


def is_drawn(arms: Arms, x: jax.Array, arm: jax.Array) -> jax.Array:
    """Whether `x` is that arm: importance weights hold only for the learner's own draws."""
    if (chosen := chosen_rows.look_up(x, arms._table)) is not None:
        return chosen.row == arm
    return jnp.allclose(x, arms.row(arm))
