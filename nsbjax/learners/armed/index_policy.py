"""The round of a learner that is a memory and an index."""

import abc
from typing import Any, ClassVar, NamedTuple

import jax
import jax.numpy as jnp

from nsbjax.core.actions import Arms
from nsbjax.core.draws import key_apart, uniform
from nsbjax.learners.armed.base import ArmedLearner
from nsbjax.learners.armed.roster import Roster


class Coin(NamedTuple):
    """Turns a reward r in [0, 1] into a Bernoulli(r) draw, although `update` gets no key."""

    key: jax.Array  # The newest round's.
    tosses: jax.Array  # So that rewards which arrive together get draws of their own.

    def tossed(self, chance: jax.Array) -> tuple["Coin", jax.Array]:
        def click() -> jax.Array:
            draw = uniform(jax.random.fold_in(key_apart(self.key, stream=2**15), self.tosses))
            return (draw < chance).astype(float)

        reward = jax.lax.cond((chance > 0) & (chance < 1), click, lambda: chance)
        return self._replace(tosses=self.tosses + 1), reward


class IndexState(NamedTuple):
    roster: Roster
    memory: Any  # It has `plays` N and `totals` S, each [K].
    coin: Coin | None


class IndexPolicy(ArmedLearner):
    """Plays the arm on offer with the highest index, and breaks ties at random.

    N_a is arm a's number of plays in the memory, and S_a is their total reward. Where the index is
    a confidence bound, an arm with no such plays comes first.

    A subclass says what is remembered, and how that gives the index.
    """

    _learns_clicks: ClassVar[bool] = False

    @abc.abstractmethod
    def blank(self, arms: int) -> Any:
        """The memory before the first round."""

    @abc.abstractmethod
    def index(self, key: jax.Array, memory: Any) -> jax.Array:
        """The index of each arm, [K]."""

    @abc.abstractmethod
    def remember(self, memory: Any, arm: jax.Array, reward: jax.Array) -> Any:
        """The memory after `arm` paid `reward`, which lies in [0, 1]."""

    def init(self, actions: Arms) -> IndexState:
        coin = Coin(jax.random.key(0), jnp.int32(0)) if self._learns_clicks else None
        return IndexState(Roster.of(actions), self.blank(actions.count), coin)

    def act(self, key: jax.Array, state: IndexState, actions: Arms) -> tuple[jax.Array, IndexState]:
        scores = state.roster.vouching(actions, self.index(key, state.memory))
        if state.coin is None:
            return actions.argmax(key, scores), state
        state = state._replace(coin=state.coin._replace(key=key))
        return actions.argmax(key_apart(key), scores), state

    def update(self, state: IndexState, actions: Any, x: jax.Array, reward: jax.Array) -> Any:
        roster, arm, reward = self._observed(state.roster, actions, x, reward, state.memory.plays)
        coin, reward = (None, reward) if state.coin is None else state.coin.tossed(reward)
        return IndexState(roster, self.remember(state.memory, arm, reward), coin)

    def reset(self, state: IndexState, actions: Arms) -> IndexState:
        return state._replace(memory=self.blank(actions.count))

    def diagnostics(self, state: IndexState) -> dict[str, jax.Array]:
        plays, totals = state.memory.plays, state.memory.totals
        means = totals / jnp.where(plays > 0, plays, 1)
        return {"plays": plays, "means": self.low + (self.high - self.low) * means}
