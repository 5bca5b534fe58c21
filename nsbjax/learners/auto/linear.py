"""AutoLinear: a linear bandit learner that is told nothing but its arms."""

from typing import Any, NamedTuple

import jax
import jax.numpy as jnp

from nsbjax.core.actions import Arms
from nsbjax.core.domains import Ball
from nsbjax.core.draws import unit_vectors
from nsbjax.core.vectors import dot, unit
from nsbjax.learners.auto import drift, frames
from nsbjax.learners.auto.bank import MEND_EVERY, Bank
from nsbjax.learners.auto.kalman import TINY, Belief
from nsbjax.learners.auto.likelihoods import Miss, miss_of_click, miss_of_number
from nsbjax.learners.auto.rewards import RewardRange
from nsbjax.learners.auto.suspect import Suspect
from nsbjax.learners.auto.tide import Tide
from nsbjax.learners.published import Published
from nsbjax.numerics.trees import change_if, select

_PRIOR = 150.0  # Each coefficient's first variance, in noises. Every one-hot arm is then tried.
_CLICK_PRIOR = 1.6  # That of a logit: an arm's odds are within about 10 times those seen so far.
_OPTIMISM = 2.25  # β if nothing drifts. Below this, it now and then settles on a poor arm.
_CLICK_OPTIMISM = 1.9  # That in logits, where a bonus favours arms that are seldom clicked.
_LASTING = 160.0  # Where it forgets within so many rounds, a lesson is worth less, and β falls.
_TRIAL_OPTIMISM = 0.85  # β in a trial, where the suspect's belief is already a hopeful one.
_PASSING = 0.35  # β's factor on arms that change in every round, which explore for nothing.
_RECENT = 20.0  # The rounds over which it judges how often they change.
# The noise of a made-up look at one coefficient, in each mend. It keeps the doubt in an unwatched
# direction within about 1,000 times that in a watched one, which its rounding would else swamp.
_ANCHOR = 3000.0
_LOOK_EVERY = 8  # Rounds between looks for a neglected arm, each of which costs a round's scores.
_CLIMBS = 8  # On a ball, steps towards the most hopeful direction.


class AutoLinearState(NamedTuple):
    rewards: RewardRange  # While they have two values, they are clicks.
    bank: Bank
    suspect: Suspect
    tide: Tide
    frame: jax.Array  # W, [d, d].
    checksum: jax.Array  # Of the last round's arms.
    turnover: jax.Array  # The share of recent rounds in which that changed.


