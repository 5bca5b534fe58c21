"""Figures, tables and labelled arrays from `simulate` alone."""

import jax
import numpy as np
import pytest
from matplotlib import pyplot
from matplotlib.figure import Figure
from scipy import stats

import nsbjax as nsb

ENV = nsb.scenarios.abrupt(160, 3)
LEARNER = nsb.WeightUCB.tuned(ENV)


def played(learner, env=ENV, seeds=(3, 4, 9, 11)):
    measure = {"best": nsb.measures.best_arm}
    return nsb.simulate(learner, env, seeds=seeds, checkpoints=4, measure=measure)


@pytest.fixture(scope="module")
def runs():
    return {f"_${d}$": played(nsb.WeightUCB.tuned(ENV, discount=d)) for d in (0.9, 0.999)}


@pytest.fixture(scope="module")
def swept():
    learner = nsb.grid(LEARNER, {"reg": [0.1, 1], "noise_std": [1, 2]}, discount=[0.5, 0.9, 0.999])
    return played(learner)


@pytest.fixture(autouse=True)
def closed():
    yield
    pyplot.close("all")


def test_a_run_has_its_grids_axes_labelled_as_they_were_given(swept):
    dataset = swept.to_xarray()
    assert dataset.regret.dims == dataset.best.dims == ("reg", "discount", "seed", "round")
    assert dataset.seed.values.tolist() == [3, 4, 9, 11]
    alone = played(nsb.WeightUCB.tuned(ENV, reg=0.1, noise_std=1, discount=0.999))
    for chosen in ({"reg": 0.1}, {"noise_std": 1}):
        np.testing.assert_array_equal(dataset.regret.sel(chosen).sel(discount=0.999), alone.regret)


@pytest.mark.slow
def test_an_environments_axis_keeps_apart_from_the_learners_and_records_count_every_round():
    learner, env = nsb.grid(LEARNER, noise_std=[1, 2]), nsb.grid(ENV, noise_std=[0.1, 0.2, 0.3])
    run = nsb.simulate(learner, env, seeds=2, record="actions", until=10)
    dataset = nsb.simulate(learner, env, resume=run, record="actions", until=20).to_xarray()
    assert dataset.actions.dims == ("noise_std", "env.noise_std", "seed", "t", "actions_0")
    assert dataset["env.noise_std"].values.tolist() == [0.1, 0.2, 0.3]
    assert dataset.t.values.tolist() == list(range(10, 20))


def test_a_run_prints_its_size_and_its_best_point_first(swept):
    heading, _, best, *_, kept = repr(swept).splitlines()
    final = swept.to_xarray().final_regret.astype(float)
    at = final[final.mean("seed").argmin(...)]
    assert heading.startswith("Run of 4 seeds on a grid of 2 reg × 3 discount: 160 rounds")
    mean, _, margin = best.split()[:3]
    expected = at.mean().item(), stats.t.ppf(0.975, 3) * stats.sem(at)
    assert (float(mean), float(margin)) == pytest.approx(expected, rel=0.05)
    assert f"discount={at.discount.item()}" in best
    assert kept == "Also kept: measures['best']"


def test_runs_remain_pytrees_that_stack_and_print(runs):
    stacked = jax.tree.map(lambda *leaves: np.stack(leaves), *runs.values())
    assert "regret=f32[2,4,4]" in repr(stacked)
    with pytest.raises(ValueError, match="as simulate gave it"):
        stacked.to_xarray()


def test_a_plot_draws_on_the_axes_given_and_returns_them(runs):
    given = Figure().subplots()
    styles = {"_$0.9$": {"colour": "red", "dash": "solid"}}
    assert nsb.plot_regret(runs, given, env=ENV, log=True, styles=styles) is given
    for line, run in zip(given.lines, runs.values(), strict=True):
        np.testing.assert_allclose(line.get_ydata(), np.mean(run.regret, axis=0), rtol=1e-6)
    assert (given.lines[0].get_color(), given.get_yscale()) == ("red", "log")
    assert [s[0, 0] for s in given.collections[-1].get_segments()] == ENV.change_points.tolist()
    texts = given.get_legend().get_texts()[:2]
    assert [(text.get_text(), text.get_parse_math()) for text in texts] == [
        (n, False) for n in runs
    ]


def test_scenarios_sit_side_by_side_on_a_new_figure(runs):
    left, right = nsb.plot_regret({"a": runs, "b": runs}, measure="best", band="quantiles")
    assert (left.get_title(), right.get_title(), len(left.figure.legends)) == ("a", "b", 1)
    expected = np.median(runs["_$0.9$"].measures["best"], axis=0)
    np.testing.assert_allclose(right.lines[0].get_ydata(), expected, rtol=1e-6)


def test_a_grid_of_two_axes_is_a_heat_map_and_of_one_a_curve(swept):
    axes = nsb.plot_sweep(swept)
    means = np.mean(swept.regret[..., -1], axis=-1)
    np.testing.assert_allclose(axes.images[0].get_array().T, means, rtol=1e-6)
    assert (axes.get_xlabel(), axes.get_ylabel()) == ("reg", "discount")
    run = played(nsb.grid(LEARNER, {"reg": [1, 0.1], "noise_std": [2, 1]}, discount=[0.5]))
    with pytest.raises(ValueError, match="share a grid of one axis"):
        nsb.plot_sweep({"a": run, "b": swept})
    (line,) = nsb.plot_sweep(run := played(nsb.grid(LEARNER, reg=[1, 0.1]))).lines
    assert line.get_xdata().tolist() == [0.1, 1]
    np.testing.assert_allclose(line.get_ydata(), run.regret[::-1, :, -1].mean(axis=1), rtol=1e-6)


def test_the_tables_are_a_studys(runs):
    (a, first), (b, second) = ((k, np.asarray(run.regret[:, -1], float)) for k, run in runs.items())
    main = nsb.regret_table({"one": runs})
    assert [row[1].estimate for row in main.rows] == pytest.approx([first.mean(), second.mean()])
    assert str(main).startswith("Learner")
    ((*_, gap, _),) = nsb.regret_table(runs, reference=b).rows
    assert gap[1:] == pytest.approx(tuple(stats.ttest_rel(second, first).confidence_interval()))
    ratios = nsb.regret_table(runs, ratios_to=a).rows
    assert [row[-1] for row in ratios] == pytest.approx([1, second.mean() / first.mean()])


def test_runs_that_cannot_be_compared_are_refused(runs, swept):
    for given, options, error, words in (
        (runs | {"c": played(LEARNER, seeds=4)}, {}, ValueError, "'c' has other seeds"),
        ({"grid": swept}, {}, ValueError, "plot_sweep"),
        (runs, {"reference": "nobody"}, ValueError, "no run is called 'nobody'"),
        (list(runs.values()), {}, TypeError, "must map names"),
        ({}, {}, TypeError, "must map names"),
    ):
        with pytest.raises(error, match=words):
            nsb.regret_table(given, **options)
