"""What a learner may play, and finitely many arms. An action is always a vector of shape [d]."""

import abc
import math
import reprlib
from typing import TYPE_CHECKING, Any

import equinox as eqx
import jax
import jax.numpy as jnp
import numpy as np

from nsbjax.core import chosen_rows
from nsbjax.core.draws import categorical
from nsbjax.core.errors import must
from nsbjax.core.ranges import as_array, finite, is_traced
from nsbjax.core.settings import Settings, setting
from nsbjax.core.sweeps import values_of
from nsbjax.core.tracing import steppable
from nsbjax.core.vectors import dot, largest, squared_norm

# Feasibility allows for this much rounding, relative to the size of the set.
TOLERANCE = 1e-5
_FEW_MARKS = 64
_MAX_SUMMED = 2**15  # With more arms, a sum of their numbers could overflow.


def as_mask(mask: Any) -> Any:
    """Booleans. Anything but 0 and 1 is refused: it is more likely a list of arms' numbers."""
    if mask is None:
        return None
    array = as_array(mask)
    if not is_traced(array) and array.dtype != bool and not np.isin(array, (0, 1)).all():
        raise must("mask", "hold True and False, or 1 and 0", reprlib.repr(mask))
    return array != 0


def _drawn_mark(key: jax.Array, marked: jax.Array, spoilt: jax.Array) -> tuple[jax.Array, ...]:
    """One of the marked places, drawn uniformly; how many there are; and whether any is spoilt."""
    size = 1 if len(marked) <= _FEW_MARKS else math.isqrt(len(marked))
    marks = jnp.where(spoilt, -size, marked.astype(jnp.int32))  # One pass then finds both.
    blocks = jnp.append(marks, jnp.zeros(-len(marks) % size, marks.dtype)).reshape(-1, size)
    counts = jnp.cumsum(sums := blocks.sum(axis=1, dtype=jnp.int32), dtype=jnp.int32)
    rank = (jax.random.uniform(key, (), jnp.float32) * counts[-1]).astype(jnp.int32)
    place = jnp.minimum(jnp.sum(counts <= rank, dtype=jnp.int32), len(blocks) - 1)
    if size > 1:  # A running count of them all would take far longer than these two.
        running = jnp.cumsum(blocks[place], dtype=jnp.int32)
        within = counts[place] - running[-1] + running
        place = place * size + jnp.sum(within <= rank, dtype=jnp.int32)
    return place, counts[-1], (sums < 0).any()


def require_mask(arms: Any, shape: tuple[int, ...]) -> None:
    """That `arms.mask`, of one round [K] or of many [T, K], fits and always leaves an arm."""
    if (mask := arms.mask) is None:
        return
    if mask.shape != shape:
        raise arms._must("mask", f"have shape {shape}, an entry for each row", mask.shape)
    if not is_traced(mask) and not np.all(offered := np.asarray(mask).any(axis=-1)):
        when = f" in every round; round {np.argmin(offered)} has none" * (mask.ndim > 1)
        raise arms._must("mask", f"leave at least one arm on offer{when}")


class ActionSet(Settings):
    """What a learner may play in one round.

    A subclass needs `dim` and `contains`. `UniformRandom` and `check_environment` also need its
    `sample`.
    """

    if TYPE_CHECKING:  # Type checkers take an AbstractVar for a field.

        @property
        def dim(self) -> int: ...

    else:
        dim: eqx.AbstractVar[int]

    @abc.abstractmethod
    def contains(self, x: jax.Array) -> jax.Array:
        """Whether `x` may be played, up to rounding. False if it is not finite."""

    def sample(self, key: jax.Array) -> jax.Array:
        """An action drawn uniformly at random, of shape [d]."""
        raise NotImplementedError(
            f"random play cannot draw from a {type(self).__name__}: give that class a method "
            "sample(self, key) that returns a random action"
        )


