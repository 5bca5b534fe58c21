"""What environments that follow a path share."""

import math
from typing import Any, Self

import equinox as eqx
import jax
import numpy as np

from nsbjax.core.defaults import DerivedNumber, is_given
from nsbjax.core.environment import Environment
from nsbjax.core.ranges import NON_NEGATIVE, require
from nsbjax.core.settings import Scalar, Sweep, setting
from nsbjax.environments.noise import Gaussian, Noise
from nsbjax.environments.paths import Path


class Drifting(Environment):
    """A mean reward that follows `path`, seen through `noise`.

    Attributes:
        noise_std: the noise's standard deviation. Bernoulli and Poisson noise set their own: pass
            None, and it becomes their largest, for `.tuned` to read.
        noise: `Gaussian()`, `Bounded()`, `StudentT(df)`, `Bernoulli()` or `Poisson()`.
    """

    path: Path
    noise_std: Scalar = setting(NON_NEGATIVE)
    noise: Noise = eqx.field(default_factory=Gaussian, kw_only=True)

    def __post_init__(self) -> None:
        self._check_parts()
        if not self.noise.sets_own_std:
            return
        own = self.noise.own_std(self)
        if is_given(self.noise_std):
            require(f"{type(self).__name__}: noise_std", self.noise_std, NON_NEGATIVE)
            if not math.isclose(self.noise_std, own, rel_tol=1e-6):
                raise ValueError(f"{self._std_is_fixed()}, so leave it out; got {self.noise_std}")
        self.noise_std = DerivedNumber(own)

    def check(self) -> None:
        self._check_parts()
        self.path.check_horizon(self.horizon)

    def _check_parts(self) -> None:
        for name, kind, example in (
            ("path", Path, "Rotation(0.01)"),
            ("noise", Noise, "Bounded()"),
        ):
            if not isinstance(part := getattr(self, name), kind):
                raise ValueError(
                    f"{type(self).__name__}: {name} must be a {kind.__name__}, such as {example}; "
                    f"got {type(part).__name__}"
                )

    def swept(self, name: str, sweep: Sweep) -> Self:
        if name == "noise_std" and self.noise.sets_own_std:
            raise ValueError(f"{self._std_is_fixed()}, so a grid cannot vary it")
        return super().swept(name, sweep)

    def _std_is_fixed(self) -> str:
        return f"{type(self).__name__}: {type(self.noise).__name__} noise sets its own noise_std"

    def reward(self, key: jax.Array, world: Any, x: jax.Array) -> jax.Array:
        return self.noise.draw(key, self.mean_reward(world, x), self.noise_std)

    @property
    def dim(self) -> int:
        return self.path.dim

    @property
    def path_length(self) -> float:
        """P, the distance that the path covers within the horizon."""
        return self.path.length(self.horizon)

    @property
    def change_points(self) -> np.ndarray | None:
        """The first round of each new piece, or None if the path moves in every round."""
        return self.path.changes(self.horizon)

    @property
    def segments(self) -> int:
        """S, the number of constant pieces."""
        changes = self.change_points
        return self.horizon if changes is None else len(changes) + 1
