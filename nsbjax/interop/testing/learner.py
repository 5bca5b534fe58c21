"""`check_learner`."""

import contextlib
from typing import Any

import jax
import jax.numpy as jnp

from nsbjax.core.environment import Environment, some_actions
from nsbjax.core.learner import Learner, restarted, started
from nsbjax.core.memo import blank_play
from nsbjax.core.ranges import HORIZON, whole
from nsbjax.core.settings import modules_in
from nsbjax.core.sweeps import require_single
from nsbjax.environments import scenarios
from nsbjax.interop.testing.inspection import CheckError, inspected, require_same_types
from nsbjax.interop.testing.trial import Trial
from nsbjax.learners import DAL, DOMDGLB, GLMUCB, Exp3S, PredictiveSampling, SCBWeightUCB
from nsbjax.learners.armed.base import ArmedLearner
from nsbjax.simulation.assumptions import with_declared
from nsbjax.simulation.round import choose

_ON_CLICKS = ArmedLearner, PredictiveSampling, DAL, SCBWeightUCB, DOMDGLB, GLMUCB
_ADVICE = (
    "On finite arms, return a row of actions.features that actions.mask allows, in this round: "
    "actions.argmax(key, scores) does. On a ball or a box, use actions.project. For a NaN, look "
    "for 0/0, the log or root of a negative number, or a singular matrix."
)


def check_learner(
    learner: Learner,
    env: Environment | None = None,
    *,
    rounds: int = 50,
    masks: bool = True,
    require_fused: bool = False,
) -> str:
    """Raise `CheckError`, saying what to fix, unless `learner` keeps to the protocol.

    Its methods must be pure, work under `jit` and `vmap` with its numeric fields traced, and keep
    the state's shapes and dtypes. Its actions must be finite and feasible, and the engines must
    agree. Nothing here checks that it learns.

    Args:
        learner: an instance.
        env: a problem of the kind that it is made for. By default, 11 arms in two dimensions,
            redrawn in each round; or, if its `check_problem` refuses arms, a quadratic. A learner
            that needs lasting arms or bounded rewards gets three Bernoulli arms.
        rounds: how many to play, at most.
        masks: withhold random arms in each round, as tables of real data do.
        require_fused: fail if the fused engine cannot compile it, naming the operation.

    Returns:
        The fastest engine that can run it: "fused" or "scan".

    >>> import nsbjax as nsb
    >>> nsb.testing.check_learner(nsb.RestartUCB(epoch=20, noise_std=0.3))
    'fused'
    """
    rounds = whole("rounds", rounds, HORIZON)
    require_single("learner", learner, Learner)
    env = _default_problem(learner, rounds) if env is None else env
    require_single("env", env, Environment)
    learner = with_declared(learner, env)
    trial = Trial.of(min(rounds, env.horizon), masks)
    _check_methods(learner, trial.some(_actions_of(env), jnp.uint32(0), 0), trial.stop)
    scanned = trial.on_scan(learner, env, _ADVICE)
    return trial.fastest_engine(learner, env, scanned, require_fused)


def _check_methods(learner: Learner, actions: Any, horizon: int) -> None:
    name, key = type(learner).__name__, jax.random.key(0)
    learner.check_problem(actions, horizon)
    first = inspected(learner, "init", actions, key, step=started)
    _, chosen = inspected(learner, "act", key, first, actions, step=choose)
    updated = inspected(learner, "update", chosen, actions, *blank_play(learner, actions))
    require_same_types(f"{name}.act or update", "state", first, updated)
    reset = inspected(learner, "reset", updated, actions, key, step=restarted)
    require_same_types(f"{name}.reset", "state", first, reset)
    if not isinstance(inspected(learner, "diagnostics", updated), dict):
        raise CheckError(f"{name}.diagnostics must return a dict of arrays.")


def _actions_of(env: Environment) -> Any:
    return jax.jit(lambda: some_actions(env))()


def _needs_clicks(part: Any) -> bool:
    return isinstance(part, _ON_CLICKS) or (isinstance(part, Exp3S) and not part.feedback_bound)


def _default_problem(learner: Learner, rounds: int) -> Environment:
    if any(map(_needs_clicks, modules_in(learner))):
        return scenarios.besson_2022(rounds)
    arms = scenarios.gradual(rounds, arms=11, redraw=True)
    for env in arms, scenarios.switching_quadratic(rounds):
        with contextlib.suppress(ValueError):
            learner.check_problem(_actions_of(env), rounds)
            return env
    return arms  # Its own refusal will say why.
