"""A learner that keeps its own state."""

import contextlib
import os
import reprlib
from collections.abc import Iterator
from typing import Any, NamedTuple, Self

import jax
import numpy as np

from nsbjax.core.actions import ActionSet, Arms
from nsbjax.core.block_arms import BlockArms, is_identity
from nsbjax.core.errors import keywords_checked
from nsbjax.core.learner import Learner
from nsbjax.core.ranges import MAX_HORIZON, as_numbers, require, whole_numbers
from nsbjax.core.settings import validate
from nsbjax.core.sweeps import axes_of
from nsbjax.core.tracing import OVERFLOW_ADVICE, is_ours
from nsbjax.data.limits import longest_run
from nsbjax.interop.online import archive
from nsbjax.interop.online.compiled_steps import CompiledSteps
from nsbjax.interop.online.description import NeedsCodeError, describe, differences, rebuild
from nsbjax.interop.online.migrations import as_it_was_made, upgraded
from nsbjax.simulation.faults import Fault, SimulationError
from nsbjax.simulation.seeds import MAX_SEED


class Asked(NamedTuple):
    """An action that awaits its reward, with what the learner then needs of its round."""

    x: np.ndarray
    arm: np.ndarray
    memo: list[np.ndarray]
    actions: ActionSet | None


class AskTell:
    """Any learner in an ordinary Python loop, with NumPy in and out.

    A call that raises changes nothing. One instance serves one thread.

    Args:
        learner: a learner.
        actions: `Arms`, a `Ball` or a `Box`; or the arms' features [K, d].
        seed: of the learner's own draws, which are those of this seed in `simulate`.

    >>> import nsbjax as nsb
    >>> agent = nsb.AskTell(nsb.RestartUCB(epoch=500, noise_std=0.1), np.eye(3))
    >>> for _ in range(50):
    ...     x = agent.ask()
    ...     agent.tell(x @ [0.1, 0.9, 0.3])
    >>> agent.ask().tolist(), agent.arm, agent.rounds
    ([0.0, 1.0, 0.0], 1, 50)
    """

    _learner: Learner
    _steps: CompiledSteps
    _newest: int | None  # The ticket of the action in `_steps`, while it awaits its reward.
    _aside: dict[int, Asked]  # The others that do.
    _limit: int

    @keywords_checked
    def __init__(self, learner: Learner, actions: Any, seed: int = 0) -> None:
        require("seed", seed, whole_numbers(0, MAX_SEED))
        self._begin(learner, _with_structure(_action_set(actions), learner), jax.enable_x64.value)
        self._steps.contents.seed[...] = seed
        if fault := self._steps.run("init"):
            self._explain(fault)

    def ask(self, actions: Any = None, mask: Any = None) -> np.ndarray:
        """The action to play, [d]; or [q, d] for a learner with q queries.

        Earlier actions need not have had their rewards yet.

        Args:
            actions: what is on offer from now on, if that has changed.
            mask: which arms are on offer, [K]. New `actions` without a mask are all on offer.
        """
        ticket = int(self._steps.contents.asks)
        self._require_rounds(ticket + 1)
        self._set_newest_aside()
        steps, before = self._steps, self._steps.snapshot()
        try:
            if actions is not None or mask is not None:
                self._offer(actions, mask)
            if fault := self._steps.run("act"):
                self._explain(fault)
        except BaseException:
            self._steps = steps
            steps.restore(before)
            raise
        self._newest = ticket
        return self._steps.contents.x.copy()

    def tell(self, reward: Any, action: Any = None, *, ticket: int | None = None) -> None:
        """Learn that an action earned `reward`. For a loss, give its negative.

        If several await their rewards, say which one it was, in either of two ways.

        Args:
            reward: a number; or [q], for a learner with q queries.
            action: as `ask` returned it. Among equal actions, it stands for the oldest.
            ticket: the `ticket` of its `ask`.
        """
        if self._newest is None or self._aside or action is not None or ticket is not None:
            ticket = self._awaiting(action, ticket)
        if ticket in (None, self._newest):
            self._update(reward)
            self._newest = None
            return
        self._set_newest_aside()
        with self._all_or_nothing():
            self._update_late(self._aside[ticket], reward)
        del self._aside[ticket]

    def forget(self, action: Any = None, *, ticket: int | None = None) -> None:
        """Stop waiting for a reward that will never come. The arguments are those of `tell`."""
        if self._aside.pop(self._awaiting(action, ticket), None) is None:
            self._newest = None

    def warm_start(self, actions: Any, rewards: Any) -> None:
        """Learn from `actions` [n, d] that something else chose, and their `rewards` [n], in order.

        Each counts as a round. A learner that can learn only from its own draws refuses.
        """
        held = self._steps.contents.x
        played, paid = as_numbers(actions), as_numbers(np.asarray(rewards) * 1)
        if played is None or played.shape[1:] != held.shape or not np.isfinite(played).all():
            raise ValueError(
                f"actions must be finite, with a row of shape {held.shape} for each round; "
                f"got {reprlib.repr(actions)}"
            )
        if paid is None or paid.shape[:1] != played.shape[:1]:
            raise ValueError(f"rewards must have a number for each of the {len(played)} actions")
        if self._steps.late_needs.own_action:
            raise ValueError(
                f"{self._learner.label} learns only from actions that it drew itself, so it cannot "
                "start from those of another policy"
            )
        self._require_rounds(int(self._steps.contents.asks) + len(played))
        self._set_newest_aside()
        with self._all_or_nothing():
            arms = self.actions
            if isinstance(arms, BlockArms) and not _within_blocks(played, arms):
                self._steps = self._steps.moved_to(Arms(np.asarray(arms.features), arms.mask))
                held = self._steps.contents.x
            for x, reward in zip(played, paid, strict=True):
                if fault := self._steps.run("act"):  # A learner may keep its clock there.
                    self._explain(fault)
                held[...] = x
                self._update(reward)

    @property
    def rounds(self) -> int:
        """How many rewards it has been told."""
        return int(self._steps.contents.rounds)

    @property
    def waiting(self) -> dict[int, np.ndarray]:
        """The actions that await their rewards, by their tickets, with the oldest first."""
        found = {ticket: asked.x.copy() for ticket, asked in self._aside.items()}
        return (
            found if self._newest is None else found | {self._newest: self._steps.contents.x.copy()}
        )

    @property
    def ticket(self) -> int | None:
        """The number of the newest `ask` that awaits its reward, if one does."""
        return next(reversed(self._aside), None) if self._newest is None else self._newest

    @property
    def pending(self) -> np.ndarray | None:
        """That action."""
        return None if self.ticket is None else self._latest.x.copy()

    @property
    def arm(self) -> Any:
        """Its row of the `Arms`, or a list with q queries. Among identical rows, one at random."""
        return (
            None if self.ticket is None or self._steps.arms is None else self._latest.arm.tolist()
        )

    @property
    def learner(self) -> Learner:
        return self._learner

    @property
    def actions(self) -> ActionSet:
        """What was last on offer."""
        return self._steps.actions()

    @property
    def state(self) -> Any:
        """A copy of the learner's state, as NumPy arrays."""
        return self._steps.state()

    def save(self, path: str | os.PathLike) -> None:
        """Write all that `load` needs to carry on, also between `ask` and `tell`."""
        header = {
            "learner": describe(self._learner),
            "actions": describe(self.actions),
            "float64": self._x64,
            "newest": self._newest,
            "set_aside": {ticket: describe(tuple(asked)) for ticket, asked in self._aside.items()},
        }
        archive.write(path, header, self._steps.memory())

    @classmethod
    def load(cls, path: str | os.PathLike, learner: Learner | None = None) -> Self:
        """Carry on from `save`. Nothing that the file names is imported or called.

        Args:
            path: the file.
            learner: the learner that was saved. Needed only if it holds code that is not ours: a
                class of your own, a function or an optax optimiser.
        """
        header, arrays = archive.read(path)
        agent = object.__new__(cls)
        try:
            if learner is None:
                learner = rebuild(header["learner"])
            else:
                learner = as_it_was_made(learner, header["learner"])
                for problem in differences(header["learner"], describe(learner), "learner"):
                    raise ValueError(problem)
            agent._begin(learner, rebuild(header["actions"]), bool(header["float64"]))
            header, arrays = upgraded(header, arrays, agent._steps.memory(), learner, agent.actions)
            agent._steps.remember(arrays)
            agent._newest = header["newest"]
            agent._aside = {int(k): Asked(*rebuild(v)) for k, v in header["set_aside"].items()}
        except NeedsCodeError as error:
            raise ValueError(
                f"{path} was saved with {error}. Files hold no code, so make the same learner "
                "again and pass it: AskTell.load(path, learner)"
            ) from None
        except (AttributeError, KeyError, TypeError, ValueError) as error:
            raise ValueError(f"cannot load {path}: {error}") from error
        return agent

    def _begin(self, learner: Learner, actions: ActionSet, x64: bool) -> None:
        if not isinstance(learner, Learner):
            raise TypeError(
                f"learner must be an instance of nsbjax.Learner; got {reprlib.repr(learner)}"
            )
        if axes_of(learner):
            raise ValueError("AskTell takes one learner, not a grid")
        validate((learner, actions))
        self._learner, self._x64, self._newest, self._aside = learner, x64, None, {}
        self._limit = longest_run(learner, actions)
        self._steps = CompiledSteps(learner, actions, x64)
        self._largest = float(np.finfo(self._steps.contents.reward.dtype).max)

    @property
    def _latest(self) -> Any:
        return self._steps.contents if self._newest is not None else self._aside[max(self._aside)]

    def _require_rounds(self, count: int) -> None:
        if count > self._limit:
            self._learner.check_problem(self.actions, count)
            raise ValueError(f"a learner can play at most {MAX_HORIZON:,} rounds")

    def _awaiting(self, action: Any, ticket: int | None) -> int:
        """The ticket of the action that is meant."""
        tickets = [*self._aside, *([] if self._newest is None else [self._newest])]
        if not tickets:
            raise RuntimeError("there is no action to reward: call ask first")
        if action is None and ticket is None and len(tickets) > 1:
            raise ValueError(
                f"{len(tickets):,} actions await their rewards, so say which this is: give the "
                "action that ask returned, or its ticket"
            )
        held = self._steps.contents.x
        given = None if action is None else np.asarray(action, held.dtype)
        for each in tickets if ticket is None else {ticket}.intersection(tickets):
            if given is None or np.array_equal(
                given, self._aside[each].x if each in self._aside else held
            ):
                return each
        what = f"the ticket {ticket!r}" if action is None else f"the action {reprlib.repr(action)}"
        raise ValueError(
            f"{what} is not one that awaits its reward. To learn from actions that were never "
            "asked for, use warm_start"
        )

    def _set_newest_aside(self) -> None:
        if self._newest is not None:
            needs, now = self._steps.late_needs, self._steps.contents
            memo, actions = list(map(np.copy, needs.memo)), self.actions if needs.actions else None
            self._aside[self._newest] = Asked(now.x.copy(), now.arm.copy(), memo, actions)
            self._newest = None

    @contextlib.contextmanager
    def _all_or_nothing(self) -> Iterator[None]:
        steps, before = self._steps, self._steps.snapshot()
        try:
            yield
        except BaseException:
            self._steps = steps
            steps.restore(before)
            raise

    def _update(self, reward: Any) -> None:
        held = self._steps.contents.reward
        if not isinstance(reward, float) or held.ndim:
            value = np.asarray(reward)
            if value.size != held.size or value.dtype.kind not in "biuf":
                wanted = f"{held.size} numbers, one a query" if held.ndim else "one number"
                raise ValueError(f"reward must be {wanted}; got {reprlib.repr(reward)}")
            reward = value.astype(float).reshape(held.shape)
        if not (abs(reward).max() if held.ndim else abs(reward)) <= self._largest:
            raise ValueError(
                f"reward must be finite, and at most {self._largest:.3g} in size; got {reward}"
            )
        held[...] = reward
        if fault := self._steps.run("update"):
            if fault == Fault.OVERFLOW:
                self._explain(fault)
            raise ValueError(
                f"{self._learner.label}, round {self.rounds}: a reward of {reward} would leave "
                "NaN in its state, so it was not taken"
            )

    def _update_late(self, asked: Asked, reward: Any) -> None:
        """As `Feedback.given_to`, on the words that the compiled steps read."""
        offered = None if asked.actions is None else self.actions
        if offered is not None:
            self._offer(asked.actions, None)
        memo = self._steps.late_needs.memo
        newest = list(map(np.copy, memo))
        for view, then in zip([self._steps.contents.x, *memo], [asked.x, *asked.memo], strict=True):
            view[...] = then
        self._update(reward)
        for view, then, now in zip(memo, asked.memo, newest, strict=True):
            np.copyto(view, now, where=view == then)
        if offered is not None:
            self._offer(offered, None)

    def _offer(self, actions: Any, mask: Any) -> None:
        if self._steps.changing:
            features, offered = self._steps.changing
            if _fits(actions, features) and (mask is None or _is_mask(mask, offered)):
                # Making an `Arms` takes longer than the round. A fault brings its checks back.
                features[...], offered[...] = actions, 1 if mask is None else mask
                return
        held: Any = self._steps.arms
        if held is not None and (actions is None or _are_the_same(actions, held)):
            offered = held.mask
            is_plain = mask is None or _is_mask(mask, offered)
            mask = mask if is_plain else BlockArms(held.count, mask=mask).mask
            offered[...] = 1 if mask is None else mask
            return
        actions, dim = _action_set(actions, mask), self._steps.contents.x.shape[-1]
        if held is not None and isinstance(actions, Arms) and _put(actions, held):
            held.mask[...] = actions.mask
            return
        if isinstance(actions, BlockArms):  # The state was made for other arms.
            actions = Arms(np.asarray(actions.features), actions.mask)
        if actions.dim != dim:
            raise ValueError(
                f"actions must keep their dimension, {dim}; got {actions.dim}. To add one-hot arms "
                "later, start with a column for each, and mask those not yet on offer"
            )
        self._learner.check_problem(actions, self.rounds + 1)
        self._steps = self._steps.moved_to(actions)

    def _explain(self, fault: Fault) -> None:
        validate(self.actions)
        what = "not in the action set" if fault == Fault.INFEASIBLE else "not finite"
        cause = OVERFLOW_ADVICE if fault == Fault.OVERFLOW else f"its action is {what}"
        raise SimulationError(f"{self._learner.label}, round {self.rounds}: {cause}")


