"""Any optax optimiser as a bandit learner."""

import math
import reprlib
from typing import Any, ClassVar, NamedTuple

import equinox as eqx
import jax
import jax.numpy as jnp

from nsbjax.core.actions import ConvexSet
from nsbjax.core.environment import Environment
from nsbjax.core.ranges import POSITIVE
from nsbjax.core.settings import Scalar, setting
from nsbjax.learners.convex.one_point import OnePointLearner, OnePointState
from nsbjax.learners.convex.tuning import Knowledge, domain_of, smoothing_radius


class Iterate(NamedTuple):
    point: jax.Array
    optimiser: Any


class OptaxLearner(OnePointLearner):
    """An optax optimiser fed with the one-point estimate: x ← Π(x + its update for g).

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

    _from_problem: ClassVar[tuple[str, ...]] = ("rate",)

    @classmethod
    def _complete(cls, env: Environment, knowledge: Knowledge, settings: dict[str, Any]) -> None:
        domain, interval = domain_of(env), knowledge.interval_length(env)
        settings.setdefault("perturbation", smoothing_radius(domain, interval))
        if isinstance(settings.setdefault("optimiser", "adam"), str):
            rate = float(domain.diameter) / (2 * math.sqrt(domain.dim * interval))
            settings.setdefault("rate", rate)

    @property
    def name(self) -> str:  # type: ignore[override]
        return f"optax.{self.optimiser}" if isinstance(self.optimiser, str) else "optax"

    def _departures(self) -> dict[str, Any]:
        found = super()._departures()
        found.pop("optimiser", None)  # It is in the name.
        return found

    def _retuned(self, env: Environment, keywords: dict[str, Any]) -> "OptaxLearner":
        return self.tuned(env, optimiser=self.optimiser, **keywords)

    def check_problem(self, actions: Any, horizon: int) -> None:
        super().check_problem(actions, horizon)
        trial, point = self._with(rate=1.0), jax.ShapeDtypeStruct((actions.dim,), jnp.float32)
        try:
            jax.eval_shape(lambda x: trial._stepped(trial.start(x), x, x[0]), point)
        except (AttributeError, TypeError) as error:
            raise ValueError(
                "OptaxLearner: optimiser must be an optax.GradientTransformation, or the name of "
                "one that takes a learning_rate, and must need only gradients and the loss's "
                f"value; got {reprlib.repr(self.optimiser)} ({error})"
            ) from None

    def start(self, centre: jax.Array) -> Iterate:
        # Some optimisers start from Python numbers, and a state's types must never change.
        return Iterate(centre, jax.tree.map(jnp.asarray, self._transformation().init(centre)))

    def propose(self, state: OnePointState) -> jax.Array:
        return state.inner.point

    def learn(self, state: OnePointState, domain: ConvexSet, loss: jax.Array) -> Iterate:
        uncentred = loss + state.level
        stepped = self._stepped(state.inner, self.gradient(state, loss), uncentred)
        return stepped._replace(point=self.project(domain, stepped.point))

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
