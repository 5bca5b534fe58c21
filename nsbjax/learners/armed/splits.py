"""The generalised likelihood ratio (GLR) test for a change in one arm's mean, in O(log T) memory.

An arm with n rewards is split after s of them, for the two largest positive multiples s < n of each
power of 2. The full test tries every s, so this one cannot raise more false alarms.
"""

import math
from typing import NamedTuple

import jax
import jax.numpy as jnp
import numpy as np

from nsbjax.core.settings import Scalar
from nsbjax.numerics.trees import entry, with_entry

_ROUNDINGS = 8  # An excess within so many last places of its sum is never evidence.


class Splits(NamedTuple):
    """Of one arm's n rewards. Where `tails` is n or more, there is no such split."""

    plays: jax.Array  # n
    mean: jax.Array
    tails: jax.Array  # n − s
    excesses: jax.Array  # The sum after the split, less (n − s) times the mean of all.

    def gaussian_alarm(self, std: Scalar, horizon: int) -> jax.Array:
        """Whether s(n − s)/n·(the gap between the two means)²/(2σ²) passes the threshold."""
        return self._exceeds(2 * std**2 * self._threshold(horizon))

    def bernoulli_alarm(self, horizon: int) -> jax.Array:
        """Whether s·kl(first mean, mean) + (n − s)·kl(second mean, mean) does."""
        eps, threshold = jnp.finfo(self.mean.dtype).eps, self._threshold(horizon)
        mean = jnp.clip(self.mean, eps**2, 1 - eps)

        def term(expected: jax.Array, excess: jax.Array) -> jax.Array:
            return (expected + excess) * jnp.log1p(jnp.maximum(excess / expected, eps - 1))

        def divergence(size: jax.Array, excess: jax.Array) -> jax.Array:
            """size·kl(mean + excess/size, mean), in a form that does not cancel."""
            return term(size * mean, excess) + term(size * (1 - mean), -excess)

        def test() -> jax.Array:
            heads = jnp.maximum(self.plays - self.tails, 1).astype(float)
            ratios = divergence(heads, -self.excesses) + divergence(1.0 * self.tails, self.excesses)
            return jnp.any((self.tails < self.plays) & (ratios > threshold))

        # kl is at most χ², which needs no logarithms and seldom comes near the threshold.
        return jax.lax.cond(
            self._exceeds(mean * (1 - mean) * threshold), test, lambda: jnp.bool(False)
        )

    def _exceeds(self, level: jax.Array) -> jax.Array:
        """Whether excess²·n/(s(n − s)) is above `level` at some split."""
        tails, heads = self.tails.astype(float), (self.plays - self.tails).astype(float)
        rounding = _ROUNDINGS * jnp.finfo(tails.dtype).eps * abs(self.mean) * tails
        sizes = jnp.maximum(abs(self.excesses) - rounding, 0)
        return jnp.any((heads > 0) & (sizes**2 > level / self.plays * heads * tails))

    def _threshold(self, horizon: int) -> jax.Array:
        """ln(n^(3/2)/δ), for δ = 1/√T."""
        return 1.5 * jnp.log(self.plays.astype(float)) + 0.5 * math.log(horizon)


class BlockSums(NamedTuple):
    """For each arm and each k, the sum of its last whole block of 2ᵏ rewards.

    The binary digits of an arm's count say which blocks make up its history. So a count of 0 clears
    it, and the sums are pairwise ones, which stay accurate in float32.
    """

    sums: jax.Array  # [K, levels]

    @classmethod
    def blank(cls, arms: int, horizon: int) -> "BlockSums":
        return cls(jnp.zeros((arms, horizon.bit_length())))

    def add(self, arm: jax.Array, before: jax.Array, reward: Scalar) -> tuple["BlockSums", Splits]:
        """With one more reward of `arm`, which had so many `before`."""
        blocks, count = entry(self.sums, arm), before + 1
        lengths = 2 ** np.arange(len(blocks), dtype=np.int32)
        running = [jnp.asarray(reward, float)]  # The sums since the last multiple of each length.
        for length, block in zip(lengths, blocks, strict=True):
            running.append(running[-1] + jnp.where(before & length != 0, block, 0))
        since, mean = jnp.stack(running[:-1]), running[-1] / count

        # Each length's nearer split is the newest reward alone, or a shorter length's farther one.
        tails = jnp.append(1, (before & (lengths - 1)) + lengths + 1)
        excesses = jnp.append(running[0], since + blocks) - tails * mean
        blocks = jnp.where(count & (lengths - 1) == 0, since, blocks)
        return BlockSums(with_entry(self.sums, arm, blocks)), Splits(count, mean, tails, excesses)
