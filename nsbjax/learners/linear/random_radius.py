"""DRandLinUCB: discount the past, and draw the radius at random."""

from typing import Any

import jax

from nsbjax.core.ranges import NON_NEGATIVE
from nsbjax.core.settings import Scalar, setting
from nsbjax.learners.linear.optimism import optimistic_action
from nsbjax.learners.linear.weight import WeightState, WeightUCB
from nsbjax.numerics.draws import key_apart, normal

_SPREAD = 0.4


class DRandLinUCB(WeightUCB):
    """Discounted randomised LinUCB (Kim and Tewari 2020): `WeightUCB`, with the radius σ·|z|·β.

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

    def act(self, key: jax.Array, state: WeightState, actions: Any) -> tuple[jax.Array, Any]:
        beta = self.radius_scale * self.spread * abs(normal(key)) * self.radius(state, actions.dim)
        return optimistic_action(key_apart(key), actions, self._estimator(state), beta), state
