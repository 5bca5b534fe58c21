"""What a problem declares about itself, for the tuning formulas."""

import inspect
from typing import Any

import numpy as np

from nsbjax.core.domains import ConvexSet
from nsbjax.core.links import LinkLike
from nsbjax.core.sweeps import is_known

_DEFAULTS = {"link": "identity", "fixed_arms": False}
_CONVEX = "use a convex problem, on a Ball or a Box and not on finite arms"
_ADVICE = dict.fromkeys(("domain", "loss_bound", "lipschitz"), _CONVEX)
_ADVICE["change_points"] = "if θ moves in every round there are none, so restart on a schedule"


class Declared:
    """An environment declares these as attributes. Some are dear, so each is read when needed.

    Reading one that it lacks raises a `ValueError` that names it.
    """

    horizon: int
    dim: int
    noise_std: float
    link: LinkLike

    theta_norm: float  # S ≥ ‖θ‖
    arm_norm: float  # L ≥ ‖x‖
    fixed_arms: bool
    mean_theta: np.ndarray
    theta_shares: tuple[np.ndarray, np.ndarray]

    domain: ConvexSet
    loss_bound: float
    lipschitz: float

    path_length: float  # P
    variation: float  # Δ
    segments: int
    change_points: np.ndarray

    def __init__(self, env: Any) -> None:
        self.env, self.horizon = env, env.horizon

    def __getattr__(self, name: str) -> Any:
        if name not in Declared.__annotations__:
            raise AttributeError(name)
        if (value := self.get(name)) is None:
            advice = _ADVICE.get(name, "use a learner made for such a problem")
            raise ValueError(
                f".tuned needs the environment's {name}, which this {self._owner} does not "
                f"declare: {advice}, or give its settings yourself"
            )
        setattr(self, name, value)
        return value

    def get(self, name: str) -> Any:
        """None if it is not declared."""
        if not is_known(self.env):
            raise ValueError(
                f".tuned needs one {self._owner} with known values, not a grid or a traced one: "
                "tune first, outside jit"
            )
        if name in getattr(self.env, "_worked_out", ()):  # The code that gave it may have changed.
            self.env.check()
        return getattr(self.env, name, _DEFAULTS.get(name))

    @property
    def reward_bound(self) -> float:
        """A bound on the size of a mean reward."""
        bound = declared_reward_bound(self.env) if is_known(self.env) else None
        return self.arm_norm * self.theta_norm if bound is None else bound

    @property
    def _owner(self) -> str:
        return type(inspect.unwrap(self.env)).__name__  # Of itself, and not of a view of it.


def declared_reward_bound(env: Any) -> Any:
    """As declared, or the loss's bound, or L·S, or else None."""
    for name in ("reward_bound", "loss_bound"):
        if (bound := getattr(env, name, None)) is not None:
            return bound
    arm_norm, theta_norm = getattr(env, "arm_norm", None), getattr(env, "theta_norm", None)
    return None if arm_norm is None or theta_norm is None else arm_norm * theta_norm
