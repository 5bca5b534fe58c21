"""What a learner declares holds for any wrapper around it."""

import jax
import jax.numpy as jnp
import numpy as np
import pytest

import nsbjax as nsb
from nsbjax.measures import Each

ENV = nsb.scenarios.abrupt(64, arms=4)
CONVEX = nsb.scenarios.switching_quadratic(64)


class Stubborn(nsb.Learner):
    """Draws a number at its start, and never learns."""

    optimism: float = 0.0  # A setting that happens to have the name of an optional method.

    def init(self, actions, key):
        return jax.random.uniform(key)

    def act(self, key, state, actions):
        return actions.features[(state * 4).astype(int)], state

    def update(self, state, actions, x, reward):
        return state

    def diagnostics(self, state):
        return {"draw": state}


def draws(learner, seeds=200):
    run = nsb.simulate(learner, ENV, seeds=seeds, record="diagnostics", engine="fused")
    return np.asarray(run.diagnostics["draw"])


def test_each_seed_has_its_own_random_start():
    first = draws(Stubborn())[:, 0]
    assert len(set(first)) == 200
    assert first.mean() == pytest.approx(0.5, abs=0.07)
    assert nsb.AskTell(Stubborn(), np.eye(4), seed=7).state == first[7]
    np.testing.assert_array_equal(draws(nsb.Delayed(Stubborn(), delay=2))[:, 0], first)


def test_a_restart_draws_another_start():
    wrapper = nsb.BanditOverBandit.tuned(ENV, Stubborn(), candidates={"optimism": [0, 1]}, block=16)
    assert len(set(draws(wrapper, seeds=1)[0, :-1])) == 4


def test_a_setting_called_optimism_is_not_a_confidence_bound():
    assert not Stubborn().has_optimism


@pytest.mark.parametrize(
    "wrap",
    [
        lambda learner: nsb.RestartOnChange.tuned(ENV, learner),
        lambda one: nsb.Delayed(one, delay=1),
    ],
)
def test_master_keeps_its_tests_around_a_wrapper(wrap):
    def alarms(learner):
        master = nsb.Master.tuned(ENV, learner, threshold=1e-6)
        return nsb.simulate(master, ENV, seeds=8, record="diagnostics").diagnostics["alarms"][:, -1]

    assert alarms(wrap(nsb.StaticUCB.tuned(ENV))).min() > 0
    assert not wrap(nsb.UniformRandom()).has_optimism


@pytest.mark.parametrize("name", ["BanditOverBandit", "Master", "RestartOnChange"])
def test_two_queries_within_a_wrapper(name):
    pool = {"candidates": {"step": [0.01, 0.1]}} if name == "BanditOverBandit" else {}
    wrapper = getattr(nsb, name).tuned(CONVEX, nsb.BGD, queries=2, **pool)
    run = nsb.simulate(wrapper, CONVEX, seeds=3, measure={"x": Each(lambda r: r.x)}, engine="fused")
    assert run.measures["x"].shape == (3, 64, 2, CONVEX.dim)
    assert jnp.isfinite(run.regret).all()


def test_a_pool_is_found_through_a_wrapper():
    late = nsb.Delayed.tuned(ENV, nsb.RestartUCB, delay=2)
    assert list(nsb.BanditOverBandit.tuned(ENV, late).candidates) == ["learner.epoch"]
