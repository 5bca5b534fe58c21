"""Coordinates for the arms in which neither the features' units nor their basis matter.

A frame is a matrix W that maps the arms into the unit ball, and nearly fills it. The filters see
(1, Wx), whose 1 takes up any offset of the rewards. `BlockArms` have that for each arm, with the
context as x, so one-hot arms have a single coefficient each.
"""

from typing import Any

import jax
import jax.numpy as jnp

from nsbjax.core.actions import Arms
from nsbjax.core.block_arms import BlockArms
from nsbjax.core.domains import Ball
from nsbjax.core.vectors import dot, inner_products, squared_norm
from nsbjax.learners.auto.kalman import Belief
from nsbjax.numerics.trees import change_if

_UNSEEN = 1e4  # W magnifies a direction so much until an arm has it. More would show rounding.
_SLACK = 1.5  # Each change of W disturbs what was learnt, so an arm may stick out by this much.


def first_frame(actions: Arms | Ball) -> jax.Array:
    """Fitted to the arms on offer, by taking in the one that sticks out farthest, 2d times."""
    rows = _rows(actions)
    if not rows.size:
        return jnp.zeros((0, 0))

    def take_in_farthest(_: int, frame: jax.Array) -> jax.Array:
        z = inner_products(rows, frame)
        return _taking_in(frame, z[jnp.argmax(squared_norm(z))])[0]

    scale = abs(rows).max(axis=0)
    frame = jnp.diag(_UNSEEN / jnp.where(scale > 0, scale, 1))
    return jax.lax.fori_loop(0, 2 * len(scale), take_in_farthest, frame)


def placed(frame: jax.Array, actions: Arms | Ball, x: jax.Array) -> tuple[jax.Array, jax.Array]:
    """The frame, widened if the action `x` sticks out, and that action's features [blocks, n]."""
    arm: Any = 0
    if isinstance(actions, BlockArms):
        arm, x = actions.parts_of(x)
    if not frame.size:
        return frame, _in_block(actions, arm, jnp.ones(1))
    z = dot(frame, x)
    frame, z = change_if(squared_norm(z) > _SLACK, lambda pair: _taking_in(*pair), (frame, z))
    return frame, _in_block(actions, arm, jnp.append(1, z))


def features_of(frame: jax.Array, actions: Arms | Ball, arm: jax.Array) -> jax.Array:
    """Those of the arm with that number, [blocks, n]. A ball's arms are its axes."""
    if isinstance(actions, BlockArms):
        return _in_block(actions, arm, _lifted(frame, _rows(actions))[0])
    return _lifted(frame, _rows(actions)[arm][None])


def forecasts(frame: jax.Array, actions: Arms | Ball, belief: Belief) -> tuple[Any, Any]:
    """The mean and the variance of each arm's score, [K]."""
    z = _lifted(frame, _rows(actions))
    if isinstance(actions, BlockArms):
        return dot(belief.mean, z[0]), dot(dot(belief.cov, z[0]), z[0])
    return dot(z, belief.mean[0]), dot(inner_products(z, belief.cov[0]), z)


def checksum(actions: Arms | Ball) -> jax.Array:
    """It changes with the arms on offer, where they share their coefficients."""
    shares = isinstance(actions, Arms) and not isinstance(actions, BlockArms)
    return _rows(actions).sum() if shares else jnp.zeros(())


def block_count(actions: Arms | Ball) -> int:
    return actions.count if isinstance(actions, BlockArms) else 1


def _rows(actions: Arms | Ball) -> jax.Array:
    if isinstance(actions, Ball):
        return actions.radius * jnp.eye(actions.dim)
    if isinstance(actions, BlockArms):
        return jnp.zeros((1, 0)) if actions.context is None else actions.shared[None]
    rows = jnp.asarray(actions.features, float)
    return rows if actions.mask is None else jnp.where(actions.mask[:, None], rows, 0)


def _taking_in(frame: jax.Array, z: jax.Array) -> tuple[jax.Array, jax.Array]:
    """W and z = Wx, once W is shrunk along z alone until that is no longer than 1."""
    size = jnp.maximum(squared_norm(z), 1)
    shrink = jax.lax.rsqrt(size)
    return frame - jnp.outer((1 - shrink) / size * z, dot(frame.T, z)), shrink * z


def _lifted(frame: jax.Array, rows: jax.Array) -> jax.Array:
    ones = jnp.ones((len(rows), 1))
    return jnp.hstack([ones, inner_products(rows, frame)]) if frame.size else ones


def _in_block(actions: Arms | Ball, arm: Any, features: jax.Array) -> jax.Array:
    return jnp.where(jnp.arange(block_count(actions))[:, None] == arm, features, 0)
