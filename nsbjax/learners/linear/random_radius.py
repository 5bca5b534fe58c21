"""DRandLinUCB: discount the past, and draw the radius at random."""

from typing import Any

import jax

from nsbjax.core.draws import key_apart, normal
from nsbjax.core.ranges import NON_NEGATIVE
from nsbjax.core.settings import Scalar, setting
from nsbjax.learners.linear.optimism import optimistic_action
from nsbjax.learners.linear.weight import WeightState, WeightUCB

_SPREAD = 0.4


class DRandLinUCB(WeightUCB):
    """Discounted randomised LinUCB (Kim and Tewari 2020): `WeightUCB`, with the radius σ·|z|·β.

    With V = λI + G, in each round:

        draw z ~ N(0, 1), which all the arms share;
        play the x that maximises xᵀV⁻¹b + σ·|z|·β(n)·√(xᵀV⁻¹(λI + G₂)V⁻¹x), and see r;
        G ← γG + xxᵀ,   b ← γb + rx,   G₂ ← γ²G₂ + xxᵀ,   n ← γ²n + 1;
        β(n) = √λ·S + R·√(2 ln(1/δ) + d ln(1 + nL²/(λd))).

    It plays finitely many arms, or a whole ball, over which the maximum is exact.

    Attributes:
        spread: σ, the scale of the random radius. The default is that in the authors' experiment.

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
