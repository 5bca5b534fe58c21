"""GLR-klUCB: restart when a likelihood ratio says that an arm's mean has changed."""

import math
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp

from nsbjax.core.actions import Arms
from nsbjax.core.declared import Declared
from nsbjax.core.ranges import HORIZON, NON_NEGATIVE
from nsbjax.core.settings import Scalar, flag, setting
from nsbjax.learners.armed.base import ArmedLearner
from nsbjax.learners.armed.forcing import Cycle
from nsbjax.learners.armed.indices import kl_bounds
from nsbjax.learners.armed.roster import Roster
from nsbjax.learners.armed.splits import BlockSums
from nsbjax.learners.armed.tally import Tally
from nsbjax.learners.armed.tuning import ArmDrift
from nsbjax.learners.published import Formulas
from nsbjax.numerics.trees import change_if, entry, select


class GLRState(NamedTuple):
    roster: Roster
    tally: Tally  # Each arm's rewards since its last restart. Its `rounds` is t − 1.
    blocks: BlockSums
    cycle: Cycle
    restarted: jax.Array  # τ: one number, or with local restarts one for each arm.
    alarms: jax.Array  # k − 1


class GLRKLUCB(ArmedLearner):
    """GLR-klUCB: `KLUCB`, restarted when a likelihood-ratio test finds a change.

    It is Algorithm 1 of Besson, Kaufmann, Maillard and Seznec (2022). In round t of episode k, with
    α = α₀·√(kK ln T/T) and τ_a the round of arm a's last restart:

        if j = t mod ⌈K/α⌉ is from 1 to K, play arm j;
        otherwise play the highest max { q : N_a·kl(S_a/N_a, q) ≤ ln(t − τ_a) };
        split the played arm's n rewards after s of them, with means m₁, m₂ and m in all;
        if some s·kl(m₁, m) + (n − s)·kl(m₂, m) > ln(n^(3/2)·√T), restart, and add 1 to k.

    This change detection needs no knowledge of the changes, so `.tuned` reads `segments` and
    `variation` only with `constant_share`.

    The paper's experiments test every 5th split in every 10th round, in O(T) memory. We test after
    every reward, at the last two multiples of each power of 2, in O(K log T) memory. We also keep
    the period above K, or forcing could take every round.

    Attributes:
        horizon: T, the number of rounds.
        exploration: α₀, which scales the share of forced plays.
        local: restart only the arm that changed, and not all of them.
        constant_share: hold k at 1 in α. `.tuned` then needs the number of changes Υ, and sets
            α₀ = √Υ, as in the paper's "constant α".
        low, high: the rewards' range. Left out, it is that of any Bernoulli noise, or else 0 to 1.

    >>> import nsbjax as nsb
    >>> nsb.GLRKLUCB.tuned(nsb.scenarios.besson_2022(), local=True).label
    'GLRKLUCB (local)'
    """

    horizon: int = setting(HORIZON, static=True)
    exploration: Scalar = setting(NON_NEGATIVE, default=1.0)
    local: bool = flag(default=False, kw_only=True)
    constant_share: bool = flag(default=False, kw_only=True)

    def check_problem(self, actions: Any, horizon: int) -> None:
        super().check_problem(actions, horizon)
        self._require_horizon(self.horizon, horizon)

    @classmethod
    def _formulas(cls, problem: Declared, told: ArmDrift, chosen: Any) -> Formulas:
        own: Formulas = {"horizon": lambda: problem.horizon}
        if chosen.get("constant_share"):
            own["exploration"] = lambda: math.sqrt(told.changes(problem, chosen))
        return super()._formulas(problem, told, chosen) | own

    def _unread(self) -> tuple[str, ...]:
        return () if self.constant_share else ("segments", "variation")

    def init(self, actions: Arms) -> GLRState:
        arms, zero = actions.count, jnp.int32(0)
        tally, blocks = Tally.blank(arms), BlockSums.blank(arms, self.horizon)
        restarted = tally.plays if self.local else zero
        return GLRState(
            Roster.of(actions), tally, blocks, self._cycle(tally, zero), restarted, zero
        )

    def act(self, key: jax.Array, state: GLRState, actions: Arms) -> tuple[jax.Array, GLRState]:
        level = jnp.log((state.tally.rounds + 1 - state.restarted).astype(float))
        scores = state.cycle.forcing(kl_bounds(state.tally.plays, state.tally.totals, level))
        x = actions.argmax(key, state.roster.vouching(actions, scores))
        return x, state._replace(cycle=state.cycle.advanced())

    def update(self, state: GLRState, actions: Any, x: jax.Array, reward: jax.Array) -> GLRState:
        roster, arm, reward = self._observed(state.roster, actions, x, reward, state.tally.plays)
        blocks, splits = state.blocks.add(arm, entry(state.tally.plays, arm), reward)

        def restart(old: GLRState) -> GLRState:
            cleared = jnp.arange(actions.count) == arm if self.local else jnp.bool(True)
            blank = Tally.blank(actions.count)._replace(rounds=old.tally.rounds)
            return old._replace(
                tally=select(cleared, blank, old.tally),
                cycle=self._cycle(old.tally, old.alarms + 1),
                restarted=jnp.where(cleared, old.tally.rounds, old.restarted),
                alarms=old.alarms + 1,
            )

        state = state._replace(roster=roster, tally=state.tally.add(arm, reward), blocks=blocks)
        return change_if(splits.bernoulli_alarm(self.horizon), restart, state)

    def reset(self, state: GLRState, actions: Arms) -> GLRState:
        return self.init(actions)._replace(roster=state.roster)

    def diagnostics(self, state: GLRState) -> dict[str, jax.Array]:
        return {"alarms": state.alarms}

    def _cycle(self, tally: Tally, alarms: jax.Array) -> Cycle:
        arms, pace = len(tally.plays), math.log(self.horizon) / self.horizon
        episode = 1 if self.constant_share else alarms + 1
        share = self.exploration * jnp.sqrt(episode * (arms * pace))
        return Cycle.lasting(jnp.maximum(jnp.ceil(arms / share), arms + 1), tally.rounds)
