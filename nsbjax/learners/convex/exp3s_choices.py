"""What Exp3.S chooses among: finite arms, or the points of a cover of a convex set."""

from typing import Any, NamedTuple

import jax

from nsbjax.core.actions import Arms
from nsbjax.core.domains import ConvexSet
from nsbjax.core.draws import categorical
from nsbjax.core.errors import must
from nsbjax.core.sweeps import greatest, least
from nsbjax.learners.armed.exp3 import exp3_draw, is_drawn, offered_count
from nsbjax.learners.armed.rewards import unit_reward
from nsbjax.learners.armed.roster import Roster

_LEAST_SHARE = 1e-30


class _OfferedArms(NamedTuple):
    learner: Any
    arms: Arms

    def check(self) -> None:
        if greatest(self.learner.feedback_bound) > 0:
            demand = "be left out on arms, which take low and high"
            raise must("feedback_bound", demand, owner=self.learner.label)
        if least(self.learner.share) < _LEAST_SHARE:
            advice = "For plain Exp3, give Rexp3 an epoch as long as the run"
            demand = f"be at least {_LEAST_SHARE:g} on arms. {advice}"
            raise must("share", demand, owner=self.learner.label)

    def start(self) -> tuple[int, Any]:
        """n, and the first roster."""
        return self.arms.count, Roster.of(self.arms)

    def draw(self, key: jax.Array, state: Any) -> tuple[jax.Array, jax.Array, jax.Array]:
        """The action, its number i ~ p, and its w/W."""
        return exp3_draw(key, state.roster, self.arms, state.weights, self.learner.exploration)

    def outcome(self, state: Any, x: jax.Array, reward: jax.Array) -> tuple[jax.Array, Any, Any]:
        """The gain in [0, 1], how many choices were on offer, and the next roster."""
        gain, in_range = unit_reward(reward, self.learner.low, self.learner.high)
        count, sound = offered_count(self.arms), in_range & is_drawn(self.arms, x, state.played)
        return gain, count, state.roster.after(self.arms, sound)


class _CoverPoints(NamedTuple):
    learner: Any
    domain: ConvexSet

    def check(self) -> None:
        if least(self.learner.feedback_bound) == 0:
            raise must("feedback_bound", "be above 0", owner=self.learner.label)

    def start(self) -> tuple[int, Any]:
        return len(self.learner.layout(self.domain)), None

    def draw(self, key: jax.Array, state: Any) -> tuple[jax.Array, jax.Array, jax.Array]:
        weight = state.weights[played := categorical(key, self.learner.sampling(state))]
        return self.learner.cover_of(self.domain)[played], played, weight

    def outcome(self, state: Any, x: jax.Array, reward: jax.Array) -> tuple[jax.Array, Any, Any]:
        loss = self.learner._own_loss(self.domain, x, state.played, reward)
        return 1 - loss, len(state.weights), None


def choices_of(learner: Any, actions: Any) -> _OfferedArms | _CoverPoints:
    return (_OfferedArms if isinstance(actions, Arms) else _CoverPoints)(learner, actions)
