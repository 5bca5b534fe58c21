"""The best fixed action in hindsight."""

import functools
from typing import Any, ClassVar

import equinox as eqx
import jax
import jax.numpy as jnp
import numpy as np

from nsbjax.core.actions import Arms
from nsbjax.core.declared import Declared
from nsbjax.core.domains import ConvexSet
from nsbjax.core.environment import Environment, reacts, some_actions
from nsbjax.core.links import LinkLike, link_of
from nsbjax.core.ranges import VECTOR, finite
from nsbjax.core.settings import assumed_link, bookkeeping, setting
from nsbjax.core.sweeps import values_of
from nsbjax.learners.published import Formulas, Published
from nsbjax.numerics.convex_sets import farthest_along
from nsbjax.numerics.minimum import minimise

_TOLERANCE = 1e-12


class BestFixedAction(Published):
    """The action with the best mean reward over the whole horizon: an oracle that cannot move.

    Its regret is the part of dynamic regret that no stationary learner can avoid. Where the arms
    change, no action is always on offer, and it plays the best arm for the average θ.

    Attributes:
        points: [n, d], values of θ. It plays the arm that maximises Σ share·μ(xᵀθ).
        shares: [n], the weights of the points.
        link: μ. Left out, it is the environment's, or "identity" if none is declared.
        is_action: the one point is the action itself, and it plays the nearest on offer. A ball or
            a box needs this.

    >>> import nsbjax as nsb
    >>> nsb.BestFixedAction.tuned(nsb.scenarios.abrupt()).points.tolist()
    [[0.5, 0.0]]
    """

    points: Any = setting(finite("an [n, d] array of finite numbers", ndim=2))
    shares: Any = setting(VECTOR, default=(1.0,))
    link: LinkLike = assumed_link(default="identity")
    is_action: bool = eqx.field(default=False, static=True)
    _link_assumed: bool = bookkeeping(default=False, kw_only=True)

    _from_problem: ClassVar[tuple[str, ...]] = ("shares", "is_action")

    @classmethod
    def _formulas(cls, problem: Declared, told: Any, chosen: Any) -> Formulas:
        found = {"link": problem.link} | ({} if "points" in chosen else cls._in_hindsight(problem))
        return {name: functools.partial(found.get, name) for name in found}

    @staticmethod
    def _in_hindsight(problem: Declared) -> dict[str, Any]:
        """From the environment's `best_action` if it declares one, and else from all its rounds."""
        env = problem.env
        if reason := _why_no_hindsight(env):
            raise ValueError(f"BestFixedAction.tuned {reason}")
        actions = jax.eval_shape(lambda: some_actions(env))
        if not isinstance(actions, Arms | ConvexSet):
            offered = type(actions).__name__
            raise ValueError(f"BestFixedAction.tuned needs Arms, a Ball or a Box; got {offered}")
        action = getattr(env, "best_action", None)
        if action is not None or isinstance(actions, ConvexSet):
            action = _best_point(env) if action is None else np.asarray(action)
            return {"points": action[None], "is_action": True}
        if problem.link != "identity" and problem.fixed_arms:
            thetas, shares = problem.theta_shares
            return {"points": thetas, "shares": shares}
        return {"points": np.asarray(problem.mean_theta)[None]}

    def check(self) -> None:
        link_of(self.link, "BestFixedAction")
        points, shares = values_of(self.points).shape[-2], values_of(self.shares).shape[-1]
        if points != shares:
            raise self._must("shares", f"have an entry for each of the {points} points", shares)
        if self.is_action and points > 1:
            raise self._must("is_action", "go with one point", points)

    def check_problem(self, actions: Any, horizon: int) -> None:
        dim = values_of(self.points).shape[-1]
        if dim != actions.dim:
            raise self._must("points", f"have the environment's dimension, {actions.dim}", dim)
        if not self.is_action:
            self._require_actions(actions, Arms, "finitely many Arms, unless is_action is set")
        self._require_actions(actions, Arms | ConvexSet, "Arms, a Ball or a Box")

    def init(self, actions: Any) -> Any:
        """With several points, each arm's mean reward: it is too dear to find in every round."""
        if len(self.points) == 1:
            return ()

        def add(total: jax.Array, row: tuple[jax.Array, jax.Array]) -> tuple[jax.Array, None]:
            theta, share = row
            return total + share * link_of(self.link).mean(actions.scores(theta)), None

        rows = jnp.asarray(self.points), jnp.asarray(self.shares)
        return jax.lax.scan(add, jnp.zeros(actions.count), rows)[0]

    def reset(self, state: Any, actions: Any) -> Any:
        return state

    def act(self, key: jax.Array, state: Any, actions: Any) -> tuple[jax.Array, Any]:
        first = jnp.asarray(self.points)[0]
        if not isinstance(actions, Arms):
            return actions.project(first), state
        if self.is_action:
            scores = -actions.squared_distances(first)
        else:
            scores = actions.scores(first) if len(self.points) == 1 else state
        # One key for all the rounds, so that a tie does not make it move.
        return actions.argmax(jax.random.key(0), scores), state

    def update(self, state: Any, actions: Any, x: jax.Array, reward: jax.Array) -> Any:
        return state


def _why_no_hindsight(env: Any) -> str | None:
    if reacts(env):
        return f"cannot look back on a {type(env).__name__}, whose world depends on what is played"
    if getattr(getattr(env, "path", None), "per_seed", False):
        advice = "nsbjax.metrics.static_regret measures against each seed's best action"
        return f"needs one path for all the seeds, and each has its own; {advice}"
    lack = f"needs every action's reward, which {type(env).__name__} does not have"
    return None if isinstance(env, Environment) else lack


def _best_point(env: Environment) -> np.ndarray:
    """The point of a ball or a box with the best total mean reward, in the world of one key."""
    if getattr(env, "link", "identity") != "identity":
        raise ValueError("BestFixedAction.tuned: on a ball, link must be 'identity'")

    def search() -> jax.Array:
        start_key, key = jax.random.split(jax.random.key(0))
        domain: Any = env.actions(first := env.init(start_key))
        if hasattr(env, "mean_theta"):
            return farthest_along(domain, jnp.asarray(env.mean_theta))

        def step(world: Any, t: jax.Array) -> tuple[Any, Any]:
            world = env.advance(jax.random.fold_in(key, t), world, t)
            return world, world

        def loss(x: jax.Array) -> jax.Array:
            return -jax.vmap(env.mean_reward, (0, None))(worlds, x).mean()

        _, worlds = jax.lax.scan(step, first, jnp.arange(env.horizon, dtype=jnp.int32))
        return minimise(loss, domain, _TOLERANCE).point

    with jax.enable_x64(True):
        return np.asarray(jax.jit(search)())
