"""Feedback that reaches a learner late, or in batches."""

import abc
from typing import Any, ClassVar, NamedTuple

import jax
import jax.numpy as jnp

from nsbjax.core.feedback import Feedback
from nsbjax.core.learner import Learner, first_state
from nsbjax.core.memo import blank_play
from nsbjax.core.ranges import COUNT, whole_numbers
from nsbjax.core.settings import Scalar, room_for, setting
from nsbjax.learners.linear import RestartUCB
from nsbjax.learners.meta.wrapper import Wrapper
from nsbjax.numerics.trees import change_if


class LateState(NamedTuple):
    inner: Any
    waiting: Any  # `Feedback`, with an axis of places in front. None if none is ever held back.
    newest: jax.Array  # The place of the last round's.
    held: jax.Array  # How many rounds' feedback has not arrived.


class LateFeedback(Wrapper):
    """Holds each round's feedback back, with what the learner noted when it chose that action."""

    _knows_drift: ClassVar[bool] = True
    _default_linear: ClassVar[type[Learner]] = RestartUCB

    @property
    @abc.abstractmethod
    def _places(self) -> int:
        """The most rounds' feedback that it holds at once, the newest included."""

    @abc.abstractmethod
    def _arrivals(self, state: LateState, actions: Any) -> LateState:
        """The state once the learner has had the feedback that is due."""

    def init(self, actions: Any, key: jax.Array | None = None) -> LateState:
        inner, waiting = first_state(self.learner, actions, key=key), None
        if self._places > 1:
            blank = Feedback.of(self.learner, inner, actions, *blank_play(self.learner, actions))
            waiting = jax.tree.map(lambda a: jnp.broadcast_to(a, (self._places, *a.shape)), blank)
        return LateState(inner, waiting, jnp.int32(0), jnp.int32(0))

    def reset(self, state: LateState, actions: Any) -> LateState:
        return state._replace(inner=self.learner.reset(state.inner, actions), held=jnp.int32(0))

    def act(self, key: jax.Array, state: LateState, actions: Any) -> tuple[jax.Array, LateState]:
        x, inner = self.learner.act(key, state.inner, actions)
        # A traced setting may be too large for the buffer, and the host cannot see that.
        return jnp.where(self._fits(state), x, jnp.nan), state._replace(inner=inner)

    def update(self, state: LateState, actions: Any, x: jax.Array, reward: jax.Array) -> LateState:
        if state.waiting is None:
            return state._replace(inner=self.learner.update(state.inner, actions, x, reward))
        feedback = Feedback.of(self.learner, state.inner, actions, x, reward)
        place = jnp.where(state.newest + 1 == self._places, 0, state.newest + 1)
        waiting = jax.tree.map(lambda all_, new: all_.at[place].set(new), state.waiting, feedback)
        return self._arrivals(LateState(state.inner, waiting, place, state.held + 1), actions)

    @abc.abstractmethod
    def _fits(self, state: LateState) -> Any: ...

    def _oldest_arrives(self, state: LateState, actions: Any) -> LateState:
        place = state.newest - (state.held - 1)  # A negative index wraps round.
        oldest: Feedback = jax.tree.map(lambda all_: all_[place], state.waiting)
        inner = oldest.given_to(self.learner, state.inner, actions)
        return state._replace(inner=inner, held=state.held - 1)

    def _departures(self) -> dict[str, Any]:
        return self._settings()


class Delayed(LateFeedback):
    """Delayed feedback for any learner: round t's reward arrives at the end of round t + `delay`.

    Attributes:
        delay: in rounds. With 0, it is the learner itself.
        capacity: the longest delay that the buffer holds; by default, `delay`. Give it when `delay`
            is traced.

    >>> import nsbjax as nsb
    >>> nsb.Delayed.tuned(nsb.scenarios.abrupt(), nsb.RestartUCB, delay=20).label
    'Delayed(RestartUCB) (delay=20)'
    """

    delay: Scalar = setting(whole_numbers(0))
    capacity: int = room_for("delay", must_fit=True, default=None)

    @property
    def _places(self) -> int:
        return self.capacity + 1

    def _fits(self, state: LateState) -> Any:
        """One reward arrives in a round, so a resumed run could never shorten its delay."""
        return (state.held <= self.delay) & (self.delay <= self.capacity)

    def _arrivals(self, state: LateState, actions: Any) -> LateState:
        due = state.held > self.delay
        return change_if(due, lambda now: self._oldest_arrives(now, actions), state)


class Batched(LateFeedback):
    """Batched feedback for any learner: each `size` rounds' rewards arrive at their end, in order.

    `jax.grad` cannot pass its loop over a batch, but `jax.jvp` can.

    Attributes:
        size: the rounds in a batch. With 1, it is the learner itself.
        capacity: the largest batch that the buffer holds; by default, `size`. Give it when `size`
            is traced.

    >>> import nsbjax as nsb
    >>> nsb.Batched(nsb.StaticUCB(noise_std=0.1), size=100).label
    'Batched(StaticUCB) (size=100)'
    """

    size: Scalar = setting(COUNT)
    capacity: int = room_for("size", must_fit=True, default=None)

    @property
    def _places(self) -> int:
        return self.capacity

    def _fits(self, state: LateState) -> Any:
        return self.size <= self.capacity

    def _arrivals(self, state: LateState, actions: Any) -> LateState:
        def arrive(_: Any, now: LateState) -> LateState:
            after = self._oldest_arrives(now._replace(waiting=state.waiting), actions)
            return after._replace(waiting=None)

        due = jnp.where(state.held >= self.size, state.held, 0)
        after = jax.lax.fori_loop(0, due, arrive, state._replace(waiting=None))
        return after._replace(waiting=state.waiting)
