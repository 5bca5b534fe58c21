"""A level that all the arms share, and that rises and falls within tens of rounds, like weather.

It says nothing of which arm is best. But the bank could only explain it by a quick drift of θ,
which would make it forget their ranking. So its forecast is added to each filter's.
"""

from typing import NamedTuple

import jax
import jax.numpy as jnp

from nsbjax.learners.auto.likelihoods import Miss

_HEIGHT = 1.1  # The doubt about the level, in noises. With much less, the bank follows it first.
_EBB = 0.04  # The share of it that is gone a round later. What lasts much longer is left to θ.
_WILDEST = 2.0  # An error counts as at most so many deviations, or each jump would be a tide.
_FORGETTING = 5e-4  # The trust is judged on the last 2,000 rounds or so.
_SCEPTIC = 3.0  # Added to `power`, so that the first few rounds cannot win trust.


class Tide(NamedTuple):
    """A running mean of the bank's errors, trusted as far as it has foretold the next one."""

    level: jax.Array  # In deviations of the noise.
    agreement: jax.Array  # The sum of level·error,
    power: jax.Array  # and that of level², each over the error's variance.

    @classmethod
    def calm(cls) -> "Tide":
        return cls(jnp.zeros(()), jnp.zeros(()), jnp.zeros(()))

    @property
    def trust(self) -> jax.Array:
        """The slope of the errors on the level. Above 1, a lasting error would feed on itself."""
        return (self.agreement / (self.power + _SCEPTIC)).clip(0, 1)

    def forecast(self, noise: jax.Array) -> jax.Array:
        return self.trust * self.level * jnp.sqrt(noise)

    def after(self, miss: Miss, added: jax.Array, noise: jax.Array) -> "Tide":
        """`miss` is that of the bank's forecast, once so much was `added` to it for the tide."""
        tamed = miss.error * jax.lax.rsqrt(jnp.maximum(miss.surprise / _WILDEST**2, 1))
        error = (tamed + added) * jax.lax.rsqrt(noise)
        gain = _HEIGHT / (_HEIGHT + miss.variance)
        return Tide(
            (1 - _EBB) * (self.level + gain * (error - self.level)),
            (1 - _FORGETTING) * self.agreement + self.level * error / miss.variance,
            (1 - _FORGETTING) * self.power + self.level**2 / miss.variance,
        )
