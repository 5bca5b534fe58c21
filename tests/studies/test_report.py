import csv
import html
import itertools
import json
import os
import re
import shutil
import subprocess

import numpy as np
import pytest
from matplotlib.colors import to_hex
from matplotlib.image import imread
from matplotlib.text import Text
from scipy import stats

import nsbjax as nsb
from nsbjax.studies.execution import local
from nsbjax.studies.output import figures, setting_figures, summary, tables
from tests.studies.support import python

NAMES = ["50% <b>_&", "=1+1", "_$x^$ </td><script>"]
BROWSER = next(
    filter(None, map(shutil.which, ("chromium", "chromium-browser", "google-chrome"))), ""
)
# The report allows no script, so a page of ours looks at it through a frame.
INSPECTOR = """<iframe src="report.html" width="400"></iframe><pre></pre><script>
onload = () => {
  const page = frames[0].document, all = (selector) => [...page.querySelectorAll(selector)];
  document.querySelector("pre").textContent = JSON.stringify({
    title: page.title,
    cells: all("td").map((cell) => cell.innerText),
    widths: all("img").map((image) => image.naturalWidth),
    first: page.querySelector("h2").innerText,
    contents: all("nav a").map((link) => page.querySelector(link.hash + " h2").innerText),
    headings: all("section h2").map((heading) => heading.innerText),
    injected: all("b, script, i").length,
    fetched: frames[0].performance.getEntriesByType("resource").length,
    overflow: page.documentElement.scrollWidth - page.documentElement.clientWidth,
  });
};
</script>"""


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    folder = tmp_path_factory.mktemp("report")
    grid = {"reg": [0.3, 1], "radius_scale": [0.1, 0.3, 1]}
    nsb.Study(
        title="<i>Title</i>",
        seeds=9,
        tuning_seeds=4,
        checkpoints=10,
        track=True,
        scenarios=[
            {
                "use": "stationary",
                "arms": 5,
                "grid": {"horizon": [300, 600]},
                "scaling": {"theory": 0.5},
            }
        ],
        learners=[
            {"use": "StaticUCB", "name": NAMES[0]},
            {"use": "StaticUCB", "name": NAMES[1], "reg": 9},
            {"use": "StaticUCB", "name": NAMES[2], "grid": grid},
        ],
    ).run(folder, quiet=True)
    return folder


@pytest.fixture(scope="module")
def drawn(folder):
    listed = figures.figures_of(summary.Summary(nsb.load(folder)))
    return {kind: one.figure() for kind, one in {d.name.split("-")[0]: d for d in listed}.items()}


def test_every_kind_of_figure_and_table_is_written(folder):
    for suffix, magic in (("png", b"\x89PNG"), ("pdf", b"%PDF")):
        files = list(folder.glob(f"figures/*.{suffix}"))
        kinds = {file.name.split("-")[0] for file in files}
        assert kinds == {"regret", "quantiles", "tracking", "sweep", "heatmap", "scaling", "times"}
        assert all(file.read_bytes().startswith(magic) for file in files)
    assert {file.name for file in folder.glob("tables/*")} == {
        f"{name}.{suffix}"
        for name in (
            "main",
            "final-regret",
            "differences",
            "tuning",
            "exponents",
            "times",
            "settings",
        )
        for suffix in ("md", "csv", "tex")
    }


def test_tables_hold_the_statistics_of_the_results(folder):
    final = nsb.load(folder).final_regret.values.astype(float)

    def last_row(name):
        return list(csv.reader((folder / f"tables/{name}.csv").read_text("utf-8").splitlines()))[-1]

    interval = stats.ttest_1samp(final[1, 2], 0).confidence_interval()
    expected = [final[1, 2].mean(), *interval, *np.quantile(final[1, 2], [0.5, 0.1, 0.9])]
    assert list(map(float, last_row("final-regret")[2:])) == pytest.approx(expected)
    corrected = stats.ttest_rel(final[1, 1], final[1, 2]).confidence_interval(1 - 0.05 / 6)
    assert last_row("differences")[1:3] == ["'=1+1", NAMES[2]]
    assert list(map(float, last_row("differences")[4:6])) == pytest.approx(tuple(corrected))


