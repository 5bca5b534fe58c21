"""Paths from a user's array or function."""

from collections.abc import Callable, Iterator
from typing import Any

import equinox as eqx
import jax
import jax.numpy as jnp
import numpy as np

from nsbjax.core.ranges import finite
from nsbjax.core.settings import bookkeeping, setting
from nsbjax.core.sweeps import is_sweep
from nsbjax.environments.paths.base import Path
from nsbjax.environments.paths.pieces import Pieces, without_repeats


class Trajectory(Path):
    """A path that is given as a table, [T, d]. All seeds share the one array.

    Attributes:
        values: a row for each round.

    >>> Trajectory([[0.0], [1.0], [3.0]]).length(horizon=3)
    3.0
    """

    values: Any = setting(finite("a [T, d] array of finite numbers", ndim=2))
    _drawn: bool = bookkeeping(default=False, kw_only=True)

    def check(self) -> None:
        if is_sweep(self.values):
            raise ValueError("Trajectory: a grid cannot vary a path's values; loop over paths")

    def check_horizon(self, horizon: int) -> None:
        self._require_rounds("values", len(self.values), horizon)

    @property
    def dim(self) -> int:
        return self.values.shape[1]

    def at(self, t: jax.Array) -> jax.Array:
        return jnp.asarray(self.values)[t]

    def points_in(self, rounds: np.ndarray) -> np.ndarray:
        return np.asarray(self.values, np.float64)[rounds]

    def piece_blocks(self, horizon: int) -> Iterator[Pieces]:
        self.check_horizon(horizon)
        yield without_repeats(np.arange(horizon), np.asarray(self.values[:horizon], np.float64))


class Formula(Path):
    """A path that is any function of the round. It is written in `jax.numpy`, and returns a vector.

    t counts from 0, and comes as a float, so that `t * t` cannot overflow. Past 2²⁴ rounds float32
    no longer tells neighbouring rounds apart.

    Attributes:
        function: gives the point from the number of the round.

    >>> Formula(lambda t: jnp.array([t / 10, 1.0])).length(horizon=21)
    2.0
    """

    function: Callable[[jax.Array], Any] = eqx.field(static=True)

    def check(self) -> None:
        self._require_part("function", Callable, "callable")
        if len(self._shape) != 1 or not self.dim:
            raise self._must("function", "return a vector", f"shape {self._shape}")

    @property
    def dim(self) -> int:
        return self._shape[0]

    @property
    def _shape(self) -> tuple[int, ...]:
        return jax.eval_shape(lambda: self.at(jnp.int32(0))).shape

    def at(self, t: jax.Array) -> jax.Array:
        return jnp.atleast_1d(jnp.asarray(self.function(jnp.asarray(t, float)), float))
