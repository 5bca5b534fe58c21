"""The examples in the README, the manual and the notebooks run, and the links lead somewhere."""

import doctest
import inspect
import re
import runpy
import tomllib
from pathlib import Path

import catalogue
import formulas
import pytest

import nsbjax as nsb

ROOT = Path(__file__).parent.parent
PAGES = [*ROOT.glob("*.md"), *sorted(ROOT.glob("docs/*.md"))]
READ_FIRST = {"README.md", "first-steps.md", "recipes.md"}  # The quick tests run their examples.


def blocks(page, language):
    return re.findall(rf"^```{language}\n(.*?)^```", page.read_text("utf-8"), re.M | re.S)


def with_examples(language):
    slow = [pytest.mark.slow] if language == "python" else []
    return [
        pytest.param(page, id=page.name, marks=[] if page.name in READ_FIRST else slow)
        for page in PAGES
        if blocks(page, language)
    ]


@pytest.mark.parametrize("page", with_examples("python"))
def test_python_examples_run(page, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    Path("example.py").write_text("\n".join(blocks(page, "python")), "utf-8")
    assert "nsb" in runpy.run_path("example.py", run_name="__main__")


OWN_FILES = {
    "mine.py": "import nsbjax as nsb\nclass MyLearner(nsb.UniformRandom):\n    rate: float = 0.0\n",
    "sales.csv": "day,product,arm,price,profit,reward\n"
    + "".join(f"{t},{a},{a},{t + a},{t * a},{t - a}\n" for t in range(4) for a in range(3)),
    "clicks.csv": "arm,click,propensity\n" + "0,1,0.5\n1,0,0.5\n" * 50,
}


@pytest.mark.slow
@pytest.mark.parametrize("page", with_examples("toml"))
def test_study_examples_are_valid(page, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    for name, text in OWN_FILES.items():
        Path(name).write_text(text)
    for text in blocks(page, "toml"):
        keys = {"learners": ["RestartUCB", "WindowUCB"]} | tomllib.loads(text)
        if "logs" in keys:
            assert nsb.Study(**keys, seeds=2).run(quiet=True).sizes["learner"] > 0
        else:
            keys.setdefault("scenarios", ["abrupt"])
            assert (
                nsb.Study(**{"horizon": 1000} | keys if "read_" not in text else keys)
                .design()
                .pairs
            )


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_lead_somewhere(page):
    prose = re.sub(r"```.*?```|`[^`]*`", "", page.read_text("utf-8"), flags=re.S)
    for target, anchor in re.findall(r"\]\((?!http)([^)#]*)#?([^)]*)\)", prose):
        linked = page.parent / target if target else page
        assert linked.exists(), target
        if anchor:
            headings = re.findall(r"^#+ (.*)", linked.read_text("utf-8"), re.M)
            assert anchor in [re.sub(r"[^\w -]", "", h).lower().replace(" ", "-") for h in headings]


def test_the_files_and_tests_that_the_manual_names_exist():
    folders = ("nsbjax", "tests", "benchmarks", "docs")
    files = [path for folder in folders for path in (ROOT / folder).rglob("*.py")]
    paths = "\n".join(path.as_posix() for path in files) + "\n"
    tests = "".join(path.read_text("utf-8") for path in files if path.name.startswith("test_"))
    text = "\n".join(page.read_text("utf-8") for page in PAGES)
    named = set(re.findall(r"`(?:python |pytest -s )?([\w/]+\.py)(?=[` ]|::)", text))
    assert len(named) > 50
    assert [name for name in named if f"/{name}\n" not in paths] == []
    functions = re.findall(r"(?:`|::)(test_\w+)`", text)
    assert [name for name in functions if f"def {name}(" not in tests] == []


def test_the_architecture_has_every_folder():
    text = (ROOT / "docs" / "architecture.md").read_text("utf-8")
    table = re.search(r"^\| In `nsbjax/`.*?\n\n", text, re.M | re.S)[0]
    listed = re.findall(r"`(\w+)(?:/|\.py)`", "".join(re.findall(r"^\|.*?\|", table, re.M)))
    found = [path.stem for path in (ROOT / "nsbjax").iterdir() if path.name[0].isalpha()]
    assert {*listed[1:], "py"} == set(found)  # The first is the heading, and the last py.typed.


@pytest.mark.parametrize("name", catalogue.learners())
def test_a_learners_page_explains_each_setting_and_has_an_example(name):
    learner = getattr(nsb, name)
    settings = catalogue.settings_of(learner) + catalogue.hints_of(learner)
    explained = {name for each in settings for name in each.names}
    assert explained | set(learner._ignored) >= set(learner.tuning_keywords() or ())
    assert [each for each in settings if not catalogue.says_something(each.meaning)] == []
    assert catalogue.parsed(learner).example


@pytest.mark.parametrize("name", catalogue.learners())
def test_a_learners_page_inherits_no_rule_for_the_action_and_no_note_to_a_maintainer(name):
    inherited = catalogue.inherited(getattr(nsb, name))
    text = " ".join(line for lines in inherited.values() for line in lines)
    assert re.findall(r"maximises|[Ss]ubclass|queries|rule=", text) == []
    assert not inherited.keys() & catalogue.learners()
    if issubclass(getattr(nsb, name), nsb.bases.LinearUCB):
        assert getattr(nsb, name).__doc__.count("play the x that maximises") == 1


@pytest.mark.parametrize("name", catalogue.problems())
def test_a_problems_entry_explains_each_setting_and_has_an_example(name):
    member = catalogue.module_at(name)
    settings = catalogue.settings_of(member)
    assert [each for each in settings if not catalogue.says_something(each.meaning)] == []
    is_noise = isinstance(member, type) and issubclass(member, nsb.environments.Noise)
    assert catalogue.parsed(member).example or is_noise


def test_the_first_line_of_a_learners_or_a_problems_docstring_can_stand_alone():
    members = catalogue.learners() | catalogue.problems()
    assert [name for name, each in members.items() if each.__doc__.split("\n")[0][-1] != "."] == []


@pytest.mark.parametrize("name", ["scenarios.abrupt", "environments.RandomArms"])
def test_an_example_in_the_reference_brings_its_own_imports(name):
    text = "\n".join(catalogue.whole_example(catalogue.module_at(f"nsbjax.{name}")))
    example = doctest.DocTestParser().get_doctest(text, {}, name, None, 0)
    assert doctest.DocTestRunner().run(example) == (0, text.count(">>>"))


@pytest.mark.parametrize("module", ["nsbjax", *catalogue.MODULES])
def test_no_public_docstring_is_just_a_symbol(module):
    docstrings = {}
    for name, member in catalogue.exported(module).items():
        docstrings[name] = "\n".join(catalogue.parsed(member).description).split("\n\n")[0]
        for method, value in vars(member).items():
            is_shown = method[0] != "_" and (inspect.isroutine(value) or type(value) is property)
            if is_shown and (text := getattr(member, method).__doc__):
                docstrings[f"{name}.{method}"] = text
    assert [name for name, text in docstrings.items() if not catalogue.says_something(text)] == []


def test_the_table_of_checks_has_every_learner():
    rows = re.findall(r"^\|(.*?)\|", (ROOT / "docs" / "checks.md").read_text("utf-8"), re.M)
    assert set(re.findall(r"`(\w+)`", "".join(rows))) == set(catalogue.learners())


def test_a_setting_is_explained_by_the_nearest_class_that_gives_more_than_its_symbol():
    meanings = dict(catalogue.settings_of(nsb.WindowGLB))
    assert meanings["reg",].startswith("λ, the ridge penalty")
    assert meanings["link",].endswith('or "logistic" if none is declared.')
    meanings = dict(catalogue.settings_of(nsb.RestartUCB))
    assert "number of rounds between restarts" in meanings["epoch",]
    assert meanings["radius_scale",].endswith("less often does better.")


@pytest.mark.parametrize(
    ("line", "latex"),
    [
        ("√λ·S + R·√(2 ln(1/δ))", r"\sqrt{λ}{\cdot}S + R{\cdot}\sqrt{2 \operatorname{ln}(1/δ)}"),
        ("θ̂ = V⁻¹b", r"\hat{θ} = V^{-1}b"),
        ("n^(3/2) γ^age G₂ x_t", r"n^{3/2} γ^{\text{age}} G_{2} x_{t}"),
        ("play the xxᵀ", r"\text{play } \text{the } xx^{\top }"),
        ("`noise_std`·z", r"\mathtt{noise\_std}{\cdot}z"),
        ("max { q }", r"\operatorname{max} \{ q \}"),
    ],
)
def test_a_formula_becomes_latex(line, latex):
    assert formulas.latex(line) == latex


def test_running_text_gains_powers_and_indices_but_keeps_its_names():
    parts = formulas.scripts_in("T^(2/3) θ_{t−1} max_a radius_scale sm_60 max_rounds")
    assert [part for part in parts if part[0]] == [("^", "2/3"), ("_", "t−1"), ("_", "a")]


@pytest.mark.slow
@pytest.mark.parametrize(
    "path", sorted(ROOT.glob("docs/notebooks/*.ipynb")), ids=lambda path: path.stem
)
def test_notebooks_run_at_a_small_size(path, tmp_path, monkeypatch):
    import nbclient
    import nbformat

    monkeypatch.setenv("PYTHONPATH", str(ROOT))
    notebook = nbformat.read(path, as_version=4)
    (sizes,) = (cell for cell in notebook.cells if "small" in cell.metadata)
    sizes.source = sizes.metadata["small"]
    nbclient.execute(notebook, cwd=str(tmp_path))
    drawing = [
        cell for cell in notebook.cells if re.search(r"subplots\(|plot_regret\(", cell.source)
    ]
    assert drawing
    for cell in drawing:
        assert any("image/png" in output.get("data", {}) for output in cell.outputs), cell.source


def test_the_citation_and_the_changelog_name_this_version():
    assert f"\nversion: {nsb.__version__}\n" in (ROOT / "CITATION.cff").read_text("utf-8")
    assert f"\n## {nsb.__version__}\n" in (ROOT / "CHANGELOG.md").read_text("utf-8")