def test_a_learner_has_one_colour_and_its_own_name_in_every_figure(drawn):
    colours = {name: set() for name in NAMES}
    for figure in drawn.values():
        keys = (zip(box.legend_handles, box.get_texts(), strict=True) for box in figure.legends)
        for handle, text in itertools.chain(*keys):
            for name in filter(text.get_text().startswith, NAMES):
                colours[name].add(to_hex(handle.get_color()))
        assert not any(
            text.get_parse_math() for text in figure.findobj(Text) if "$" in text.get_text()
        )
    assert list(colours.values()) == [{"#0072b2"}, {"#d55e00"}, {"#009e73"}]


def test_curves_and_bands_are_what_their_labels_say(folder, drawn):
    regret = nsb.load(folder).regret[1, 0].dropna("round").values.astype(float)
    low, high = stats.ttest_1samp(regret, 0).confidence_interval()
    for kind, label, expected in (
        ("regret", "95% confidence interval", [regret.mean(axis=0), low, high]),
        ("quantiles", "10% to 90% quantiles", np.quantile(regret, [0.5, 0.1, 0.9], axis=0)),
    ):
        axes = drawn[kind].axes[0]
        assert drawn[kind].legends[0].get_texts()[-1].get_text() == label
        np.testing.assert_allclose(axes.lines[0].get_ydata(), expected[0], rtol=1e-6)
        x, y = axes.collections[0].get_paths()[0].vertices.T
        edges = [y[x == 600].min(), y[x == 600].max()]
        assert edges == pytest.approx([expected[1][-1], expected[2][-1]], rel=1e-6)


@pytest.mark.parametrize(
    ("grid", "names"),
    [
        ({"noise_std": [0.0, 0.5]}, ["sweep-stationary-noise_std"]),
        ({"noise_std": [0.0, 0.5], "horizon": [3, 5]}, ["heatmap-stationary-UniformRandom"]),
    ],
)
def test_a_scenarios_grid_is_drawn_even_from_one_seed(tmp_path, no_figures, grid, names):
    scenario = {"use": "stationary", "arms": 2, "grid": grid, "name": "stationary"}
    study = nsb.Study(seeds=1, horizon=3, scenarios=[scenario], learners=["UniformRandom"])
    view = summary.Summary(study.run(tmp_path, quiet=True))
    (drawn,) = setting_figures.family_figures(view)
    assert [drawn.name] == names
    axes = drawn.figure().axes[0]
    shown = axes.images[0].get_array().T if axes.images else axes.lines[0].get_ydata()
    np.testing.assert_array_equal(shown.ravel(), view.results.final_regret.values.ravel())


@pytest.mark.parametrize(
    ("dimension", "without"),
    [
        ("seed", {"main", "final", "differences", "exponents", "regret", "scaling"}),
        ("tuning_seed", {"sweep"}),
    ],
)
def test_one_seed_claims_no_interval(folder, dimension, without):
    view = summary.Summary(nsb.load(folder).isel({dimension: [0]}))
    texts = [(table.name, table.caption) for table in tables.tables_of(view)]
    for one in figures.figures_of(view):
        legend = [text.get_text() for box in one.figure().legends for text in box.get_texts()]
        texts += [(one.name, one.caption), (one.name, " ".join(legend))]

    def saying(words):
        return {name.split("-")[0] for name, text in texts if words in text}

    with_intervals = {"main", "final", "differences", "exponents", "regret", "scaling", "sweep"}
    assert saying("no interval") == without
    assert saying("confidence") == with_intervals - without


def test_a_pdf_embeds_its_font_once_and_as_truetype(folder):
    """A minus sign, which a tracking figure may have, makes matplotlib embed a second subset."""
    counts = {f.stem: f.read_bytes().count(b"/FontFile2") for f in folder.glob("figures/*.pdf")}
    assert min(counts.values()) == 1
    assert all(count == 1 for name, count in counts.items() if "tracking" not in name)


