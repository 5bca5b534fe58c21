"""AutoLinear's watch on the arms that it does not play, which could improve unseen.

Now and then the most neglected arm is suspected of that. The suspicion is one more Kalman filter,
which chooses the arms until its forecasts have won or lost against the bank's, as in Wald's
sequential test.
"""

from typing import NamedTuple

import jax
import jax.numpy as jnp

from nsbjax.core.actions import Arms
from nsbjax.core.domains import Ball
from nsbjax.core.vectors import dot
from nsbjax.learners.auto import drift, frames
from nsbjax.learners.auto.bank import Bank
from nsbjax.learners.auto.kalman import TINY, Belief, outer
from nsbjax.learners.auto.likelihoods import Judge
from nsbjax.numerics.trees import change_if

# How fast neglect grows, over the root of the rate of jumps. The root balances the trials' cost
# against a delay's. The bank's stillness adds the second, as no drift then brings an arm back.
_WATCH, _STILL_WATCH = 0.4, 1.2
_BALL_CROWD = 10  # A ball is watched about as seldom as 3d arms.
_GLANCE = 0.01  # The neglect that a play leaves. With none, it could divide by 0.
# A trial of an arm far behind is dear and unlikely to pay. So an arm is due once its neglect is
# 1 + gap²/_CLOSE, with the gap in noises, or _RAREST if that is less.
_CLOSE, _RAREST = 5.0, 14.0
# Each jump that is found shows that an arm far behind can come back, and lowers that limit, down to
# the second number. Otherwise quiet rewards, whose gaps are many noises, would hide it for longest.
_PER_JUMP, _WARIEST = 3.0, 3.0
_LEAD = 2.7  # The suspected change's variance, over 1 + gap². Above 1, the arm could now lead.
_SUSPICION = 0.14  # A suspect's first chance of being right.
_CLEARED, _PROVEN = 0.055, 0.55  # Its trial ends below or above these.
_PATIENCE = 30.0  # Rounds in which the chance fades by 1/e, so that a trial with no evidence ends.


class Suspect(NamedTuple):
    neglect: jax.Array  # N, [blocks, n, n]. zᵀNz grows for as long as z goes unwatched.
    belief: Belief  # About θ, if the suspicion is right.
    chance: jax.Array  # That it is, and 0 between trials.

    @classmethod
    def nobody(cls, belief: Belief) -> "Suspect":
        return cls(jnp.zeros_like(belief.cov), belief, jnp.zeros(()))

    @property
    def is_on_trial(self) -> jax.Array:
        return self.chance > 0

    @property
    def is_proven(self) -> jax.Array:
        return self.chance > _PROVEN

    def heard(self, z: jax.Array, judge: Judge, noise: jax.Array, rival: jax.Array) -> "Suspect":
        """After a round at `z`, whose reward the bank gave the likelihood `rival`."""
        mean, doubt, link = self.belief.forecast(z)
        miss = judge(mean, doubt.clip(0), noise)
        support = self.chance * miss.likelihood
        chance = (1 - 1 / _PATIENCE) * support / (support + (1 - self.chance) * rival + TINY)
        goes_on = (chance > _CLEARED) & ~self.is_proven
        # Between trials it learns nothing, since nothing mends it.
        belief = self.belief.corrected(jnp.where(goes_on, link, 0), miss.variance, miss.error)
        return Suspect(self._watched(z)[0], belief, jnp.where(goes_on, chance, 0))

    def aged(self, bank: Bank, actions: Arms | Ball, telling: jax.Array) -> "Suspect":
        """With one more round's neglect. Where a reward is less `telling`, a trial is dearer."""
        pace = (_WATCH + _STILL_WATCH * bank.stillness) * jnp.sqrt(bank.jump_rate)
        growth = telling * pace / _crowd(actions) * drift.moving(self.neglect.shape[-1])
        return self._replace(neglect=self.neglect + growth)

    def renewed(
        self, bank: Bank, frame: jax.Array, actions: Arms | Ball, played: jax.Array
    ) -> "Suspect":
        """Accuses the arm that is most overdue, if one is and the last trial is over."""
        belief = bank.belief
        means, neglects = frames.forecasts(frame, actions, Belief(belief.mean, self.neglect))
        gaps = (dot(belief.mean, played).sum() - means) ** 2 / bank.noise
        rarest = jnp.maximum(_RAREST / (1 + _PER_JUMP * bank.jumps), _WARIEST)
        due = neglects / jnp.minimum(1 + gaps / _CLOSE, rarest)
        arm = jnp.argmax(actions.on_offer(due, 0) if isinstance(actions, Arms) else due)

        def accused(last: Suspect) -> Suspect:
            z = frames.features_of(frame, actions, arm)
            return last.accused(belief, z, _LEAD * (1 + gaps[arm]))

        return change_if((due[arm] > 1) & ~self.is_on_trial, accused, self)

    def accused(self, belief: Belief, z: jax.Array, size: jax.Array) -> "Suspect":
        """Suspects that z·θ has left `belief` by a step of variance `size`."""
        neglect, change = self._watched(z)
        guess = belief.widened(size * outer(change, change))
        return Suspect(neglect, guess, jnp.full_like(self.chance, _SUSPICION))

    def _watched(self, z: jax.Array) -> tuple[jax.Array, jax.Array]:
        """N once z is watched, and Nz/zᵀNz, which is a change in z and none in watched arms."""
        unwatched = Belief(jnp.zeros_like(z), self.neglect)
        _, neglect, link = unwatched.forecast(z)
        return unwatched.corrected(link, _GLANCE + neglect.clip(0), 0).cov, link / neglect


def _crowd(actions: Arms | Ball) -> float:
    """Among how many the watch is divided. Arms that outnumber the features watch each other."""
    if isinstance(actions, Ball):
        return _BALL_CROWD * actions.dim
    if frames.block_count(actions) > 1:
        return actions.dim
    return actions.count * max(1, actions.count / actions.dim)
