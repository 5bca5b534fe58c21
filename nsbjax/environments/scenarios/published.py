"""The problems of three published experiments, against whose figures our learners are checked."""

import math
from typing import ClassVar

import jax
import jax.numpy as jnp
import numpy as np

from nsbjax.core.draws import uniform
from nsbjax.core.errors import require_choice
from nsbjax.core.ranges import COUNT, HORIZON, POSITIVE, require, whole, whole_numbers
from nsbjax.core.settings import Scalar, setting
from nsbjax.core.vectors import squared_norm
from nsbjax.environments.linear import LinearBandit
from nsbjax.environments.linear.arms import RandomArms
from nsbjax.environments.noise import Bernoulli
from nsbjax.environments.paths import Path, Piecewise, Rotation
from nsbjax.environments.scenarios.arguments import equal_parts, named

__all__ = ["besson_2022", "russac_2019", "wang_2023"]

_BESSON_MEANS = {
    1: [[0.9, 0.5, 0.3], [0.9, 0.2, 0.3], [0.1, 0.2, 0.3], [0.1, 0.7, 0.3], [0.1, 0.7, 0.5]],
    2: [[0.9, 0.5, 0.4], [0.7, 0.4, 0.5], [0.5, 0.3, 0.6], [0.3, 0.2, 0.7], [0.1, 0.1, 0.8]],
    3: [
        [0.2769, 0.1817, 0.5667, 0.0130, 0.5938],
        [0.5070, 0.1817, 0.5667, 0.2813, 0.7107],
        [0.5070, 0.1817, 0.5667, 0.1631, 0.3575],
        [0.1681, 0.1817, 0.4112, 0.1631, 0.3575],
        [0.1681, 0.1817, 0.4112, 0.1631, 0.0260],
        [0.4364, 0.4062, 0.4734, 0.5587, 0.0260],
    ],
}
_BESSON_CHANGES = np.array([6946, 9399, 10_886, 13_632, 16_253])  # Of Problem 3's 20,000 rounds.


class CubeArms(RandomArms):
    """`count` arms, uniform on [−1, 1]ᵈ and then shrunk to norm 1 if they are longer."""

    def init(self, key: jax.Array, dim: int) -> jax.Array:
        points = 2 * uniform(key, (self.count, dim)) - 1
        return points / jnp.sqrt(jnp.maximum(squared_norm(points), 1))[:, None]


class QuarterTurn(Path):
    """Turns from (1, 0) to (0, 1) in so many `rounds`, and then rests."""

    rounds: Scalar = setting(COUNT)
    dim: ClassVar[int] = 2

    def at(self, t: jax.Array) -> jax.Array:
        angle = math.pi / 2 * jnp.minimum(t / self.rounds, 1)
        return jnp.stack([jnp.cos(angle), jnp.sin(angle)])


@named
def besson_2022(horizon: int = 5000, problem: int = 1) -> LinearBandit:
    """Problems 1 to 3 of Besson, Kaufmann, Maillard and Seznec (2022): Bernoulli arms that jump.

    Problems 1 and 2 have three arms and five equal segments; the paper plays them for 5,000 and for
    20,000 rounds. Problem 3 has five arms and six unequal segments of 20,000 rounds in all, which
    another horizon stretches.

    Args:
        problem: the paper's number for it.

    >>> besson_2022(20_000, problem=3).change_points.tolist()
    [6946, 9399, 10886, 13632, 16253]
    """
    horizon = whole("horizon", horizon, HORIZON)
    problem = whole("problem", problem, whole_numbers(1, 3))
    changes = _BESSON_CHANGES * horizon // 20_000 if problem == 3 else equal_parts(horizon, 5)
    path = Piecewise(_BESSON_MEANS[problem], changes)
    return LinearBandit(horizon, path, arms="one-hot", noise=Bernoulli())


@named
def russac_2019(horizon: int = 6000, drift: str = "abrupt") -> LinearBandit:
    """The two problems of Russac, Vernade and Cappé (2019), with standard normal noise.

    With `drift="abrupt"`, θ is (1, 0), (−1, 0) and (0, 1) for a sixth of the rounds each, and then
    (0, −1). With `"slow"`, it turns from (1, 0) to (0, 1) in the first half, and then rests. Each
    round has 50 new arms, uniform on the square [−1, 1]² and shrunk to norm 1 if they are longer.

    Args:
        drift: which of the two problems it is.

    >>> round(russac_2019(drift="slow").path_length, 3)
    1.571
    """
    horizon = whole("horizon", horizon, HORIZON)
    require_choice("drift", drift, ("abrupt", "slow"))
    jumps = Piecewise([[1, 0], [-1, 0], [0, 1], [0, -1]], equal_parts(horizon, 6)[:3])
    path = jumps if drift == "abrupt" else QuarterTurn(max(horizon // 2, 1))
    return LinearBandit(horizon, path, 1.0, CubeArms(50, redraw=True))


@named
def wang_2023(horizon: int = 6000, radius: float = 1.0) -> LinearBandit:
    """The logistic problem of Wang, Zhao and Zhou (2023), whose Figure 2 has radii 1 and 5.

    θ makes one turn of the circle of that radius. Each seed draws 50 arms once, as `russac_2019`
    draws them. That is the rule of the authors' code; their text has Gaussian arms of norm 1.

    Args:
        radius: S, the norm of the parameter.

    >>> round(wang_2023(radius=5).path_length, 1)
    31.4
    """
    horizon = whole("horizon", horizon, HORIZON)
    require("radius", radius, POSITIVE)
    path = Rotation(2 * math.pi / horizon, radius=radius)
    return LinearBandit(horizon, path, arms=CubeArms(50), link="logistic")
