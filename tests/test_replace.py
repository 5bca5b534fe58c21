"""`dataclasses.replace` works on all that is shipped."""

import dataclasses
import inspect
import json

import equinox as eqx
import jax.numpy as jnp
import numpy as np
import pytest

import nsbjax as nsb
from nsbjax import environments as e
from nsbjax.core.settings import Settings, modules_in
from tests.interop.saved_learners import CASES

TURN = e.Rotation(0.1)
LOSSES = ("quadratic", "absolute", "huber", "linear", "logistic")
PROBLEMS = [
    *(nsb.scenarios.drifting_convex(9, loss=loss) for loss in LOSSES),
    *(nsb.scenarios.abrupt(9, link=link) for link in ("identity", "logistic", "poisson")),
    nsb.scenarios.switching_quadratic(9),
    nsb.data.bandit_from_arrays(np.eye(3)),
    e.ConvexBandit(9, TURN, 0.1, nsb.Ball(2), jnp.dot, lambda theta: -theta, 1.0),
    e.LinearBandit(9, e.Sinusoid([0, 1], [1, 0], 5), 0.1, "ball", noise=e.Bounded()),
    e.LinearBandit(9, e.Formula(jnp.sin), 0.1, np.ones((9, 2, 1)), noise=e.StudentT()),
    e.LinearBandit(9, e.Trajectory(np.ones((9, 2))), 0.1, 3, redraw=True),
    e.LinearBandit(9, e.Autoregressive(4, 0.9, 0.1), 0.1, e.ContextArms(2)),
    e.LinearBandit(9, e.random_switches(9, 2, 2, length=1.0, per_seed=True), 0.1, "one-hot"),
    e.RestedBandit(9, [1, 0], [0, 1], 3),
    e.Adversary(9),
]
MODULES = {type(module): module for module in modules_in(PROBLEMS)}
DISCOUNTED = [nsb.WeightUCB, nsb.LBWeightUCB, nsb.DLinTS, nsb.DRandLinUCB, nsb.WeightGLB]


def test_every_shipped_part_is_covered():
    shipped = (kind for kind in vars(e).values() if inspect.isclass(kind))
    concrete = {k for k in shipped if issubclass(k, Settings) and not inspect.isabstract(k)}
    assert concrete <= MODULES.keys()


@pytest.mark.parametrize(
    "module",
    [*(case.make() for case in CASES.values()), *PROBLEMS, *MODULES.values()],
    ids=lambda module: type(module).__name__,
)
def test_a_copy_is_equal(module):
    assert eqx.tree_equal(dataclasses.replace(module), module)


@pytest.mark.parametrize("kind", DISCOUNTED)
def test_a_discount_can_be_replaced_and_keeps_its_accuracy(kind):
    learner = kind.tuned(nsb.scenarios.abrupt(1000))
    assert eqx.tree_equal(
        dataclasses.replace(learner, discount=0.95),
        kind.tuned(nsb.scenarios.abrupt(1000), discount=0.95),
    )
    tiny = dataclasses.replace(learner, forgetting=1e-20)
    assert dataclasses.replace(tiny, reg=2.0).forgetting == 1e-20
    with pytest.raises(ValueError, match="discount must be"):
        dataclasses.replace(learner, discount=1.5)


@pytest.mark.parametrize(
    ("kind", "name", "short", "long"),
    [
        (nsb.WindowUCB, "window", 5, 50),
        (nsb.WindowGLB, "window", 5, 50),
        (nsb.RestartGLB, "epoch", 5, 50),
        (nsb.WeightGLB, "discount", 0.5, 0.9),
    ],
)
def test_a_buffer_grows_with_the_memory_unless_its_size_was_given(kind, name, short, long):
    grown = dataclasses.replace(kind(short, noise_std=0.1), **{name: long})
    assert grown.capacity == kind(long, noise_std=0.1).capacity
    assert dataclasses.replace(kind(short, 60, noise_std=0.1), **{name: long}).capacity == 60


def test_a_bandit_keeps_redrawing_until_it_is_told_not_to():
    env = e.LinearBandit(9, TURN, 0.1, 3, redraw=True)
    assert not dataclasses.replace(env, arms=7).fixed_arms
    fixed = dataclasses.replace(env, redraw=False)
    assert fixed.fixed_arms
    assert not dataclasses.replace(fixed, redraw=True).fixed_arms


def test_the_spread_of_counts_follows_a_new_path():
    env = e.LinearBandit(9, TURN, link="poisson")
    wider = dataclasses.replace(env, path=e.Rotation(0.1, radius=2))
    assert wider.noise_std == pytest.approx(np.e)


@pytest.mark.parametrize("kind", [nsb.RestartUCB, nsb.RestartGLB])
def test_settings_can_be_logged_and_given_back(kind):
    learner = kind.tuned(nsb.scenarios.gradual(100), reg=2.0)
    settings = dataclasses.asdict(learner)
    assert json.loads(json.dumps(settings))["reg"] == 2
    assert kind(**settings).label == f"{kind.__name__} (reg=2)"
