"""A learner and an environment, made ready to meet."""

import reprlib

import jax
import jax.numpy as jnp

from nsbjax.core.environment import Environment
from nsbjax.core.learner import Learner
from nsbjax.core.settings import run_own_checks, validate
from nsbjax.simulation.assumptions import with_declared
from nsbjax.simulation.grid import at_point, axes_of
from nsbjax.simulation.job import in_working_precision
from nsbjax.simulation.round import Stream, round_key


def checked(learner: Learner, env: Environment) -> tuple[Learner, Environment]:
    """Both in the working precision, once they are known to be valid and to suit each other.

    The learner comes back with the environment's bounds and link, where it was given none.
    """
    for name, module, kind in (("learner", learner, Learner), ("env", env, Environment)):
        if not isinstance(module, kind):
            raise TypeError(
                f"{name} must be an instance of nsbjax.{kind.__name__}; got {reprlib.repr(module)}"
            )
    validate(env)
    run_own_checks(env)
    learner = with_declared(learner, env)
    validate(learner)
    run_own_checks(learner)

    def check_problem() -> None:
        single = at_point(env, [0] * len(axes_of(env)))
        world = single.init(round_key(jnp.uint32(0), 0, Stream.START))
        learner.check_problem(single.actions(world), env.horizon)

    jax.eval_shape(check_problem)
    rounded = in_working_precision(learner), in_working_precision(env)
    try:
        validate(rounded)
    except ValueError as error:
        raise ValueError(f"{error} once rounded to {jnp.result_type(float)}") from None
    return rounded
