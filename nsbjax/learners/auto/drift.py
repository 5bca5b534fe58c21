"""How AutoLinear expects its coefficients to move. Variances are in units of the noise's."""

import jax
import jax.numpy as jnp
import numpy as np

from nsbjax.core.vectors import squared_norm
from nsbjax.learners.auto.bank import Bank, Motion
from nsbjax.learners.auto.kalman import TINY, Belief, outer

# Across the action played, where no reward would reveal it, drift is taken as faster by the spread,
# up to this factor. So it explores most where the noise is low, and a few looks tell much.
# A trend's is the larger: a steady turn can go far unseen, while a walk's wide doubts seldom pay.
_TREND_SIDEWAYS, _WALK_SIDEWAYS = 60.0, 9.0
# In spreads, how far θ wanders unwatched. A lone arm returns to the crowd much sooner.
_REACH, _ONE_HOT_REACH = 60.0, 1.8
_LEAST_SPREAD = 0.25  # Arms that look alike so far may still drift apart.
# The rewards' range recalls how far apart the arms once were, though all those played may now be
# alike. So the spread is at least a share of its square, less the deviations that noise explains.
_RECALL, _ONE_HOT_RECALL, _NOISE_RANGE = 0.33, 0.1, 7.0
_LEFT = 0.5  # The share of θ that a jump is expected to leave.
_JUMP = 2.0  # A jump's variance in spreads,
_LEAST_JUMP = 1.2  # and its least in noises. A smaller one looks like drift.
_DOUBT_LEFT = 0.95  # A jump shrinks old deviations, or they would pile up where no arm points.


def moving(n: int) -> np.ndarray:
    """The identity on the coefficients that move. c stays, unless it is all that an arm has."""
    return np.diag(np.arange(n) >= min(n - 1, 1)).astype(float)


def motion(bank: Bank, z: jax.Array, width: jax.Array) -> Motion:
    """In a round with the features `z`, [blocks, n], after rewards whose range has that `width`."""
    n, mean = z.shape[-1], bank.belief.mean
    home = jnp.zeros_like(mean).at[:, 0].set(mean[:, 0].mean())  # There, all arms are average.
    spread = squared_norm(mean - home).mean() / bank.noise  # About the variance between the arms.
    unexplained = (width * jax.lax.rsqrt(bank.noise) - _NOISE_RANGE).clip(0)
    spread = jnp.maximum(spread, (_RECALL if n > 1 else _ONE_HOT_RECALL) * unexplained**2)

    free = moving(n)
    along = z * np.diag(free)
    across = free - outer(along, along) / (squared_norm(along).sum() + TINY)
    push, step = (
        free + most * spread / (most + spread) * across
        for most in (_TREND_SIDEWAYS, _WALK_SIDEWAYS)
    )
    reach = (_REACH if n > 1 else _ONE_HOT_REACH) * (spread + _LEAST_SPREAD) / np.trace(free)

    left = jnp.where(np.diag(free), _DOUBT_LEFT, 1)
    jumped = Belief(home + _LEFT * (mean - home), outer(left, left) * bank.belief.cov)
    jump = jnp.maximum(_JUMP * spread, _LEAST_JUMP) / np.trace(free) * free
    return Motion(push, step, home, reach, jumped.widened(jump))
