import pytest

from nsbjax.studies.output import figures
from tests.studies.support import FAILING, STUDY, TUNED, run, run_failing, write_study


@pytest.fixture
def no_figures(monkeypatch):
    """Drawing takes most of a small study's time."""
    monkeypatch.setattr(figures, "figures_of", lambda summary: [])


@pytest.fixture
def study(tmp_path, no_figures):
    return write_study(tmp_path)


@pytest.fixture(scope="session")
def unbroken(tmp_path_factory):
    """The results of one plain run of the toy study with its tuned learner."""
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(figures, "figures_of", lambda summary: [])
        return run(write_study(tmp_path_factory.mktemp("unbroken"), STUDY + TUNED))


@pytest.fixture(scope="session")
def failing(tmp_path_factory):
    """The folder and the error of one plain run of the toy study in which learners fail."""
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(figures, "figures_of", lambda summary: [])
        return run_failing(write_study(tmp_path_factory.mktemp("failing"), FAILING))
