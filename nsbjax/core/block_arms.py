"""Arms that each have a parameter of their own."""

from typing import Any, ClassVar

import jax
import jax.numpy as jnp
import numpy as np

from nsbjax.core import chosen_rows
from nsbjax.core.actions import Arms
from nsbjax.core.ranges import COUNT, VECTOR, as_array, is_traced, require
from nsbjax.core.settings import setting
from nsbjax.core.vectors import dot, squared_norm


def is_identity(features: Any) -> bool:
    """Whether those are one-hot arms, in their usual order."""
    if is_traced(features) or np.ndim(features) != 2 or len(features) != np.shape(features)[1]:
        return False
    return bool(np.all(np.diagonal(features) == 1)) and np.count_nonzero(features) == len(features)


def is_one_hot(actions: Any) -> bool:
    return isinstance(actions, BlockArms) and actions.context is None


class BlockArms(Arms):
    """K arms that share a context of c numbers. Row k has it in its k-th block, and 0 elsewhere.

    So θ holds a parameter for each arm, and a linear learner on these arms is the "disjoint" one of
    Li, Chu, Langford and Schapire (2010). `features` [K, K·c] is made only if it is read.

    Attributes:
        blocks: K, the number of arms.
        context: the c numbers that the arms share. Without one, the arms are one-hot.
        mask: [K], true for the arms on offer.

    >>> BlockArms(2, [0.5, 3.0]).features.tolist()
    [[0.5, 3.0, 0.0, 0.0], [0.0, 0.0, 0.5, 3.0]]
    """

    blocks: int = setting(COUNT, static=True, kw_only=True)
    context: Any = None
    features: ClassVar[Any] = property(lambda self: self._features())  # type: ignore[misc]

    def __init__(
        self, blocks: int, context: Any = None, mask: Any = None, *, fixed: bool = False
    ) -> None:
        if context is not None:
            require("context", context := as_array(context), VECTOR, owner="BlockArms")
        self.blocks, self.context, self.mask = blocks, context, mask
        self.fixed = fixed or context is None

    @property
    def count(self) -> int:
        return self.blocks

    @property
    def dim(self) -> int:
        return self.blocks * (1 if self.context is None else len(self.context))

    def row(self, index: jax.Array) -> jax.Array:
        chosen = jnp.arange(self.blocks) == index
        if self.context is None:
            return chosen.astype(float)
        return jnp.where(chosen[:, None], jnp.asarray(self.context, float), 0).ravel()

    def scores(self, theta: jax.Array) -> jax.Array:
        if self.context is None:
            return jnp.asarray(theta, float)
        return dot(theta.reshape(self.blocks, -1), self.context)

    def score(self, x: jax.Array, theta: jax.Array) -> jax.Array:
        if (chosen := chosen_rows.look_up(x, self._table)) is None:
            return dot(x, theta)
        if self.context is None:
            return theta[chosen.row]
        return dot(theta.reshape(self.blocks, -1)[chosen.row], self.context)

    def score_size(self, x: jax.Array, theta: jax.Array) -> jax.Array:
        if self.context is None:
            return jnp.zeros(())
        arm, context = self.parts_of(x)
        return dot(abs(theta.reshape(self.blocks, -1)[arm]), abs(context))

    @property
    def shared(self) -> jax.Array:
        """The context, which for one-hot arms is [1]."""
        return jnp.ones(1) if self.context is None else jnp.asarray(self.context, float)

    def parts_of(self, x: jax.Array) -> tuple[jax.Array, jax.Array]:
        """The arm and the context of `x`, from any round. NaN if `x` is not within one block."""
        if (chosen := chosen_rows.look_up(x, self._table)) is not None:
            return chosen.row, self.shared
        blocks = jnp.asarray(x, float).reshape(self.blocks, -1)
        used = (blocks != 0).any(axis=1)
        arm = jnp.argmax(used).astype(jnp.int32)
        return arm, jnp.where(used.sum() > 1, jnp.nan, blocks[arm])

    def squared_distances(self, x: jax.Array) -> jax.Array:
        blocks = jnp.reshape(x, (self.blocks, -1))
        sizes = squared_norm(blocks)
        # The total less the largest size would be rounding, if `x` is near that block's arm.
        largest = jnp.arange(self.blocks) == jnp.argmax(sizes)
        elsewhere = jnp.where(largest, jnp.where(largest, 0, sizes).sum(), sizes.sum() - sizes)
        return elsewhere + squared_norm(blocks - self.shared)

    def _is_finite(self, chosen: jax.Array) -> jax.Array:
        return jnp.isfinite(self.shared).all()

    def _features(self) -> Any:
        if self.context is None:
            return jnp.eye(self.blocks)
        return jax.vmap(self.row)(jnp.arange(self.blocks))

    @property
    def _table(self) -> Any:
        return BlockArms if self.context is None else self.context


def one_hot_as_blocks(actions: Any) -> Any:
    """The same actions, as `BlockArms` if they are one-hot."""
    if type(actions) is Arms and is_identity(actions.features):
        return BlockArms(actions.count, mask=actions.mask)
    return actions


def as_blocks(actions: Any, count: int) -> BlockArms:
    """Arms whose `parts_of` takes an action apart into so many blocks."""
    is_same = isinstance(actions, BlockArms) and actions.count == count
    return actions if is_same else BlockArms(count, np.zeros(actions.dim // count))
