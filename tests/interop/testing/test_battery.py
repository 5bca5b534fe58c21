"""The public checks, over every learner and problem that the package exports."""

import importlib
import inspect
import pkgutil

import jax
import numpy as np
import pytest

import nsbjax as nsb
from nsbjax import environments, learners

T = 24


def exported(module, is_wanted):
    return {
        name: found
        for name, found in vars(module).items()
        if not name.startswith("_") and is_wanted(found)
    }


def concrete(base):
    return lambda c: inspect.isclass(c) and issubclass(c, base) and not inspect.isabstract(c)


LEARNERS = exported(learners, concrete(nsb.Learner))
SCENARIOS = exported(nsb.scenarios, inspect.isfunction)
# A table compiles faster than arms and masks drawn in each round.
CHANGING_ARMS = environments.ScheduledArms(
    np.random.default_rng(0).normal(size=(T, 5, 2)) / 2, np.arange(5 * T).reshape(T, 5) % 3 > 0
)
WALK = environments.random_walk(T, 2.0, dim=3, radius=0.5)
COMPOSED = {
    "ball": lambda: environments.LinearBandit(T, WALK, 0.1, "ball", noise=environments.StudentT()),
    "counts": lambda: nsb.scenarios.gradual(T, arms="one-hot", link="poisson"),
    "schedule": lambda: environments.LinearBandit(
        T, WALK, 0.1, np.random.default_rng(0).normal(size=(T, 5, 3)), noise=environments.Bounded()
    ),
    "logistic": lambda: nsb.scenarios.abrupt(T, arms=3, link="logistic", redraw=True),
    "contexts": lambda: environments.LinearBandit(
        T, environments.Autoregressive(6, 0.9, 0.3), 0.1, environments.ContextArms(3)
    ),
    "rested": lambda: environments.RestedBandit(T, [1.0, 0.2], [0.0, 0.9], plays=5),
    "adversary": lambda: environments.Adversary(T, memory=5),
    "absolute": lambda: nsb.scenarios.drifting_convex(T, 2, "absolute", path_length=1.0),
    "huber": lambda: nsb.scenarios.drifting_convex(T, 2, "huber", path_length=1.0),
    "linear loss": lambda: nsb.scenarios.drifting_convex(T, 2, "linear", path_length=1.0),
    "logistic loss": lambda: nsb.scenarios.drifting_convex(T, 2, "logistic", path_length=1.0),
    "own loss": lambda: environments.ConvexBandit(
        T, WALK, 0.1, nsb.Ball(3), lambda x, c: ((x - c) ** 4).sum(), minimiser=lambda c: c
    ),
}
PROBLEMS = {name: lambda make=make: make(T) for name, make in SCENARIOS.items()} | COMPOSED


CANDIDATES = [
    lambda: nsb.scenarios.abrupt(T, CHANGING_ARMS),
    lambda: nsb.scenarios.switching_quadratic(T),
    lambda: nsb.scenarios.besson_2022(T),
    lambda: nsb.scenarios.abrupt(T, 3, link="logistic"),
    lambda: environments.LinearBandit(T, environments.Autoregressive(3, 0.9, 1), 1, "one-hot"),
]
NEEDED = {nsb.Delayed: {"delay": 3}, nsb.Batched: {"size": 4}}


def suited(kind):
    """The learner, tuned for the first problem that it accepts."""
    for make in CANDIDATES[kind is nsb.AutoConvex :]:  # It reads nothing, so it refuses nothing.
        try:
            env = make()
            return kind.tuned(env, **NEEDED.get(kind, {})), env
        except ValueError as error:
            refusal = error
    raise refusal


def slow_but_for(names, *quick):
    return [pytest.param(name, marks=[] if name in quick else pytest.mark.slow) for name in names]


@pytest.mark.parametrize("name", slow_but_for(LEARNERS, "RestartUCB", "TewaSE"))
def test_learner(name):
    learner, env = suited(LEARNERS[name])
    masks = env.fixed_arms if isinstance(env, environments.LinearBandit) else False
    assert nsb.testing.check_learner(learner, env, masks=masks, require_fused=True) == "fused"


@pytest.mark.slow
def test_exp3s_on_arms():
    assert nsb.testing.check_learner(nsb.Exp3S(0.3, 0.01), rounds=T, require_fused=True) == "fused"


def test_the_best_arm_is_found_when_xla_computes_the_scores_twice():
    # At this level XLA rounds two copies of these scores differently, so none equals the maximum.
    jax.config.update("jax_disable_most_optimizations", True)
    try:
        assert nsb.testing.check_learner(*suited(nsb.DRandLinUCB), rounds=T - 1, masks=False)
    finally:
        jax.config.update("jax_disable_most_optimizations", False)


@pytest.mark.slow
@pytest.mark.parametrize("name", ["BanditOverBandit", "Master", "RestartOnChange"])
@pytest.mark.parametrize("problem", ["switching_quadratic", "logistic"])
def test_learners_that_suit_any_problem(name, problem):
    env = PROBLEMS[problem]()
    assert nsb.testing.check_learner(LEARNERS[name].tuned(env), env, require_fused=True) == "fused"


@pytest.mark.parametrize("name", slow_but_for(PROBLEMS, "abrupt", "switching_quadratic"))
def test_environment(name):
    assert nsb.testing.check_environment(PROBLEMS[name](), require_fused=True) == "fused"


def test_nothing_is_left_out():
    assert {"RestartUCB", "RestartGLB", "Master", "TewaSE", "CExO", "KLUCB"} < LEARNERS.keys()
    for module in pkgutil.walk_packages(learners.__path__, "nsbjax.learners."):
        defined = exported(importlib.import_module(module.name), concrete(nsb.Learner))
        assert set(defined.values()) <= set(LEARNERS.values()), module.name
    checked = {type(make()) for make in PROBLEMS.values()}
    assert checked >= set(exported(environments, concrete(nsb.Environment)).values())


def on_device(module):
    """As a step of an optimiser leaves it."""
    numbers = float | np.floating | np.ndarray
    return jax.tree.map(lambda x: jax.numpy.asarray(x) if isinstance(x, numbers) else x, module)


def assert_same_on_device(learner, env):
    def regret(*problem):
        return nsb.simulate(*problem, seeds=2, engine="scan").regret

    np.testing.assert_allclose(regret(*on_device((learner, env))), regret(learner, env), atol=1e-4)


@pytest.mark.parametrize("name", slow_but_for(LEARNERS, "BGD"))
def test_a_learners_numbers_may_be_jax_arrays(name):
    assert_same_on_device(*suited(LEARNERS[name]))


@pytest.mark.slow
@pytest.mark.parametrize("name", PROBLEMS)
def test_a_problems_numbers_may_be_jax_arrays(name):
    assert_same_on_device(nsb.UniformRandom(), PROBLEMS[name]())
