"""What environments with a drifting convex loss share."""

import abc
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np

from nsbjax.core.domains import ConvexSet
from nsbjax.environments.convex.extremes import greatest_change, greatest_value
from nsbjax.environments.drifting import Drifting
from nsbjax.environments.paths import Path
from nsbjax.environments.paths.per_seed import PerSeedPath
from nsbjax.numerics.batches import map_rows


class ConvexDrift(Drifting):
    """In round t, x in `domain` has the loss f(x, θ_t), where θ_t follows `path`.

    It reports the three measures of drift that it realises: `segments` (S) and `path_length` (P),
    both of the minimisers, and `variation` (Δ).

    A subclass also declares `loss_bound`.

    Attributes:
        domain: the `Ball` or the `Box` from which the learner chooses.
    """

    domain: ConvexSet

    @abc.abstractmethod
    def loss_at(self, x: jax.Array, theta: jax.Array) -> jax.Array:
        """f(x, θ), the loss of an action under one parameter."""

    @abc.abstractmethod
    def best(self, world: Any) -> jax.Array:
        """A minimiser of the round's loss."""

    @property
    @abc.abstractmethod
    def optimum(self) -> Path:
        """The path of the minimisers, on the host."""

    def check(self) -> None:
        super().check()
        self._require_part("domain", ConvexSet, "a Ball or a Box")

    def actions(self, world: Any) -> ConvexSet:
        return self.domain

    @property
    def dim(self) -> int:
        return self.domain.dim

    @property
    def reward_bound(self) -> float:
        return self.loss_bound  # type: ignore[attr-defined]

    @property
    def _drift(self) -> Path:
        return self.optimum

    @property
    def _listable_path(self) -> Path:
        return self.path.example(self.horizon) if isinstance(self.path, PerSeedPath) else self.path

    @property
    def lipschitz(self) -> float:
        """L, the steepest slope that a search finds, at the path's extreme points."""
        return float(map_rows(_steepest, self, self.path.extremes(self.horizon)).max())

    @property
    def variation(self) -> float:
        """Δ = Σ_t max_x |f_t(x) − f_{t−1}(x)|.

        Each maximum comes from a search (`extremes`). That is exact for quadratic, linear and
        logistic losses, and for absolute ones centred in the domain; for others it may fall short.
        With a path for each seed, it is that of one draw.
        """
        if self.path.per_seed:
            return self._with(path=self._listable_path).variation
        optimum, total = self.optimum, 0.0
        for starts, thetas in self.path.piece_blocks(self.horizon):
            if len(starts) > 1:
                best = optimum.points_in(starts)
                hints = np.stack([best[:-1], best[1:]], axis=1)
                total += map_rows(_change, self, thetas[:-1], thetas[1:], hints).sum()
        return float(total)


def _steepest(env: ConvexDrift, theta: jax.Array) -> jax.Array:
    def squared_slope(x: jax.Array) -> jax.Array:
        slope = jax.grad(lambda x: jnp.asarray(env.loss_at(x, theta), float))(x)
        return jnp.nan_to_num(jnp.sum(slope**2))

    hint = jnp.asarray(env.domain.centre)[None]
    return jnp.sqrt(greatest_value(squared_slope, env.domain, hint))


def _change(env: ConvexDrift, before: jax.Array, after: jax.Array, hints: jax.Array) -> jax.Array:
    def difference(x: jax.Array) -> jax.Array:
        return jnp.asarray(env.loss_at(x, after) - env.loss_at(x, before), float)

    # A loss that only moves changes most on the line through its two minimisers, beyond them.
    step = hints[1] - hints[0]
    step *= env.domain.diameter / (jnp.linalg.norm(step) + 1e-300)
    beyond = jnp.concatenate(
        [hints + k * jnp.stack([-step, step]) for k in (0, 1 / 8, 1 / 4, 1 / 2)]
    )
    return greatest_change(difference, env.domain, env.domain.project(beyond))