def _fits(given: Any, held: np.ndarray) -> bool:
    return type(given) is np.ndarray and given.shape == held.shape and given.dtype.kind in "biuf"


def _is_mask(given: Any, held: np.ndarray) -> bool:
    return _fits(given, held) and (given.dtype == bool or np.array_equal(given, given != 0))


def _are_the_same(rows: Any, held: Arms) -> bool:
    if type(rows) is not np.ndarray or rows.dtype.kind not in "biuf":
        return False
    if isinstance(held, BlockArms):
        return held.context is None and is_identity(rows) and len(rows) == held.count
    return np.array_equal(rows.astype(held.features.dtype), held.features)


def _put(given: Arms, held: Arms) -> bool:
    """Write the new rows in place, if the compiled steps can take them as they are."""
    if isinstance(given, BlockArms) and isinstance(held, BlockArms):
        same = (given.count, np.shape(given.context)) == (held.count, np.shape(held.context))
        if same and held.context is not None:
            held.context[...] = given.context
        return same
    rows = np.asarray(given.features)
    if isinstance(held, BlockArms) or held.fixed:
        return _are_the_same(rows, held)
    if not _fits(rows, held.features):
        return False
    held.features[...] = rows
    return True


def _within_blocks(played: np.ndarray, arms: BlockArms) -> bool:
    blocks = played.reshape(-1, arms.count, arms.dim // arms.count)
    single = np.all(blocks.any(axis=2).sum(axis=1) == 1)
    return bool(single and (arms.context is not None or np.all(blocks.sum(axis=(1, 2)) == 1)))


def _action_set(actions: Any, mask: Any = None) -> ActionSet:
    """`Arms` always get a mask, so that one compilation serves with and without."""
    if actions is None or (isinstance(actions, ActionSet) and not isinstance(actions, Arms)):
        if mask is not None or actions is None:
            raise ValueError(
                "actions must be Arms, a Ball, a Box or an array; only arms take a mask"
            )
        return actions
    arms = actions if isinstance(actions, Arms) else Arms(actions)
    mask = next(each for each in (mask, arms.mask, np.ones(arms.count, bool)) if each is not None)
    if isinstance(arms, BlockArms):
        return BlockArms(arms.count, arms.context, mask)
    return Arms(arms.features, mask)


def _with_structure(actions: ActionSet, learner: Learner) -> ActionSet:
    """Rows count as fixed until others are offered. Only our own states can then be converted."""
    if type(actions) is not Arms or not is_ours(learner):
        return actions
    if is_identity(actions.features):
        return BlockArms(actions.count, mask=actions.mask)
    return actions._with(fixed=True)
