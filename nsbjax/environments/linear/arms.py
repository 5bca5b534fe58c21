"""Where a linear bandit's actions come from."""

import abc
import itertools
from typing import Any, ClassVar

import equinox as eqx
import jax
import jax.numpy as jnp
import numpy as np

from nsbjax.core.actions import ActionSet, Arms, as_mask, require_mask
from nsbjax.core.block_arms import BlockArms, one_hot_as_blocks
from nsbjax.core.domains import Ball
from nsbjax.core.draws import unit_vectors
from nsbjax.core.errors import SettingError, must, require_choice, require_same_dim
from nsbjax.core.ranges import (
    COUNT,
    POSITIVE,
    as_numbers_or_traced,
    finite,
    is_traced,
    plain,
    require,
)
from nsbjax.core.settings import Scalar, Settings, setting
from nsbjax.core.vectors import squared_norm

_KINDS = (
    "a number of arms, 'one-hot', 'ball', an array of shape [K, d] or [T, K, d], Arms, a Ball or "
    "an ArmSource"
)


class ArmSource(Settings):
    """Gives each round's action set, from `drawn`: whatever one seed must carry between rounds."""

    @abc.abstractmethod
    def init(self, key: jax.Array, dim: int) -> Any:
        """`drawn` before the first round."""

    def advance(self, key: jax.Array, drawn: Any, t: jax.Array) -> Any:
        """`drawn` in round `t`."""
        return drawn

    @abc.abstractmethod
    def actions(self, drawn: Any) -> ActionSet:
        """The actions on offer, as `Arms` or a `Ball`."""

    @property
    @abc.abstractmethod
    def arm_norm(self) -> float:
        """L, a bound on the norm of an action."""

    @property
    def fixed(self) -> bool:
        """Whether a seed has the same actions in every round."""
        return False

    def score_range(self, thetas: np.ndarray) -> tuple[float, float] | None:
        """The least and the greatest xᵀθ over the rows of `thetas`, if they are known."""
        return None

    def check_problem(self, dim: int, horizon: int) -> None:
        """Raise ValueError unless it has actions of this dimension for so many rounds."""


class RandomArms(ArmSource):
    """`count` arms, uniform on the unit sphere: drawn once a seed, or in every round.

    Attributes:
        count: K, the number of arms.
        redraw: whether to draw new arms in every round.

    >>> RandomArms(20).init(jax.random.key(0), dim=3).shape
    (20, 3)
    """

    count: int = setting(COUNT, static=True)
    redraw: bool = eqx.field(default=False, static=True)

    arm_norm: ClassVar[float] = 1.0

    def init(self, key: jax.Array, dim: int) -> jax.Array:
        return unit_vectors(key, (self.count, dim))

    def advance(self, key: jax.Array, drawn: jax.Array, t: jax.Array) -> jax.Array:
        return self.init(key, drawn.shape[1]) if self.redraw else drawn

    def actions(self, drawn: jax.Array) -> Arms:
        return Arms(drawn)

    @property
    def fixed(self) -> bool:
        return not self.redraw

    def score_range(self, thetas: np.ndarray) -> tuple[float, float]:
        return _either_way(thetas, self.arm_norm)


class FixedArms(ArmSource):
    """The same `Arms` or `Ball` in every round of every seed.

    Attributes:
        offered: the actions on offer.

    >>> FixedArms(Arms([[3.0, 4.0], [1.0, 0.0]])).arm_norm
    5.0
    """

    offered: Any

    fixed: ClassVar[bool] = True

    def check(self) -> None:
        self._require_part("offered", Arms | Ball, "Arms or a Ball")

    def check_problem(self, dim: int, horizon: int) -> None:
        require_same_dim("LinearBandit", arms=self.offered.dim, path=dim)

    def init(self, key: jax.Array, dim: int) -> tuple[()]:
        return ()

    def actions(self, drawn: tuple[()]) -> ActionSet:
        return self.offered

    @property
    def arm_norm(self) -> Scalar:
        if isinstance(self.offered, Ball):
            return plain(self.offered.radius, POSITIVE)
        if isinstance(self.offered, BlockArms):
            context = self.offered.context
            return 1.0 if context is None else largest_norm(context[None])
        return largest_norm(self.offered.features, self.offered.mask)

    def score_range(self, thetas: np.ndarray) -> tuple[Scalar, Scalar]:
        if isinstance(self.offered, Ball):
            return _either_way(thetas, self.arm_norm)
        arms = self.offered
        where = True if arms.mask is None else arms.mask
        if is_traced((thetas, arms)):
            scores = jax.vmap(arms.scores)(jnp.asarray(thetas))
            return jnp.where(where, scores, jnp.inf).min(), jnp.where(where, scores, -jnp.inf).max()
        if isinstance(arms, BlockArms):
            context = np.ones(1) if arms.context is None else np.asarray(arms.context)
            columns: Any = (np.reshape(thetas, (len(thetas), arms.count, -1)) @ context).T
        else:
            columns = (thetas @ x for x in np.asarray(arms.features))
        kept = itertools.compress(columns, np.broadcast_to(where, arms.count))
        ends = [(scores.min(), scores.max()) for scores in kept]
        return float(np.min(ends)), float(np.max(ends))


