"""What the K-armed learners share: their settings, and checks on what they are told."""

from typing import Any, ClassVar

import jax

from nsbjax.core.actions import Arms
from nsbjax.core.declared import Declared
from nsbjax.core.ranges import FINITE
from nsbjax.core.settings import Scalar, assumed
from nsbjax.learners.armed.offered import require_numbered_arms
from nsbjax.learners.armed.rewards import range_formulas, read_high, read_low, unit_reward
from nsbjax.learners.armed.roster import Roster, number_of
from nsbjax.learners.armed.tuning import ArmDrift
from nsbjax.learners.published import Formulas, Hints, Published


def armed_hint(learner: Any) -> str:
    return (
        f"{type(learner).__name__} needs arms that keep their rows, and rewards within the range "
        "that its settings low and high give (by default 0 to 1)."
    )


class ArmedLearner(Published):
    """A multi-armed bandit learner, which learns each of K arms from that arm's own rewards.

    An arm is a row's number: masks may come and go, but a row that changes stops the run. So does a
    reward outside the range.

    A subclass's `.tuned` also takes the keywords `segments` and `variation`, which say what is
    known of the drift.

    Attributes:
        low, high: the range of the rewards, which it rescales to [0, 1]. Left out, they are those
            of the environment's Bernoulli noise, or else 0 and 1.
    """

    low: Scalar = assumed(0.0, FINITE, read_low, kw_only=True)
    high: Scalar = assumed(1.0, FINITE, read_high, kw_only=True)

    failure_hint = property(armed_hint)
    _keeps_no_memo: ClassVar[bool] = True
    _hints: ClassVar[type[Hints]] = ArmDrift

    @classmethod
    def _formulas(cls, problem: Declared, told: ArmDrift, chosen: Any) -> Formulas:
        require_numbered_arms(cls.__name__, problem)
        return super()._formulas(problem, told, chosen) | range_formulas(cls.__name__, problem)

    def check(self) -> None:
        self._require_below("low", "high")

    def check_problem(self, actions: Any, horizon: int) -> None:
        self._require_actions(actions, Arms, "finitely many Arms")

    def _observed(
        self, roster: Roster, arms: Arms, x: jax.Array, reward: jax.Array, plays: jax.Array
    ) -> tuple[Roster, jax.Array, jax.Array]:
        """The next roster, the arm that was played, and its reward in [0, 1]."""
        arm, is_arm = number_of(arms, x, plays)
        reward, in_range = unit_reward(reward, self.low, self.high)
        return roster.after(arms, is_arm & in_range), arm, reward