class Arms(ActionSet):
    """Finitely many arms: the rows of `features` [K, d] at which `mask` [K] is true.

    Attributes:
        features: a row of features for each arm.
        mask: true for the arms on offer. Left out, all of them are.
        fixed: a promise that the rows stay the same for the whole run, which makes a linear
            learner's round cheaper. If any of them is not finite, then no action counts as finite.

    >>> arms = Arms([[1.0, 0.0], [0.0, 1.0], [0.6, 0.8]], mask=[False, True, True])
    >>> arms.argmax(jax.random.key(0), jnp.array([9.0, 2.0, 1.0])).tolist()
    [0.0, 1.0]
    """

    features: Any = setting(finite("a [K, d] array of finite numbers", ndim=2))
    mask: Any = eqx.field(default=None, converter=as_mask)
    fixed: bool = eqx.field(default=False, static=True, kw_only=True)

    def check(self) -> None:
        require_mask(self, (self.count,))

    @property
    def count(self) -> int:
        """The number of arms, K, with those that are masked."""
        return values_of(self.features).shape[-2]

    @property
    def dim(self) -> int:
        return values_of(self.features).shape[-1]

    @property
    def offered(self) -> jax.Array:
        """The mask, [K], which is all true if none was given."""
        return self.on_offer(jnp.ones(self.count, bool), False)

    def row(self, index: jax.Array) -> jax.Array:
        """The action of one arm, [d]."""
        row = jnp.asarray(self.features).at[index].get(wrap_negative_indices=False)
        return jax.lax.optimization_barrier(row)  # Or each use would gather it again.

    def scores(self, theta: jax.Array) -> jax.Array:
        """xᵀθ for each row x, [K]."""
        return dot(jnp.asarray(self.features), theta)

    def score(self, x: jax.Array, theta: jax.Array) -> jax.Array:
        """xᵀθ for one of the rows."""
        return dot(x, theta)

    def score_size(self, x: jax.Array, theta: jax.Array) -> jax.Array:
        """Σ|xᵢθᵢ|, to which the rounding of that score is in proportion."""
        return dot(abs(x), abs(theta))

    def has_chosen(self, x: jax.Array) -> bool:
        """Whether `argmax` chose `x` in this round."""
        return chosen_rows.look_up(x, self._table) is not None

    def row_of(self, x: jax.Array) -> jax.Array:
        """The number of the arm `x`. It costs nothing if `argmax` chose `x` in this round."""
        chosen = chosen_rows.look_up(x, self._table)
        if chosen is not None:
            return chosen.row
        return jnp.argmin(self.on_offer(self.squared_distances(x), jnp.inf)).astype(jnp.int32)

    @property
    def _table(self) -> Any:
        """The same object for all arms that have the same rows."""
        return self.features

    def on_offer(self, values: jax.Array, otherwise: Any) -> jax.Array:
        """`values` [K], with `otherwise` in place of each masked arm's."""
        return values if self.mask is None else jnp.where(self.mask, values, otherwise)

    @steppable
    def argmax(self, key: jax.Array, scores: jax.Array) -> jax.Array:
        """The row on offer with the best score, with exact ties broken uniformly at random.

        If the score of an arm on offer is NaN, so is the result.
        """
        if (shape := np.shape(scores)) != (self.count,):
            raise ValueError(
                f"argmax(key, scores) takes the key first, and then one score for each arm, of "
                f"shape ({self.count},); got scores of shape {shape}"
            )
        scores, arms = self.on_offer(jnp.asarray(scores), -jnp.inf), len(scores)
        best = largest(scores := scores.astype(jnp.result_type(scores, 1.0)))
        # XLA may compute the scores again for each use, and round them differently, so that none
        # equals `best`. Hence one sum tells both whether a single arm leads and which it is.
        tied = self.on_offer(~(scores < best), False)  # A NaN ties with the leader.
        leader = jnp.sum(jnp.where(tied, np.arange(arms, 2 * arms), 0), dtype=jnp.int32) - arms

        def any_of_the_tied() -> chosen_rows.Chosen:
            marked = self.on_offer(scores == best, False)
            drawn, total, spoilt = _drawn_mark(key, marked, jnp.isnan(scores))
            row = jax.lax.cond(total > 0, lambda: drawn, lambda: jnp.int32(jnp.argmax(scores)))
            return chosen_rows.Chosen(row, spoilt)

        # The fused engine skips the draw unless some seed needs it.
        alone = (leader >= 0) & (leader < arms) & (arms <= _MAX_SUMMED) & (best > -jnp.inf)
        chosen = jax.lax.cond(
            alone, lambda: chosen_rows.Chosen(leader, jnp.bool(False)), any_of_the_tied
        )
        return self._action_of(chosen)

    def _action_of(self, chosen: chosen_rows.Chosen) -> jax.Array:
        """Its row, or NaN if it is spoilt, with its number noted for `row_of`."""
        x = jnp.where(chosen.spoilt, jnp.nan, self.row(chosen.row))
        chosen_rows.note(x, self._table, chosen)
        return x

    def sample(self, key: jax.Array) -> jax.Array:
        return self.row(categorical(key, self.on_offer(jnp.ones(self.count), 0)))

    def contains(self, x: jax.Array) -> jax.Array:
        if (chosen := chosen_rows.look_up(x, self._table)) is None:
            slack = TOLERANCE**2 * squared_norm(x)
            near = self.squared_distances(x) <= slack
            return jnp.any(self.on_offer(near, False)) & jnp.isfinite(slack)
        offered = self.mask is None or jnp.asarray(self.mask)[chosen.row]
        return self.is_finite(x) & offered

    def is_finite(self, x: jax.Array) -> jax.Array:
        """Whether the action `x` is finite. If `argmax` chose a fixed arm, `x` is not read."""
        if (chosen := chosen_rows.look_up(x, self._table)) is None:
            return jnp.isfinite(x).all()
        return self._is_finite(x) & ~chosen.spoilt

    def squared_distances(self, x: jax.Array) -> jax.Array:
        """From `x` to each row, [K]."""
        return squared_norm(self.features - x)

    def _is_finite(self, chosen: jax.Array) -> jax.Array:
        """Fixed rows are searched once for all rounds."""
        return jnp.isfinite(self.features if self.fixed else chosen).all()
