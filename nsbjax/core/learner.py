"""What every bandit algorithm provides."""

import abc
import inspect
from typing import Any, ClassVar

import equinox as eqx
import jax
import jax.numpy as jnp

from nsbjax.core.errors import must
from nsbjax.core.memo import blank_play, noted_by_act
from nsbjax.core.settings import Settings
from nsbjax.core.tracing import in_package, steppable

_STEPS = {"init", "act", "update", "reset", "diagnostics", "estimate", "scores", "optimism"}
_OPTIONAL = {"failure_hint", "optimism", "pool", "queries"}


class Learner(Settings):
    """Pure functions over a small state. Subclass it and declare hyper-parameters as fields.

    The state is any pytree of arrays whose shapes and dtypes never change. `actions` is the
    round's `Arms`, `Ball` or `Box`.

    Attributes:
        queries: q, the number of actions that it plays in a round. With more than one, `act`
            returns [q, d], `update` gets [q] rewards, and the regret is their mean.
        failure_hint: what to add to the error when a run fails.
    """

    queries = 1
    failure_hint = ""
    _keeps_no_memo: ClassVar[bool] = False  # Not trusted of a user's subclass, which may keep one.

    def __init_subclass__(cls, **options: Any) -> None:
        super().__init_subclass__(**options)
        for name in (inspect.get_annotations(cls).keys() & _OPTIONAL) - vars(cls).keys():
            setattr(cls, name, eqx.field())  # Or such a field would take ours as its default.
        for name in _STEPS & vars(cls).keys() if in_package(cls) else ():
            setattr(cls, name, steppable(vars(cls)[name]))

    @abc.abstractmethod
    def init(self, actions: Any) -> Any:
        """The state before the first round. To draw it at random, take a second argument, `key`."""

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

    def optimism(self, state: Any, actions: Any, x: jax.Array) -> jax.Array:
        """An upper confidence bound on the mean reward of `x`, for `Master`. It is optional."""
        raise NotImplementedError(f"{self.label} has no confidence bound")

    def pool(self, env: Any, block: int | None = None) -> Any:
        """The settings among which `BanditOverBandit.tuned` chooses, as a `Pool`, or None."""
        return None

    def memo_mask(self, state: Any, actions: Any) -> Any:
        """For each array of the state, whether it describes only the action that `act` just drew.

        Late feedback brings those back. By default, those that `act` alone writes, or replaces.
        """
        if self._keeps_no_memo and in_package(type(self)):
            return jax.tree.map(lambda _: False, state)
        return noted_by_act(self, state, actions)

    @property
    def has_optimism(self) -> bool:
        """Whether it provides `optimism`."""
        return callable(self.optimism) and type(self).optimism is not Learner.optimism

    @property
    def has_random_start(self) -> bool:
        """Whether `init` takes a `key`. A restart then draws again, and does not call `reset`."""
        return "key" in inspect.signature(self.init).parameters

    @property
    def label(self) -> str:
        """The name in tables, figures and errors. A variant must say that it is one."""
        return type(self).__name__

    def _require_actions(self, actions: Any, kind: Any, wording: str) -> None:
        if not isinstance(actions, kind):
            demand = f"be {wording}, but the environment offers {type(actions).__name__}"
            raise must("actions", demand, owner=self.label)

    def _require_horizon(self, own: int, horizon: int) -> None:
        if horizon > own:
            raise self._must("horizon", f"be at least the environment's, {horizon}", own)


def started(learner: Any, actions: Any, key: jax.Array | None) -> Any:
    """`init`, with the key if it takes one."""
    if type(learner.queries) is not int or learner.queries < 1:
        demand = "be a whole number from 1, in a class attribute or a static field"
        raise must("queries", demand, owner=learner.label)
    if learner.has_random_start:
        return learner.init(actions=actions, key=key)
    return learner.init(actions)


def restarted(learner: Learner, state: Any, actions: Any, key: jax.Array | None) -> Any:
    if learner.has_random_start:
        return started(learner, actions, key)
    return learner.reset(state, actions)


def first_state(learner: Learner, actions: Any, *, key: jax.Array | None) -> Any:
    """`started`, in the dtypes that a round leaves, or a sum begun as `0` would stay an integer."""

    def played(state: Any) -> Any:
        _, state = learner.act(jax.random.key(0), state, actions)
        return learner.update(state, actions, *blank_play(learner, actions))

    first = started(learner, actions, key)
    later = jax.eval_shape(played, first)
    return jax.tree.map(lambda leaf, like: jnp.asarray(leaf, like.dtype), first, later)
