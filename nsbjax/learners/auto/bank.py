"""A bank of Kalman filters, each with its own hypothesis on how the coefficients θ move.

A trend has θ move at a velocity, and a walk at random, each at its own pace. A change says that θ
jumped a few rounds ago. The filters are weighted by how well they forecast, and they interact as in
Blom and Bar-Shalom (1988): weight that passes to a filter brings its belief along.
"""

from collections.abc import Callable
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np

from nsbjax.core.vectors import dot
from nsbjax.learners.auto.kalman import TINY, Belief, joined, mixture, times
from nsbjax.learners.auto.likelihoods import Judge
from nsbjax.learners.auto.rewards import RewardRange
from nsbjax.learners.auto.trends import Trends

_HEAD_START = 150.0  # Rates in 1/t count from here, or the first rounds would be all jumps.
_REVIVAL = 0.12  # Over t, the weight that trends and walks get anyway, so that none dies out.
_ODD = 0.1  # How much of an accepted jump's weight goes to hypotheses that seldom held before.
_SLOWEST = 1e-3  # The noise and the usual weights are averages over at most 1,000 rounds.
_SPEED = 4.0  # Over memory³, the variance of a velocity about which nothing is known.
_TREND_PACE = 16.0  # A trend wanders about as far as a walk with so many times its variance.
_EARLY_NOISE = 0.6  # Over t², the least noise in squared ranges: a few rewards may fit by luck.
_FAINTEST = 1e-20  # The least weight, since shares of weights are divided by them.
MEND_EVERY = 32  # Rounds. A mend in each would be smaller than its own rounding.


class Hypotheses(NamedTuple):
    """What differs between the banks of two learners."""

    trends: tuple[float, ...]  # Each one's memory in rounds, if x·θ is watched in every round.
    walks: tuple[float, ...]  # The same, the slowest first.
    friction: float  # The share of a velocity that is lost over a trend's memory, which bounds it.
    # A jump passes through filters with these mean lives, so that the evidence for an old one is
    # not diluted by the stream of new ones. One that survives the last is accepted.
    lives: tuple[float, ...]
    hazard: float  # A jump's chance in a round, over the rate of jumps so far.
    least_noise: float  # In squared ranges of the rewards. It keeps exact ones within float32.


class Motion(NamedTuple):
    """How θ may move in this round."""

    push: jax.Array  # [blocks, n, n] The covariance of a step in a trend's velocity,
    step: jax.Array  # and of one in a walk, up to each filter's factor.
    home: jax.Array  # [blocks, n] Where θ drifts back to,
    reach: jax.Array  # and each block's variance at which it stops wandering, unwatched.
    jumped: Belief  # The belief after a jump.


