"""What every bandit algorithm provides."""

import abc
from typing import Any

import jax
import jax.numpy as jnp

from nsbjax.core.settings import Settings
from nsbjax.core.tracing import in_package, steppable

_STEPS = {"init", "act", "update", "reset", "diagnostics", "estimate", "scores", "optimism"}


class Learner(Settings):
    """Pure functions over a small state. Subclass it and declare hyper-parameters as fields.

    The state is any pytree of arrays whose shapes and dtypes never change. `actions` is the
    round's `Arms`, `Ball` or `Box`.
    """

    def __init_subclass__(cls, **options: Any) -> None:
        super().__init_subclass__(**options)
        for name in _STEPS & vars(cls).keys() if in_package(cls) else ():
            setattr(cls, name, steppable(vars(cls)[name]))

    @abc.abstractmethod
    def init(self, actions: Any) -> Any:
        """The state before the first round."""

    @abc.abstractmethod
    def act(self, key: jax.Array, state: Any, actions: Any) -> tuple[jax.Array, Any]:
        """The action to play, of shape [d], and the state to give to `update`."""

    @abc.abstractmethod
    def update(self, state: Any, actions: Any, x: jax.Array, reward: jax.Array) -> Any:
        """The state after playing `x` earned `reward`."""

    def reset(self, state: Any, actions: Any) -> Any:
        """Forget everything. Override it where that is cheaper than `init`."""
        return self.init(actions)

    def diagnostics(self, state: Any) -> dict[str, jax.Array]:
        """What `simulate(..., record="diagnostics")` keeps of the state after each round."""
        return {}

    def check_problem(self, actions: Any, horizon: int) -> None:
        """Raise ValueError if this learner cannot play `horizon` rounds on such an action set."""

    @property
    def label(self) -> str:
        """The name in tables, figures and errors. A variant must say that it is one."""
        return type(self).__name__

    def _require_actions(self, actions: Any, kind: Any, wording: str) -> None:
        if not isinstance(actions, kind):
            raise ValueError(
                f"{self.label}: actions must be {wording}, "
                f"but the environment offers {type(actions).__name__}"
            )

    def _require_horizon(self, own: int, horizon: int) -> None:
        if horizon > own:
            raise ValueError(
                f"{self.label}: horizon must be at least the environment's, {horizon}; got {own}"
            )


def first_state(learner: Learner, actions: Any) -> Any:
    """`init`, in the dtypes that a round leaves, or a sum begun as `0` would stay an integer."""

    def played(state: Any) -> Any:
        x, state = learner.act(jax.random.key(0), state, actions)
        return learner.update(state, actions, jnp.asarray(x, float), jnp.zeros(()))

    first = learner.init(actions)
    later = jax.eval_shape(played, first)
    return jax.tree.map(lambda leaf, like: jnp.asarray(leaf, like.dtype), first, later)
