"""A learner and an environment, made ready to meet."""

from typing import Any

import jax
import jax.numpy as jnp
import numpy as np

from nsbjax.core.environment import Environment
from nsbjax.core.errors import require_instance
from nsbjax.core.learner import Learner
from nsbjax.core.precision import in_working_precision
from nsbjax.core.settings import run_own_checks, validate
from nsbjax.core.sweeps import at_point, axes_of
from nsbjax.core.tracing import is_ours, traced
from nsbjax.simulation.assumptions import with_declared
from nsbjax.simulation.round import first_world


def checked(learner: Learner, env: Environment) -> tuple[Learner, Environment]:
    """Both in the working precision, once they are known to be valid and to suit each other.

    The learner comes back with the environment's bounds and link, where it was given none.
    """
    require_instance("learner", learner, Learner)
    require_instance("env", env, Environment)
    learner = matched(learner, env)

    single, seed = at_point(env, [0] * len(axes_of(env))), np.uint32(0)
    if is_ours(single):  # An earlier call's trace then serves.
        world = traced(first_world, in_working_precision(single), seed).results
    else:
        world = jax.eval_shape(lambda seed: first_world(single, seed), seed)
    jax.eval_shape(lambda world: learner.check_problem(single.actions(world), env.horizon), world)
    rounded = in_working_precision(learner), in_working_precision(env)
    try:
        validate(rounded)
    except ValueError as error:
        raise ValueError(f"{error} once rounded to {jnp.result_type(float)}") from None
    return rounded


def matched(learner: Learner, problem: Any) -> Learner:
    """With what `problem` declares where it was given nothing, once both are known to be valid."""
    validate(problem)
    run_own_checks(problem)
    learner = with_declared(learner, problem)
    validate(learner)
    run_own_checks(learner)
    return learner
