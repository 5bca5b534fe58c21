"""Recursive least squares on any actions."""

from typing import Any

import jax

from nsbjax.numerics.ridge import RecursiveRidge, Ridge


class DenseFit(RecursiveRidge):
    @property
    def estimator(self) -> Ridge:
        return self.ridge

    def observe(self, actions: Any, x: jax.Array, reward: jax.Array) -> "DenseFit":
        return DenseFit(*self.add(x, reward).fit)

    def cleared(self, actions: Any, reg: jax.Array) -> "DenseFit":
        return DenseFit(*RecursiveRidge.prior(actions.dim, reg))
