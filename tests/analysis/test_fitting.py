import matplotlib
import numpy as np
import pytest

from nsbjax.analysis.figures import curves, sweeps
from nsbjax.analysis.figures.style import Pen, paper_style, rendered

NAMES = {
    "plain": ["RestartUCB", "WindowUCB", "WeightUCB", "OracleRestartUCB", "BanditOverBandit"],
    "capitals": [f"BOB-MASTER (WINDOW = {n}, NO WARM-UP)" for n in (1000, 2000, 4000)],
    "sentence": ["Restarted UCB with Warm-Started Momentum and a Mahalanobis Bonus, Second Form"],
    "unbroken": ["W" * 200, "short"],
}


def figures(names):
    rounds, pens = np.arange(1, 6), [Pen(name, i) for i, name in enumerate(names)]
    bands = dict.fromkeys(pens, (rounds, rounds - 1, rounds + 1))
    title = f"{names[0]} on {names[-1]}"
    yield curves.regret_curves(rounds, bands, title=title, y_label="Regret", band_label="Band")
    yield curves.tracking(rounds, np.ones((5, 2)), dict.fromkeys(pens, np.eye(5, 2)), title=title)
    grid = {"a": [1, 2], "b": [1, 2]}
    yield sweeps.heat_map(grid, np.eye(2), title=title, colour_label="Regret", chosen=(0, 0))


@pytest.mark.parametrize(
    ("kind", "font"), [*((kind, "sans-serif") for kind in NAMES), ("plain", "monospace")]
)
def test_names_stay_inside_the_figure_and_leave_room_for_the_plot(kind, font):
    with matplotlib.rc_context({"font.family": font}), paper_style():
        for figure in figures(NAMES[kind]):
            rendered(figure)
            drawn, (width, height) = figure.get_tightbbox(), figure.get_size_inches()
            assert 0 <= drawn.x0 < drawn.x1 <= width
            assert 0 <= drawn.y0 < drawn.y1 <= height
            assert figure.axes[0].get_position().height * height > 1


def test_a_wrapped_name_loses_no_letter():
    with paper_style():
        legend = next(figures(NAMES["unbroken"])).legends[0]
    assert legend.get_texts()[0].get_text().replace("\n", "") == "W" * 200
