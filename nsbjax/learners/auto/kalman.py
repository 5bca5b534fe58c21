"""The steps of Kalman's filter, for several filters at once."""

from collections.abc import Callable
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np

from nsbjax.core.vectors import dot

TINY = 1e-30  # The least divisor. Its inverse still fits in float32.

Linear = Callable[[jax.Array], jax.Array]  # Applies a matrix along a last axis.


class Belief(NamedTuple):
    """Beliefs about independent blocks of n coefficients, with a first axis for several filters.

    Covariances are in units of the noise's variance, so no gain depends on the rewards' scale.
    """

    mean: jax.Array  # [..., blocks, n]
    cov: jax.Array  # [..., blocks, n, n]

    def part(self, index: Any) -> "Belief":
        return Belief(self.mean[index], self.cov[index])

    def repeated(self, filters: int) -> "Belief":
        return Belief(*(jnp.broadcast_to(part, (filters, *part.shape)) for part in self))

    def mapped(self, linear: Linear) -> "Belief":
        """The belief about Aθ."""
        return Belief(linear(self.mean), linear(linear(self.cov.mT).mT))

    def widened(self, cov: Any) -> "Belief":
        """The belief about θ plus a step with that covariance."""
        return Belief(self.mean, self.cov + cov)

    def pulled(self, home: Any, keep: jax.Array) -> "Belief":
        """The belief about home + keep·(θ − home), with a `keep` for each filter."""
        return Belief(self.mean + times(1 - keep, home - self.mean), times(keep**2, self.cov))

    def mended(self) -> "Belief":
        """Symmetric, and with correlations shrunk by more than rounding can have added to them."""
        shrink = np.where(np.eye(self.mean.shape[-1]), 1, short_of_one(self.cov))
        return Belief(self.mean, (self.cov + self.cov.mT) * jnp.asarray(shrink / 2, float))

    def forecast(self, x: jax.Array) -> tuple[jax.Array, jax.Array, jax.Array]:
        """The mean and variance of x·θ, and its covariance with θ."""
        link = dot(self.cov.mT, x[:, None])
        return dot(self.mean, x).sum(-1), dot(link, x).sum(-1), link

    def corrected(self, link: jax.Array, variance: jax.Array, error: Any) -> "Belief":
        """After a forecast with that `link` missed by `error`, whose `variance` has the noise's."""
        scale = jax.lax.rsqrt(variance)
        link = times(scale, link)
        return Belief(self.mean + times(scale * error, link), self.cov - outer(link, link))

    def blended(self, other: "Belief", share: jax.Array, noise: jax.Array) -> "Belief":
        """With the two moments of a mixture that has that `share` of `other`."""
        gap = other.mean - self.mean
        apart = times(jnp.sqrt(share * (1 - share) / noise), gap)
        other_cov = jnp.broadcast_to(other.cov, self.cov.shape)
        cov = times(1 - share, self.cov) + times(share, other_cov) + outer(apart, apart)
        return Belief(self.mean + times(share, gap), cov)


def mixture(groups: list[tuple[jax.Array, Belief]], noise: jax.Array) -> Belief:
    """With the two moments of all the filters in `groups`, whose weights sum to 1."""
    mean: Any = sum(times(weights, group.mean).sum(0) for weights, group in groups)
    cov: Any = 0
    for weights, group in groups:
        gap = (group.mean - mean) * jax.lax.rsqrt(noise)
        cov += times(weights, group.cov + outer(gap, gap)).sum(0)
    return Belief(mean, cov)


def joined(*groups: Belief) -> Belief:
    return Belief(*map(jnp.concatenate, zip(*groups, strict=True)))


def short_of_one(array: jax.Array) -> float:
    """By more than the rounding that builds up in `array` between two mends."""
    return 1 - 64 * float(jnp.finfo(array.dtype).eps)


def outer(u: jax.Array, v: jax.Array) -> jax.Array:
    return u[..., :, None] * v[..., None, :]


def times(numbers: Any, array: Any) -> jax.Array:
    """`array`, with each filter's part multiplied by that filter's number."""
    return jnp.expand_dims(numbers, range(jnp.ndim(numbers), array.ndim)) * array
