"""Recursive least squares, in the cheapest form for each kind of action set.

| Actions | Form | A round, with its forecasts |
|---|---|---|
| One-hot | `OneHotFit` | O(K) |
| Blocks that share a context | `BlockFit` | O(K·c²) |
| Fixed arms | `FixedArmFit` | O(K·d + d²) |
| Fixed arms that are few for their dimension | `FewArmFit` | O(K²) |
| Any others | `DenseFit` | O(K·d²) |
"""

from typing import Any, NamedTuple

import jax
import jax.numpy as jnp

from nsbjax.core.actions import ActionSet, Arms
from nsbjax.core.block_arms import BlockArms, as_blocks
from nsbjax.learners.linear.dense_fit import DenseFit
from nsbjax.learners.linear.estimators import Blocks, Tabulated
from nsbjax.learners.linear.few_arms import FewArmFit
from nsbjax.learners.linear.fixed_arms import FixedArmFit
from nsbjax.numerics.compensated import Kahan
from nsbjax.numerics.ridge import RecursiveRidge
from nsbjax.numerics.trees import entry, with_entry

_LEAST_TABULATED_DIM = 4  # Below it, a forecast from the factor is as cheap as an update.


class OneHotFit(NamedTuple):
    """V is λ plus each arm's plays, and θ̂ is their shrunken mean rewards."""

    base: jax.Array  # λ, and what any action other than an arm itself has added beyond 1.
    plays: jax.Array
    means: Kahan
    widths: jax.Array

    @classmethod
    def prior(cls, count: int, reg: jax.Array) -> "OneHotFit":
        base, nothing = jnp.full(count, reg, float), jnp.zeros(count)
        return cls(base, nothing.astype(jnp.int32), Kahan.of(nothing), jax.lax.rsqrt(base))

    @property
    def estimator(self) -> Tabulated:
        return Tabulated(self.as_blocks().estimator, self.means.total, self.widths)

    def observe(self, actions: Any, x: jax.Array, reward: jax.Array) -> "OneHotFit":
        arms = as_blocks(actions, len(self.plays))
        arm, (size,) = arms.parts_of(x)
        base = (
            self.base
            if arms.has_chosen(x) and arms.context is None
            else self.base.at[arm].add(size**2 - 1)
        )
        own, plays, mean = entry((base, self.plays, self.means), arm)
        pivot = own + (plays + 1)
        after = (
            plays + 1,
            mean.add(size * (reward - size * mean.total) / pivot),
            jax.lax.rsqrt(pivot),
        )
        return OneHotFit(base, *with_entry((self.plays, self.means, self.widths), arm, after))

    def cleared(self, actions: Any, reg: jax.Array) -> "OneHotFit":
        return self.prior(len(self.plays), reg)

    def as_blocks(self) -> "BlockFit":
        rows = Kahan(*(jnp.stack([0 * part, part], -1)[:, None] for part in self.means))
        return BlockFit(RecursiveRidge(Kahan.of((self.base + self.plays)[:, None]), rows))

    def dense(self) -> DenseFit:
        return self.as_blocks().dense()


class BlockFit(NamedTuple):
    each: RecursiveRidge  # With an axis of arms in front.

    @classmethod
    def prior(cls, count: int, size: int, reg: jax.Array) -> "BlockFit":
        return cls(jax.vmap(lambda: RecursiveRidge.prior(size, reg), axis_size=count)())

    @property
    def estimator(self) -> Blocks:
        return Blocks(self.each.ridge)

    def observe(self, actions: Any, x: jax.Array, reward: jax.Array) -> "BlockFit":
        return self.add(*as_blocks(actions, self.estimator.arms).parts_of(x), reward)[0]

    def cleared(self, actions: Any, reg: jax.Array) -> "BlockFit":
        count, size = self.each.pivots.total.shape
        return self.prior(count, size, reg)

    def add(self, arm: jax.Array, context: jax.Array, reward: jax.Array) -> tuple["BlockFit", Any]:
        """Also that arm's own step."""
        step = entry(self.each, arm).add(context, reward)
        return BlockFit(with_entry(self.each, arm, step.fit)), step

    def dense(self) -> DenseFit:
        pivots = Kahan(*(part.ravel() for part in self.each.pivots))
        return DenseFit(pivots, Kahan(*map(as_one_system, self.each.rows)))


def as_one_system(blocks: jax.Array) -> jax.Array:
    """[K, c, c + 1] as [K·c, K·c + 1]: a block-diagonal matrix, and a last column."""
    count, size, _ = blocks.shape
    matrix = jnp.einsum("kl,kij->kilj", jnp.eye(count), blocks[..., :-1], precision="highest")
    return jnp.column_stack([matrix.reshape(count * size, -1), blocks[..., -1].ravel()])


Fit = DenseFit | FewArmFit | FixedArmFit | OneHotFit | BlockFit


def _most_few(dim: int) -> float:
    """The most arms on which K² updates beat K·d + d², which are quicker while d is small."""
    return dim * (2.5 if dim > 16 else 1.5 if dim > 12 else 1)


def first_fit(actions: ActionSet, reg: jax.Array) -> Fit:
    """V = λI and b = 0. Saved states depend on which form is chosen."""
    if isinstance(actions, BlockArms):
        if actions.context is None:
            return OneHotFit.prior(actions.count, reg)
        return BlockFit.prior(actions.count, len(actions.context), reg)
    if isinstance(actions, Arms) and actions.fixed and actions.dim >= _LEAST_TABULATED_DIM:
        are_few = actions.count <= _most_few(actions.dim)
        return (FewArmFit if are_few else FixedArmFit).prior(actions, reg)
    return DenseFit(*RecursiveRidge.prior(actions.dim, reg))
