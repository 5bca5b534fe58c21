"""Recursive least squares, in the cheapest form for each kind of action set.

| Actions | Form | A round, with its forecasts |
|---|---|---|
| One-hot | `OneHotFit` | O(K) |
| Blocks that share a context | `BlockFit` | O(K·c²) |
| Fixed arms | `FixedArmFit` | O(K·d + d²) |
| Any others | `DenseFit` | O(K·d²) |
"""

from typing import Any, NamedTuple

import jax
import jax.numpy as jnp

from nsbjax.core.actions import ActionSet, Arms
from nsbjax.core.block_arms import BlockArms, as_blocks
from nsbjax.core.vectors import squared_norm
from nsbjax.learners.linear.estimators import Blocks, Tabulated
from nsbjax.numerics.compensated import Kahan
from nsbjax.numerics.ridge import RecursiveRidge, Ridge

_LEAST_TABULATED_DIM = 4  # Below it, a forecast from the factor is as cheap as an update.
_LEAST_SHRINKAGE = 256


class DenseFit(RecursiveRidge):
    @property
    def estimator(self) -> Ridge:
        return self.ridge

    def observe(self, actions: Any, x: jax.Array, reward: jax.Array) -> "DenseFit":
        return DenseFit(*self.add(x, reward).fit)

    def cleared(self, actions: Any, reg: jax.Array) -> "DenseFit":
        return DenseFit(*RecursiveRidge.prior(actions.dim, reg))


class FixedArmFit(NamedTuple):
    """Each arm's mean and squared width follow the rank-one update.

    A squared width loses as many digits as it shrinks by, so both are found afresh from the factor
    before any can have shrunk by more than a few hundred times.
    """

    factor: RecursiveRidge
    means: jax.Array
    squared_widths: jax.Array
    observations: jax.Array
    period: jax.Array  # A power of 2, so that the refreshes of different seeds coincide.

    @classmethod
    def prior(cls, arms: Arms, reg: jax.Array) -> "FixedArmFit":
        squares = squared_norm(jnp.asarray(arms.features, float)) / reg
        factor, period = RecursiveRidge.prior(arms.dim, reg), _period(squares, arms.dim)
        return cls(factor, jnp.zeros(arms.count), squares, jnp.int32(0), period)

    @property
    def estimator(self) -> Tabulated:
        return Tabulated(self.factor.ridge, self.means, jnp.sqrt(abs(self.squared_widths)))

    def observe(self, arms: Any, x: jax.Array, reward: jax.Array) -> "FixedArmFit":
        factor, error, weight, pull = self.factor.add(x, reward)
        if not self._is_for(arms):
            return self._untabulated(factor)
        moves = arms.scores(factor.ridge.unwhiten(pull))
        means = self.means + moves * error
        squares = self.squared_widths - moves * (1 / weight) * moves
        count = self.observations + 1
        # Only an x that is far larger than the arms has so small a weight.
        due = (count & (self.period - 1) == 0) | (weight < 0.5 / _shrinkage(arms.dim))

        # Only an argmax reads these. Under `vmap`, a `cond` is skipped only within such a loop.
        ridge, features, start = jax.lax.stop_gradient(
            (factor.ridge, jnp.asarray(arms.features, float), (due, means, squares, self.period))
        )

        def refreshed() -> Any:
            means, squares = ridge.predict(features)
            return jnp.bool(False), means, squares, _period(squares, arms.dim)

        _, means, squares, period = jax.lax.while_loop(
            lambda now: now[0], lambda now: jax.lax.cond(now[0], refreshed, lambda: now), start
        )
        return FixedArmFit(factor, means, squares, count, period)

    def cleared(self, arms: Any, reg: jax.Array) -> "FixedArmFit":
        if self._is_for(arms):
            return self.prior(arms, reg)
        return self._untabulated(RecursiveRidge.prior(arms.dim, reg))

    def dense(self) -> DenseFit:
        return DenseFit(*self.factor)

    def _is_for(self, actions: Any) -> bool:
        return isinstance(actions, Arms) and self.estimator.describes(actions)

    def _untabulated(self, factor: RecursiveRidge) -> "FixedArmFit":
        """Before other arms, only the factor can be kept up."""
        unknown = jnp.full_like(self.means, jnp.nan)
        return FixedArmFit(factor, unknown, unknown, self.observations, jnp.int32(1))


def _shrinkage(dim: int) -> int:
    """It grows with d, so that the refreshes add only O(K·d) to a round."""
    return max(_LEAST_SHRINKAGE, 1 << (8 * dim - 1).bit_length())


def _period(squared_widths: jax.Array, dim: int) -> jax.Array:
    """Over n plays of the arms, no squared width shrinks by more than 1 + n times the largest."""
    rounds = jnp.maximum(_shrinkage(dim) / jnp.maximum(0.99 * squared_widths.max(), 1), 1)
    return jnp.int32(1) << (31 - jax.lax.clz(jnp.maximum(rounds.astype(jnp.int32), 1)))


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
        own, plays, mean = _row((base, self.plays, self.means), arm)
        pivot = own + (plays + 1)
        after = (
            plays + 1,
            mean.add(size * (reward - size * mean.total) / pivot),
            jax.lax.rsqrt(pivot),
        )
        return OneHotFit(base, *_with_row((self.plays, self.means, self.widths), arm, after))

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
        step = _row(self.each, arm).add(context, reward)
        return BlockFit(_with_row(self.each, arm, step.fit)), step

    def dense(self) -> DenseFit:
        pivots = Kahan(*(part.ravel() for part in self.each.pivots))
        return DenseFit(pivots, Kahan(*map(as_one_system, self.each.rows)))


def as_one_system(blocks: jax.Array) -> jax.Array:
    """[K, c, c + 1] as [K·c, K·c + 1]: a block-diagonal matrix, and a last column."""
    count, size, _ = blocks.shape
    matrix = jnp.einsum("kl,kij->kilj", jnp.eye(count), blocks[..., :-1], precision="highest")
    return jnp.column_stack([matrix.reshape(count * size, -1), blocks[..., -1].ravel()])


def _row(tree: Any, i: jax.Array) -> Any:
    def picked(all_: jax.Array) -> jax.Array:
        return jax.lax.dynamic_index_in_dim(all_, i, keepdims=False, allow_negative_indices=False)

    return jax.tree.map(picked, tree)


def _with_row(tree: Any, i: jax.Array, row: Any) -> Any:
    def replaced(all_: jax.Array, new: jax.Array) -> jax.Array:
        return jax.lax.dynamic_update_index_in_dim(all_, new, i, 0, allow_negative_indices=False)

    return jax.tree.map(replaced, tree, row)


Fit = DenseFit | FixedArmFit | OneHotFit | BlockFit


def first_fit(actions: ActionSet, reg: jax.Array) -> Fit:
    """V = λI and b = 0."""
    if isinstance(actions, BlockArms):
        if actions.context is None:
            return OneHotFit.prior(actions.count, reg)
        return BlockFit.prior(actions.count, len(actions.context), reg)
    if isinstance(actions, Arms) and actions.fixed and actions.dim >= _LEAST_TABULATED_DIM:
        return FixedArmFit.prior(actions, reg)
    return DenseFit(*RecursiveRidge.prior(actions.dim, reg))
