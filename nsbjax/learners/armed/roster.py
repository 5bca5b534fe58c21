"""Telling the arms apart by their numbers, and noticing if a number comes to mean another arm."""

from typing import Any, NamedTuple

import jax
import jax.numpy as jnp

from nsbjax.core import chosen_rows
from nsbjax.core.actions import Arms
from nsbjax.core.block_arms import BlockArms


class Roster(NamedTuple):
    """Each arm's row, from when it was first on offer. `BlockArms` cannot change their places.

    A `reset` must keep it: a reward far out of range is just what makes a wrapper restart.
    """

    rows: Any  # [K, d], or None.
    known: Any  # [K], or None.
    spoilt: jax.Array  # 0, or NaN after bad feedback. A run checks so small an array every round.

    @classmethod
    def of(cls, arms: Arms) -> "Roster":
        if isinstance(arms, BlockArms):
            return cls(None, None, jnp.zeros(()))
        return cls(jnp.asarray(arms.features, float), arms.offered, jnp.zeros(()))

    def without_structure(self, arms: Arms) -> "Roster":
        whole = Roster.of(Arms(arms.features))._replace(spoilt=self.spoilt)
        return whole if isinstance(arms, BlockArms) else self

    def vouching(self, arms: Arms, values: jax.Array) -> jax.Array:
        """`values`, or NaN if an arm on offer has another row than before."""
        if self.rows is None or arms.fixed:
            return values
        changed = arms.offered & self.known & (self.rows != arms.features).any(axis=1)
        return jnp.where(changed.any(), jnp.nan, values)

    def after(self, arms: Arms, sound: jax.Array) -> "Roster":
        """With the arms that were new in this round. `sound` says if its feedback was usable."""
        spoilt = jnp.where(sound, self.spoilt, jnp.nan)
        if self.rows is None:
            return self._replace(spoilt=spoilt)
        rows = self.rows if arms.fixed else jnp.where(self.known[:, None], self.rows, arms.features)
        return Roster(rows, self.known | arms.offered, spoilt)


def number_of(arms: Arms, x: jax.Array, plays: jax.Array) -> tuple[jax.Array, jax.Array]:
    """The arm that `x` is, and whether it is one at all.

    Among equal rows it is the one with the fewest `plays`, or the others would stay untried.
    """
    if (chosen := chosen_rows.look_up(x, arms._table)) is not None:
        return chosen.row, jnp.bool(True)
    if isinstance(arms, BlockArms):
        arm, context = arms.parts_of(x)
        return arm, ~jnp.isnan(context).any()
    distances = arms.squared_distances(x)
    nearest = ~(distances > distances.min())
    arm = jnp.argmin(jnp.where(nearest, arms.on_offer(plays, plays.max() + 1), jnp.inf))
    return arm.astype(jnp.int32), arms._with(mask=None).contains(x)
