"""Rejection replay: how a learner would have done, from the logs of another policy."""

import dataclasses
import reprlib
from collections.abc import Sequence
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np

from nsbjax.core import chosen_rows
from nsbjax.core.actions import Arms
from nsbjax.core.block_arms import BlockArms
from nsbjax.core.learner import Learner, first_state
from nsbjax.core.ranges import PROBABILITY, require
from nsbjax.data.interval import bounded_mean_interval
from nsbjax.data.limits import longest_run
from nsbjax.data.logs import ROUNDING, Logs
from nsbjax.data.rows import rows_at
from nsbjax.numerics.compensated import Kahan
from nsbjax.numerics.draws import uniform
from nsbjax.simulation.engines import Engine
from nsbjax.simulation.faults import Health
from nsbjax.simulation.job import Agenda, Outcome, in_working_precision
from nsbjax.simulation.keys import KeyStream, random_start_key, round_key
from nsbjax.simulation.launch import Launch
from nsbjax.simulation.problem import matched
from nsbjax.simulation.round import Round, as_told, choose, learn
from nsbjax.simulation.seeds import count_seeds, seed_numbers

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
    learner = matched(learner, logs)
    if learner.queries > 1:
        raise ValueError(f"{learner.label} has several queries a round, and a row holds one action")
    arms = _arms_in(logs, 0)
    learner.check_problem(arms, logs.horizon)
    limit = longest_run(learner, arms)
    learner, rounded = in_working_precision((learner, logs))
    launch = Launch.of(
        learner, rounded, _Rejection(rows, scores, limit), count_seeds(seeds), engine
    )
    kept = launch.run(seed_numbers(seeds)).kept

    _require_plausible(np.asarray(kept["matches"]), rows, logs.floor)
    matches = np.minimum(kept["matches"], limit)
    sums = np.moveaxis(np.asarray(kept["powers"], float), -1, 0)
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


def _arms_in(logs: Logs, t: Any) -> Arms:
    if logs.described is None:
        return BlockArms(
            logs.count, None if logs.contexts is None else jnp.asarray(logs.contexts)[t]
        )
    features = jnp.asarray(logs.features)[t] if logs.features.ndim == 3 else logs.features
    if logs.contexts is not None:
        features = (features[..., None] * jnp.asarray(logs.contexts)[t]).reshape(len(features), -1)
    return Arms(features)


class _Tally(NamedTuple):
    state: Any
    matches: jax.Array
    powers: Kahan  # The sums of the scores, their squares and their cubes.


class _Rejection(Agenda):
    """Shows the learner only the rows that are kept, and adds up their rewards."""

    scores: Any  # The rewards, centred and scaled so that float32 keeps their differences.
    limit: int  # A learner made for a horizon stops there.

    def play(self, learner: Learner, logs: Logs, point: Any, seed: jax.Array) -> Outcome:
        @chosen_rows.within_round()
        def step(now: tuple[_Tally, Health], t: jax.Array) -> tuple[Any, None]:
            (tally, health), arms, reward = (
                now,
                as_told(learner, logs, _arms_in(logs, t)),
                jnp.asarray(logs.rewards[t], float),
            )
            key, coin = (
                _unrelated(round_key(seed, t, s)) for s in (KeyStream.LEARNER, KeyStream.DRIFT)
            )
            x, chosen = choose(learner, key, tally.state, arms)
            meant = rows_at(arms, x)  # Of several identical arms, it means each equally.
            lucky = uniform(coin) * meant.sum() < logs.floor / logs.propensities[t]
            kept, score = meant[logs.arms[t]] & lucky, self.scores[t]

            def taught() -> _Tally:
                state = learn(learner, tally.state, chosen, arms, x, reward)
                powers = tally.powers.add(jnp.stack([score, score**2, score**3]))
                return _Tally(state, tally.matches, powers)

            after = jax.lax.cond(kept & (tally.matches < self.limit), taught, lambda: tally)
            nothing, feasible = jnp.zeros(()), arms.contains(x)
            played = Round(
                t, None, arms, after.state, x, None, reward, nothing, feasible, learner, logs
            )
            return (
                after._replace(matches=tally.matches + kept),
                health.after(played, nothing),
            ), None

        state = first_state(
            learner,
            as_told(learner, logs, _arms_in(logs, 0)),
            key=_unrelated(random_start_key(seed)),
        )
        first = _Tally(state, jnp.int32(0), Kahan.of(jnp.zeros(3))), Health.start(jnp.bool(True))
        (last, health), _ = jax.lax.scan(step, first, jnp.arange(self.length or 0, dtype=jnp.int32))
        kept = {"matches": last.matches, "powers": last.powers.total}
        return Outcome(jnp.zeros(0), health.searched(last.state), kept)
