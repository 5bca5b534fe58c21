"""Recursive least squares on fixed arms that are few for their dimension, in O(K²) a round."""

from typing import Any, NamedTuple

import jax
import jax.numpy as jnp

from nsbjax.core.actions import Arms
from nsbjax.core.vectors import dot, inner_products, squared_norm
from nsbjax.learners.linear.dense_fit import DenseFit
from nsbjax.learners.linear.estimators import Tabulated
from nsbjax.learners.linear.fixed_arms import as_action, number_or_action, refresh_period
from nsbjax.numerics.downdated import Downdated
from nsbjax.numerics.pending import coefficients_of, standardised
from nsbjax.numerics.ridge import RecursiveRidge
from nsbjax.numerics.trees import entry, rarely


class FewArmFit(NamedTuple):
    """The rank-one update on XV⁻¹Xᵀ, for the arms X [K, d], in place of that on V⁻¹.

    It is refreshed as often as `FixedArmFit` is. The factor then takes in each arm's plays at once.
    """

    factor: RecursiveRidge  # Of V₀ and θ̂₀, as they were at the last refresh.
    features: jax.Array
    gram: jax.Array  # XXᵀ, for a restart.
    plays: jax.Array  # Since the last refresh.
    surpluses: jax.Array  # Of those plays' rewards over the means. θ̂ is θ̂₀ + V₀⁻¹Xᵀ·surpluses.
    covariances: Downdated  # XV⁻¹Xᵀ.
    means: jax.Array
    squared_widths: jax.Array  # Its diagonal.
    observations: jax.Array
    period: jax.Array

    @classmethod
    def prior(cls, arms: Arms, reg: jax.Array) -> "FewArmFit":
        features = jnp.asarray(arms.features, float)
        return cls._prior(features, inner_products(features, features), reg)

    @property
    def estimator(self) -> Tabulated:
        return Tabulated(_Posterior(self), self.means, jnp.sqrt(abs(self.squared_widths)))

    def observe(self, arms: Any, x: jax.Array, reward: jax.Array) -> "FewArmFit":
        if not self.estimator.describes(arms):
            return self._untabulated(self.dense().add(x, reward).fit)
        arm, is_arm = (arms.row_of(x), True) if arms.has_chosen(x) else self.arm_of(x)
        own = entry((self.means, self.squared_widths), arm)
        mean, square = jax.lax.optimization_barrier(own)  # Or each use would gather it.
        moves, count = self.covariances.row(arm), self.observations + 1

        # The observation of a round that is due goes straight into the factor.
        due = (count & (self.period - 1) == 0) | jnp.logical_not(is_arm)
        weight = jnp.where(due, 0, 1 / (1 + square))
        step = jnp.where(due, 0, weight * (reward - mean))
        played = (jnp.arange(len(moves)) == arm) & ~due
        fit = self._replace(
            plays=self.plays + played,
            surpluses=self.surpluses + step * (played - self.plays * moves),
            covariances=self.covariances.less(weight, moves, count),
            means=self.means + step * moves,
            squared_widths=self.squared_widths - weight * moves**2,
            observations=count,
        )
        return rarely(due, FewArmFit._refreshed, fit, number_or_action(arms, x), reward)

    def cleared(self, arms: Any, reg: jax.Array) -> "FewArmFit":
        if self.estimator.describes(arms):
            return self._prior(self.features, self.gram, reg)
        return self._untabulated(RecursiveRidge.prior(arms.dim, reg))

    def dense(self) -> DenseFit:
        return DenseFit(*_with_plays(self.factor, *self._unmerged()))

    def arm_of(self, x: jax.Array) -> tuple[jax.Array, jax.Array]:
        """The first arm that is exactly `x`, and whether there is one."""
        equal = (self.features == x).all(axis=1)
        return jnp.argmax(equal).astype(jnp.int32), equal.any()

    @classmethod
    def _prior(cls, features: jax.Array, gram: jax.Array, reg: jax.Array) -> "FewArmFit":
        (count, dim), scale = features.shape, 1 / jnp.asarray(reg, float)
        tables = _tables(scale * gram, jnp.zeros(count), scale * jnp.diagonal(gram), dim)
        factor = RecursiveRidge.prior(dim, reg)
        return cls(factor, features, gram, observations=jnp.int32(0), **tables)

    def _unmerged(self) -> tuple[jax.Array, jax.Array, jax.Array]:
        """The arms, their plays, and those plays' mean rewards."""
        rewards = self.means + self.surpluses / jnp.maximum(self.plays, 1)
        return self.features, self.plays, jnp.where(self.plays > 0, rewards, 0)

    def _refreshed(self, played: jax.Array, reward: jax.Array) -> "FewArmFit":
        x = as_action(self.features, played)
        latest = x[None], jnp.ones(1, jnp.int32), jnp.full(1, reward, float)
        every = map(jnp.concatenate, zip(self._unmerged(), latest, strict=True))
        factor = _with_plays(self.factor, *every)
        rows = standardised(factor.ridge, self.features).T
        means = dot(rows, coefficients_of(factor.ridge))
        tables = _tables(inner_products(rows, rows), means, squared_norm(rows), len(x))
        return self._replace(factor=factor, **tables)

    def _untabulated(self, factor: RecursiveRidge) -> "FewArmFit":
        """Before other arms, only the factor can be kept up."""
        unknown = jnp.full_like(self.means, jnp.nan)
        tables = _tables(self.covariances.matrix, unknown, unknown, len(factor.pivots.total))
        return self._replace(factor=factor, **tables | {"period": jnp.int32(1)})


