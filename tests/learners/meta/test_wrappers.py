"""The wrappers' tunings, their other inner learners, and bad input."""

import math

import numpy as np
import pytest

import nsbjax as nsb
from nsbjax.environments import LinearBandit, Piecewise
from tests.simulation.learners import Fixed

WRAPPERS = [nsb.BanditOverBandit, nsb.Master, nsb.RestartOnChange]
ABRUPT = nsb.scenarios.abrupt()


class Secretive(LinearBandit):
    @property
    def path_length(self):
        raise AssertionError("a budget was read")

    change_points = segments = path_length


@pytest.mark.parametrize("inner", [None, nsb.WindowUCB, nsb.WeightUCB, nsb.RestartGLB])
@pytest.mark.parametrize("kind", WRAPPERS)
def test_tuned_reads_no_budget(kind, inner):
    learner = kind.tuned(Secretive(500, ABRUPT.path, 0.1), inner, reg=3.0)
    assert learner.learner.reg == 3


def test_bandit_over_bandit_has_the_papers_constants():
    learner = nsb.BanditOverBandit.tuned(ABRUPT)
    assert type(learner.learner) is nsb.RestartUCB
    assert learner.learner.delta == 1 / 50_000
    assert (round(learner.exploration, 3), round(learner.reward_scale, 1)) == (0.294, 968.5)
    assert nsb.BanditOverBandit.tuned(ABRUPT, nsb.WindowUCB).learner.capacity == 447
    assert nsb.BanditOverBandit.tuned(ABRUPT, block=20).candidates["epoch"].tolist() == [
        1,
        2,
        7,
        20,
    ]


def test_masters_threshold_is_beyond_reach():
    logarithm = math.log(50_000 / 0.01)
    expected = 6 * (math.log2(50_000) + 1) * logarithm * 4 * 2 * logarithm
    assert nsb.Master.tuned(ABRUPT).threshold == pytest.approx(expected)
    assert 3 * expected / math.sqrt(50_000) > 1000


def test_the_default_inner_learner_suits_the_problem():
    logistic, convex = nsb.scenarios.abrupt(link="logistic"), nsb.scenarios.switching_quadratic(99)
    for kind in WRAPPERS:
        assert type(kind.tuned(logistic).learner) is nsb.RestartGLB
        assert type(kind.tuned(convex).learner) is nsb.TewaSE
    assert nsb.Master.tuned(convex).label == "Master(TEWA-SE) (no tests)"


def test_exp3_finds_the_good_candidate_and_a_grid_reaches_the_inner_learner():
    env = nsb.scenarios.stationary(60_000, arms=7)
    inner = nsb.WindowUCB.tuned(env, window=1)
    learner = nsb.BanditOverBandit.tuned(env, inner, candidates={"window": [1, 30, 2]}, block=30)
    run = nsb.simulate(nsb.grid(learner, radius_scale=[1, 100]), env, seeds=32, record="states")
    assert np.mean(run.states.log_weights[0].argmax(axis=-1) == 1) > 0.7
    assert run.regret[0, :, -1].mean() < run.regret[1, :, -1].mean() / 2


def test_alarms_follow_changes_even_when_arms_never_recur():
    env = nsb.grid(nsb.scenarios.abrupt(8000, redraw=True), noise_std=[0.3, 0.0])
    learner = nsb.RestartOnChange(nsb.StaticUCB(noise_std=0.3), 8000, noise_std=0.0)
    alarms = nsb.simulate(learner, env, seeds=48, record="diagnostics").diagnostics["alarms"]
    for change in (1000, 2000, 3000, 4000):
        assert np.mean(alarms[..., change + 50] > alarms[..., change - 1]) > 0.9
    assert np.mean(alarms[..., -1] == 4) > 0.8


def test_false_alarms_are_rare_under_another_link():
    path = Piecewise([[2.0, 0.0]])
    env = LinearBandit(3000, path, arms=9, link="logistic", noise=nsb.environments.Bernoulli())
    run = nsb.simulate(nsb.RestartOnChange.tuned(env), env, seeds=32, record="states")
    assert run.states.alarms.mean() < 0.2


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"learner": nsb.StaticUCB}, "pass candidates="),
        ({"learner": "RestartUCB"}, "learner must be a learner"),
        ({"learner": nsb.RestartUCB(5, noise_std=1), "reg": 2}, "has no setting 'reg'"),
        ({"candidates": {"epoch": [5, 0]}}, "epoch must be a whole number"),
        ({"candidates": {"epoch": [5], "reg": [1, 2]}}, "lists of numbers of one length"),
        ({"candidates": {"epoch": []}}, "lists of numbers of one length"),
        ({"candidates": [5, 10]}, "must map settings to lists"),
        ({"candidates": {"window": [5]}}, "has no setting 'window'"),
        ({"epoch": 5}, "chooses epoch itself"),
        ({"learner": nsb.WeightUCB, "discount": 0.9}, "chooses discount itself"),
        ({"block": 0}, "block must be"),
        ({"exploration": 1.5}, "exploration must be"),
        ({"reward_scale": math.nan}, "reward_scale must be"),
    ],
)
def test_bad_input_to_bandit_over_bandit(options, message):
    with pytest.raises(ValueError, match=message):
        nsb.BanditOverBandit.tuned(ABRUPT, **options)


def test_bad_input_to_the_others():
    with pytest.raises(ValueError, match=r"learner must be an instance of nsbjax\.Learner"):
        nsb.Master(nsb.StaticUCB, 100, 1.0)
    with pytest.raises(ValueError, match="horizon must be at least the environment's"):
        nsb.simulate(nsb.Master.tuned(ABRUPT, horizon=100), ABRUPT, seeds=1)
    with pytest.raises(ValueError, match="threshold_scale must be"):
        nsb.RestartOnChange.tuned(ABRUPT, threshold_scale=0)
    convex = nsb.RestartOnChange.tuned(nsb.scenarios.switching_quadratic(50_000))
    with pytest.raises(ValueError, match="a Ball or a Box"):
        nsb.simulate(convex, ABRUPT, seeds=1)


def test_bad_grids_of_wrappers():
    with pytest.raises(ValueError, match="chooses epoch itself"):
        nsb.grid(nsb.BanditOverBandit.tuned(ABRUPT), epoch=[5, 6])
    with pytest.raises(ValueError, match="did you mean 'threshold'"):
        nsb.grid(nsb.Master.tuned(ABRUPT), treshold=[5, 6])
    convex = nsb.scenarios.switching_quadratic(300)
    with pytest.raises(ValueError, match=r"block must be at most the horizon of its TEWA-SE.*, 45"):
        nsb.simulate(nsb.grid(nsb.BanditOverBandit.tuned(convex), block=[9, 99]), convex, seeds=1)


def test_what_an_environment_lacks_is_reported_under_its_own_name():
    with pytest.raises(ValueError, match="arm_norm, which this SwitchingQuadratic does not"):
        nsb.Master.tuned(nsb.scenarios.switching_quadratic(99), nsb.StaticUCB)


def test_master_keeps_the_fractions_of_a_sum_that_began_as_a_python_integer():
    class Tally(Fixed):
        def init(self, actions):
            return {"total": 0, "rounds": 0}

        def update(self, state, actions, x, reward):
            return {"total": state["total"] + 0.25, "rounds": state["rounds"] + 1}

        def diagnostics(self, state):
            return state

    env = nsb.scenarios.abrupt(64)
    run = nsb.simulate(nsb.Master.tuned(env, Tally()), env, seeds=8, record="diagnostics")
    np.testing.assert_array_equal(run.diagnostics["total"], run.diagnostics["rounds"] / 4)
