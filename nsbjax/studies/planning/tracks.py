"""The measures that set a learner's estimate beside the truth, and the rounds that keep them."""

from collections.abc import Mapping
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np

from nsbjax.core.domains import ConvexSet
from nsbjax.simulation import measures
from nsbjax.simulation.checkpoints import checkpoint_rounds
from nsbjax.simulation.round import Round

_FEWEST_SAMPLES, _MOST_SAMPLES = 100, 500
_COMPONENTS = 3


class UntrackableError(Exception):
    """Its message says what the learner or the environment lacks."""


def track_rounds(checkpoints: np.ndarray) -> np.ndarray:
    """The checkpoints themselves where they make a good curve, so that one run serves both."""
    if _FEWEST_SAMPLES <= len(checkpoints) <= _MOST_SAMPLES:
        return checkpoints
    return checkpoint_rounds(_MOST_SAMPLES, int(checkpoints[-1]))


def track_in(kept: Mapping[str, Any]) -> np.ndarray:
    """The truth and the estimate, [2, ...], from what `TRACKING` kept."""
    truth, estimate = kept["at"]
    return np.stack([truth, kept["played"] if estimate is None else estimate])


def _truth_and_estimate(played: Round) -> Any:
    """On a convex problem the actions themselves seek the optimum, so there may be no estimate."""
    try:
        (size,) = jnp.shape(truth := measures.truth(played))
    except ValueError:
        lack = "the environment needs a vector theta in its world, or a path, to show as the truth"
        raise UntrackableError(lack) from None
    estimate = played.learner.diagnostics(played.state).get("estimate")
    if estimate is None and isinstance(played.actions, ConvexSet) and played.actions.dim == size:
        return truth[:_COMPONENTS], None
    if (shape := getattr(estimate, "shape", None)) != (size,):
        raise UntrackableError(
            f'diagnostics(state) must return {{"estimate": an array of shape {(size,)}}}'
            + ("" if shape is None else f", not of shape {shape}")
        )
    return truth[:_COMPONENTS], estimate[:_COMPONENTS]


def _action(played: Round) -> jax.Array | None:
    is_convex = isinstance(played.actions, ConvexSet)
    return jnp.atleast_2d(played.x).mean(axis=0)[:_COMPONENTS] if is_convex else None


TRACKING = {"at": measures.Last(_truth_and_estimate), "played": measures.Mean(_action)}
