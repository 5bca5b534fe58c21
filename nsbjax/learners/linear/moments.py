"""The sums Σ w·x [xᵀ | r], from which a window or a discount finds its estimate in each round.

They are [d, d + 1]; or [K, c, c + 1] on `BlockArms`, where the rest would be zeros.
"""

from collections.abc import Callable
from typing import Any

import jax
import jax.numpy as jnp

from nsbjax.core.actions import ActionSet
from nsbjax.core.block_arms import BlockArms
from nsbjax.learners.linear.estimators import Blocks
from nsbjax.numerics.compensated import Kahan
from nsbjax.numerics.ridge import Ridge


def no_moments(actions: ActionSet) -> Kahan:
    record = jax.eval_shape(record_of, actions, jnp.zeros(actions.dim), 0.0)
    return Kahan.of(jnp.zeros(jax.eval_shape(moments_of, actions, record).shape))


def record_of(actions: ActionSet, x: jax.Array, reward: Any) -> jax.Array:
    """An observation in as few numbers as will do: [x | r], or [arm | context | r]."""
    parts = actions.parts_of(x) if isinstance(actions, BlockArms) else (x,)
    return jnp.hstack([jnp.asarray(part, float) for part in (*parts, reward)])


def moments_of(actions: ActionSet, record: jax.Array) -> jax.Array:
    """One observation's term. That of a record of zeros is zero."""
    if not isinstance(actions, BlockArms):
        return jnp.outer(record[:-1], record)
    own = jnp.arange(actions.count) == record[0].astype(jnp.int32)
    return jnp.where(own[:, None, None], jnp.outer(record[1:-1], record[1:]), 0)


def by_block(make: Callable[..., Any], *moments: Kahan) -> Any:
    """The estimator `make(*sums)`, which is written for dense sums."""
    sums = [each.total for each in moments]
    return make(*sums) if sums[0].ndim == 2 else Blocks(jax.vmap(make)(*sums))


def ridge_of(moments: Kahan, reg: jax.Array) -> Any:
    return by_block(lambda sums: Ridge.from_moments(sums, reg), moments)
