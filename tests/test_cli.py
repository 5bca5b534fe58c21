import pytest
from typer.testing import CliRunner

import nsbjax as nsb
from nsbjax.cli import app
from tests.studies.conftest import no_figures  # noqa: F401
from tests.studies.support import STUDY, python, write_study


@pytest.fixture
def nsbjax(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    return lambda command: CliRunner().invoke(app, command, catch_exceptions=False)


def test_help_imports_nothing_heavy(tmp_path):
    output = python("-X", "importtime", "-m", "nsbjax", "--help", cwd=tmp_path).communicate()[0]
    imported = {line.rpartition("|")[2].strip() for line in output.splitlines()}
    assert "Usage: nsbjax" in output
    assert "typer" in imported
    assert not imported & {"jax", "xarray", "matplotlib", "numpy"}


def test_list_shows_what_a_study_can_name(nsbjax):
    listed = {line.split()[0] for line in nsbjax("list").output.splitlines() if line}
    assert {
        "linear-2020",
        "convex-rates",
        "RestartUCB",
        "abrupt",
        "read_bandit",
        "Rotation",
    } <= listed


@pytest.mark.usefixtures("no_figures")
def test_the_main_job_runs_twice(nsbjax, tmp_path):
    """With its last two learners. The slow test below has them all."""
    head, *learners = nsb.Study.read("linear-2020").text.split("[[learners]]")
    (tmp_path / "main.toml").write_text("[[learners]]".join([head, *learners[-2:]]), "utf-8")
    assert "Computed 24 new episodes" in nsbjax("run main.toml --seeds 8 --horizon 80").output
    again = nsbjax("run main.toml --seeds 8 --horizon 80")
    assert again.exit_code == 0
    assert "Computed 0 new episodes" in again.output
    final = nsb.load(tmp_path / "results/main-T80").regret.isel(round=-1).mean("seed")
    assert final.to_series()[lambda means: means.isna()].index.tolist() == [
        ("gradual", "OracleRestartUCB")
    ]
    assert again.output.count("±") == 3


@pytest.mark.usefixtures("no_figures")
def test_shards_merge_and_report(nsbjax, tmp_path):
    write_study(tmp_path, STUDY + 'name = "[red]:smile: =1+1"')
    nsbjax("run study.toml --seeds 50 --shard 2/2")
    early = nsbjax("merge results/study")
    assert (early.exit_code, "1/2" in early.output) == (1, True)
    nsbjax("run study.toml --seeds 50 --shard 1/2")
    assert "[red]:smile: =1+1" in nsbjax("merge results/study").output
    assert nsb.load("results/study").sizes["seed"] == 50
    (tmp_path / "results/study/report.html").unlink()
    assert nsbjax("report results/study").exit_code == 0
    assert (tmp_path / "results/study/report.html").exists()


def test_init_writes_a_valid_study_and_overwrites_nothing(nsbjax, tmp_path):
    assert nsbjax("init").exit_code == 0
    assert len(nsb.Study.read("study.toml").design().pairs) == 16
    (tmp_path / "study.toml").write_text("mine")
    assert nsbjax("init").exit_code == 1
    assert (tmp_path / "study.toml").read_text() == "mine"


@pytest.mark.parametrize(
    ("command", "words"),
    [
        ("run linear", "did you mean"),
        ("run linear-2020 --seeds 0", "seeds: must be a whole number from 1"),
        ("run linear-2020 --horizon 2000000000", "horizon: must be a whole number from 1"),
        ("run linear-2020 --seeds 100000000", "estimated size"),
        ("report nowhere", "there are no results"),
        ("merge nowhere", "no shard has finished"),
    ],
)
def test_a_mistake_is_one_line_without_a_traceback(nsbjax, command, words):
    result = nsbjax(command)
    assert result.exit_code == 1
    assert words in result.output
    assert result.output.count("\n") == 1


@pytest.mark.slow
def test_the_main_job_gives_the_reference_table(nsbjax):
    """The references are means of 2,000 seeds from independent double-precision code."""
    nsbjax("run linear-2020 --seeds 256")
    final = nsb.load("results/linear-2020").final_regret
    for scenario, learner, reference in (
        ("abrupt", "RestartUCB", 2678),
        ("abrupt", "WindowUCB", 2976),
        ("abrupt", "WeightUCB", 6484),
        ("abrupt", "StaticUCB", 32682),
        ("abrupt", "OracleRestartUCB", 255.7),
        ("gradual", "RestartUCB", 1027),
        ("gradual", "WindowUCB", 912),
        ("gradual", "WeightUCB", 511),
        ("gradual", "StaticUCB", 37605),
    ):
        runs = final.sel(scenario=scenario, learner=learner)
        assert abs(runs.mean() - reference) < 4 * runs.std() / 16


def test_show_prints_a_study_that_can_be_copied(nsbjax, tmp_path):
    (tmp_path / "copy.toml").write_bytes(nsbjax("show linear-2020").stdout_bytes)
    assert nsb.Study.read("copy.toml").keys == nsb.Study.read("linear-2020").keys
    refused = nsbjax("show linear2020")
    assert refused.exit_code == 1
    assert "did you mean 'linear-2020'" in refused.output