class AutoLinear(Published):
    """Optimism on a bank of Kalman filters. It is ours, and has no regret guarantee.

    It has no settings, and is told no horizon, drift, noise or scale. Each filter believes that

        reward = c + θ·Wx + noise,

    and has its own hypothesis on how θ moves: along a trend, at random, or by a recent jump. The
    matrix W maps the arms into the unit ball, so that their units do not matter. If the rewards
    take only two values, c + θ·Wx is the logit of the higher one. It plays the arm with the largest
    mean + β·deviation, under the filters' weighted mixture. The faster θ moves, the lower is β.

    An arm that is not played could improve unseen. So now and then it suspects the most neglected
    arm of that, and plays by that hypothesis until the rewards confirm or refute it.

    Where the arms change from round to round, it also follows brief swings of c, which move all
    rewards alike, so that it does not take them for a drift of θ.

    It plays `Arms` or a `Ball`. A round costs O(Kd²), and O(K) on one-hot arms.

    >>> import nsbjax as nsb
    >>> run = nsb.simulate(nsb.AutoLinear(), nsb.scenarios.abrupt(2000), seeds=4)
    >>> bool(run.regret[:, -1].mean() < 100)
    True
    """

    def check_problem(self, actions: Any, horizon: int) -> None:
        self._require_actions(actions, Arms | Ball, "Arms or a Ball")

    def init(self, actions: Arms | Ball) -> AutoLinearState:
        frame, checksum = frames.first_frame(actions), frames.checksum(actions)
        parts = _afresh((frames.block_count(actions), len(frame) + 1), False, 0.0)
        return AutoLinearState(RewardRange.empty(), *parts, frame, checksum, jnp.zeros(()))

    def act(self, key: jax.Array, state: AutoLinearState, actions: Any) -> tuple[jax.Array, Any]:
        hope = _hope(state)
        if isinstance(actions, Ball):
            return actions.radius * _most_hopeful_direction(key, hope.part(0)), state
        means, variances = frames.forecasts(state.frame, actions, hope)
        return actions.argmax(key, means + jnp.sqrt(variances.clip(0))), state

    def update(
        self, state: AutoLinearState, actions: Any, x: jax.Array, reward: jax.Array
    ) -> AutoLinearState:
        frame, z = frames.placed(state.frame, actions, x)
        rewards, bank = state.rewards.with_reward(reward), state.bank
        hypotheses = drift.hypotheses(z.shape[-1])
        clicks = rewards.has_two_values
        misled = (clicks != state.rewards.has_two_values) | (~clicks & bank.was_misled(rewards))

        def restarted(_: Any) -> tuple[Bank, Suspect, Tide]:
            return _afresh(z.shape, clicks, jnp.where(clicks, rewards.first_logit(reward), 0))

        bank, suspect, tide = change_if(misled, restarted, (bank, state.suspect, state.tide))
        bank = change_if(rewards.rounds % MEND_EVERY == 0, lambda b: _mended(b, rewards), bank)

        # Clicks have no noise to estimate, and their logits no other unit.
        bank, number = bank.scaled_to(hypotheses, rewards, reward)
        noise = jnp.where(clicks, 1.0, bank.noise)
        seen = jnp.where(clicks, reward > rewards.low, number)
        # On arms that stay, one is played for long, and its own drift would pass for a tide.
        level = state.turnover * tide.forecast(noise)

        def judge(mean: jax.Array, doubt: jax.Array, unit: jax.Array) -> Miss:
            given = seen, mean + level, doubt, unit
            return jax.lax.cond(clicks, miss_of_click, miss_of_number, *given)

        mean, doubt, _ = bank.belief.forecast(z)
        tide = tide.after(judge(mean, doubt.clip(0), noise), level, noise)
        bank = bank._replace(noise=noise)
        motion = drift.motion(bank, z, jnp.where(clicks, 0, rewards.width))
        bank, likelihood = bank.learnt(hypotheses, motion, z, judge)

        chance = jax.nn.sigmoid(dot(bank.belief.mean, z).sum())
        telling = jnp.where(clicks, 4 * chance * (1 - chance), 1)  # Rare clicks say little.
        heard = suspect.heard(z, judge, noise, likelihood).aged(bank, actions, telling)
        bank = change_if(heard.is_proven, lambda b: b.with_change(heard.belief, heard.chance), bank)
        looks = rewards.rounds % _LOOK_EVERY == 0
        suspect = change_if(looks, lambda last: last.renewed(bank, frame, actions, z), heard)

        checksum = frames.checksum(actions)
        turnover = state.turnover + ((checksum != state.checksum) - state.turnover) / _RECENT
        return AutoLinearState(rewards, bank, suspect, tide, frame, checksum, turnover)

    def optimism(self, state: AutoLinearState, actions: Any, x: jax.Array) -> jax.Array:
        rewards, z = state.rewards, frames.placed(state.frame, actions, x)[1]
        mean, variance, _ = _hope(state).forecast(z)
        score = mean + jnp.sqrt(variance.clip(0))
        as_clicks = rewards.low + rewards.width * jax.nn.sigmoid(score)
        return jnp.where(rewards.has_two_values, as_clicks, state.bank.origin + score)

    def diagnostics(self, state: AutoLinearState) -> dict[str, jax.Array]:
        found, rewards = state.bank.diagnostics(), state.rewards
        noise_std = jnp.where(rewards.has_two_values, rewards.width / 2, found["noise_std"])
        return found | {"noise_std": noise_std}


def _afresh(shape: tuple[int, ...], clicks: Any, offset: Any) -> tuple[Bank, Suspect, Tide]:
    blocks, n = shape
    cov = jnp.where(clicks, _CLICK_PRIOR, _PRIOR) * jnp.tile(jnp.eye(n), (blocks, 1, 1))
    bank = Bank.first(drift.hypotheses(n), Belief(jnp.zeros(shape).at[:, 0].set(offset), cov))
    return bank, Suspect.nobody(bank.belief), Tide.calm()


def _mended(bank: Bank, rewards: RewardRange) -> Bank:
    """Also anchored, as if the next coefficient in turn were seen at its mean."""
    blocks, n = bank.belief.mean.shape
    axis = jnp.tile(jnp.arange(n) == rewards.rounds // MEND_EVERY % n, (blocks, 1)).astype(float)

    def anchored(group: Any) -> Any:
        _, doubt, link = group.forecast(axis)
        return group.corrected(link, _ANCHOR + doubt.clip(0), 0)

    return bank.mended().each(anchored)


def _hope(state: AutoLinearState) -> Belief:
    """The belief to act on, widened so that its deviations are the bonuses."""
    bank, on_trial = state.bank, state.suspect.is_on_trial
    forgetting = bank.forgetting(drift.hypotheses(bank.belief.mean.shape[-1]))
    beta = jnp.where(state.rewards.has_two_values, _CLICK_OPTIMISM, _OPTIMISM)
    beta *= jax.lax.rsqrt(jnp.sqrt(1 + _LASTING * forgetting))
    beta *= 1 + (_PASSING - 1) * state.turnover
    mean, cov = select(on_trial, state.suspect.belief, bank.belief)
    return Belief(mean, cov * (bank.noise * jnp.where(on_trial, _TRIAL_OPTIMISM, beta) ** 2))


def _most_hopeful_direction(key: jax.Array, hope: Belief) -> jax.Array:
    """The score is convex, so each step to the direction of its gradient raises it."""

    def climb(_: int, direction: jax.Array) -> jax.Array:
        z = jnp.append(1, direction)
        link = dot(hope.cov, z)
        slope = (hope.mean + link * jax.lax.rsqrt(dot(link, z).clip(TINY)))[1:]
        return unit(jnp.where((slope == 0).all(), direction, slope))

    return jax.lax.fori_loop(0, _CLIMBS, climb, unit_vectors(key, (len(hope.mean) - 1,)))
