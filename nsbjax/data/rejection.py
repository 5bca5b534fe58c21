"""Rejection replay: how a learner would have done, from the logs of another policy."""

import dataclasses
import reprlib
from collections.abc import Sequence
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np

from nsbjax.core.actions import Arms
from nsbjax.core.environment import Environment
from nsbjax.core.learner import Learner
from nsbjax.core.ranges import PROBABILITY, require
from nsbjax.data.interval import bounded_mean_interval
from nsbjax.data.limits import longest_run
from nsbjax.data.logs import ROUNDING, Logs
from nsbjax.data.rows import rows_at
from nsbjax.numerics.compensated import Kahan
from nsbjax.numerics.draws import uniform
from nsbjax.simulation.assumptions import with_declared
from nsbjax.simulation.engines import Engine
from nsbjax.simulation.simulate import simulate

_SURPRISE = 6  # Standard deviations in the number of matches.


@dataclasses.dataclass(frozen=True)
class Replay:
    """What `replay` found. With a grid, all but `rows` have its axes in front.

    Attributes:
        reward: the mean reward of a matched row, averaged over the seeds.
        low, high: an interval for the expected reward of the actions that the learner played. All
            seeds share the logs' noise, so more seeds do not narrow it. It allows for the largest
            and the least reward in the logs, and is NaN if those are equal.
        matched: how many rows the learner saw, averaged over the seeds.
        rows: how many the logs have.
        seed_rewards, seed_matches: `reward` and `matched` for each seed.
    """

    reward: Any
    low: Any
    high: Any
    matched: Any
    rows: int
    seed_rewards: np.ndarray = dataclasses.field(repr=False)
    seed_matches: np.ndarray = dataclasses.field(repr=False)


def replay(
    learner: Learner,
    logs: Logs,
    *,
    seeds: int | Sequence[int] = 32,
    confidence: float = 0.95,
    engine: Engine = "auto",
) -> Replay:
    """Evaluate `learner`, or a grid of one, on logged feedback.

    In each row the learner chooses an arm. If that is the logged one, the row is kept with
    probability floor/propensity; otherwise the learner forgets that it was asked. Every row is then
    kept with the same probability whatever the learner does, so the kept rows are distributed as
    its own run would be, on a random share of the times. With uniform logs, this is the replay
    method of Li, Chu, Langford and Wang (2011).

    Raises:
        ValueError: too few rows match, or their number contradicts the propensities.

    >>> import nsbjax as nsb
    >>> arms = np.random.default_rng(0).integers(2, size=2000)
    >>> logs = nsb.data.logs_from_arrays(arms, rewards=arms, propensities=np.full(2000, 0.5))
    >>> found = nsb.data.replay(nsb.StaticUCB.tuned(logs), logs, seeds=4)
    >>> bool(found.reward > 0.99), bool(900 < found.matched < 1100)
    (True, True)
    """
    for name, given, kind in (("learner", learner, Learner), ("logs", logs, Logs)):
        if not isinstance(given, kind):
            raise TypeError(f"{name} must be a {kind.__name__}; got {reprlib.repr(given)}")
    require("confidence", confidence, PROBABILITY)
    rows, centre, span = len(logs.rewards), np.median(logs.rewards), np.ptp(logs.rewards)
    scores = (logs.rewards - centre) / (span or 1)
    env = _Rows(rows, logs, scores)
    arms = Arms(env.actions((0, 0.0)).features)
    learner = with_declared(learner, logs)
    learner.check_problem(arms, logs.horizon)
    limit = longest_run(learner, arms)
    judged = _Judged(learner, limit)
    tally = simulate(judged, env, seeds=seeds, checkpoints=1, engine=engine, record="states").states

    _require_plausible(np.asarray(tally.matches), rows, logs.floor)
    matches = np.minimum(tally.matches, limit)
    sums = np.moveaxis(np.asarray(tally.powers.total, float), -1, 0)
    rewards = centre + span * sums[0] / matches
    ends = bounded_mean_interval(matches, sums, scores.min(), scores.max(), confidence)
    low, high = (centre + span * end.mean(axis=-1) for end in ends)
    if not span:  # Nothing says how large a reward that never came would be.
        low, high = low * np.nan, high * np.nan
    return Replay(rewards.mean(axis=-1), low, high, matches.mean(axis=-1), rows, rewards, matches)


