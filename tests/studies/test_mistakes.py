import pytest

import nsbjax as nsb
from tests.studies.support import HELPER, edit, run, write_study

GOOD = """\
title = '''A title
seeds = 3'''
seeds = 4

[[scenarios]]
use = "abrupt"
horizon = 100

[[learners]]
use = "WindowUCB"

[[learners]]
use = "RestartUCB"
grid.epoch = [
  10,
  20,
]
reg = 1.0
"""


@pytest.mark.parametrize(
    ("old", "new", "line", "words"),
    [
        ("seeds = 4", "seed = 4", 3, "seed: unknown key 'seed'; did you mean 'seeds'?"),
        ("seeds = 4", 'seeds = "4"', 3, "seeds: must be a whole number; got '4'"),
        ("seeds = 4", "seeds = true", 3, "must be a whole number; got True"),
        ("seeds = 4", "seeds = 0", 3, "seeds: must be a whole number from 1"),
        ("seeds = 4", "confidence = 95", 3, "strictly between 0 and 1; got 95"),
        ("seeds = 4", 'engine = "fuse"', 3, "did you mean 'fused'?"),
        ('"abrupt"', '"read_bandit"\nfeature = ["a"]', 7, "did you mean 'features'?"),
        ('"abrupt"', '"read_bandit"\nseperator = ";"', 7, "did you mean 'separator'?"),
        ('"abrupt"', '"LinearBandit"', 5, "LinearBandit needs a value for 'path'"),
        ('"WindowUCB"', '"RestartUCB"\ntuned = false', 9, "RestartUCB needs a value for '"),
        ('"WindowUCB"', '"toys.py:wobble"', 9, "wobble needs a value for 'x'"),
        ("[[scenarios]]", "[[scenario]]", 5, "did you mean 'scenarios'?"),
        ("[[scenarios]]", "[scenarios]", 5, "with two brackets"),
        (
            '"abrupt"',
            '"abrubt"',
            6,
            "scenarios[0].use: unknown scenario 'abrubt'; did you mean 'ab",
        ),
        ("horizon = 100", "horizn = 100", 7, "abrupt has no setting 'horizn'; did you mean 'horiz"),
        ("horizon = 100", "horizon = -5", 7, "scenarios[0].horizon: horizon must be a whole"),
        ("horizon = 100", 'redraw = "no"', 7, "must be true or false"),
        ("horizon = 100", "scaling.theory = 0.5", 7, "needs a grid over exactly one setting"),
        ("horizon = 100", "grid.arms = [2, 3]\nscaling.theory.Window = 1", 8, "mean 'WindowUCB'"),
        ("horizon = 100", "grid.arms = [2, 3]\nscaling.theory = '1/0'", 8, "a fraction such as"),
        ("horizon = 100", "grid.arms = [2, 3]\nscaling.against = 'dims'", 8, "mean 'dim'"),
        ('use = "WindowUCB"', 'name = "W"', 9, "learners[0]: needs a key `use`"),
        ('"WindowUCB"', '"window_ucb"', 10, "did you mean 'WindowUCB'?"),
        ('"WindowUCB"', '"toy.py:Fixed"', 10, "did you mean 'toys.py'?"),
        ('"WindowUCB"', '"toys.py:Fixd"', 10, "did you mean 'Fixed'?"),
        ('"WindowUCB"', '"toys.py"', 10, "name a class in the file too"),
        ('"WindowUCB"', '"toys.py:Fixed"\nat = "1"', 11, "must be a number; got '1'"),
        ('"WindowUCB"', '"toys.py:Fixed"\nshfit = 1', 11, "did you mean 'shift'?"),
        ('"WindowUCB"', '"toys.py:wobble"\nx = 1', 10, "must make one nsbjax.Learner"),
        ('"WindowUCB"', '"TewaSE"', 9, "does not declare"),
        ('"WindowUCB"', '"Master"\nregs = 2', 11, "did you mean 'reg'?"),
        ('"WindowUCB"', '"WindowUCB"\n[[learners]]\nuse = "WindowUCB"', 11, "is also called"),
        ("  10,", "  0,", 14, "learners[1].grid.epoch: RestartUCB: epoch must be a whole number"),
        ("  10,", "  10, 12.5,", 14, "epoch must be a whole number from 1"),
        ("  10,", "  20,", 14, "has the same value twice"),
        ("grid.epoch", "grid.epochs", 14, "did you mean 'epoch'?"),
        ("grid.epoch", "gird.epoch", 14, "did you mean 'grid'?"),
        ("reg = 1.0", "reg = 0", 18, "learners[1].reg: RestartUCB: reg must be a finite number"),
        ("reg = 1.0", "reg = nan", 18, "reg must be a finite number above 0"),
        ("reg = 1.0", "regg = 1", 18, "RestartUCB has no setting 'regg'; did you mean 'reg'?"),
        ("reg = 1.0", "grid.reg = 1.0", 18, "must be a list"),
        ("reg = 1.0", "grid.reg = { from = 1, to = 2 }", 18, "count is missing"),
        ("reg = 1.0", "grid.reg = { from = 0, to = 2, count = 3 }", 18, "from: must be a finite"),
        ("reg = 1.0", "epoch = 5", 14, "is also given"),
        ("reg = 1.0", 'only = ["abrupd"]', 18, "did you mean 'abrupt'?"),
        ("reg = 1.0", "seeds = 5", 18, "top of the file"),
    ],
)
def test_a_mistake_is_reported_at_its_line_before_any_work(tmp_path, old, new, line, words):
    file = write_study(tmp_path, GOOD.replace(old, new))
    with pytest.raises(nsb.StudyError) as raised:
        run(file)
    assert str(raised.value).startswith(f"{file}:{line}: ")
    assert words in str(raised.value)
    assert not (tmp_path / "out").exists()


