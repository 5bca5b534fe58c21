"""The sums Σ w·x [xᵀ | r], from which a window or a discount finds its estimate in each round.

They are [d, d + 1]; or [K, c, c + 1] on `BlockArms`, where the rest would be zeros.
"""

from collections.abc import Callable
from typing import Any

import jax
import jax.numpy as jnp

from nsbjax.core.actions import ActionSet
from nsbjax.core.block_arms import BlockArms, as_blocks
from nsbjax.learners.linear.estimators import Blocks
from nsbjax.learners.linear.fits import as_one_system
from nsbjax.numerics.compensated import Kahan
from nsbjax.numerics.ridge import Ridge


def no_moments(actions: ActionSet) -> Kahan:
    if not isinstance(actions, BlockArms):
        return Kahan.of(jnp.zeros((actions.dim, actions.dim + 1)))
    size = actions.dim // actions.count
    return Kahan.of(jnp.zeros((actions.count, size, size + 1)))


def record_of(sums: Kahan, actions: ActionSet, x: jax.Array, reward: Any) -> jax.Array:
    """An observation in as few numbers as `sums` need: [x | r], or [arm | context | r]."""
    parts = (x,) if sums.total.ndim == 2 else as_blocks(actions, len(sums.total)).parts_of(x)
    return jnp.hstack([jnp.asarray(part, float) for part in (*parts, reward)])


def term_of(sums: Kahan, record: jax.Array) -> jax.Array:
    """What one observation adds to `sums`. A record of zeros adds nothing."""
    if sums.total.ndim == 2:
        return jnp.outer(record[:-1], record)
    own = jnp.arange(len(sums.total)) == record[0].astype(jnp.int32)
    return jnp.where(own[:, None, None], jnp.outer(record[1:-1], record[1:]), 0)


def by_block(make: Callable[..., Any], *moments: Kahan) -> Any:
    """The estimator `make(*sums)`, which is written for dense sums."""
    sums = [each.total for each in moments]
    return make(*sums) if sums[0].ndim == 2 else Blocks(jax.vmap(make)(*sums))


def ridge_of(moments: Kahan, reg: jax.Array) -> Any:
    return by_block(lambda sums: Ridge.from_moments(sums, reg), moments)


def with_dense_moments(state: Any, arms: ActionSet) -> Any:
    """`state`, with each of its fields of moments as [d, d + 1]."""
    names = [name for name in state._fields if "moments" in name and isinstance(arms, BlockArms)]
    return state._replace(**{k: Kahan(*map(as_one_system, getattr(state, k))) for k in names})


def dense_record(arms: BlockArms, record: jax.Array) -> jax.Array:
    """[arm | context | r] as [x | r]."""
    x = BlockArms(arms.count, record[1:-1]).row(record[0].astype(jnp.int32))
    return jnp.append(x, record[-1])