def _require_plausible(matches: np.ndarray, rows: int, floor: float) -> None:
    """Their number is binomial, unless the learner wants arms that the policy shunned."""
    expected = rows * floor
    allowed = ROUNDING * expected + _SURPRISE * (np.sqrt(expected * (1 - floor)) + 1)
    farthest = matches.flat[np.argmax(abs(matches - expected))]
    if abs(farthest - expected) > allowed:
        raise ValueError(
            f"{farthest:,} rows matched where the propensities imply about {expected:,.0f}, so the "
            "estimate would be biased. Either they are wrong, or the policy gave some arms a "
            f"probability below floor={floor:g}: pass the least as floor="
        )
    if matches.min() < 2:
        raise ValueError(
            f"only {matches.min()} of {rows:,} rows matched for some seed, too few for an "
            f"estimate: a learner sees the share floor={floor:g} of them"
        )


def _unrelated(key: jax.Array) -> jax.Array:
    """Logs that `simulate` made with the same seed must not share its draws."""
    return jax.random.fold_in(key, 2**31 - 1)


class _LoggedArms(Arms):
    """The arms of a row, with what only the judge may see."""

    chosen: Any = None
    reward: Any = None
    score: Any = None
    chance: Any = None  # Of keeping a match.
    coin: Any = None


class _Rows(Environment):
    """Lets the engines walk through the logs. Its own rewards are blank."""

    logs: Logs
    scores: Any  # The rewards, centred and scaled so that float32 keeps their differences.

    def init(self, key: jax.Array) -> Any:
        return jnp.int32(0), jnp.zeros(())

    def advance(self, key: jax.Array, world: Any, t: jax.Array) -> Any:
        return t, uniform(_unrelated(key))

    def actions(self, world: Any) -> _LoggedArms:
        logs, (t, coin) = jax.tree.map(jnp.asarray, self.logs), world
        features = logs.features[t] if logs.features.ndim == 3 else logs.features
        if logs.contexts is not None:
            features = (features[..., None] * logs.contexts[t]).reshape(len(features), -1)
        chance = logs.floor / logs.propensities[t]
        score = jnp.asarray(self.scores)[t]
        return _LoggedArms(features, None, logs.arms[t], logs.rewards[t], score, chance, coin)

    def mean_reward(self, world: Any, x: jax.Array) -> jax.Array:
        return jnp.zeros(())

    regret = mean_reward

    def reward(self, key: jax.Array, world: Any, x: jax.Array) -> jax.Array:
        return jnp.zeros(())


class _Tally(NamedTuple):
    state: Any
    matches: jax.Array
    powers: Kahan  # The sums of the scores, their squares and their cubes.


class _Judged(Learner):
    """Shows `learner` only the rows that are kept, and adds up their rewards."""

    learner: Learner
    limit: int  # A learner made for a horizon stops there.

    @property
    def label(self) -> str:
        return self.learner.label

    def init(self, actions: _LoggedArms) -> _Tally:
        zero = Kahan.of(jnp.zeros(3))
        return _Tally(self.learner.init(Arms(actions.features)), jnp.int32(0), zero)

    def act(self, key: jax.Array, state: _Tally, actions: _LoggedArms) -> tuple[jax.Array, _Tally]:
        arms, score = Arms(actions.features), actions.score
        x, asked = self.learner.act(_unrelated(key), state.state, arms)
        meant = rows_at(arms, x)  # Of several identical arms, it means each equally.
        kept = meant[actions.chosen] & (actions.coin * meant.sum() < actions.chance)

        def learn() -> _Tally:
            return _Tally(
                self.learner.update(asked, arms, x, actions.reward),
                state.matches,
                state.powers.add(jnp.stack([score, score**2, score**3])),
            )

        tally = jax.lax.cond(kept & (state.matches < self.limit), learn, lambda: state)
        return x, tally._replace(matches=state.matches + kept)

    def update(self, state: _Tally, actions: Any, x: jax.Array, reward: jax.Array) -> _Tally:
        return state