def test_a_misspelt_variant_is_given_its_spelling():
    learner = {"use": "TewaSE", "centered": True}
    with pytest.raises(nsb.StudyError, match="did you mean 'centred'"):
        nsb.Study(horizon=100, scenarios=["switching_quadratic"], learners=[learner]).design()


def test_whole_ends_do_not_round_a_setting_that_takes_fractions():
    span = {"from": 1, "to": 2, "count": 3, "spacing": "linear"}
    inner = {"use": "RestartUCB", "grid": {"reg": span, "epoch": span}}
    outer = {"use": "Master", "learner": {"use": "StaticUCB"}, "grid": {"learner": {"reg": span}}}
    scenario = {"use": "abrupt", "grid": {"noise_std": span}}
    design = nsb.Study(horizon=100, scenarios=[scenario], learners=[inner, outer]).design()
    values = [axis.values for learner in design.contenders for axis in learner.axes]
    assert values == [[1, 1.5, 2], [1, 2], [1, 1.5, 2]]
    assert [s.settings["noise_std"] for s in design.scenarios] == [1, 1.5, 2]


def test_invalid_toml_is_shown_with_its_line(tmp_path):
    file = write_study(tmp_path, GOOD.replace('"WindowUCB"', r'"code\my.py:A"'))
    with pytest.raises(nsb.StudyError, match=r"(?s)line 10.*single quotes.*code\\my\.py"):
        run(file)


def test_an_unknown_study_suggests_a_built_in_one():
    with pytest.raises(nsb.StudyError, match="did you mean 'linear-2020'"):
        nsb.Study.read("linear2020")


def test_a_file_that_is_not_utf8_is_told_so(study):
    study.write_text(GOOD, encoding="utf-16")
    with pytest.raises(nsb.StudyError, match="must be saved as UTF-8"):
        run(study)


@pytest.mark.parametrize(
    ("helper", "words"),
    [("1 / 0", "cannot be imported: ZeroDivisionError"), ("wobble = lambda x: x.no", "Attribute")],
)
def test_a_fault_in_a_users_code_names_its_line(study, helper, words):
    edit(study.parent / "helper.py", HELPER, helper)
    with pytest.raises(nsb.StudyError, match=rf"{words}.*helper\.py:1\)"):
        run(study)


@pytest.mark.parametrize(
    ("old", "new", "words"),
    [
        (
            "seeds = 4",
            "seeds = 1e12",
            r"GB of results, and the limit is 20 \(estimated size: 2,000,",
        ),
        ("seeds = 4", "max_rounds = 2e4", r"limit of 2e\+04 rounds \(estimated size: 400 episodes"),
        (
            "reg = 1.0",
            "grid.reg = {from=0.1, to=1, count=1e5}\ngrid.delta = {from=0.1, to=0.5, count=1e4}",
            "2,000,000,001 grid points.*estimated size",
        ),
        ("horizon = 100", "grid.noise_std = {from=0.1, to=1, count=3000}", "3,000 scenarios"),
        ("seeds = 4", "memory_gb = 1e-7", "one episode on abrupt needs about"),
    ],
)
def test_too_large_a_study_is_refused_with_its_size(tmp_path, old, new, words):
    with pytest.raises(nsb.StudyError, match=words):
        run(write_study(tmp_path, GOOD.replace(old, new)))


def test_a_file_saved_on_windows_works(study, unbroken):
    text = study.read_text().replace('"toys.py:Fixed"', r"'.\toys.py:Fixed'")
    study.write_bytes(f"title = 'Étude'\n{text}".replace("\n", "\r\n").encode("utf-8-sig"))
    results = run(study)
    assert results.attrs["title"] == "Étude"
    assert results.regret.equals(unbroken.regret.isel(learner=[0]))


@pytest.mark.parametrize("name", ["linear-2020", "linear-rates", "convex-2025", "convex-rates"])
def test_built_in_studies_have_no_mistakes(name):
    assert nsb.Study.read(name).design().pairs


@pytest.mark.parametrize(
    ("use", "advice"),
    [
        ("SW-UCB", "did you mean 'WindowUCB' or 'WindowUCB1'"),
        ("D-LinUCB", "did you mean 'WeightUCB'"),
        ("EG", """'EG'. `nsbjax list` shows .* write "file.py:EG"$"""),
    ],
)
def test_an_unknown_learner_may_be_a_papers_name_or_the_users_own(use, advice):
    with pytest.raises(nsb.StudyError, match=advice):
        nsb.Study(scenarios=["abrupt"], learners=[use], horizon=10).design()
