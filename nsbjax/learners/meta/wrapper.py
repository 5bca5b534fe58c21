"""What the wrappers share."""

import dataclasses
from collections.abc import Collection, Sequence
from typing import Any, Self

import equinox as eqx
import jax
import numpy as np

from nsbjax.core.environment import Environment
from nsbjax.core.learner import Learner
from nsbjax.core.settings import Sweep, public_fields
from nsbjax.learners.convex import TewaSE
from nsbjax.learners.glm import RestartGLB
from nsbjax.learners.linear import StaticUCB
from nsbjax.learners.published import Published, judged_on, labels_of
from nsbjax.numerics.draws import key_apart

_NO_DRIFT = {"path_length": 0.0, "variation": 0.0, "segments": 1, "change_points": np.zeros(0, int)}


class Wrapper(Published):
    """Runs `learner`. A grid over a setting that the wrapper lacks varies the learner's."""

    learner: Learner

    def check(self) -> None:
        if not isinstance(self.learner, Learner):
            raise ValueError(
                f"{type(self).__name__}: learner must be an instance of nsbjax.Learner; "
                f"got {self.learner!r}"
            )

    def _title(self, peers: Sequence[Self], omit: Collection[str]) -> str:
        inner = labels_of([peer.learner for peer in peers], {*omit, *self._overridden()})
        return f"{type(self).__name__}({' or '.join(inner)})"

    def _overridden(self) -> Collection[str]:
        """The learner's settings that the wrapper replaces."""
        return ()

    def _settings(self) -> dict[str, Any]:
        return {name: value for name, value in super()._settings().items() if name != "learner"}

    def _judged_on(self, env: Environment) -> Self:
        judged = super()._judged_on(env)
        if isinstance(self.learner, Published) and self.learner._tuning.chosen is not None:
            return judged  # It may have been tuned with or without the drift.
        return judged._with(learner=judged_on(self.learner, env))

    def _retuned(self, env: Environment, keywords: dict[str, Any]) -> Self:
        return super()._retuned(env, keywords | {"learner": self.learner})

    def check_problem(self, actions: Any, horizon: int) -> None:
        self.learner.check_problem(actions, horizon)

    def swept(self, name: str, sweep: Sweep) -> Self:
        if name in self._field_names():
            return super().swept(name, sweep)
        try:
            return self._with(learner=self.learner.swept(name, sweep))
        except ValueError as error:
            own = ", ".join(sorted(self._field_names() - {"learner"}))
            raise ValueError(f"{error} ({type(self).__name__}'s own settings are {own})") from None

    @classmethod
    def _field_names(cls) -> set[str]:
        return {field.name for field in public_fields(cls)}

    @classmethod
    def _split(
        cls, env: Environment, learner: Any, overrides: dict[str, Any], **defaults: Any
    ) -> tuple[Learner, dict[str, Any]]:
        """The learner to wrap, and the wrapper's own share of `overrides`.

        A class is tuned as if `env` did not drift, with the rest of `overrides` and with those of
        `defaults` that it has fields for. An instance is taken as it is. None stands for the
        stationary learner that suits `env`.
        """
        if learner is None:
            learner = suited_to(env, StaticUCB)
            if learner is RestartGLB and getattr(env, "fixed_arms", False):
                defaults["capacity"] = 1  # Or it would keep a row for every round.
        own = {name: overrides[name] for name in overrides.keys() & cls._field_names()}
        rest = {name: value for name, value in overrides.items() if name not in own}
        if isinstance(learner, type) and hasattr(learner, "tuned"):
            fields = {field.name for field in dataclasses.fields(learner)}
            ours = {name: defaults[name] for name in defaults.keys() & fields}
            made = learner.tuned(_WithoutDrift(env), **ours | rest)
            if isinstance(made, Published):  # The wrapper's paper asks for `ours`.
                made = made._recorded(rest)
            return made, own
        if not isinstance(learner, Learner):
            raise ValueError(
                f"{cls.__name__}.tuned: learner must be a learner, or a class of learner that has "
                f".tuned; got {learner!r}"
            )
        if rest:
            raise ValueError(
                f"{cls.__name__} has no setting {', '.join(sorted(rest))}; its settings are "
                f"{', '.join(sorted(cls._field_names()))}. Set the learner's own when you make it"
            )
        return learner, own

    def _own_key(self, key: jax.Array) -> jax.Array:
        """A key apart from any that the learner may make of `key`, which it gets unhashed."""
        return key_apart(key, stream=self._depth)

    @property
    def _depth(self) -> int:
        return 1 + getattr(self.learner, "_depth", 0)


class _WithoutDrift(eqx.Module):
    """Declares all that `env` does, except that its budgets are 0."""

    env: Environment

    @property
    def __wrapped__(self) -> Environment:
        return self.env

    def __getattr__(self, name: str) -> Any:
        if name == "env" or name.startswith("__"):
            raise AttributeError(name)
        return _NO_DRIFT[name] if name in _NO_DRIFT else getattr(self.env, name)


def suited_to(env: Environment, linear: type[Learner]) -> type[Learner]:
    """`linear`, unless `env` declares a convex problem's `domain` or another `link`."""
    if getattr(env, "domain", None) is not None:
        return TewaSE
    return linear if getattr(env, "link", "identity") == "identity" else RestartGLB
