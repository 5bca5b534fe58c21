"""Estimators that make use of what the arms say about themselves."""

from typing import Any, NamedTuple, Protocol

import jax
from jax.scipy.linalg import block_diag

from nsbjax.core.actions import Arms
from nsbjax.core.block_arms import BlockArms


class Estimator(Protocol):
    """An estimate θ̂, and a matrix M for which width(x)² = xᵀMx."""

    def estimate(self) -> jax.Array:
        """θ̂."""

    def predict(self, features: jax.Array) -> tuple[jax.Array, jax.Array]:
        """The predicted mean and width(x)² for each row x of `features` [K, d]."""

    def width_matrix(self) -> jax.Array:
        """M."""


class Blocks(NamedTuple):
    """For `BlockArms`, on which V is block-diagonal: an estimator for each arm, along axis 0."""

    each: Any

    @property
    def arms(self) -> int:
        return len(jax.tree.leaves(self.each)[0])

    def estimate(self) -> jax.Array:
        return jax.vmap(lambda one: one.estimate())(self.each).ravel()

    def predict(self, features: jax.Array) -> tuple[jax.Array, jax.Array]:
        parts = features.reshape(len(features), self.arms, -1)
        means, squares = jax.vmap(lambda one, x: one.predict(x), (0, 1))(self.each, parts)
        return means.sum(axis=0), squares.sum(axis=0)

    def width_matrix(self) -> jax.Array:
        return block_diag(*jax.vmap(lambda one: one.width_matrix())(self.each))

    def perturbation(self, normals: jax.Array) -> jax.Array:
        parts = normals.reshape(self.arms, -1)
        return jax.vmap(lambda one, z: one.perturbation(z))(self.each, parts).ravel()


class Tabulated(NamedTuple):
    """An estimator, with what it predicts for each of the fixed arms."""

    estimator: Estimator
    means: jax.Array
    widths: jax.Array

    def describes(self, arms: Any) -> bool:
        """Whether its table is of these arms. A state may be put before any others."""
        if not isinstance(arms, Arms) or not arms.fixed or arms.count != len(self.means):
            return False
        if isinstance(arms, BlockArms):
            return arms.context is None and isinstance(self.estimator, Blocks)
        return not isinstance(self.estimator, Blocks)

    def estimate(self) -> jax.Array:
        return self.estimator.estimate()

    def predict(self, features: jax.Array) -> tuple[jax.Array, jax.Array]:
        return self.estimator.predict(features)

    def width_matrix(self) -> jax.Array:
        return self.estimator.width_matrix()
