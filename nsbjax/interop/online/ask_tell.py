"""A learner that keeps its own state."""

import os
import reprlib
from typing import Any, Self

import jax
import numpy as np

from nsbjax.core.actions import ActionSet, Arms
from nsbjax.core.learner import Learner
from nsbjax.core.ranges import MAX_HORIZON, require, whole_numbers
from nsbjax.core.settings import validate
from nsbjax.core.tracing import OVERFLOW_ADVICE
from nsbjax.data.limits import longest_run
from nsbjax.interop.online import archive
from nsbjax.interop.online.compiled_steps import CompiledSteps
from nsbjax.interop.online.description import NeedsCodeError, describe, differences, rebuild
from nsbjax.simulation.faults import Fault, SimulationError
from nsbjax.simulation.grid import axes_of
from nsbjax.simulation.seeds import MAX_SEED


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
    _slate: CompiledSteps
    _waiting: bool  # Whether an action awaits its reward.
    _rounds: int
    _limit: int

    def __init__(self, learner: Learner, actions: Any, seed: int = 0) -> None:
        require("seed", seed, whole_numbers(0, MAX_SEED))
        self._begin(learner, _action_set(actions), jax.enable_x64.value)
        self._slate.contents.seed[...] = seed
        if fault := self._slate.run("init"):
            self._explain(fault)

    def ask(self, actions: Any = None, mask: Any = None) -> np.ndarray:
        """The action to play, [d].

        Args:
            actions: what is on offer from now on, if that has changed.
            mask: which arms are on offer, [K]. New `actions` without a mask are all on offer.
        """
        if self._waiting:
            raise RuntimeError("the last action still awaits its reward: call tell first")
        if self._rounds >= self._limit:
            self._learner.check_problem(self.actions, self._rounds + 1)
            raise ValueError(f"a learner can play at most {MAX_HORIZON:,} rounds")
        slate, before = self._slate, self._slate.snapshot()
        try:
            if actions is not None or mask is not None:
                self._offer(actions, mask)
            if fault := self._slate.run("act"):
                self._explain(fault)
        except BaseException:
            self._slate = slate
            slate.restore(before)
            raise
        self._waiting = True
        return self._slate.contents.x.copy()

    def tell(self, reward: float) -> None:
        """Learn that the last action earned `reward`. For a loss, give its negative."""
        if not self._waiting:
            raise RuntimeError("there is no action to reward: call ask first")
        if not isinstance(reward, float):
            value = np.asarray(reward)
            if value.size != 1 or value.dtype.kind not in "biuf":
                raise ValueError(f"reward must be one number; got {reprlib.repr(reward)}")
            reward = float(value.item())
        if not abs(reward) <= self._largest:
            raise ValueError(
                f"reward must be finite, and at most {self._largest:.3g} in size; got {reward}"
            )
        self._slate.contents.reward[...] = reward
        if fault := self._slate.run("update"):
            if fault == Fault.OVERFLOW:
                self._explain(fault)
            raise ValueError(
                f"{self._learner.label}, round {self._rounds}: a reward of {reward} would leave "
                "NaN in its state, so it was not taken"
            )
        self._waiting = False
        self._rounds += 1

    @property
    def rounds(self) -> int:
        """How many rewards it has been told."""
        return self._rounds

    @property
    def pending(self) -> np.ndarray | None:
        """The action that awaits its reward, if one does."""
        return self._slate.contents.x.copy() if self._waiting else None

    @property
    def arm(self) -> int | None:
        """The row of the `Arms` that awaits its reward. Among identical rows, one at random."""
        return int(self._slate.contents.arm) if self._waiting and self._slate.arms else None

    @property
    def learner(self) -> Learner:
        return self._learner

    @property
    def actions(self) -> ActionSet:
        """What was last on offer."""
        return self._slate.actions()

    @property
    def state(self) -> Any:
        """A copy of the learner's state, as NumPy arrays."""
        return self._slate.state()

    def save(self, path: str | os.PathLike) -> None:
        """Write all that `load` needs to carry on, also between `ask` and `tell`."""
        header = {
            "learner": describe(self._learner),
            "actions": describe(self.actions),
            "float64": self._x64,
            "waiting": self._waiting,
        }
        archive.write(path, header, self._slate.memory())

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
            elif problem := next(differences(header["learner"], describe(learner), "learner"), ""):
                raise ValueError(problem)
            agent._begin(learner, rebuild(header["actions"]), bool(header["float64"]))
            agent._slate.remember(arrays)
            agent._waiting = bool(header["waiting"])
        except NeedsCodeError as error:
            raise ValueError(
                f"{path} was saved with {error}. Files hold no code, so make the same learner "
                "again and pass it: AskTell.load(path, learner)"
            ) from None
        except (AttributeError, KeyError, TypeError, ValueError) as error:
            raise ValueError(f"cannot load {path}: {error}") from error
        agent._rounds = int(agent._slate.contents.rounds)
        return agent

    def _begin(self, learner: Learner, actions: ActionSet, x64: bool) -> None:
        if not isinstance(learner, Learner):
            raise TypeError(
                f"learner must be an instance of nsbjax.Learner; got {reprlib.repr(learner)}"
            )
        if axes_of(learner):
            raise ValueError("AskTell takes one learner, not a grid")
        validate((learner, actions))
        self._learner, self._x64, self._waiting, self._rounds = learner, x64, False, 0
        self._limit = longest_run(learner, actions)
        self._slate = CompiledSteps(learner, actions, x64)
        self._largest = float(np.finfo(self._slate.contents.reward.dtype).max)

    def _offer(self, actions: Any, mask: Any) -> None:
        if type(actions) is Arms and mask is None:
            actions, mask = np.asarray(actions.features), actions.mask
        if self._slate.arms:
            features, offered = self._slate.arms
            actions = features if actions is None else actions
            if _fits(actions, features) and (mask is None or _is_mask(mask, offered)):
                # Making an `Arms` takes longer than the round. A fault brings its checks back.
                features[...] = actions
                offered[...] = 1 if mask is None else mask
                return
        actions, dim = _action_set(actions, mask), len(self._slate.contents.x)
        if actions.dim != dim:
            raise ValueError(
                f"actions must keep their dimension, {dim}; got {actions.dim}. To add one-hot arms "
                "later, start with a column for each, and mask those not yet on offer"
            )
        self._learner.check_problem(actions, self._rounds + 1)
        self._slate = self._slate.moved_to(actions)

    def _explain(self, fault: Fault) -> None:
        validate(self.actions)
        what = "not in the action set" if fault == Fault.INFEASIBLE else "not finite"
        cause = OVERFLOW_ADVICE if fault == Fault.OVERFLOW else f"its action is {what}"
        raise SimulationError(f"{self._learner.label}, round {self._rounds}: {cause}")


def _fits(given: Any, held: np.ndarray) -> bool:
    return type(given) is np.ndarray and given.shape == held.shape and given.dtype.kind in "biuf"


def _is_mask(given: Any, held: np.ndarray) -> bool:
    return _fits(given, held) and (given.dtype == bool or np.array_equal(given, given != 0))


def _action_set(actions: Any, mask: Any = None) -> ActionSet:
    """`Arms` always get a mask, so that one compilation serves with and without."""
    if isinstance(actions, Arms):
        actions, mask = actions.features, actions.mask if mask is None else mask
    if not isinstance(actions, ActionSet) and actions is not None:
        features = Arms(actions).features
        return Arms(features, np.ones(len(features), bool) if mask is None else mask)
    if mask is not None or actions is None:
        raise ValueError("actions must be Arms, a Ball, a Box or an array; only arms take a mask")
    return actions
