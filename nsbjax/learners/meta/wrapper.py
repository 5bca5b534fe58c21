"""What the wrappers share."""

import dataclasses
from collections.abc import Collection, Sequence
from typing import Any, ClassVar, Self

import equinox as eqx
import jax
import numpy as np

from nsbjax.core.declared import Declared
from nsbjax.core.draws import key_apart
from nsbjax.core.environment import Environment
from nsbjax.core.errors import must, require_known
from nsbjax.core.learner import Learner
from nsbjax.core.settings import keywords_of, public_fields
from nsbjax.learners.convex import TewaSE
from nsbjax.learners.glm import RestartGLB
from nsbjax.learners.linear import StaticUCB
from nsbjax.learners.pool import Pool
from nsbjax.learners.published import Published, judged_on, labels_of

_NO_DRIFT = {"path_length": 0.0, "variation": 0.0, "segments": 1, "change_points": np.zeros(0, int)}


class Wrapper(Published):
    """Runs `learner`. A grid over a setting that the wrapper lacks varies the learner's.

    In `.tuned(env, learner)`, `learner` is an instance, which is taken as it is, or a class. That
    is tuned with the keywords that are not the wrapper's, and as if `env` did not drift wherever
    the wrapper deals with the drift itself. By default it is the learner that suits `env`.

    Attributes:
        learner: the learner that it runs, which may be linear, convex or your own.
    """

    learner: Learner

    _second: ClassVar[tuple[str, ...]] = ("learner",)
    _in_title: ClassVar[tuple[str, ...]] = ("learner",)
    _inner: ClassVar[str] = "inner"  # The field of its state that holds the learner's.
    _default_linear: ClassVar[type[Learner]] = StaticUCB
    _knows_drift: ClassVar[bool] = False

    def check(self) -> None:
        self._require_part("learner", Learner, "an instance of nsbjax.Learner")

    def _title(self, peers: Sequence[Self], omit: Collection[str]) -> str:
        inner = labels_of([peer.learner for peer in peers], {*omit, *self._overridden()})
        return f"{type(self).__name__}({' or '.join(inner)})"

    def _overridden(self) -> Collection[str]:
        """The learner's settings that the wrapper replaces."""
        return ()

    def _judged_on(self, env: Environment) -> Self:
        judged = super()._judged_on(env)
        if isinstance(self.learner, Published) and self.learner._tuning.chosen is not None:
            return judged  # It may have been tuned with or without the drift.
        return judged._with(learner=judged_on(self.learner, env))

    def check_problem(self, actions: Any, horizon: int) -> None:
        self.learner.check_problem(actions, horizon)

    @property
    def queries(self) -> int:  # type: ignore[override]
        return self.learner.queries

    @property
    def has_random_start(self) -> bool:
        return self.learner.has_random_start

    @property
    def has_optimism(self) -> bool:
        return self.learner.has_optimism

    def optimism(self, state: Any, actions: Any, x: jax.Array) -> jax.Array:
        return self._playing(state).optimism(getattr(state, self._inner), actions, x)

    def diagnostics(self, state: Any) -> dict[str, jax.Array]:
        return self._playing(state).diagnostics(getattr(state, self._inner))

    def memo_mask(self, state: Any, actions: Any) -> Any:
        inner = self._playing(state).memo_mask(getattr(state, self._inner), actions)
        return jax.tree.map(lambda _: False, state)._replace(**{self._inner: inner})

    def pool(self, env: Environment, block: int | None = None) -> Pool | None:
        if (pool := self.learner.pool(env, block)) is None:
            return None
        candidates = {f"learner.{name}": values for name, values in pool.candidates.items()}
        return pool._replace(learner=self._with(learner=pool.learner), candidates=candidates)

    def _playing(self, state: Any) -> Learner:
        """The learner, with the settings that it now has."""
        return self.learner

    def _field_for(self, name: str, values: Any) -> tuple[str, Any]:
        if name.partition(".")[0] in self._field_names():
            return name, values
        require_known(type(self).__name__, [name.partition(".")[0]], _settings_within(self))
        return f"learner.{name}", values

    @classmethod
    def _field_names(cls) -> set[str]:
        return {field.name for field in public_fields(cls)}

    @classmethod
    def tuning_keywords(cls) -> None:
        return None

    @classmethod
    def _tuned(cls, env: Environment, keywords: dict[str, Any]) -> Self:
        own = {name: keywords[name] for name in keywords.keys() & cls._field_names()}
        rest = {name: value for name, value in keywords.items() if name not in own}
        learner, defaults = own.get("learner"), cls._inner_defaults(env, keywords)
        if learner is None:
            learner = _suited_to(env, cls._default_linear)
            never_restarts = (learner, cls._default_linear) == (RestartGLB, StaticUCB)
            if never_restarts and Declared(env).fixed_arms:
                defaults["capacity"] = 1  # Or it would keep a row for every round.
        if isinstance(learner, Learner):
            require_known(cls.__name__, rest, sorted(cls._field_names()))
        else:
            learner = cls._tuned_inside(learner, env, defaults, rest)
        return super()._tuned(env, own | {"learner": learner})

    @classmethod
    def _tuned_inside(cls, kind: Any, env: Environment, defaults: Any, given: Any) -> Learner:
        if not isinstance(kind, type) or not hasattr(kind, "tuned"):
            demand = "be a learner, or a class of learner that has .tuned"
            raise must("learner", demand, repr(kind), owner=f"{cls.__name__}.tuned")
        known = kind.tuning_keywords() if issubclass(kind, Published) else None
        require_known(cls.__name__, given, [*sorted(cls._field_names()), *(known or given)])
        ours = {f.name: defaults[f.name] for f in dataclasses.fields(kind) if f.name in defaults}
        learner = kind.tuned(env if cls._knows_drift else _WithoutDrift(env), **ours | given)
        # The wrapper's paper asks for `ours`, so they are no departure.
        return learner._recorded(given) if isinstance(learner, Published) else learner

    @classmethod
    def _inner_defaults(cls, env: Environment, keywords: dict[str, Any]) -> dict[str, Any]:
        """Settings for a class that is tuned inside it, if that class has them."""
        return {name: keywords[name] for name in keywords.keys() & {"noise_std"}}

    def _own_key(self, key: jax.Array) -> jax.Array:
        """A key apart from any that the learner may make of `key`, which it gets unhashed."""
        return key_apart(key, stream=self._depth)

    def _restart_key(self, key: jax.Array) -> jax.Array | None:
        """Another, for the learner's new start if it draws one."""
        return key_apart(self._own_key(key)) if self.has_random_start else None

    @property
    def _depth(self) -> int:
        return 1 + (self.learner._depth if isinstance(self.learner, Wrapper) else 0)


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


def _settings_within(learner: Any) -> list[str]:
    own = [*(f.name for f in public_fields(learner)), *(keywords_of(learner.__class__) or ())]
    return own + (_settings_within(learner.learner) if isinstance(learner, Wrapper) else [])


def _suited_to(env: Environment, linear: type[Learner]) -> type[Learner]:
    """`linear`, unless `env` declares a convex problem's `domain` or another `link`."""
    if getattr(env, "domain", None) is not None:
        return TewaSE
    return linear if getattr(env, "link", "identity") == "identity" else RestartGLB
