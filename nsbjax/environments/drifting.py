"""What environments that follow a path share."""

import math
from typing import Any, ClassVar

import equinox as eqx
import jax
import numpy as np

from nsbjax.core.defaults import DerivedNumber, is_given
from nsbjax.core.environment import Environment
from nsbjax.core.errors import SettingError
from nsbjax.core.ranges import NON_NEGATIVE, require
from nsbjax.core.settings import Scalar, setting
from nsbjax.core.sweeps import is_known
from nsbjax.core.tracing import is_ours
from nsbjax.environments.noise import Gaussian, Noise
from nsbjax.environments.paths import Path


class Drifting(Environment):
    """A mean reward that follows `path`, seen through `noise`.

    Attributes:
        path: the course of the hidden parameter over the rounds, such as a `Rotation`.
        noise_std: the noise's standard deviation. Bernoulli and Poisson noise set their own: pass
            None, and it becomes their largest, for `.tuned` to read.
        noise: the family of the noise: `Gaussian()`, `Bounded()`, `StudentT(df)`, `Bernoulli()`
            or `Poisson()`.
    """

    path: Path
    noise_std: Scalar = setting(NON_NEGATIVE)
    noise: Noise = eqx.field(default_factory=Gaussian, kw_only=True)
    _worked_out: ClassVar[tuple[str, ...]] = ("noise_std",)  # Once, and perhaps from users' code.

    def __post_init__(self) -> None:
        self._check_parts()
        if self.noise.sets_own_std:
            if is_given(self.noise_std):
                require("noise_std", self.noise_std, NON_NEGATIVE, owner=type(self).__name__)
                self._require_own_std()
            self.noise_std = DerivedNumber(self.noise.own_std(self))

    def check(self) -> None:
        self._check_parts()
        self.path.check_horizon(self.horizon)
        may_have_changed = self.noise.sets_own_std and is_known(self) and not is_ours(self)
        if may_have_changed and self.noise_std is not None:
            self._require_own_std()

    def _require_own_std(self) -> None:
        if not math.isclose(self.noise_std, own := self.noise.own_std(self), rel_tol=1e-5):
            raise ValueError(
                f"{self._std_is_fixed()}, which is {own:g} and not {self.noise_std:g}. Leave it "
                "out, or, if the means have changed since the environment was made, make it again"
            )

    def _check_parts(self) -> None:
        self._require_part("path", Path, "a Path, such as Rotation(0.01)")
        self._require_part("noise", Noise, "a Noise, such as Bounded()")

    def _field_for(self, name: str, values: Any) -> tuple[str, Any]:
        if name == "noise_std" and self.noise.sets_own_std:
            raise SettingError(f"{self._std_is_fixed()}, so a grid cannot vary it", name)
        return name, values

    def _std_is_fixed(self) -> str:
        return f"{type(self).__name__}: {type(self.noise).__name__} noise sets its own noise_std"

    def reward(self, key: jax.Array, world: Any, x: jax.Array) -> jax.Array:
        return self.noise.draw(key, self.mean_reward(world, x), self.noise_std)

    @property
    def dim(self) -> int:
        return self.path.dim

    @property
    def _drift(self) -> Path:
        """The path that the measures of drift are of."""
        return self.path

    @property
    def path_length(self) -> float:
        """P, the distance that the path covers within the horizon."""
        return self._drift.length(self.horizon)

    @property
    def change_points(self) -> np.ndarray | None:
        """The first round of each new piece, or None if the path moves in every round."""
        return self._drift.changes(self.horizon)

    @property
    def segments(self) -> int:
        """S, the number of constant pieces."""
        return self._drift.piece_count(self.horizon)