def _tables(covariances: Any, means: Any, squared_widths: Any, dim: int) -> dict[str, Any]:
    """The fields of a fit whose factor holds all its observations."""
    return {
        "plays": jnp.zeros(len(means), jnp.int32),
        "surpluses": jnp.zeros(len(means)),
        "covariances": Downdated.of(covariances),
        "means": means,
        "squared_widths": squared_widths,
        "period": refresh_period(squared_widths, dim),
    }


def _with_plays(
    factor: RecursiveRidge, rows: jax.Array, plays: jax.Array, rewards: jax.Array
) -> RecursiveRidge:
    """n plays of x with the mean reward r add to V and b what one of √n·x with √n·r does."""

    def added(factor: RecursiveRidge, x: Any, count: Any, reward: Any) -> RecursiveRidge:
        root = jnp.sqrt(count.astype(float))
        return factor.add(root * x, root * reward).fit

    def step(factor: RecursiveRidge, each: Any) -> tuple[RecursiveRidge, None]:
        return rarely(each[1] > 0, added, factor, *each), None

    return jax.lax.scan(step, factor, (rows, plays, rewards))[0]


class _Posterior(NamedTuple):
    """A fit as an estimator. Only the width of an action that is no arm takes O(K·d²)."""

    fit: FewArmFit

    def estimate(self) -> jax.Array:
        ridge, pull = self.fit.factor.ridge, dot(self.fit.features.T, self.fit.surpluses)
        return ridge.estimate() + ridge.dividing(pull[None])[0]

    def predict(self, features: jax.Array) -> tuple[jax.Array, jax.Array]:
        def from_factor(_: Any, fit: FewArmFit, rows: jax.Array) -> tuple[jax.Array, jax.Array]:
            return fit.dense().ridge.predict(rows)

        arms, are_arms = jax.vmap(self.fit.arm_of)(features)
        means, squares = self.fit.means[arms], abs(self.fit.squared_widths[arms])
        unknown = (~are_arms | jnp.isnan(means)).any()
        return rarely(unknown, from_factor, (means, squares), self.fit, features)

    def width_matrix(self) -> jax.Array:
        return self.fit.dense().ridge.width_matrix()