class ScheduledArms(ArmSource):
    """In round t, the rows of `features[t]` at which `mask[t]` is true. All seeds share them.

    Attributes:
        features: each round's arms, [T, K, d].
        mask: true for the arms on offer, [T, K]. Left out, all of them are.

    >>> ScheduledArms(np.ones((100, 5, 4))).arm_norm
    2.0
    """

    features: Any = setting(finite("a [T, K, d] array of finite numbers", ndim=3))
    mask: Any = eqx.field(default=None, converter=as_mask)

    def check(self) -> None:
        require_mask(self, self.features.shape[:2])

    def check_problem(self, dim: int, horizon: int) -> None:
        require_same_dim("LinearBandit", arms=self.features.shape[2], path=dim)
        self._require_rounds("features", len(self.features), horizon)

    def init(self, key: jax.Array, dim: int) -> jax.Array:
        return jnp.int32(0)

    def advance(self, key: jax.Array, drawn: jax.Array, t: jax.Array) -> jax.Array:
        return t

    def actions(self, drawn: jax.Array) -> Arms:
        mask = None if self.mask is None else jnp.asarray(self.mask)[drawn]
        return Arms(jnp.asarray(self.features)[drawn], mask)

    @property
    def arm_norm(self) -> Scalar:
        return largest_norm(self.features, self.mask)


def largest_norm(rows: Any, mask: Any = None) -> Scalar:
    """Of the rows that `mask` allows. It is a Python number unless they are traced."""
    where = True if mask is None else mask
    if is_traced((rows, mask)):
        return jnp.sqrt(jnp.max(squared_norm(jnp.asarray(rows, float)), initial=0, where=where))
    return float(np.linalg.norm(rows, axis=-1).max(initial=0, where=np.asarray(where)))


def source_of(arms: Any, redraw: bool | None, dim: int) -> ArmSource:
    """What `LinearBandit` makes of its arguments `arms` and `redraw`."""
    source = _as_source(arms, dim)
    if redraw is None:
        return source
    require_choice("redraw", redraw, (True, False), "LinearBandit")
    if isinstance(source, RandomArms):
        return source._with(redraw=bool(redraw))
    if redraw:
        message = "LinearBandit: redraw needs a number of arms to draw, not given arms"
        raise SettingError(message, "redraw")
    return source


def _as_source(arms: Any, dim: int) -> ArmSource:
    if isinstance(arms, ArmSource):
        return arms
    if isinstance(arms, Arms | Ball):
        return FixedArms(one_hot_as_blocks(arms))
    if isinstance(arms, str) and arms in ("one-hot", "ball"):
        return FixedArms(Ball(dim) if arms == "ball" else BlockArms(dim))
    array = as_numbers_or_traced(arms)
    if array is None or array.ndim not in (0, 2, 3):
        got = repr(arms) if isinstance(arms, str) else type(arms).__name__
        raise must("arms", f"be {_KINDS}", got, owner="LinearBandit")
    if not array.ndim:
        require("arms", arms, COUNT, owner="LinearBandit")
        return RandomArms(arms)
    return ScheduledArms(array) if array.ndim == 3 else _as_source(Arms(array), dim)


def _either_way(thetas: np.ndarray, arm_norm: float) -> tuple[float, float]:
    reach = arm_norm * largest_norm(thetas)
    return -reach, reach
