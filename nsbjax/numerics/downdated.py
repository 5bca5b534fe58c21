"""A symmetric matrix that loses a rank-one term in each round, and of which one row is read."""

from typing import NamedTuple

import jax
import jax.numpy as jnp

from nsbjax.numerics.trees import entry, rarely, with_entry

_RECENT = 4  # So many terms are subtracted at once, so that few rounds rewrite the matrix.
_MOST_REWRITTEN = 24  # With no more rows, rewriting is cheaper. Saved states depend on both.


class Downdated(NamedTuple):
    """It is `matrix` less RᵀR, for the rows R of `recent`."""

    matrix: jax.Array
    recent: jax.Array

    @classmethod
    def of(cls, matrix: jax.Array) -> "Downdated":
        waiting = _RECENT if len(matrix) > _MOST_REWRITTEN else 0
        return cls(matrix, jnp.zeros((waiting, len(matrix))))

    def row(self, i: jax.Array) -> jax.Array:
        row = entry(self.matrix, i)
        if len(self.recent):
            shares = jax.lax.optimization_barrier(entry(self.recent, i, axis=1))
            row -= jnp.matmul(shares, self.recent, precision="highest")
        return jax.lax.optimization_barrier(row)  # Or each use would gather it.

    def less(self, weight: jax.Array, vector: jax.Array, count: jax.Array) -> "Downdated":
        """Less `weight`·vvᵀ. `count` rises by 1 from each call to the next."""
        if not len(self.recent):
            return self._replace(matrix=self.matrix - jnp.outer(vector, weight * vector))
        slot = count & (_RECENT - 1)
        recent = with_entry(self.recent, slot, jnp.sqrt(weight) * vector)
        return rarely(slot == 0, Downdated._settled, self._replace(recent=recent))

    def _settled(self) -> "Downdated":
        terms = jnp.matmul(self.recent.T, self.recent, precision="highest")
        return Downdated(self.matrix - terms, jnp.zeros_like(self.recent))
