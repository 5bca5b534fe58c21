"""What arms a problem offers, and whether a K-armed learner can tell them apart."""

import inspect
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np

from nsbjax.core.actions import Arms
from nsbjax.core.declared import Declared
from nsbjax.core.environment import Environment, some_actions


def first_actions(problem: Declared) -> Any:
    """The shapes of the first round's action set, or None if the problem is a log."""
    env = inspect.unwrap(problem.env)
    if not isinstance(env, Environment):
        return None
    return jax.eval_shape(lambda: some_actions(env))


def arm_count(problem: Declared) -> int:
    """The number of arms, K."""
    return problem.env.count if (arms := first_actions(problem)) is None else arms.count


def require_lasting_arms(owner: str, problem: Declared) -> None:
    """Refuses what it can before the run. Arms that change later are noticed when they do."""
    fixed, arms = problem.get("fixed_arms"), first_actions(problem)
    if arms is not None and not isinstance(arms, Arms):
        raise ValueError(
            f"{owner}: actions must be finitely many Arms, but the environment offers "
            f"{type(arms).__name__}"
        )
    if type(arms) is Arms and not fixed and _rows_change_at_once(inspect.unwrap(problem.env)):
        raise ValueError(
            f"{owner} needs arms that keep their identity, but this environment's rows change from "
            "round to round: use a linear learner, which learns from their features"
        )


def require_numbered_arms(owner: str, problem: Declared) -> None:
    """An action is a row, so equal rows are one arm. That loses nothing if θ sets their means."""
    require_lasting_arms(owner, problem)
    env = inspect.unwrap(problem.env)
    if type(first_actions(problem)) is not Arms or hasattr(env, "path"):
        return
    with jax.core.eval_context():
        arms: Any = jax.jit(lambda: some_actions(env))()
        rows = np.asarray(arms.features)[np.asarray(arms.offered)]
    if len(np.unique(rows, axis=0)) < len(rows):
        raise ValueError(
            f"{owner} cannot choose between arms whose features are equal, as some of these are: "
            "make the environment without the features"
        )


def _rows_change_at_once(env: Environment) -> bool:
    def changed() -> jax.Array:
        first = env.advance(jax.random.key(1), env.init(jax.random.key(0)), jnp.int32(0))
        old: Any = env.actions(first)
        new: Any = env.actions(env.advance(jax.random.key(2), first, jnp.int32(1)))
        return (old.offered & new.offered & (old.features != new.features).any(axis=1)).any()

    with jax.core.eval_context():
        return env.horizon > 1 and bool(jax.jit(changed)())
