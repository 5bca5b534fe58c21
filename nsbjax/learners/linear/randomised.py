"""D-LinUCB's estimate, with random exploration in place of optimism (Kim and Tewari 2020)."""

from typing import Any

import jax
import jax.numpy as jnp

from nsbjax.core.actions import Arms, Ball
from nsbjax.core.defaults import AssumedNumber
from nsbjax.core.environment import Environment
from nsbjax.core.ranges import NON_NEGATIVE
from nsbjax.core.settings import Scalar, assumed, setting
from nsbjax.core.vectors import dot
from nsbjax.learners.linear.tuning import Rule, declared_reward_bound, reward_bound
from nsbjax.learners.linear.weight import WeightState, WeightUCB
from nsbjax.numerics.draws import key_apart, normal, unit_vectors
from nsbjax.numerics.ellipsoid import unit

_PERTURBATION, _SPREAD = AssumedNumber(1.0), 0.4


class DLinTS(WeightUCB):
    """Discounted Thompson sampling: play greedily on

        θ̂ + a·V⁻¹(λI + G₂)^(1/2)·z,   z ~ N(0, I),

    with `WeightUCB`'s θ̂, V and G₂. The authors' code also plays its first d rounds at random.

    Attributes:
        perturbation: a, which `radius_scale` multiplies. Left out, it is the environment's bound
            on a mean reward: on the usual problems that is 1, as in the authors' code. It has no
            confidence radius, so `noise_std`, `delta` and the two norms do not change its play.

    >>> import nsbjax as nsb
    >>> nsb.DLinTS.tuned(nsb.scenarios.abrupt()).perturbation
    1.0
    """

    perturbation: Scalar = assumed(_PERTURBATION, NON_NEGATIVE, declared_reward_bound)

    def __init__(
        self, discount: Scalar = None, *, perturbation: Scalar = _PERTURBATION, **settings: Any
    ) -> None:
        super().__init__(discount, **settings)
        self.perturbation = perturbation

    @classmethod
    def _with_memory(cls, env: Environment, rule: Rule, settings: dict[str, Any]) -> dict[str, Any]:
        if "perturbation" not in settings:
            settings = settings | {"perturbation": reward_bound(env)}
        return super()._with_memory(env, rule, settings)

    def act(
        self, key: jax.Array, state: WeightState, actions: Arms | Ball
    ) -> tuple[jax.Array, WeightState]:
        noise = dot(self._spread(state).T, normal(key, (actions.dim,)))
        theta = self.ridge(state).estimate() + self.radius_scale * self.perturbation * noise
        if isinstance(actions, Arms):
            return actions.argmax(key_apart(key), dot(actions.features, theta)), state
        direction = jax.lax.cond(
            jnp.all(theta == 0),
            lambda: unit_vectors(key_apart(key), theta.shape),
            lambda: unit(theta),
        )
        return actions.radius * direction, state


class DRandLinUCB(WeightUCB):
    """Discounted randomised LinUCB: `WeightUCB`, with its radius multiplied by σ·|z|.

    z ~ N(0, 1) is drawn once a round and shared by all the arms.

    Attributes:
        spread: σ. The default is the value in the authors' experiment.

    >>> import nsbjax as nsb
    >>> nsb.DRandLinUCB.tuned(nsb.scenarios.abrupt()).spread
    0.4
    """

    spread: Scalar = setting(NON_NEGATIVE, default=_SPREAD)

    def __init__(
        self, discount: Scalar = None, *, spread: Scalar = _SPREAD, **settings: Any
    ) -> None:
        super().__init__(discount, **settings)
        self.spread = spread

    def act(
        self, key: jax.Array, state: WeightState, actions: Arms | Ball
    ) -> tuple[jax.Array, WeightState]:
        drawn = self._with(radius_scale=self.radius_scale * self.spread * abs(normal(key)))
        return WeightUCB.act(drawn, key_apart(key), state, actions)
