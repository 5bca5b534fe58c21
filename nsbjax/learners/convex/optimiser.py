"""Any optax optimiser as a bandit learner."""

import math
import reprlib
from typing import Any, ClassVar, NamedTuple

import equinox as eqx
import jax
import jax.numpy as jnp

from nsbjax.core.declared import Declared
from nsbjax.core.domains import ConvexSet
from nsbjax.core.draws import unit_vectors
from nsbjax.core.ranges import POSITIVE, whole_numbers
from nsbjax.core.settings import Scalar, setting
from nsbjax.learners.convex.one_point import OnePointLearner, OnePointState
from nsbjax.learners.convex.tuning import Knowledge
from nsbjax.learners.published import Formulas


class Iterate(NamedTuple):
    point: jax.Array
    optimiser: Any


class OptaxLearner(OnePointLearner):
    """An optax optimiser fed with the one-point estimate: x ← Π(x + its update for g).

    Π projects onto the points at least h from the boundary.

    No theorem covers it. `tuned` sets h as `TewaSE` does. For a named optimiser it sets the rate
    to D/(2√(dB)), which suits those that normalise their steps, such as "adam" and "rmsprop".

    Attributes:
        optimiser: the name of one in optax, or any `optax.GradientTransformation`. One that takes
            `value` gets the loss. A line search cannot work, as it would call the loss itself.
        rate: the learning rate of a named optimiser, or a factor on a transformation's updates.
            `OnePointLearner` defines g and Π, and lists the other settings.

    >>> import nsbjax as nsb, optax
    >>> env = nsb.scenarios.switching_quadratic(10_000)
    >>> nsb.OptaxLearner.tuned(env, optimiser="rmsprop", centred=True).label
    'optax.rmsprop (centred)'
    >>> nsb.OptaxLearner(optax.sgd(0.001, momentum=0.9), perturbation=0.1).label
    'optax'
    """

    optimiser: Any = eqx.field(static=True)
    rate: Scalar = setting(POSITIVE, default=1.0)
    queries: int = setting(whole_numbers(1, 2), static=True, default=1, kw_only=True)

    _from_problem: ClassVar[tuple[str, ...]] = ("rate",)
    _in_title: ClassVar[tuple[str, ...]] = ("optimiser",)

    @classmethod
    def _formulas(cls, problem: Declared, told: Knowledge, chosen: Any) -> Formulas:
        domain, interval = problem.domain, told.interval_length(problem)
        rate = float(domain.diameter) / (2 * math.sqrt(domain.dim * interval))
        return {
            "perturbation": lambda: told.radius(problem, chosen, interval),
            "optimiser": lambda: "adam",
            "rate": lambda: rate if isinstance(chosen["optimiser"], str) else 1.0,
        }

    @property
    def name(self) -> str:  # type: ignore[override]
        return f"optax.{self.optimiser}" if isinstance(self.optimiser, str) else "optax"

    def check_problem(self, actions: Any, horizon: int) -> None:
        super().check_problem(actions, horizon)
        trial, point = self._with(rate=1.0), jax.ShapeDtypeStruct((actions.dim,), jnp.float32)
        try:
            jax.eval_shape(lambda x: trial._stepped(trial._at(x), x, x[0]), point)
        except (AttributeError, TypeError) as error:
            raise self._must(
                "optimiser",
                "be an optax.GradientTransformation, or the name of one that takes a "
                "learning_rate, and must need only gradients and the loss's value",
                f"{reprlib.repr(self.optimiser)} ({error})",
            ) from None

    def init(self, actions: ConvexSet) -> OnePointState:
        return OnePointState.first(actions, self._at(jnp.asarray(actions.centre, float)))

    def act(self, key: jax.Array, state: OnePointState, actions: Any) -> tuple[jax.Array, Any]:
        point, direction = state.inner.point, unit_vectors(key, (actions.dim,))
        return self._around(point, direction), state._replace(point=point, direction=direction)

    def update(self, state: OnePointState, actions: Any, x: jax.Array, reward: jax.Array) -> Any:
        loss, level = self._observed(state, x, reward)
        point, optimiser = self._stepped(state.inner, self.gradient(state, loss), -jnp.mean(reward))
        return state.following(level, Iterate(self.project(actions, point), optimiser))

    def _at(self, point: jax.Array) -> Iterate:
        # Some optimisers start from Python numbers, and a state's types must never change.
        return Iterate(point, jax.tree.map(jnp.asarray, self._transformation().init(point)))

    def _stepped(self, now: Iterate, gradient: jax.Array, loss: jax.Array) -> Iterate:
        update, after = self._transformation().update(
            gradient, now.optimiser, now.point, value=loss
        )
        return Iterate(now.point + update, after)

    def _transformation(self) -> Any:
        import optax

        if isinstance(self.optimiser, str):
            return optax.chain(getattr(optax, self.optimiser)(learning_rate=self.rate))
        return optax.chain(self.optimiser, optax.scale(self.rate))
