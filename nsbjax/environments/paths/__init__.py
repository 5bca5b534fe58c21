"""How a parameter or an optimum moves."""

from nsbjax.environments.paths.base import Path
from nsbjax.environments.paths.drawn import (
    irregular_change_points,
    random_corners,
    random_switches,
    random_tour,
    random_walk,
)
from nsbjax.environments.paths.given import Formula, Trajectory
from nsbjax.environments.paths.per_seed import Autoregressive
from nsbjax.environments.paths.periodic import Rotation, Sinusoid
from nsbjax.environments.paths.piecewise import Piecewise

__all__ = [
    "Autoregressive",
    "Formula",
    "Path",
    "Piecewise",
    "Rotation",
    "Sinusoid",
    "Trajectory",
    "irregular_change_points",
    "random_corners",
    "random_switches",
    "random_tour",
    "random_walk",
]
