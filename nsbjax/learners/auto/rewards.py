"""What the rewards so far say about their own range and kind."""

from typing import NamedTuple

import jax
import jax.numpy as jnp

_SETTLED = 8  # With fewer rewards, the second extremes may lie close together by chance.
_LARGEST = 1e15  # Until then, a wild reward is cut to this, whose square float32 can hold.


class RewardRange(NamedTuple):
    """It runs from the second lowest reward to the second highest, so one wild one has no say."""

    rounds: jax.Array
    lowest: jax.Array
    low: jax.Array
    high: jax.Array
    highest: jax.Array
    is_varied: jax.Array  # Whether it has held more than two values.

    @classmethod
    def empty(cls) -> "RewardRange":
        far = jnp.asarray(jnp.inf, float)
        return cls(jnp.int32(0), far, far, -far, -far, jnp.bool(False))

    def with_reward(self, reward: jax.Array) -> "RewardRange":
        """It never shrinks, so it grows only by tamed rewards, or two wild ones would ruin it."""
        reward = self.tamed(reward)
        low = jnp.minimum(self.low, jnp.maximum(self.lowest, reward))
        high = jnp.maximum(self.high, jnp.minimum(self.highest, reward))
        grew = (self.low < self.high) & ((low < self.low) | (high > self.high))
        return RewardRange(
            self.rounds + 1,
            jnp.minimum(self.lowest, reward),
            low,
            high,
            jnp.maximum(self.highest, reward),
            self.is_varied | grew | ((low < reward) & (reward < high)),
        )

    @property
    def is_known(self) -> jax.Array:
        return (self.rounds >= _SETTLED) & (self.low < self.high)

    @property
    def has_two_values(self) -> jax.Array:
        return self.is_known & ~self.is_varied

    @property
    def width(self) -> jax.Array:
        """Until it is known, that of all the rewards."""
        everything = self.highest - self.lowest
        return jnp.where(self.is_known, self.high - self.low, jnp.minimum(everything, _LARGEST))

    def first_logit(self, reward: jax.Array) -> jax.Array:
        """The higher value's log odds, in the round whose `reward` shows that there are two values.

        If that took longer than the range takes to settle, `reward` is the rarer value's second.
        """
        odds_against = jnp.where(self.rounds > _SETTLED, self.rounds / 2 - 1, 1)
        return jnp.where(reward > self.low, -1, 1) * jnp.log(odds_against)

    def tamed(self, reward: jax.Array) -> jax.Array:
        """No farther outside than the range is wide. If that recurs, the range grows to hold it."""
        inside = jnp.clip(reward, self.low - self.width, self.high + self.width)
        return jnp.where(self.is_known, inside, jnp.clip(reward, -_LARGEST, _LARGEST))
