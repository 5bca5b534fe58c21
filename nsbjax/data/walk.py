"""A learner's walk through logs, which notes wherever it chooses the logged arm."""

from typing import Any, NamedTuple

import equinox as eqx
import jax
import jax.numpy as jnp
import numpy as np

from nsbjax.core import chosen_rows
from nsbjax.core.draws import uniform
from nsbjax.core.learner import Learner, first_state
from nsbjax.data.logs import ROUNDING, Logs
from nsbjax.data.rows import rows_at
from nsbjax.simulation.faults import Health
from nsbjax.simulation.job import Agenda, Outcome
from nsbjax.simulation.keys import KeyStream, random_start_key, round_key
from nsbjax.simulation.round import Round, as_told, choose, learn

_WORD = 32  # Asks whose results share a uint32.
_ROWS_PER_EXTRA_ASK = 8
_PATIENCE = 2  # Usual waits for a row to learn from, after which a learner is stuck.
_NO_ARM, _SEVERAL_ARMS = -1, -2


def _asks(logs: Logs) -> np.ndarray:
    """How often to ask the learner in each row, [N].

    A learner shows its probabilities only by drawing from them. A few rows, with a rare reward or
    a small propensity, decide the estimate, so those get the extra draws. The total depends on N
    alone, so that other logs of that size compile nothing.
    """
    rows = len(logs.rewards)
    extra = -(-(rows + rows // _ROWS_PER_EXTRA_ASK) // _WORD) * _WORD - rows
    influence = abs(logs.rewards - logs.rewards.mean()) / logs.propensities
    excess = np.maximum(influence - influence.mean(), 0)
    totals = np.cumsum(excess if excess.any() else np.ones(rows))
    return 1 + np.diff(np.rint(totals / totals[-1] * extra), prepend=0).astype(int)


class _Progress(NamedTuple):
    state: Any
    learned: jax.Array  # The number of rows that it has learned from.
    rows: jax.Array  # The number that it has left behind.
    waited: jax.Array  # How many of those came since it last learned.
    wanted: jax.Array  # The arm that it has chosen whenever it was asked since then.
    health: Health


class Walk(Agenda):
    """Keeps a bit for each ask in `matches`, and in `overdue` for a match with a rare arm that the
    learner was waiting for. It also keeps the final `learned` and `rows` of `_Progress`, and
    `adapts`: whether the learner has any state.

    Attributes:
        rows: the row of each ask.
        left: how many asks of that row follow. The learner may learn only from the last.
        floor: the logs' own, as an argument of the compiled code.
        limit: a learner that is made for a horizon stops there.
        has_rare_arms: whether any propensity is below the floor.
    """

    rows: Any
    left: Any
    floor: float
    limit: int
    has_rare_arms: bool = eqx.field(static=True)

    @classmethod
    def of(cls, logs: Logs, limit: int) -> "Walk":
        asks = _asks(logs)
        rows = np.repeat(np.arange(len(asks), dtype=np.int32), asks)
        left = (np.cumsum(asks)[rows] - 1 - np.arange(len(rows))).astype(np.int32)
        has_rare_arms = bool(logs.propensities.min() < (1 - ROUNDING) * logs.floor)
        return cls(len(rows), rows, left, logs.floor, limit, has_rare_arms)

    def play(self, learner: Learner, logs: Logs, point: Any, seed: jax.Array) -> Outcome:
        def word(progress: _Progress, first: jax.Array) -> tuple[_Progress, jax.Array]:
            def bit(now: tuple[_Progress, jax.Array], i: jax.Array) -> tuple[Any, None]:
                after, marks = self._ask(learner, logs, seed, first + i, now[0])
                return (after, now[1] | marks.astype(jnp.uint32) << i.astype(jnp.uint32)), None

            places = jnp.arange(_WORD, dtype=jnp.int32)
            return jax.lax.scan(bit, (progress, jnp.zeros(2, jnp.uint32)), places)[0]

        arms, zero = as_told(learner, logs, logs.actions(0)), jnp.int32(0)
        state = first_state(learner, arms, key=_unrelated(random_start_key(seed)))
        start = _Progress(state, zero, zero, zero, jnp.int32(_NO_ARM), Health.start(jnp.bool(True)))
        firsts = jnp.arange(0, len(self.rows), _WORD, dtype=jnp.int32)
        last, words = jax.lax.scan(word, start, firsts)
        health = last.health.searched(last.state)
        health = health._replace(sound_rounds=self.rows.at[health.sound_rounds].get(mode="clip"))
        kept = {"matches": words[:, 0], "overdue": words[:, 1], "adapts": jnp.bool(_adapts(state))}
        kept |= {"learned": last.learned, "rows": last.rows}
        return Outcome(jnp.zeros(0), health, kept)

    @chosen_rows.within_round()
    def _ask(
        self, learner: Learner, logs: Logs, seed: jax.Array, ask: jax.Array, now: _Progress
    ) -> tuple[_Progress, jax.Array]:
        t, left = self.rows[ask], self.left[ask]
        arms, reward = as_told(learner, logs, logs.actions(t)), jnp.asarray(logs.rewards[t], float)
        # A learner that drew afresh would slip past a rare arm, and never find out what it pays.
        draw = (now.learned, 0) if self.has_rare_arms and _adapts(now.state) else (t, left)
        key = _unrelated(round_key(seed, draw[0], KeyStream.LEARNER), draw[1])
        coin = _unrelated(round_key(seed, t, KeyStream.DRIFT), left)
        x, chosen = choose(learner, key, now.state, arms)
        meant, playing = rows_at(arms, x), now.learned < self.limit
        luck = uniform(coin) * meant.sum()  # Of several identical arms, it means each equally.
        match = playing & meant[logs.arms[t]] & (luck < 1)
        chance, is_last = self.floor / logs.propensities[t], left == 0
        kept = match & is_last & (luck < chance)
        arm = jnp.argmax(meant).astype(jnp.int32)
        insists = (now.wanted == arm) | (now.wanted == _NO_ARM)
        is_stuck = insists | (now.waited > _PATIENCE / self.floor)
        overdue = match & (chance > 1) & is_stuck & _adapts(now.state)
        state = jax.lax.cond(
            kept, lambda: learn(learner, now.state, chosen, arms, x, reward), lambda: now.state
        )
        nothing, finite, feasible = jnp.zeros(()), arms.is_finite(x), arms.contains(x)
        played = Round(
            t, None, arms, state, x, None, reward, nothing, finite, feasible, learner, logs
        )
        rows, waited = now.rows + (playing & is_last), jnp.where(kept, 0, now.waited + is_last)
        wanted = jnp.where(kept, _NO_ARM, jnp.where(insists, arm, _SEVERAL_ARMS))
        health = now.health.after(played, nothing)
        after = _Progress(state, now.learned + kept, rows, waited, wanted, health)
        return after, jnp.stack([match, overdue])


def _adapts(state: Any) -> bool:
    return bool(jax.tree.leaves(state))


def _unrelated(key: jax.Array, draw: Any = 0) -> jax.Array:
    """Logs that `simulate` made with the same seed must not share its draws."""
    return jax.random.fold_in(key, 2**31 - 1 - draw)
