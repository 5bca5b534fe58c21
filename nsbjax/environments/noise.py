"""How a reward is drawn about its mean."""

import abc
import math
from typing import Any, ClassVar

import jax
import jax.numpy as jnp
import numpy as np

from nsbjax.core import sweeps
from nsbjax.core.declared import Declared
from nsbjax.core.draws import normal, uniform
from nsbjax.core.ranges import FINITE, Range, is_traced
from nsbjax.core.settings import Scalar, Settings, setting
from nsbjax.core.sweeps import is_known, values_of

__all__ = ["Bernoulli", "Bounded", "Gaussian", "Noise", "Poisson", "StudentT"]

_DEGREES = Range("a finite number above 2", lambda v: (v > 2) & (v < math.inf))
_MAX_RATE = 1e9  # Counts are int32.
_ROUNDING = 1e-5  # How far past its range a mean may round.


class Noise(Settings):
    """A family of distributions with a given mean."""

    sets_own_std: ClassVar[bool] = False
    """Whether the mean sets the spread, so that `noise_std` has no say."""

    bounded: ClassVar[bool] = True
    """False if the rewards can lie anywhere, which K-armed learners cannot take."""

    @abc.abstractmethod
    def draw(self, key: jax.Array, mean: jax.Array, std: Scalar) -> jax.Array:
        """One reward. `std` is the environment's `noise_std`."""

    def own_std(self, env: Any) -> float:
        """If it sets its own, the largest standard deviation that it can have in `env`."""
        raise NotImplementedError

    def check_means(self, least: float, greatest: float) -> None:
        """Raise ValueError unless it can have every mean in that range."""


class Gaussian(Noise):
    """Normal, with standard deviation `noise_std`."""

    bounded: ClassVar[bool] = False

    def draw(self, key: jax.Array, mean: jax.Array, std: Scalar) -> jax.Array:
        return mean + std * normal(key)


class Bounded(Noise):
    """Uniform within √3·`noise_std` of the mean, which makes it `noise_std`-sub-Gaussian."""

    def draw(self, key: jax.Array, mean: jax.Array, std: Scalar) -> jax.Array:
        return mean + std * math.sqrt(3) * (2 * uniform(key) - 1)


class StudentT(Noise):
    """Student's t with `df` degrees of freedom, scaled to the standard deviation `noise_std`.

    Its tails are not sub-Gaussian, so no learner's confidence radius holds under it.

    Attributes:
        df: the degrees of freedom, above 2. The fewer there are, the heavier the tails.
    """

    df: Scalar = setting(_DEGREES, default=3.0)

    bounded: ClassVar[bool] = False

    def draw(self, key: jax.Array, mean: jax.Array, std: Scalar) -> jax.Array:
        # One coordinate of a bivariate t, in polar form: there is no rejection loop.
        u, v = uniform(key, (2,))
        distance = jnp.sqrt((self.df - 2) * jnp.expm1(-2 / self.df * jnp.log1p(-u)))
        return mean + std * distance * jnp.cos(2 * math.pi * v)


class Bernoulli(Noise):
    """A reward of `low` or `high`. A mean outside them stops the run.

    For losses of 0 or 1, whose rewards are their negatives, use `Bernoulli(low=-1, high=0)`.

    Attributes:
        low, high: the two values that a reward can take.
    """

    low: Scalar = setting(FINITE, default=0.0)
    high: Scalar = setting(FINITE, default=1.0)

    sets_own_std: ClassVar[bool] = True

    def check_means(self, least: float, greatest: float) -> None:
        if not is_traced(self):
            low, high = sweeps.greatest(self.low), sweeps.least(self.high)
            _require_means("Bernoulli", least, greatest, low, high, "logistic")

    def check(self) -> None:
        self._require_below("low", "high")

    def draw(self, key: jax.Array, mean: jax.Array, std: Scalar) -> jax.Array:
        chance = (mean - self.low) / (self.high - self.low)
        reward = jnp.where(uniform(key) < chance, self.high, self.low)
        return jnp.where(abs(chance - 0.5) <= 0.5 + _ROUNDING, reward, jnp.nan)

    def own_std(self, env: Any) -> float:
        return float(np.max(values_of(self.high)) - np.min(values_of(self.low))) / 2


class Poisson(Noise):
    """A reward that is a count. A negative mean stops the run. Its tails are not sub-Gaussian."""

    sets_own_std: ClassVar[bool] = True
    bounded: ClassVar[bool] = False

    def check_means(self, least: float, greatest: float) -> None:
        _require_means("Poisson", least, greatest, 0, _MAX_RATE, "poisson")

    def draw(self, key: jax.Array, mean: jax.Array, std: Scalar) -> jax.Array:
        rate = jax.lax.stop_gradient(jnp.maximum(mean, 0).astype(jnp.float32))
        count = jax.random.poisson(key, rate, dtype=jnp.int32).astype(float)
        return jnp.where((mean >= -_ROUNDING) & (mean <= _MAX_RATE), count, jnp.nan)

    def own_std(self, env: Any) -> float:
        if not is_known(env):
            raise ValueError(
                "Poisson noise sets noise_std from the means, so the environment must be made of "
                "known values, outside jit and without a grid inside it"
            )
        return math.sqrt(Declared(env).reward_bound)


_OF_LINK: dict[str, type[Noise]] = {"logistic": Bernoulli, "probit": Bernoulli, "poisson": Poisson}


def noise_of(link: Any) -> Noise:
    """The noise that goes with a link: clicks, counts, or else Gaussian."""
    return _OF_LINK.get(link, Gaussian)() if isinstance(link, str) else Gaussian()


def _require_means(
    noise: str, least: float, greatest: float, low: float, high: float, link: str
) -> None:
    if not low - _ROUNDING <= least <= greatest <= high + _ROUNDING:
        raise ValueError(
            f"{noise} noise needs mean rewards from {low:g} to {high:g}, but these run from "
            f"{least:g} to {greatest:g}: change the path or the arms, or use link={link!r}"
        )
