"""OracleKLUCB: forget everything exactly when the means change."""

from typing import Any, ClassVar, NamedTuple

import jax
import jax.numpy as jnp

from nsbjax.core.actions import Arms
from nsbjax.core.ranges import ROUNDS
from nsbjax.core.settings import setting
from nsbjax.learners.armed.base import ArmedLearner
from nsbjax.learners.armed.indices import kl_bounds
from nsbjax.learners.armed.roster import Roster
from nsbjax.learners.armed.tally import Tally
from nsbjax.numerics.trees import change_if


class OracleTally(NamedTuple):
    roster: Roster
    tally: Tally
    clock: jax.Array


class OracleKLUCB(ArmedLearner):
    """`KLUCB`, restarted on all arms at known change points.

    It is the reference in Besson, Kaufmann, Maillard and Seznec (2022). In the n rounds since the
    last change, arm a has had N_a plays and the total reward S_a. It plays the arm with the highest

        max { q : N_a·kl(S_a/N_a, q) ≤ ln n }.

    Attributes:
        change_points: the first round of each new segment, counted from 0.
        low, high: the rewards' range. Left out, it is that of any Bernoulli noise, or else 0 to 1.

    >>> import nsbjax as nsb
    >>> nsb.OracleKLUCB.tuned(nsb.scenarios.besson_2022()).change_points.tolist()
    [1000, 2000, 3000, 4000]
    """

    change_points: Any = setting(ROUNDS)

    _ignored: ClassVar[tuple[str, ...]] = ("segments", "variation")

    _as_declared: ClassVar[tuple[str, ...]] = ("change_points",)

    def init(self, actions: Arms) -> OracleTally:
        return OracleTally(Roster.of(actions), Tally.blank(actions.count), jnp.int32(0))

    def act(self, key: jax.Array, state: OracleTally, actions: Arms) -> tuple[jax.Array, Any]:
        roster, tally, _ = state
        scores = kl_bounds(tally.plays, tally.totals, tally.log_rounds)
        return actions.argmax(key, roster.vouching(actions, scores)), state

    def update(self, state: OracleTally, actions: Any, x: jax.Array, reward: jax.Array) -> Any:
        roster, arm, reward = self._observed(state.roster, actions, x, reward, state.tally.plays)
        state = OracleTally(roster, state.tally.add(arm, reward), state.clock + 1)
        changed = jnp.any(self.change_points == state.clock)
        return change_if(changed, lambda old: self.reset(old, actions), state)

    def reset(self, state: OracleTally, actions: Arms) -> OracleTally:
        return state._replace(tally=Tally.blank(actions.count))
