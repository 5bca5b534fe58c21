"""How the two players of the exploration-by-optimisation step move. The constants are empirical."""

import math
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jax.nn import softmax

_EDGE = 1e-6  # Keeps the logarithms of mean losses finite.


class Coins(NamedTuple):
    """Feedback that is 1 or 0, with the logarithms that every use of it needs."""

    one: jax.Array  # The chance of a 1, which is the mean loss.
    log_odds: jax.Array
    negentropy: jax.Array

    @classmethod
    def of(cls, loss: jax.Array) -> "Coins":
        one = jnp.clip(loss, _EDGE, 1 - _EDGE)
        log_zero = jnp.log(1 - one)
        log_odds = jnp.log(one) - log_zero
        return cls(one, log_odds, one * log_odds + log_zero)

    @property
    def log_zero(self) -> jax.Array:
        return self.negentropy - self.one * self.log_odds


class Solver(NamedTuple):
    """The two players' state, which warm-starts the next solve."""

    roots: jax.Array  # Of the dictionary's weights, [block, function, comparator].
    velocity: jax.Array  # Of their logarithms.
    coins: Coins  # [point, comparator]: the losses that those weights make, whatever q is.
    tilt: jax.Array  # [comparator]: the log of the adversary's prior over q.
    sampling_logits: jax.Array  # [point]
    warm_up: jax.Array  # The iterations that a cold solver takes first.

    def following(self, log_q_change: jax.Array) -> "Solver":
        """A better start after q has moved: p and the prior each move about as its square root."""
        return self._replace(
            tilt=self.tilt - 0.37 * log_q_change,
            sampling_logits=self.sampling_logits + 0.46 * log_q_change,
        )


class Play(NamedTuple):
    """The adversary's prior, and the learner's reply."""

    prior: jax.Array
    tilt: jax.Array  # Normalised.
    forecast: Coins  # [point]: the feedback under that prior.
    sampling: jax.Array
    least_cost: jax.Array  # Of any point, under that prior.
    next_logits: jax.Array  # [point]: p's, after a step.


class Steps(NamedTuple):
    """Each logit moves by its gradient over √(weight · curvature), so rare ones keep up.

    Longer steps make the players oscillate, first at the small η of a long horizon.
    """

    share: Any = 1.0  # Of the full steps.
    patience: float = 50  # The iterations after which they are halved.
    loss_step: float = 0.24
    momentum: float = 0.88
    immediate: float = 4.1  # How many times a push is taken at once, beside its momentum.
    rebound: float = 0.52  # What is left of a push against the momentum, which it also stops.
    least_weight: float = 2e-4  # This and the next are shares of the average weight.
    least_sampling: float = 0.008
    sampling_step: float = 0.245
    lookahead: float = 0.58  # p anticipates its own gradient; without this it oscillates.

    def after(self, done: jax.Array) -> "Steps":
        """A solve that lasts is likely to be circling its solution, so its steps shrink."""
        return self._replace(share=1 / (1 + done / self.patience))

    def sampling(self, logits: jax.Array, cost: jax.Array) -> tuple[jax.Array, jax.Array]:
        """The p to play, and the next logits. `cost` is in units of η."""
        weights, depth = softmax(logits), math.log(len(logits) / self.least_sampling)
        # Scaled in full, a rare point's probability would oscillate.
        gradient = self.share * (cost - weights @ cost) / jnp.sqrt(len(logits) * weights + 0.33)
        moved = logits - _within(self.sampling_step * gradient, 0.5)
        following = jnp.maximum(moved - moved.max(), -depth)
        return softmax(logits - _within(self.lookahead * gradient, 3)), following

    def losses(self, roots: jax.Array, velocity: Any, gains: Any, spread: jax.Array) -> Any:
        """One comparator's `roots` and `velocity` after a step. All are [block, function].

        `gains` is what each function adds to its ηΛ.
        """

        def total(terms: jax.Array) -> jax.Array:
            return terms.sum(axis=1, keepdims=True)

        # From this level the steps keep the weights' sum, and the trace bounds their joint effect.
        scaled = roots * (1 / spread)
        level = total(scaled * gains) / total(scaled)
        step = self.share * self.loss_step / total(spread * roots)
        push = _within((gains - level) * step / (spread * roots), 0.8)
        back = velocity * push < 0
        push = jnp.where(back, self.rebound * push, push)
        velocity = jnp.where(back, push, self.momentum * velocity + push)
        # The weights grow by about exp(move), for a move of momentum·velocity + immediate·push.
        growth = (self.momentum / 8 * velocity + (self.immediate / 8 * push + 1)) ** 4
        roots = jnp.maximum(roots * growth, math.sqrt(self.least_weight / roots.shape[1]))
        return roots * jax.lax.rsqrt(total(roots**2)), velocity


def spreads(solver: Solver, play: Play, losses: np.ndarray) -> jax.Array:
    """[block, function]: the root of each one's χ² distance from its block's mean."""
    mean = jnp.einsum("bf,bfz->bz", solver.roots**2 @ play.prior, losses)
    one = play.forecast.one
    curvatures = (losses - mean[:, None]) ** 2 @ (play.sampling / (one * (1 - one)))
    return jnp.sqrt(curvatures + 0.018)


def _within(x: jax.Array, limit: float) -> jax.Array:
    return jnp.clip(x, -limit, limit)
