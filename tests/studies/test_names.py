"""What a study calls the learners and the scenarios that the user did not name."""

import dataclasses

import numpy as np
import pytest

import nsbjax as nsb
from nsbjax.environments import LinearBandit, Rotation
from nsbjax.environments.scenarios import gradual

ENV = gradual(500)


def design(scenarios=(ENV,), learners=("UniformRandom",)):
    return nsb.Study(name="s", scenarios=list(scenarios), learners=list(learners)).design()


def learner_names(*learners, scenarios=(ENV,)):
    return [contender.name for contender in design(scenarios, learners).contenders]


def scenario_names(*scenarios):
    return [scenario.name for scenario in design(scenarios).scenarios]


class Labelled(nsb.StaticUCB):
    @property
    def label(self):
        return "Ours"


@pytest.mark.parametrize(
    "entry",
    [
        {"use": "RestartUCB", "epoch": 30, "reg": 2},
        {"use": nsb.RestartUCB, "epoch": 30, "reg": 2, "radius_scale": 1},
        {"use": "RestartUCB", "tuned": False, "epoch": 30, "reg": 2, "noise_std": ENV.noise_std},
        {"use": nsb.RestartUCB.tuned(ENV, reg=2), "epoch": 30},
        lambda env: nsb.RestartUCB.tuned(env, epoch=30, reg=2),
        nsb.RestartUCB(30, reg=2, noise_std=ENV.noise_std),
    ],
)
def test_a_learner_has_one_name_however_it_is_given(entry):
    assert learner_names(entry) == ["RestartUCB (reg=2, epoch=30)"]


@pytest.mark.parametrize(
    ("entry", "names"),
    [
        ({"use": "RestartUCB", "reg": 2, "name": "Mine"}, ["Mine"]),
        ({"use": Labelled, "reg": 2}, ["Ours"]),
        (nsb.RestartUCB.tuned(ENV), ["RestartUCB"]),
        (nsb.RestartUCB.tuned(gradual(5000)), ["RestartUCB (epoch=216)"]),
        ({"use": "WindowUCB", "reg": 2, "grid": {"window": [5, 9]}}, ["WindowUCB (reg=2) (tuned)"]),
        (
            {"use": "StaticUCB", "variants": {"reg": [1, 2]}},
            ["StaticUCB (reg=1)", "StaticUCB (reg=2)"],
        ),
        (
            {"use": "Master", "learner": {"use": "RestartUCB", "rule": "corrected"}},
            ["Master(RestartUCB (rule=corrected))"],
        ),
        (
            {"use": "Master", "learner": nsb.StaticUCB(noise_std=2)},
            ["Master(StaticUCB (noise_std=2))"],
        ),
    ],
)
def test_learners(entry, names):
    assert learner_names(entry) == names


def test_a_name_is_true_on_every_scenario():
    def tenth(env):
        return nsb.RestartUCB.tuned(env, epoch=env.horizon // 10)

    names = learner_names(tenth, "Master", scenarios=[ENV, gradual(900, link="logistic")])
    assert names == ["RestartUCB (own epoch)", "Master(StaticUCB or RestartGLB)"]


@pytest.mark.parametrize(
    ("entry", "name"),
    [
        (ENV, "gradual"),
        ({"use": "gradual", "horizon": 50, "arms": 20}, "gradual"),
        ({"use": "gradual", "arms": 5, "redraw": True}, "gradual (arms=5, redraw)"),
        (gradual(50, 5, redraw=True), "gradual (arms=5, redraw)"),
        ({"use": ENV, "noise_std": 1}, "gradual (noise_std=1)"),
        (gradual(50, np.ones((9, 2))), "gradual (own arms)"),
        ({"use": "gradual", "arms": 5, "name": "few"}, "few"),
        (
            dataclasses.replace(ENV, path=Rotation(0.5), noise_std=1),
            "LinearBandit (path=Rotation(speed=0.5), noise_std=1)",
        ),
        (
            {
                "use": LinearBandit,
                "horizon": 9,
                "path": {"use": "Rotation", "speed": 0.5},
                "noise_std": 1,
            },
            "LinearBandit (path=Rotation(speed=0.5), noise_std=1)",
        ),
        (nsb.data.bandit_from_arrays(np.eye(3)), "data (dim=3)"),
    ],
)
def test_scenarios(entry, name):
    assert scenario_names(entry) == [name]


def test_horizons_are_shown_when_nothing_else_differs():
    names = ["gradual (horizon=500)", "gradual (horizon=900)"]
    assert scenario_names(ENV, gradual(900)) == names
    assert scenario_names(*({"use": "gradual", "horizon": n} for n in (500, 900))) == names


def test_a_table_is_named_after_its_file(tmp_path):
    (tmp_path / "sales.csv").write_text("day,arm,sold\n1,a,1\n1,b,2\n2,a,3\n2,b,1\n")
    entry = {"use": "read_bandit", "path": str(tmp_path / "sales.csv"), "time": "day"}
    assert scenario_names(entry | {"reward": "sold"}) == ["sales (reward=sold)"]


def test_only_and_theory_take_a_name_without_its_settings():
    scaling = {"theory": {"RestartUCB": 0.5}}
    scenarios = [{"use": "gradual", "arms": 5, "grid": {"horizon": [9, 99]}, "scaling": scaling}]
    learners = [{"use": "RestartUCB", "reg": 2, "only": "gradual"}, "StaticUCB"]
    made = design([*scenarios, "abrupt"], learners)
    assert made.contenders[0].scenarios == made.scenarios[:2]
    assert made.theory[made.scenarios[0]] == {"RestartUCB (reg=2)": 0.5}
