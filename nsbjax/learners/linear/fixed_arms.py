"""Recursive least squares on arms that never change, in O(K·d + d²) a round."""

from typing import Any, NamedTuple

import jax
import jax.numpy as jnp

from nsbjax.core.actions import Arms
from nsbjax.core.vectors import dot, squared_norm
from nsbjax.learners.linear.dense_fit import DenseFit
from nsbjax.learners.linear.estimators import Tabulated
from nsbjax.numerics.pending import Amended, Pending, coefficients_of, standardised
from nsbjax.numerics.ridge import RecursiveRidge
from nsbjax.numerics.trees import entry, rarely

_LEAST_SHRINKAGE = 256


class FixedArmFit(NamedTuple):
    """Each arm's mean and squared width follow the rank-one update, as do `pending`'s matrices.

    These lose as many digits as a squared width shrinks by. So before any can have shrunk by more
    than a few hundred times, the factor takes in what is pending, and they are found afresh.
    """

    factor: RecursiveRidge
    pending: Pending
    columns: jax.Array  # [d, K]: the arms, in `pending`'s coordinates.
    means: jax.Array
    squared_widths: jax.Array
    observations: jax.Array
    period: jax.Array  # A power of 2, so that the refreshes of different seeds coincide.

    @classmethod
    def prior(cls, arms: Arms, reg: jax.Array) -> "FixedArmFit":
        features, dim = jnp.asarray(arms.features, float), arms.dim
        squares = squared_norm(features) / reg
        tables = features.T * jax.lax.rsqrt(jnp.asarray(reg, float)), jnp.zeros(arms.count), squares
        factor = RecursiveRidge.prior(dim, reg)
        return cls(factor, Pending.none(dim), *tables, jnp.int32(0), refresh_period(squares, dim))

    @property
    def estimator(self) -> Tabulated:
        return Tabulated(self._amended, self.means, jnp.sqrt(abs(self.squared_widths)))

    def observe(self, arms: Any, x: jax.Array, reward: jax.Array) -> "FixedArmFit":
        if not self.estimator.describes(arms):
            return self._untabulated(self.dense().add(x, reward).fit)
        count, dim = self.observations + 1, arms.dim
        due = count & (self.period - 1) == 0
        if arms.has_chosen(x):
            own = entry((self.columns, self.means, self.squared_widths), arms.row_of(x), axis=-1)
            w, mean, square = jax.lax.optimization_barrier(own)  # Or each use would gather it.
            gain = jax.lax.optimization_barrier(self.pending.gain(w))
        else:
            w = standardised(self.factor.ridge, jnp.asarray(x, float)[None])[:, 0]
            gain = jax.lax.optimization_barrier(self.pending.gain(w))
            mean, square = dot(w, self._amended.coefficients), dot(w, gain)
            due |= squared_norm(w) * self.period > 2 * _shrinkage(dim)  # Longer than any arm.

        # The observation of a round that is due goes straight into the factor.
        weight = jnp.where(due, 0, 1 / (1 + square))
        step = jnp.where(due, 0, weight * (reward - mean))
        moves = jnp.matmul(gain, self.columns, precision="highest")
        fit = self._replace(
            pending=self.pending.add(gain, weight, step),
            means=self.means + step * moves,
            squared_widths=self.squared_widths - weight * moves * moves,
            observations=count,
        )
        features = jnp.asarray(arms.features, float)
        return rarely(due, FixedArmFit._refreshed, fit, features, number_or_action(arms, x), reward)

    def cleared(self, arms: Any, reg: jax.Array) -> "FixedArmFit":
        if self.estimator.describes(arms):
            return self.prior(arms, reg)
        return self._untabulated(RecursiveRidge.prior(arms.dim, reg))

    def dense(self) -> DenseFit:
        return DenseFit(*self.pending.merged_into(self.factor))

    @property
    def _amended(self) -> Amended:
        return Amended(self.factor.ridge, self.pending)

    def _refreshed(self, features: jax.Array, played: Any, reward: jax.Array) -> "FixedArmFit":
        x = as_action(features, played)
        factor, dim = self.dense().add(x, reward, rare=True).fit, len(x)
        columns = standardised(factor.ridge, features)
        means = jnp.matmul(coefficients_of(factor.ridge), columns, precision="highest")
        squares = (columns**2).sum(axis=0)
        tables = Pending.none(dim), columns, means, squares
        return FixedArmFit(factor, *tables, self.observations, refresh_period(squares, dim))

    def _untabulated(self, factor: RecursiveRidge) -> "FixedArmFit":
        """Before other arms, only the factor can be kept up."""
        unknown, nothing = jnp.full_like(self.means, jnp.nan), Pending.none(len(self.columns))
        tables = self.columns, unknown, unknown
        return FixedArmFit(factor, nothing, *tables, self.observations, jnp.int32(1))


def number_or_action(arms: Arms, x: jax.Array) -> jax.Array:
    """The arm's number if that is known. A round that needs no more then never fetches its row."""
    return arms.row_of(x) if arms.has_chosen(x) else jnp.asarray(x, float)


def as_action(features: jax.Array, played: jax.Array) -> jax.Array:
    """From what `number_or_action` gave."""
    return played if played.ndim else entry(features, played)


def _shrinkage(dim: int) -> int:
    """It grows with d, so that the refreshes add only O(K·d + d²) to a round."""
    return max(_LEAST_SHRINKAGE, 1 << (8 * dim - 1).bit_length())


def refresh_period(squared_widths: jax.Array, dim: int) -> jax.Array:
    """Over n plays of the arms, no squared width shrinks by more than 1 + n times the largest."""
    rounds = jnp.maximum(_shrinkage(dim) / jnp.maximum(0.99 * squared_widths.max(), 1), 1)
    return jnp.int32(1) << (31 - jax.lax.clz(jnp.maximum(rounds.astype(jnp.int32), 1)))
