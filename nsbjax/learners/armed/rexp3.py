"""Rexp3: Exp3, restarted at fixed intervals."""

import math
from typing import Any, ClassVar, NamedTuple

import jax
import jax.numpy as jnp

from nsbjax.core.actions import Arms
from nsbjax.core.declared import Declared
from nsbjax.core.ranges import COUNT, FRACTION
from nsbjax.core.settings import Scalar, setting
from nsbjax.core.vectors import largest
from nsbjax.learners.armed.base import ArmedLearner
from nsbjax.learners.armed.exp3 import exp3_draw, is_drawn, offered_count
from nsbjax.learners.armed.offered import arm_count
from nsbjax.learners.armed.rewards import unit_reward
from nsbjax.learners.armed.roster import Roster
from nsbjax.learners.armed.tuning import ArmDrift
from nsbjax.learners.published import Formulas
from nsbjax.numerics.compensated import Kahan
from nsbjax.numerics.trees import change_if, entry, with_entry

_LARGEST_LOG = 30.0


class Rexp3State(NamedTuple):
    roster: Roster
    log_weights: Kahan  # [K]
    weights: jax.Array  # Their exponentials, which are 0 for an arm that is far behind.
    rounds: jax.Array  # Since the last restart.
    played: jax.Array  # The last arm drawn,
    step: jax.Array  # and its γ/(K·p).


class Rexp3(ArmedLearner):
    """Rexp3 (Besbes, Gur and Zeevi 2014): Exp3, restarted every Δ rounds.

        every Δ rounds:   w ← 1;
        in each round:    play a ~ p = (1 − γ)·w/W + γ/K, and see r;
                          w_a ← w_a·exp(γ·r/(K·p_a)).

    For the variation V, `.tuned` sets Δ = min(T, ⌈(K ln K)^(1/3)·(T/V)^(2/3)⌉) and
    γ = min(1, √(K ln K/((e − 1)Δ))). These constants are unchecked against the paper: they are
    those of other implementations, some of which have e for e − 1. Under a mask, W and K are those
    of the arms on offer. It learns only from its own draws.

    Attributes:
        epoch: Δ, the number of rounds between restarts.
        exploration: γ, the share of the probability that is spread evenly.
        low, high: the rewards' range. Left out, it is that of any Bernoulli noise, or else 0 to 1.

    >>> import nsbjax as nsb
    >>> nsb.Rexp3.tuned(nsb.scenarios.besson_2022()).epoch
    295
    """

    epoch: Scalar = setting(COUNT)
    exploration: Scalar = setting(FRACTION)

    _ignored: ClassVar[tuple[str, ...]] = ("segments",)

    @classmethod
    def _formulas(cls, problem: Declared, told: ArmDrift, chosen: Any) -> Formulas:
        shared, horizon = super()._formulas(problem, told, chosen), problem.horizon
        size = (arms := arm_count(problem)) * math.log(max(arms, 2))

        def epoch() -> int:
            budget = told.budget(problem, chosen)
            length = size ** (1 / 3) * (horizon / budget) ** (2 / 3) if budget else horizon
            return math.ceil(min(length, horizon))

        return shared | {
            "epoch": epoch,
            "exploration": lambda: min(1, math.sqrt(size / ((math.e - 1) * chosen["epoch"]))),
        }

    def init(self, actions: Arms) -> Rexp3State:
        equal, zero = Kahan.of(jnp.zeros(actions.count)), jnp.int32(0)
        return Rexp3State(
            Roster.of(actions), equal, jnp.ones(actions.count), zero, zero, jnp.zeros(())
        )

    def act(self, key: jax.Array, state: Rexp3State, actions: Arms) -> tuple[jax.Array, Rexp3State]:
        weights, gamma = state.weights, self.exploration
        if actions.mask is not None:  # All the arms on offer may be far behind.
            logs = actions.on_offer(state.log_weights.total, -jnp.inf)
            weights = jnp.exp(logs - largest(logs))
        x, arm, share = exp3_draw(key, state.roster, actions, weights, gamma)
        step = gamma / ((1 - gamma) * share * offered_count(actions) + gamma)
        return x, state._replace(played=arm, step=step)

    def update(self, state: Rexp3State, actions: Any, x: jax.Array, reward: jax.Array) -> Any:
        reward, in_range = unit_reward(reward, self.low, self.high)
        grown = entry(state.log_weights, state.played).add(state.step * reward)
        state = state._replace(
            roster=state.roster.after(actions, in_range & is_drawn(actions, x, state.played)),
            log_weights=with_entry(state.log_weights, state.played, grown),
            weights=with_entry(state.weights, state.played, jnp.exp(grown.total)),
            rounds=state.rounds + 1,
        )
        state = change_if(grown.total > _LARGEST_LOG, _rescaled, state)
        return change_if(state.rounds >= self.epoch, lambda old: self.reset(old, actions), state)

    def reset(self, state: Rexp3State, actions: Arms) -> Rexp3State:
        _, logs, weights, rounds, _, _ = self.init(actions)
        return state._replace(log_weights=logs, weights=weights, rounds=rounds)

    def memo_mask(self, state: Rexp3State, actions: Any) -> Any:
        return super().memo_mask(state, actions)._replace(played=True, step=True)

    def diagnostics(self, state: Rexp3State) -> dict[str, jax.Array]:
        return {"weights": jax.nn.softmax(state.log_weights.total)}


def _rescaled(state: Rexp3State) -> Rexp3State:
    """The same shares, from weights that will not overflow."""
    logs = state.log_weights.add(jnp.full_like(state.weights, -_LARGEST_LOG))
    return state._replace(log_weights=logs, weights=jnp.exp(logs.total))
