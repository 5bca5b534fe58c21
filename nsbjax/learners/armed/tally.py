"""Each arm's plays and total reward."""

from typing import NamedTuple

import jax
import jax.numpy as jnp

from nsbjax.numerics.compensated import Kahan
from nsbjax.numerics.trees import entry, with_entry


class Tally(NamedTuple):
    plays: jax.Array  # N, [K]
    sums: Kahan  # S, [K]
    rounds: jax.Array  # n = Σ N

    @classmethod
    def blank(cls, arms: int) -> "Tally":
        return cls(jnp.zeros(arms, jnp.int32), Kahan.of(jnp.zeros(arms)), jnp.int32(0))

    @property
    def totals(self) -> jax.Array:
        return self.sums.total

    @property
    def log_rounds(self) -> jax.Array:
        return jnp.log(jnp.maximum(self.rounds, 1).astype(float))

    def add(self, arm: jax.Array, reward: jax.Array) -> "Tally":
        plays, total = entry((self.plays, self.sums), arm)
        return self._with_arm(arm, plays + 1, total.add(reward), self.rounds + 1)

    def remove(self, arm: jax.Array, reward: jax.Array, due: jax.Array) -> "Tally":
        """Without one earlier play, if that is `due`."""
        plays, total = entry((self.plays, self.sums), arm)
        total = total.add(jnp.where(due, -reward, 0))
        # Counts are exact, so an arm that has none left can shed its rounding error.
        total = Kahan(*(jnp.where(plays == due, 0, part) for part in total))
        return self._with_arm(arm, plays - due, total, self.rounds - due)

    def _with_arm(self, arm: jax.Array, plays: jax.Array, total: Kahan, n: jax.Array) -> "Tally":
        both = with_entry((self.plays, self.sums), arm, (plays, total))
        return Tally(both[0], both[1], n)
