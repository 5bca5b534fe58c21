"""How the two players of the exploration-by-optimisation step move. The constants are empirical.

A solver is their state, which warm-starts the next solve. Its first two arrays are [block,
function, comparator], `tilt` is the log of the adversary's prior over q, and the logits are p's.
"""

import math
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jax.nn import softmax


class Play(NamedTuple):
    """The adversary of one state, and the learner's reply."""

    roots: jax.Array  # Of the dictionary's weights, [block, function, comparator].
    loss: jax.Array  # [comparator, point]
    prior: jax.Array
    tilt: jax.Array  # Normalised.
    chances: tuple[jax.Array, jax.Array]  # Of the feedback 0 and 1, at each point.
    sampling: jax.Array
    if_zero: jax.Array
    if_one: jax.Array
    payoff: jax.Array  # [comparator, point]: Λ if that point were sampled.
    cost: jax.Array  # [point]: the payoff under the adversary's prior.
    next_logits: jax.Array  # [point]: p's, after a step.
    gains: jax.Array  # [block, function, comparator]: what each adds to the comparator's Λ.


class PlainSolver(NamedTuple):
    loss_logits: jax.Array
    velocity: jax.Array
    tilt: jax.Array
    sampling_logits: jax.Array

    @property
    def roots(self) -> jax.Array:
        return jnp.exp(self.loss_logits / 2)  # The largest logit is 0.

    def following(self, log_q_change: jax.Array) -> "PlainSolver":
        """A better start after q has moved: p moves roughly as its square root."""
        return self._replace(sampling_logits=self.sampling_logits + log_q_change / 2)


class PlainSteps(NamedTuple):
    """Each logit moves by its gradient, so a small weight takes long to matter."""

    momentum: float  # Of the adversary's losses.
    sampling_step: float
    lookahead: float  # p anticipates its own gradient; without this the iteration oscillates.
    depth: float  # No logit falls further below the largest, so that each can recover.

    @classmethod
    def online(cls, losses: np.ndarray) -> "PlainSteps":
        """For about eight iterations a round from the last round's state."""
        depth = 5.2 + math.log(losses.shape[1])
        return cls(momentum=0.9, sampling_step=0.05, lookahead=1.0, depth=depth)

    def cold(self, losses: np.ndarray) -> PlainSolver:
        logits, points = jnp.zeros(losses.shape), jnp.zeros(losses.shape[-1])
        return PlainSolver(logits, logits, points, points)

    def sampling(self, logits: jax.Array, cost: jax.Array) -> tuple[jax.Array, jax.Array]:
        """The p to play, and the next logits. `cost` is in units of η."""
        gradient = cost - softmax(logits) @ cost
        following = _levelled(logits - _within(self.sampling_step * gradient, 0.1), 0, self.depth)
        return softmax(logits - _within(self.lookahead * gradient, 3)), following

    def losses(self, solver: Any, play: Play, _: np.ndarray, rate: jax.Array) -> Any:
        """The solver's first two arrays, after a step."""
        mean = jnp.sum(play.roots**2 * play.gains, axis=1, keepdims=True)
        push = _within(rate * (play.gains - mean), 0.5)
        velocity = self.momentum * solver.velocity + push
        logits = solver.loss_logits + self.momentum * velocity + push
        return _levelled(logits, 1, self.depth), velocity


class ScaledSolver(NamedTuple):
    roots: jax.Array  # Of the dictionary's weights, which need not sum to 1.
    velocity: jax.Array
    tilt: jax.Array
    sampling_logits: jax.Array

    def following(self, log_q_change: jax.Array) -> "ScaledSolver":
        """As `PlainSolver`'s. The prior follows q half way, which lowers the regret."""
        half = log_q_change / 2
        return self._replace(tilt=self.tilt - half, sampling_logits=self.sampling_logits + half)


class ScaledSteps(NamedTuple):
    """Each logit moves by its gradient over √(weight · curvature).

    Two or three of these follow a round's change of q more closely than eight plain ones.
    """

    share: Any = 1.0  # Of the full steps.
    loss_step: float = 0.37
    momentum: float = 0.92
    immediate: float = 1.9  # How many times a push is taken at once, beside its momentum.
    rebound: float = 0.43  # What is left of a push against the momentum, which it also stops.
    least_weight: float = 2e-4  # This and the next are shares of the average weight.
    least_sampling: float = 0.011
    sampling_step: float = 0.08
    lookahead: float = 0.16

    def after(self, done: jax.Array) -> "ScaledSteps":
        """A solve that lasts is likely to be circling its solution, so its steps shrink."""
        return self._replace(share=1 / (1 + done / 30))

    def cold(self, losses: np.ndarray) -> ScaledSolver:
        points = jnp.zeros(losses.shape[-1])
        return ScaledSolver(jnp.ones(losses.shape), jnp.zeros(losses.shape), points, points)

    def sampling(self, logits: jax.Array, cost: jax.Array) -> tuple[jax.Array, jax.Array]:
        weights, depth = softmax(logits), math.log(len(logits) / self.least_sampling)
        # Scaled in full, a rare point's probability would oscillate.
        gradient = self.share * (cost - weights @ cost) / jnp.sqrt(weights + 0.12 / len(logits))
        following = _levelled(logits - _within(self.sampling_step * gradient, 0.2), 0, depth)
        return softmax(logits - _within(self.lookahead * gradient, 3)), following

    def losses(self, solver: Any, play: Play, losses: np.ndarray, rate: jax.Array) -> Any:
        def total(factors: jax.Array, terms: jax.Array) -> jax.Array:
            return jnp.einsum("bf,bfx->bx", factors, terms)[:, None]

        spread = jnp.sqrt(_curvatures(play, losses) + 0.005)
        scale = 1 / spread
        # From this level the steps keep the weights' sum, and the trace bounds their joint effect.
        level = total(scale, play.roots * play.gains) / total(scale, play.roots)
        step = self.share * self.loss_step * rate / total(spread, play.roots)
        push = _within((play.gains - level) * step * scale[..., None] / play.roots, 0.5)
        back = solver.velocity * push < 0
        velocity = jnp.where(back, self.rebound * push, self.momentum * solver.velocity + push)
        move = self.momentum * velocity + self.immediate * jnp.where(back, velocity, push)
        roots = play.roots * (1 + 0.0625 * move) ** 8  # Near exp(move/2), and far cheaper.
        return jnp.maximum(roots, math.sqrt(self.least_weight / losses.shape[1])), velocity


Solver = PlainSolver | ScaledSolver
Steps = PlainSteps | ScaledSteps


def _curvatures(play: Play, losses: np.ndarray) -> jax.Array:
    """[block, function]: each one's χ² distance from its block's mean, for all comparators."""
    mean = jnp.einsum("bf,bfz->bz", play.roots**2 @ play.prior, losses)
    return (losses - mean[:, None]) ** 2 @ (play.sampling / (play.chances[0] * play.chances[1]))


def _within(x: jax.Array, limit: float) -> jax.Array:
    return jnp.clip(x, -limit, limit)


def _levelled(logits: jax.Array, axis: int, depth: float) -> jax.Array:
    return jnp.maximum(logits - logits.max(axis, keepdims=True), -depth)
