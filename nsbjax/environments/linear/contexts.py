"""Arms that each have a parameter of their own, and share each round's context."""

from typing import Any

import jax
import jax.numpy as jnp
import numpy as np

from nsbjax.core.block_arms import BlockArms
from nsbjax.core.draws import unit_vectors
from nsbjax.core.errors import must
from nsbjax.core.ranges import COUNT, as_array, finite, require
from nsbjax.core.settings import Scalar, setting
from nsbjax.environments.linear.arms import ArmSource, largest_norm


class ContextArms(ArmSource):
    """Arm k's score is cᵀθ_k, for the round's context c and the k-th of θ's `count` equal blocks.

    On these arms `StaticUCB` is disjoint LinUCB, and the other linear learners are its forms that
    forget. Their radius is the one for θ as a whole.

    Attributes:
        count: K, the number of arms.
        contexts: [T, c], which all seeds share. By default each seed draws its own in every round,
            uniformly on the unit sphere.

    >>> from nsbjax.environments import LinearBandit, random_switches
    >>> env = LinearBandit(1000, random_switches(1000, 3, dim=4 * 5), 0.1, ContextArms(4))
    >>> env.actions(env.init(jax.random.key(0))).context.shape
    (5,)
    """

    count: int = setting(COUNT, static=True)
    contexts: Any = None

    def __post_init__(self) -> None:
        if self.contexts is not None:
            allowed = finite("a [T, c] array of finite numbers", ndim=2)
            require("contexts", self.contexts, allowed, owner="ContextArms")
            self.contexts = 1.0 * as_array(self.contexts)

    def check_problem(self, dim: int, horizon: int) -> None:
        drawn = horizon, dim // self.count
        rounds, size = drawn if self.contexts is None else self.contexts.shape
        if dim != self.count * size:
            raise must(
                "path",
                f"have a block of the context's size for each of the {self.count} arms",
                f"the dimension {dim}",
                owner="LinearBandit",
            )
        self._require_rounds("contexts", rounds, horizon)

    def init(self, key: jax.Array, dim: int) -> jax.Array:
        return self.advance(key, jnp.zeros(dim // self.count), jnp.int32(0))

    def advance(self, key: jax.Array, drawn: jax.Array, t: jax.Array) -> jax.Array:
        if self.contexts is None:
            return unit_vectors(key, drawn.shape)
        return jnp.asarray(self.contexts, float)[t]

    def actions(self, drawn: jax.Array) -> BlockArms:
        return BlockArms(self.count, drawn)

    @property
    def arm_norm(self) -> Scalar:
        return 1.0 if self.contexts is None else largest_norm(self.contexts)

    def score_range(self, thetas: np.ndarray) -> tuple[Scalar, Scalar] | None:
        if self.contexts is not None:
            return None
        reach = largest_norm(thetas.reshape(len(thetas) * self.count, -1))
        return -reach, reach
