"""M-UCB: restart when an arm's recent rewards differ from those just before them."""

import math
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp

from nsbjax.core.actions import Arms
from nsbjax.core.declared import Declared
from nsbjax.core.ranges import MAX_COUNT, POSITIVE, SHARE, Range
from nsbjax.core.settings import Scalar, room_for, setting
from nsbjax.learners.armed.base import ArmedLearner
from nsbjax.learners.armed.forcing import Cycle
from nsbjax.learners.armed.indices import kl_bounds, upper_bounds
from nsbjax.learners.armed.offered import arm_count
from nsbjax.learners.armed.roster import Roster
from nsbjax.learners.armed.tally import Tally
from nsbjax.learners.armed.tuning import ArmDrift
from nsbjax.learners.published import Formulas
from nsbjax.numerics.compensated import Kahan
from nsbjax.numerics.trees import change_if, entry, with_entry

_EVEN = Range(
    "an even number, 2 or more", lambda v: (v >= 2) & (v <= MAX_COUNT) & (v % 2 == 0), whole=True
)
_WINDOW = 800


class Monitor(NamedTuple):
    """Each arm's last w rewards, in a ring of its own."""

    rewards: jax.Array  # [K, capacity + 1]
    newest: jax.Array  # [K]
    contrast: Kahan  # [K]: the sum of the newer half, less that of the older.

    def add(
        self, arm: jax.Array, reward: jax.Array, plays: jax.Array, window: jax.Array
    ) -> tuple["Monitor", jax.Array]:
        """Also the arm's contrast. `plays` counts this one; any reward before those counts as 0."""
        newest, contrast = entry((self.newest, self.contrast), arm)
        newest = jnp.where(newest + 1 == self.rewards.shape[1], 0, newest + 1)
        rewards = jax.lax.dynamic_update_slice(self.rewards, reward[None, None], (arm, newest))

        def back(steps: jax.Array) -> jax.Array:
            return jnp.where(plays > steps, rewards[arm, newest - steps], 0)

        contrast = Kahan(*(jnp.where(plays > 1, part, 0) for part in contrast))
        contrast = contrast.add(reward - 2 * back(window // 2) + back(window))
        own = with_entry((self.newest, self.contrast), arm, (newest, contrast))
        return Monitor(rewards, *own), contrast.total


class MonitoredState(NamedTuple):
    roster: Roster
    tally: Tally  # Since the last restart, as is the cycle.
    cycle: Cycle
    monitor: Monitor
    alarms: jax.Array


class MUCB(ArmedLearner):
    """Monitored UCB (Cao, Wen, Kveton and Xie 2019): `UCB1`, restarted when a test finds a change.

    Its change detection reads a sliding window of each arm's rewards. In the n rounds since the
    last restart, arm a has had N_a plays and the total reward S_a. In each round:

        if j = n mod ⌊K/α⌋ is below K, play arm j;
        otherwise play the highest S_a/N_a + √(2 ln n / N_a);
        if the played arm has w rewards, and the sums of the two halves of its last w differ by
        more than b, restart on all arms.

    For Υ changes, `.tuned` sets b = √(w·ln(2KT²)/2) and α = min(1, √(ΥK(2b + 3√w)/(2T))). For
    changes of size D, the theory wants w = (4/D²)·(√ln(2KT²) + √ln(2T))². It follows Besson,
    Kaufmann, Maillard and Seznec (2022), and the paper itself may round K/α otherwise.

    Attributes:
        threshold: b, the difference between the two halves that causes a restart.
        exploration: α, the share of the rounds that are forced.
        window: w, how many of an arm's last rewards the test reads.
        capacity: the longest window that the buffers hold; by default, `window`. Give it when
            `window` is traced.
        low, high: the rewards' range. Left out, it is that of any Bernoulli noise, or else 0 to 1.

    >>> import nsbjax as nsb
    >>> learner = nsb.MUCB.tuned(nsb.scenarios.besson_2022())
    >>> round(learner.threshold, 1), round(learner.exploration, 3)
    (86.8, 0.557)
    """

    threshold: Scalar = setting(POSITIVE)
    exploration: Scalar = setting(SHARE)
    window: Scalar = setting(_EVEN, default=_WINDOW)
    capacity: int = room_for("window", must_fit=True, default=None)

    @classmethod
    def _formulas(cls, problem: Declared, told: ArmDrift, chosen: Any) -> Formulas:
        shared = super()._formulas(problem, told, chosen)
        horizon, arms, window = problem.horizon, arm_count(problem), chosen.get("window", _WINDOW)

        def exploration() -> float:
            delay = cls._delay(horizon, window, chosen["threshold"])
            return min(1, math.sqrt(told.changes(problem, chosen) * arms * delay / horizon))

        return shared | {
            "threshold": lambda: math.sqrt(window * math.log(2 * arms * horizon**2) / 2),
            "exploration": exploration,
        }

    @staticmethod
    def _delay(horizon: int, window: int, threshold: float) -> float:
        """The x in α = √(ΥKx/T)."""
        return threshold + 1.5 * math.sqrt(window)

    def init(self, actions: Arms) -> MonitoredState:
        arms, tally = actions.count, Tally.blank(actions.count)
        # The nudge keeps a ratio that rounds to 29.99999 from losing a round.
        cycle = Cycle.lasting(jnp.floor(arms * (1 + 1e-6) / jnp.asarray(self.exploration, float)))
        monitor = Monitor(jnp.zeros((arms, self.capacity + 1)), tally.plays, tally.sums)
        return MonitoredState(Roster.of(actions), tally, cycle, monitor, jnp.int32(0))

    def act(self, key: jax.Array, state: MonitoredState, actions: Arms) -> tuple[jax.Array, Any]:
        scores = state.cycle.forcing(self.index(state.tally))
        x = actions.argmax(key, state.roster.vouching(actions, scores))
        return x, state._replace(cycle=state.cycle.advanced())

    def update(self, state: MonitoredState, actions: Any, x: jax.Array, reward: jax.Array) -> Any:
        reward = jnp.where(self.window <= self.capacity, reward, jnp.nan)
        roster, arm, reward = self._observed(state.roster, actions, x, reward, state.tally.plays)
        tally, window = state.tally.add(arm, reward), jnp.asarray(self.window, jnp.int32)
        monitor, contrast = state.monitor.add(arm, reward, plays := entry(tally.plays, arm), window)
        alarm = (plays >= window) & (abs(contrast) > self.threshold)
        state = MonitoredState(roster, tally, state.cycle, monitor, state.alarms + alarm)
        return change_if(alarm, lambda old: self.reset(old, actions), state)

    def reset(self, state: MonitoredState, actions: Arms) -> MonitoredState:
        cycle = state.cycle._replace(phase=jnp.int32(0))
        return state._replace(tally=Tally.blank(actions.count), cycle=cycle)

    def index(self, tally: Tally) -> jax.Array:
        """The index of each arm, [K]."""
        return upper_bounds(tally.plays, tally.totals, 2 * tally.log_rounds)

    def diagnostics(self, state: MonitoredState) -> dict[str, jax.Array]:
        return {"alarms": state.alarms}


class MKLUCB(MUCB):
    """M-klUCB, of Besson, Kaufmann, Maillard and Seznec (2022): `MUCB` with the index of `KLUCB`.

    Its change detection reads a sliding window of each arm's rewards. In the n rounds since the
    last restart, arm a has had N_a plays and the total reward S_a. In each round:

        if j = n mod ⌊K/α⌋ is below K, play arm j;
        otherwise play the highest max { q : N_a·kl(S_a/N_a, q) ≤ ln n };
        if the played arm has w rewards, and the sums of the two halves of its last w differ by
        more than b, restart on all arms.

    As in their experiments, for Υ changes `.tuned` sets b = √(w·ln(2KT²)/2) and
    α = min(1, √(ΥK ln T/T)). Their code counts the forcing cycle from the first round; we count it
    from the last restart, as M-UCB does. `MUCB` lists the settings.

    >>> import nsbjax as nsb
    >>> round(nsb.MKLUCB.tuned(nsb.scenarios.besson_2022()).exploration, 3)
    0.143
    """

    @staticmethod
    def _delay(horizon: int, window: int, threshold: float) -> float:
        return math.log(horizon)

    def index(self, tally: Tally) -> jax.Array:
        return kl_bounds(tally.plays, tally.totals, tally.log_rounds)