class Bank(NamedTuple):
    t: jax.Array  # The rounds that it has learnt from.
    origin: jax.Array  # The filters see each reward less this first one.
    noise: jax.Array  # The noise's variance, which is the unit of every covariance.
    jumps: jax.Array  # How many have been accepted.
    weights: jax.Array  # Of the trends, the walks and the changes, in that order.
    usual: jax.Array  # The long-run weights of the trends and the walks.
    trends: Trends
    walks: Belief
    changes: Belief  # The jumps, youngest first.
    belief: Belief  # All the filters as one.

    @classmethod
    def first(cls, hypotheses: Hypotheses, prior: Belief) -> "Bank":
        steady, zero = len(hypotheses.trends) + len(hypotheses.walks), jnp.zeros(())
        usual, place = jnp.full(steady, 1 / steady, float), prior.repeated(len(hypotheses.trends))
        return cls(
            t=jnp.int32(0),
            origin=zero,
            noise=zero + TINY,
            jumps=zero,
            weights=jnp.append(usual, jnp.full(len(hypotheses.lives), _FAINTEST)),
            usual=usual,
            trends=Trends(place, _unknown_velocity(hypotheses, place), jnp.zeros_like(place.cov)),
            walks=prior.repeated(len(hypotheses.walks)),
            changes=prior.repeated(len(hypotheses.lives)),
            belief=prior,
        )

    @property
    def age(self) -> jax.Array:
        return self.t + _HEAD_START

    @property
    def jump_rate(self) -> jax.Array:
        return (1 + self.jumps) / self.age

    @property
    def stillness(self) -> jax.Array:
        """The long-run weight of the slowest walk."""
        return self.usual[len(self.trends.cross)]

    def forgetting(self, hypotheses: Hypotheses) -> jax.Array:
        """1 over the memory of the trends and the walks, by their long-run weights."""
        return dot(self.usual, 1 / jnp.array(hypotheses.trends + hypotheses.walks))

    def was_misled(self, rewards: RewardRange) -> jax.Array:
        """No noise is twice as wide as the range, unless one of the first rewards was wild."""
        return rewards.is_known & (self.noise > (2 * rewards.width) ** 2)

    def scaled_to(
        self, hypotheses: Hypotheses, rewards: RewardRange, reward: jax.Array
    ) -> tuple["Bank", jax.Array]:
        """Makes ready for `reward`, the last of `rewards`, and gives it as the filters see it."""
        reward = rewards.tamed(reward)
        origin = jnp.where(self.t == 0, reward, self.origin)
        least = rewards.width**2 * (_EARLY_NOISE / (self.t + 1.0) ** 2 + hypotheses.least_noise)
        return self._replace(origin=origin, noise=jnp.maximum(self.noise, least)), reward - origin

    def learnt(
        self, hypotheses: Hypotheses, motion: Motion, x: jax.Array, judge: Judge
    ) -> tuple["Bank", jax.Array]:
        """After a round with the features `x` [blocks, n], and how likely it held that reward."""
        moved = self._interacted(hypotheses, motion)._drifted(hypotheses, motion)
        bank, likelihood = moved._corrected(x, judge)
        return bank._replace(belief=bank._consensus()), likelihood

    def with_change(self, belief: Belief, weight: jax.Array) -> "Bank":
        """With a jump that was found elsewhere in place of the oldest."""
        changes = joined(self.changes.part(slice(-1)), belief.part(None))
        weights = jnp.append((1 - weight) * self.weights[:-1] / self.weights[:-1].sum(), weight)
        bank = self._replace(changes=changes, weights=weights)
        return bank._replace(belief=bank._consensus())

    def each(self, change: Callable[[Any], Any]) -> "Bank":
        """With `change` made to each group of filters, but not to their consensus."""
        trends, walks, changes = map(change, (self.trends, self.walks, self.changes))
        return self._replace(trends=trends, walks=walks, changes=changes)

    def mended(self) -> "Bank":
        """Undoes what rounding does to the covariances in `MEND_EVERY` rounds."""
        return self.each(lambda group: group.mended())

    def diagnostics(self) -> dict[str, jax.Array]:
        return {"weights": self.weights, "noise_std": jnp.sqrt(self.noise), "jumps": self.jumps}

    def _interacted(self, hypotheses: Hypotheses, motion: Motion) -> "Bank":
        """Moves weight between the hypotheses, each share with the belief that it came from."""
        steady = len(self.usual)
        of_changes = self.weights[steady:]
        ageing = of_changes / jnp.array(hypotheses.lives)
        # It is discounted by the changes' weight, so that only a likely one is accepted.
        accepted = of_changes.sum() * ageing[-1]
        usual = self.usual + _ODD / steady
        inflow = jnp.hstack(
            [
                _REVIVAL / (self.age * steady) + accepted * usual / usual.sum(),
                hypotheses.hazard * self.jump_rate,
                ageing[:-1],
            ]
        )
        weights = inflow + jnp.append(self.weights[:steady], of_changes - ageing)
        to_trends, to_walks, to_changes = self._by_group(inflow / weights)
        younger = joined(motion.jumped.part(None), self.changes.part(slice(-1)))
        unknown = _unknown_velocity(hypotheses, self.trends.place)
        return self._replace(
            weights=weights,
            jumps=self.jumps + accepted,
            trends=self.trends.blended(self.belief, unknown, to_trends, self.noise),
            walks=self.walks.blended(self.belief, to_walks, self.noise),
            changes=self.changes.blended(younger, to_changes, self.noise),
        )

    def _drifted(self, hypotheses: Hypotheses, motion: Motion) -> "Bank":
        """One round on. A memory m goes with a step of 1/m in θ, or of 1/m² in its velocity."""
        trend, walk = jnp.array(hypotheses.trends)[:, None], jnp.array(hypotheses.walks)[:, None]

        def keep(pace: jax.Array) -> jax.Array:
            return 1 / (1 + pace / (2 * motion.reach))

        trends = self.trends.coasted(times(trend**-4, motion.push[None]))
        slowed = keep(_TREND_PACE / trend**2)
        walks = self.walks.pulled(motion.home, keep(walk**-2))
        return self._replace(
            trends=trends.pulled(motion.home, slowed, slowed * (1 - hypotheses.friction / trend)),
            walks=walks.widened(times(walk**-2, motion.step[None])),
        )

    def _corrected(self, x: jax.Array, judge: Judge) -> tuple["Bank", jax.Array]:
        groups: Any = self.trends, self.walks, self.changes
        means, doubts, links = zip(*(group.forecast(x) for group in groups), strict=True)
        mean, doubt = jnp.concatenate(means), jnp.concatenate(doubts)
        miss = judge(mean, doubt.clip(0), self.noise)
        joint = self.weights * (miss.likelihood + TINY)  # All might underflow.
        weights = joint / joint.sum() + _FAINTEST
        rate = jnp.maximum(2 / (self.t + 3.0), _SLOWEST)
        surprise = jnp.minimum(dot(weights, miss.surprise), 1 / _SLOWEST)
        # A variance that rounding has made negative would grow without end.
        repair = -2 * doubt.clip(max=0)
        eye = np.eye(x.shape[-1])[None, None]
        parts = map(self._by_group, (miss.variance, miss.error, repair))
        trends, walks, changes = (
            group.corrected(link, variance, error).widened(times(lack, eye))
            for group, link, variance, error, lack in zip(groups, links, *parts, strict=True)
        )
        bank = self._replace(
            t=self.t + 1,
            noise=jnp.maximum(self.noise * (1 + rate * (surprise - 1)), TINY),
            weights=weights,
            usual=self.usual + rate * (weights[: len(self.usual)] - self.usual),
            trends=trends,
            walks=walks,
            changes=changes,
        )
        return bank, joint.sum()

    def _consensus(self) -> Belief:
        """By squared weights, or the wide doubts of unlikely filters would drive the exploring.

        The changes are one hypothesis at three ages, so it is their sum that is squared.
        """
        of_trends, of_walks, of_changes = self._by_group(self.weights)
        of_trends, of_walks, of_changes = of_trends**2, of_walks**2, of_changes * of_changes.sum()
        total = of_trends.sum() + of_walks.sum() + of_changes.sum()
        groups = [
            (of_trends / total, self.trends.place),
            (of_walks / total, self.walks),
            (of_changes / total, self.changes),
        ]
        return mixture(groups, self.noise)

    def _by_group(self, values: jax.Array) -> list[jax.Array]:
        return jnp.split(values, [len(self.trends.cross), len(self.usual)])


def _unknown_velocity(hypotheses: Hypotheses, place: Belief) -> Belief:
    """For each trend, one of the size that its memory implies."""
    eye = jnp.broadcast_to(np.eye(place.mean.shape[-1]), place.cov.shape)
    return Belief(
        jnp.zeros_like(place.mean), times(_SPEED / jnp.array(hypotheses.trends) ** 3, eye)
    )
