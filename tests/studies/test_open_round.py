"""Each kind of problem in a study file gives what `simulate` gives."""

import numpy as np
import pytest

import nsbjax as nsb
from nsbjax import environments as envs
from tests.studies.support import run, write_study

HEAD = "seeds = 6\nhorizon = 60\ncheckpoints = [10, 60]\n"
DRAWN = """
[[scenarios]]
use = "LinearBandit"
noise_std = 0.1
path = {{ use = "random_switches", switches = 3, dim = 6, per_seed = {} }}
arms = {{ use = "ContextArms", count = 2 }}
[[learners]]
use = "UniformRandom"
"""


def drawn(per_seed):
    path = envs.random_switches(60, 3, 6, per_seed=per_seed)
    return envs.LinearBandit(60, path, 0.1, envs.ContextArms(2))


def simulated(learner, env, **options):
    return nsb.simulate(learner, env, seeds=6, checkpoints=[10, 60], **options)


def assert_agrees(results, learner, env):
    expected = simulated(learner, env).regret[:, -1]
    np.testing.assert_array_equal(results.final_regret.squeeze(), expected)


def report_of(file):
    return (file.parent / "out" / "report.html").read_text("utf-8")


@pytest.mark.parametrize("per_seed", [False, True])
def test_captions_say_when_the_seeds_share_one_drawn_path(per_seed, tmp_path, no_figures):
    file = write_study(tmp_path, HEAD + DRAWN.format(str(per_seed).lower()))
    assert_agrees(run(file), nsb.UniformRandom(), drawn(per_seed))
    assert ("for that path" in report_of(file)) != per_seed


@pytest.mark.slow
def test_a_reacting_scenario_with_a_delay_and_measures(tmp_path, no_figures):
    (tmp_path / "mine.py").write_text("def first(r):\n    return r.x[0]\n")
    text = """
[measures]
best = "best_arm"
first = { use = "mine.py:first", keep = "total" }
[[scenarios]]
use = "Adversary"
arms = 3
[[learners]]
use = "Delayed"
learner = "WindowUCB"
delay = 4
"""
    file, env = write_study(tmp_path, HEAD + text), envs.Adversary(60, 3)
    results, learner = run(file), nsb.Delayed.tuned(env, nsb.WindowUCB, delay=4)
    assert_agrees(results, learner, env)
    measure = {"best": nsb.measures.best_arm, "first": nsb.measures.Total(lambda r: r.x[0])}
    for name, expected in simulated(learner, env, measure=measure).measures.items():
        np.testing.assert_allclose(results.measures.sel(measure=name).squeeze(), expected)
    assert "as the learner made it" in report_of(file)


def test_two_queries_in_batches_with_settings_that_move_together(tmp_path, no_figures):
    text = """tuning_seeds = 4
[[scenarios]]
use = "switching_quadratic"
[[learners]]
use = "Batched"
learner = "BGD"
queries = 2
size = 5
grid."step, perturbation" = [[1e-9, 0.3], [0.05, 0.2]]
"""
    env = nsb.scenarios.switching_quadratic(60)
    best = nsb.Batched.tuned(env, nsb.BGD, queries=2, size=5, step=0.05, perturbation=0.2)
    assert_agrees(run(write_study(tmp_path, HEAD + text)), best, env)