def test_the_tracked_estimate_is_that_of_the_first_seed(folder):
    results, env = nsb.load(folder).isel(scenario=1), nsb.scenarios.stationary(600, 5)
    run = nsb.simulate(nsb.StaticUCB.tuned(env), env, seeds=1, record="diagnostics")
    expected = np.asarray(run.diagnostics["estimate"])[0, results.sample_round.values - 1]
    np.testing.assert_allclose(results.estimate[0], expected, atol=1e-5)
    assert (results.truth == [1, 0]).all()


def test_reading_in_pieces_changes_nothing(folder, monkeypatch):
    def read():
        view = summary.Summary(nsb.load(folder))
        return view.curve(0, 1, np.array)[1], view.sweep(1, 2, ["reg", "radius_scale"])

    whole = read()
    monkeypatch.setattr(summary, "_PIECE", 1)
    np.testing.assert_equal(read(), whole)


def test_a_report_is_redrawn_without_simulating_and_removes_only_its_own(
    folder, tmp_path, no_figures, monkeypatch
):
    copy = shutil.copytree(
        folder, tmp_path / "copy", ignore=shutil.ignore_patterns("chunks", "*.md")
    )
    (copy / "figures/mine.png").touch()
    monkeypatch.setattr(local, "compute_chunk", None)
    nsb.write_report(copy)
    assert [file.name for file in copy.glob("figures/*")] == ["mine.png"]
    assert (copy / "tables/tuning.md").read_bytes() == (folder / "tables/tuning.md").read_bytes()


@pytest.mark.slow
def test_a_report_needs_no_jax_and_keeps_its_layout_under_any_matplotlibrc(folder, tmp_path):
    shutil.copy(folder / "results.nc", tmp_path)
    (tmp_path / "matplotlibrc").write_text("figure.autolayout: True\n")
    script = "import sys, nsbjax; nsbjax.write_report('.'); sys.exit('jax' in sys.modules)"
    process = python("-c", script, cwd=tmp_path)
    output = process.communicate()[0]
    assert process.returncode == 0, output
    for image in folder.glob("figures/*.png"):
        assert (tmp_path / "figures" / image.name).read_bytes() == image.read_bytes(), image.name


def test_nothing_is_cut_off_at_a_figures_edge(folder):
    for image in folder.glob("figures/*.png"):
        pixels = imread(image)
        assert pixels[[0, -1]].min() == pixels[:, [0, -1]].min() == 1, image.name


@pytest.mark.skipif(not BROWSER, reason="needs Chromium or Chrome on PATH")
def test_the_page_stands_alone_in_a_browser(folder, tmp_path):
    shutil.copy(folder / "report.html", tmp_path)
    (tmp_path / "inspector.html").write_text(INSPECTOR)
    flags = [
        "--headless",
        "--disable-gpu",
        "--disable-quic",
        "--no-first-run",
        "--disable-background-networking",
        "--disable-component-update",
        "--disable-sync",
        "--allow-file-access-from-files",
        "--dump-dom",
    ]
    flags += ["--no-sandbox"] * (hasattr(os, "geteuid") and os.geteuid() == 0)
    flags += [f"--user-data-dir={tmp_path / 'profile'}", (tmp_path / "inspector.html").as_uri()]
    dom = subprocess.run([BROWSER, *flags], capture_output=True, text=True, timeout=300).stdout
    seen = json.loads(html.unescape(re.search("<pre>(.*)</pre>", dom)[1]))
    assert seen["title"] == "<i>Title</i>"
    assert set(NAMES) <= set(seen["cells"])
    assert seen["first"] == "Mean final regret"
    assert seen["contents"] == seen["headings"]
    assert seen["widths"] == [650] * len(list(folder.glob("figures/*.png")))
    assert (seen["injected"], seen["fetched"], seen["overflow"]) == (0, 0, 0)
