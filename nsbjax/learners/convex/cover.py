"""Learners that play a finite cover of the domain."""

import abc
import reprlib
from typing import Any, ClassVar

import equinox as eqx
import jax
import jax.numpy as jnp
import numpy as np

from nsbjax.core.declared import Declared
from nsbjax.core.domains import ConvexSet
from nsbjax.core.errors import must
from nsbjax.core.ranges import POSITIVE, as_numbers, is_traced, whole_numbers
from nsbjax.core.settings import Scalar, setting
from nsbjax.learners.convex.base import ConvexLearner, if_own
from nsbjax.learners.convex.tuning import feedback_bound
from nsbjax.learners.published import Formulas
from nsbjax.numerics.convex_sets import stretched, unit_grid

Cover = tuple[tuple[float, ...], ...]


def _as_cover(given: Any) -> Cover | None:
    """Hashable, since the points decide the code."""
    if given is None:
        return None
    points = None if is_traced(given) else as_numbers(given)
    if points is not None and points.ndim == 1:
        points = points[:, None]
    if points is None or points.ndim != 2 or not points.size or not np.isfinite(points).all():
        raise must("cover", "be an [n, d] array of known, finite numbers", reprlib.repr(given))
    if len(points) < 2 or len(np.unique(points, axis=0)) < len(points):
        raise must("cover", "have two or more points, all different", reprlib.repr(given))
    return tuple(map(tuple, points.tolist()))


class CoverLearner(ConvexLearner):
    """On a convex set it plays a cover, which is finitely many points.

    It sees each loss y as u = (y + M)/(2M), clipped to [0, 1]. Regret is still against the whole
    domain, so it includes what the cover's best point loses.

    Attributes:
        feedback_bound: M, a bound on the size of a noisy loss. `tuned` allows for the noise, so
            that clipping, which biases u, is rare.
        points: how many the default cover has along each axis. It is a regular grid; on a ball,
            the grid's points outside are moved to the sphere.
        cover: [n, d], the points to play in place of that grid.
    """

    feedback_bound: Scalar = setting(POSITIVE, kw_only=True)
    points: int = setting(whole_numbers(2), static=True, default=17, kw_only=True)
    cover: Cover | None = eqx.field(default=None, converter=_as_cover, static=True, kw_only=True)

    _from_problem: ClassVar[tuple[str, ...]] = ("points",)
    _ignored: ClassVar[tuple[str, ...]] = ("strongly_convex", "lipschitz")

    @classmethod
    @abc.abstractmethod
    def _require_affordable(cls, size: int, dim: int, horizon: int) -> None:
        """Raise ValueError if a cover of `size` points is too large."""

    @classmethod
    def _formulas(cls, problem: Declared, told: Any, chosen: Any) -> Formulas:
        return {
            "feedback_bound": lambda: feedback_bound(problem),
            "points": lambda: {1: 17, 2: 5}.get(problem.domain.dim, 3),
        }

    @classmethod
    def _size(cls, problem: Declared, chosen: Any) -> int:
        """n, for the settings chosen so far."""
        points, cover = int(chosen["points"]), _as_cover(chosen.get("cover"))
        return len(cls._layout(problem.domain, points, cover, problem.horizon))

    @classmethod
    def _layout(
        cls, domain: ConvexSet, points: int, cover: Cover | None, horizon: int = 1
    ) -> np.ndarray:
        cls._require_affordable(len(cover) if cover else points**domain.dim, domain.dim, horizon)
        return np.array(cover) if cover else unit_grid(domain, points)

    def layout(self, domain: ConvexSet) -> np.ndarray:
        """The cover up to an affine map, which is known even where the domain's size is traced."""
        return self._layout(domain, self.points, self.cover)

    def cover_of(self, domain: ConvexSet) -> jax.Array:
        """The points that it plays, [n, d]."""
        layout = self.layout(domain)
        return jnp.asarray(layout) if self.cover else stretched(domain, layout)

    def unit_loss(self, reward: jax.Array) -> jax.Array:
        """The loss u, rescaled to [0, 1]."""
        return jnp.clip((1 - reward / self.feedback_bound) / 2, 0, 1)

    def _own_loss(self, domain: ConvexSet, x: Any, played: jax.Array, reward: jax.Array) -> Any:
        """u, or NaN unless `x` is the cover's point number `played`."""
        drawn = self.cover_of(domain)[played]
        return self.unit_loss(if_own(x, drawn, 1e-3 * domain.diameter, reward))

    def check_problem(self, actions: Any, horizon: int) -> None:
        super().check_problem(actions, horizon)
        layout = self._layout(actions, self.points, self.cover, horizon)
        if (dim := layout.shape[1]) != actions.dim:
            raise self._must("cover", f"have the domain's dimension, {actions.dim}", dim)
        if self.cover and not is_traced(actions):
            with jax.ensure_compile_time_eval():
                outside = layout[~np.asarray(jax.vmap(actions.contains)(layout))]
            if len(outside):
                raise self._must("cover", f"lie in the domain; {outside[0].tolist()} does not")
