"""The range of the rewards, which K-armed learners rescale to [0, 1]."""

import functools
from typing import Any

import jax
import jax.numpy as jnp

from nsbjax.core.declared import Declared
from nsbjax.core.settings import Scalar
from nsbjax.learners.published import Formulas

_ROUNDING = 1e-5  # How far past its range a reward may round.


def declared_range(env: Any, end: str) -> Any:
    """The `low` or `high` of two-valued rewards, or else None."""
    return getattr(getattr(env, "noise", None), end, None)


read_low, read_high = (functools.partial(declared_range, end=end) for end in ("low", "high"))


def range_formulas(owner: str, problem: Declared) -> Formulas:
    """For the settings `low` and `high`."""

    def read(end: str, default: float) -> float:
        noise = getattr(problem.env, "noise", None)
        if not getattr(noise, "bounded", True) and problem.noise_std > 0:
            raise ValueError(
                f"{owner} needs rewards in a known range, and {type(noise).__name__} noise has "
                "none: use Bernoulli noise, or a linear learner, or give both low and high"
            )
        return default if (found := declared_range(problem.env, end)) is None else found

    return {"low": lambda: read("low", 0.0), "high": lambda: read("high", 1.0)}


def unit_reward(reward: jax.Array, low: Scalar, high: Scalar) -> tuple[jax.Array, jax.Array]:
    """The reward, rescaled from [low, high] to [0, 1], and whether it lay in that range."""
    share = (reward - low) / (high - low)
    return jnp.clip(share, 0, 1), abs(share - 0.5) <= 0.5 + _ROUNDING
