"""How AutoLinear expects its coefficients to move. Variances are in units of the noise's."""

import jax
import jax.numpy as jnp
import numpy as np

from nsbjax.core.vectors import squared_norm
from nsbjax.learners.auto.bank import Bank, Hypotheses, Motion
from nsbjax.learners.auto.kalman import TINY, Belief, outer

_HYPOTHESES = Hypotheses(
    trends=(850.0, 300.0, 110.0, 40.0, 14.0),  # A trend does well only near the right memory,
    walks=(1e5, 24.0),  # and a walk over a far wider range.
    friction=0.17,  # With less, an unplayed arm is expected to keep its speed for too long.
    lives=(2.5, 15.0, 110.0),  # The last is long, since small jumps show slowly.
    hazard=0.45,  # Below 1, since the quick walk also catches small jumps.
    least_noise=5e-4,  # Bonuses are in proportion to the noise, and exact rewards need some too.
)
# A quicker filter would soon know nothing of the one-hot arms that are not played.
_ONE_HOT_HYPOTHESES = _HYPOTHESES._replace(
    trends=(1000.0, 290.0, 120.0, 45.0), walks=(1e5, 45.0), friction=0.23
)

# Across the action played, where no reward would reveal it, drift is taken as faster by this share
# of the spread. So it explores most where the noise is low, and a few looks tell much.
_SIDEWAYS = 0.45
# A trend's limit is the larger: a steady turn can go far unseen, but a walk's doubts seldom pay.
_TREND_SIDEWAYS, _WALK_SIDEWAYS = 55.0, 7.5
# In spreads, how far θ wanders unwatched. A lone arm returns to the crowd much sooner,
_REACH, _ONE_HOT_REACH = 30.0, 0.9
_HOPE = 1.7  # and to so many deviations above its mean, or one last seen falling would be given up.
_LEAST_SPREAD = 0.5  # Arms that look alike so far may still drift apart.
# The rewards' range recalls how far apart the arms once were, though all those played may now be
# alike. So the spread is at least a share of its square, less the deviations that noise explains.
_RECALL, _ONE_HOT_RECALL, _NOISE_RANGE = 0.3, 0.14, 7.0
_LEFT = 0.27  # The share of θ that a jump is expected to leave.
_JUMP = 1.2  # A jump's variance in spreads,
_LEAST_JUMP = 0.8  # and its least in noises. A smaller one looks like drift.
_DOUBT_LEFT = 0.95  # A jump shrinks old deviations, or they would pile up where no arm points.


def hypotheses(n: int) -> Hypotheses:
    """For blocks of `n` coefficients."""
    return _HYPOTHESES if n > 1 else _ONE_HOT_HYPOTHESES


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
    faster = _SIDEWAYS * spread
    push, step = (
        free + most * faster / (most + faster) * across
        for most in (_TREND_SIDEWAYS, _WALK_SIDEWAYS)
    )

    left = jnp.where(np.diag(free), _DOUBT_LEFT, 1)
    jumped = Belief(home + _LEFT * (mean - home), outer(left, left) * bank.belief.cov)
    jumped = jumped.widened(jnp.maximum(_JUMP * spread, _LEAST_JUMP) / np.trace(free) * free)

    room = (spread + _LEAST_SPREAD) / np.trace(free)
    if n > 1:
        return Motion(push, step, home, _REACH * room, jumped)
    # An unplayed arm drifts faster, but no farther.
    reach = _ONE_HOT_REACH * room / push[:, 0, 0]
    return Motion(push, step, home + _HOPE * jnp.sqrt(spread * bank.noise), reach, jumped)
