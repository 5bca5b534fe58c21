"""What all the learners on a convex set share."""

import abc
import dataclasses
from typing import Any, ClassVar, Self

import jax
import jax.numpy as jnp

from nsbjax.core.actions import ConvexSet
from nsbjax.core.environment import Environment
from nsbjax.core.ranges import require
from nsbjax.core.settings import public_fields
from nsbjax.learners.convex.tuning import Knowledge, feedback_bound
from nsbjax.learners.published import Published


def recentred(value: jax.Array, level: jax.Array, count: jax.Array) -> tuple[jax.Array, jax.Array]:
    """The `count`-th value less the running mean of those before it, and the next such mean."""
    surprise = value - level
    return surprise, level + jnp.maximum(0.1, 1 / count.astype(float)) * surprise


class ConvexLearner(Published):
    """A learner on a `Ball` or a `Box`. It learns only from its own actions."""

    name: ClassVar[str]  # As its paper writes it.

    @classmethod
    def tuned(cls, env: Environment, centred: bool = False, **keywords: Any) -> Self:
        """Its paper's settings for `env`, except for those given as keywords.

        The keywords `interval`, `segments`, `variation`, `path_length`, `known` and
        `strongly_convex` say what is known of the drift; see `tuning.Knowledge`.
        """
        return cls._tuned(env, {"centred": centred} | keywords)

    @classmethod
    def _tuned(cls, env: Environment, keywords: dict[str, Any]) -> Self:
        knowledge, settings = Knowledge.split(keywords)
        fields = {field.name: field for field in public_fields(cls)}
        for name, value in settings.items():  # Before any formula uses them.
            if name not in fields:
                raise ValueError(
                    f"{cls.__name__} has no field {name!r}; its fields are {', '.join(fields)}"
                )
            if allowed := fields[name].metadata.get("allowed"):
                require(f"{cls.__name__}: {name}", value, allowed)
        given = set(settings)
        if "feedback_bound" in fields and "feedback_bound" not in settings:
            settings["feedback_bound"] = feedback_bound(env)
        cls._complete(env, knowledge, settings)
        return cls(**settings)._recorded(given, knowledge.stated())

    @classmethod
    @abc.abstractmethod
    def _complete(cls, env: Environment, knowledge: Knowledge, settings: dict[str, Any]) -> None:
        """Add the settings that the user left out. Ask of `env` only what those need."""

    def check(self) -> None:
        for field in dataclasses.fields(self):
            value = getattr(self, field.name)
            if field.type is bool and not isinstance(value, bool):
                raise ValueError(
                    f"{type(self).__name__}: {field.name} must be True or False; got {value!r}"
                )

    def check_problem(self, actions: Any, horizon: int) -> None:
        self._require_actions(actions, ConvexSet, "a Ball or a Box")
