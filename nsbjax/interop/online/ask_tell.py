"""A learner that keeps its own state."""

import os
import reprlib
from typing import Any, Self

import jax
import numpy as np

from nsbjax.core.actions import ActionSet
from nsbjax.core.block_arms import BlockArms
from nsbjax.core.errors import keywords_checked
from nsbjax.core.learner import Learner
from nsbjax.core.ranges import MAX_HORIZON, SEED, as_numbers, require
from nsbjax.core.settings import validate
from nsbjax.core.sweeps import require_single
from nsbjax.interop.online import archive
from nsbjax.interop.online.compiled_steps import Asked, CompiledSteps
from nsbjax.interop.online.description import (
    NeedsCodeError,
    code_in,
    describe,
    rebuild,
    require_same,
)
from nsbjax.interop.online.held_arms import action_set, with_structure
from nsbjax.interop.online.migrations import as_it_was_made, upgraded
from nsbjax.interop.online.steps import act, init
from nsbjax.simulation.limits import longest_run


class AskTell:
    """Any learner in an ordinary Python loop, with NumPy in and out.

    A call that raises changes nothing. One instance serves one thread.

    Args:
        learner: a learner.
        actions: `Arms`, a `Ball`, a `Box` or your own `ActionSet`; or the arms' features [K, d].
        seed: of the learner's own draws, which are those of this seed in `simulate`.

    >>> import nsbjax as nsb
    >>> agent = nsb.AskTell(nsb.RestartUCB(epoch=500, noise_std=0.1), np.eye(3))
    >>> for _ in range(50):
    ...     x = agent.ask()
    ...     agent.tell(x @ [0.1, 0.9, 0.3])
    >>> agent.ask().tolist(), agent.arm, agent.rounds
    ([0.0, 1.0, 0.0], 1, 50)
    """

    _steps: CompiledSteps
    _waiting: dict[int, Asked | None]  # By ticket. None for the newest, while `_steps` holds it.

    @keywords_checked
    def __init__(self, learner: Learner, actions: Any, seed: int = 0) -> None:
        require("seed", seed, SEED)
        self._begin(learner, with_structure(action_set(actions), learner), jax.enable_x64.value)
        self._steps.contents.seed[...] = seed
        self._steps.run(init)

    def ask(self, actions: Any = None, mask: Any = None) -> np.ndarray:
        """The action to play, [d]; or [q, d] for a learner with q queries.

        Earlier actions need not have had their rewards yet.

        Args:
            actions: what is on offer from now on, if that has changed.
            mask: which arms are on offer, [K]. New `actions` without a mask are all on offer.
        """
        ticket, steps = self._next_ticket(1), self._steps
        if actions is None and mask is None:
            steps.run(act)
        else:
            with steps:
                steps = steps.offered(actions, mask)
                steps.run(act)
        self._steps, self._waiting[ticket] = steps, None
        return steps.contents.x.copy()

    def tell(self, reward: Any, action: Any = None, *, ticket: int | None = None) -> None:
        """Learn that an action earned `reward`. For a loss, give its negative.

        If several await their rewards, say which one it was, in either of two ways.

        Args:
            reward: a number; or [q], for a learner with q queries.
            action: as `ask` returned it. Among equal actions, it stands for the oldest.
            ticket: the `ticket` of its `ask`.
        """
        if action is not None and np.shape(action) != (shape := self._steps.contents.x.shape):
            raise ValueError(
                f"tell(reward, action) takes the reward first, and then an action of shape {shape} "
                f"that ask returned; got the action {reprlib.repr(action)}"
            )
        ticket = self._awaiting(action, ticket)
        if (asked := self._waiting[ticket]) is None:
            self._steps.learn(reward)
        else:
            self._set_newest_aside()
            with self._steps:
                self._steps = self._steps.after_learning(asked, reward)
        del self._waiting[ticket]

    def forget(self, action: Any = None, *, ticket: int | None = None) -> None:
        """Stop waiting for a reward that will never come. The arguments are those of `tell`."""
        del self._waiting[self._awaiting(action, ticket)]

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
                f"{self.learner.label} learns only from actions that it drew itself, so it cannot "
                "start from those of another policy"
            )
        self._next_ticket(len(played))
        steps, arms = self._steps, self.actions
        with steps:
            if isinstance(arms, BlockArms) and not _within_blocks(played, arms):
                steps = steps.moved_to(arms)
            for x, reward in zip(played, paid, strict=True):
                steps.run(act)  # A learner may keep its clock there.
                steps.contents.x[...] = x
                steps.learn(reward)
        self._steps = steps

    @property
    def rounds(self) -> int:
        """How many rewards it has been told."""
        return int(self._steps.contents.rounds)

    @property
    def waiting(self) -> dict[int, np.ndarray]:
        """The actions that await their rewards, by their tickets, with the oldest first."""
        return {ticket: self._asked(ticket).x.copy() for ticket in self._waiting}

    @property
    def ticket(self) -> int | None:
        """The number of the newest `ask` that awaits its reward, if one does."""
        return next(reversed(self._waiting), None)

    @property
    def pending(self) -> np.ndarray | None:
        """The newest action that awaits its reward, or None."""
        return None if self.ticket is None else self._asked(self.ticket).x.copy()

    @property
    def arm(self) -> Any:
        """Its row of the `Arms`, or a list with q queries. Among identical rows, one at random."""
        if self.ticket is None or self._steps.arms is None:
            return None
        return self._asked(self.ticket).arm.tolist()

    @property
    def learner(self) -> Learner:
        return self._steps.learner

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
        aside = {ticket: asked for ticket, asked in self._waiting.items() if asked}
        header = {
            "learner": describe(self.learner),
            "actions": describe(self.actions),
            "float64": self._steps.x64,
            "newest": None if self.ticket in aside else self.ticket,
            "set_aside": {ticket: describe(tuple(asked)) for ticket, asked in aside.items()},
        }
        archive.write(path, header, self._steps.memory())

    @classmethod
    def load(
        cls,
        path: str | os.PathLike,
        learner: Learner | None = None,
        *,
        actions: ActionSet | None = None,
    ) -> Self:
        """Carry on from `save`. Nothing that the file names is imported or called.

        Args:
            path: the file.
            learner: the learner that was saved. Needed only if it holds code that is not ours: a
                class of your own, a function or an optax optimiser.
            actions: an instance of the action set's class, if that class is your own. It supplies
                the code, and the settings are those that were saved.
        """
        header, arrays = archive.read(path)
        agent = object.__new__(cls)
        try:
            _require_code(header, learner, actions)
            if learner is None:
                learner = rebuild(header["learner"])
            else:
                learner = as_it_was_made(learner, header["learner"])
                require_same(header["learner"], describe(learner), "learner")
            agent._begin(learner, rebuild(header["actions"], actions), bool(header["float64"]))
            needed = agent._steps.memory().keys()
            header, arrays = upgraded(header, arrays, needed, learner, agent.actions)
            agent._steps.remember(arrays)
            like = Asked(None, None, None, actions)  # type: ignore[arg-type]
            aside = header["set_aside"].items()
            agent._waiting = {int(ticket): Asked(*rebuild(asked, like)) for ticket, asked in aside}
            if header["newest"] is not None:
                agent._waiting[header["newest"]] = None
        except NeedsCodeError as error:
            raise ValueError(f"{path} was saved with {error}") from None
        except (AttributeError, KeyError, TypeError, ValueError) as error:
            raise ValueError(f"cannot load {path}: {error}") from error
        return agent

    def _begin(self, learner: Learner, actions: ActionSet, x64: bool) -> None:
        require_single("learner", learner, Learner)
        validate((learner, actions))
        self._limit, self._waiting = longest_run(learner, actions), {}
        self._steps = CompiledSteps(learner, actions, x64)

    def _next_ticket(self, rounds: int) -> int:
        """Makes way for so many more rounds."""
        if (ticket := int(self._steps.contents.asks)) + rounds > self._limit:
            self.learner.check_problem(self.actions, ticket + rounds)
            raise ValueError(f"a learner can play at most {MAX_HORIZON:,} rounds")
        if self._waiting:
            self._set_newest_aside()
        return ticket

    def _set_newest_aside(self) -> None:
        newest = next(reversed(self._waiting))
        self._waiting[newest] = self._waiting[newest] or self._steps.asked()

    def _asked(self, ticket: int) -> Any:
        return self._waiting[ticket] or self._steps.contents

    def _awaiting(self, action: Any, ticket: int | None) -> int:
        """The ticket of the action that is meant."""
        if action is None and ticket is None and len(self._waiting) == 1:
            return next(iter(self._waiting))
        if not self._waiting:
            raise RuntimeError("there is no action to reward: call ask first")
        if action is None and ticket is None:
            raise ValueError(
                f"{len(self._waiting):,} actions await their rewards, so say which this is: give "
                "the action that ask returned, or its ticket"
            )
        given = None if action is None else np.asarray(action, self._steps.contents.x.dtype)
        for each in self._waiting if ticket is None else self._waiting.keys() & {ticket}:
            if given is None or np.array_equal(given, self._asked(each).x):
                return each
        what = f"the ticket {ticket!r}" if action is None else f"the action {reprlib.repr(action)}"
        raise ValueError(
            f"{what} is not one that awaits its reward. To learn from actions that were never "
            "asked for, use warm_start"
        )


def _require_code(header: dict[str, Any], learner: Any, actions: Any) -> None:
    """That `load` was given each part that the file cannot hold, and no other action set."""
    given = {"learner": learner, "actions": actions}
    unknown = ["actions"] if learner is not None else given
    needs = {name: code for name in unknown if (code := code_in(header[name]))}
    if missing := [name for name in needs if given[name] is None]:
        arguments = ", learner" * ("learner" in needs or learner is not None)
        arguments += ", actions=actions" * ("actions" in needs)
        raise NeedsCodeError(
            f"{', and '.join(needs[name] for name in missing)}. Files hold no code, so make the "
            f"same {' and '.join(missing)} again, and call AskTell.load(path{arguments})"
        )
    if actions is None:
        return
    if "actions" not in needs:
        raise ValueError("it holds its own actions, so leave those out. To offer others, use ask")
    if (kind := type(actions).__name__) != (saved := header["actions"]["class"]):
        raise ValueError(f"actions is a {kind}, but a {saved} was saved")


def _within_blocks(played: np.ndarray, arms: BlockArms) -> bool:
    used = played.reshape(-1, arms.count, arms.dim // arms.count).any(axis=2)
    return bool(np.all(used.sum(axis=1) == 1))
