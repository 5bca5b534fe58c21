"""A study's figures, made one at a time."""

import functools
from collections.abc import Iterator
from typing import NamedTuple

import numpy as np
from matplotlib.figure import Figure

from nsbjax.analysis.figures import curves, sweeps
from nsbjax.analysis.figures.style import Pen
from nsbjax.analysis.statistics import Interval, mean_interval
from nsbjax.analysis.tables import shown
from nsbjax.studies.naming import counted, qualified
from nsbjax.studies.output.summary import Family, Summary
from nsbjax.studies.output.tables import QUANTILES, exponent_of

_MOST_MEMBERS = 6  # Of a larger family, only the first and last get figures of their own.


class Drawn(NamedTuple):
    name: str
    caption: str
    figure: Figure


def figures_of(summary: Summary) -> Iterator[Drawn]:
    for family in summary.families:
        members = family.members
        if family.scale_name:
            yield from _scaling(summary, family)
            members = members[-1:]
        elif len(members) > 1:
            yield from _across(summary, family)
            members = members if len(members) <= _MOST_MEMBERS else [members[0], members[-1]]
        for i in filter(summary.playing, members):
            yield from _regret(summary, i)
            yield from _tracking(summary, i)
            for j in summary.playing(i):
                if summary.small["sweep"][j]:
                    yield from _tuning(summary, i, j)


def _pens(summary: Summary, *scenarios: int) -> dict[int, Pen]:
    return {j: Pen(summary.learners[j], j) for j in summary.playing(*scenarios)}


def _on_bars(summary: Summary, seeds: str = "seed") -> str:
    return summary.on_intervals(f"Bars are {summary.level} confidence intervals.", seeds)


def _regret(summary: Summary, i: int) -> Iterator[Drawn]:
    def statistics(regret: np.ndarray) -> list[np.ndarray]:
        return [*mean_interval(regret, summary.confidence), *np.quantile(regret, QUANTILES, axis=0)]

    found = {pen: summary.curve(i, j, statistics) for j, pen in _pens(summary, i).items()}
    name, label = summary.scenarios[i], summary.regret_label(i)
    seeds = counted(summary.results.sizes["seed"], "seed")
    draw = functools.partial(curves.regret_curves, next(iter(found.values()))[0], title=name)
    yield Drawn(
        f"regret-{name}",
        f"Mean {label} on {name} over {seeds}. "
        + summary.on_intervals(f"The band is a {summary.level} confidence interval at each round."),
        draw(
            {pen: values[:3] for pen, (_, values) in found.items()},
            y_label=f"Mean {label}",
            band_label=summary.interval_label(),
        ),
    )
    yield Drawn(
        f"quantiles-{name}",
        f"Median {label} on {name} over {seeds}. At each round, 80% of the runs are in the band.",
        draw(
            {pen: values[3:] for pen, (_, values) in found.items()},
            y_label=f"Median {label}",
            band_label="10% to 90% quantiles",
            logarithmic=True,
        ),
    )


def _tracking(summary: Summary, i: int) -> Iterator[Drawn]:
    if "estimate" not in summary.results:
        return
    one = summary.results[["estimate", "truth", "sample_round"]].isel(scenario=i)
    known = ~np.isnan(one.truth.values)
    one = one.isel(sample=known.any(axis=1), component=known.any(axis=0)).load()
    estimates = {pen: one.estimate.values[j] for j, pen in _pens(summary, i).items()}
    estimates = {pen: values for pen, values in estimates.items() if not np.isnan(values).all()}
    if estimates:
        name = summary.scenarios[i]
        yield Drawn(
            f"tracking-{name}",
            f"One run on {name}: each learner's estimate of the parameter, or on a convex problem "
            "its recent mean action beside the optimum.",
            curves.tracking(one.sample_round.values, one.truth.values, estimates, title=name),
        )


def _tuning(summary: Summary, i: int, j: int) -> Iterator[Drawn]:
    chosen, pen = summary.chosen(i, j), Pen(summary.learners[j], j)
    grid = {name: values for name, values in summary.grid(j).items() if len(values) > 1}
    best = {name: values.index(chosen[name]) for name, values in grid.items()}
    scenario, label = summary.scenarios[i], f"Mean final {summary.regret_label(i)}"

    def caption(varied: list[str]) -> str:
        learner = qualified(pen.name, {k: v for k, v in chosen.items() if k not in varied})
        return f"{label} of {learner} on {scenario}, over the tuning seeds."

    for name, values in grid.items():
        yield Drawn(
            f"sweep-{scenario}-{pen.name}-{name}",
            f"{caption([name])} {_on_bars(summary, 'tuning_seed')}",
            sweeps.sweep_curves(
                values,
                {pen: summary.sweep(i, j, [name])},
                title=scenario,
                x_label=name,
                y_label=label,
                bar_label=summary.interval_label("tuning_seed"),
                chosen=best[name],
            ),
        )
    if len(varied := list(grid)[:2]) == 2:
        yield Drawn(
            f"heatmap-{scenario}-{pen.name}",
            caption(varied),
            sweeps.heat_map(
                {name: grid[name] for name in varied},
                summary.sweep(i, j, varied).estimate,
                title=f"{pen.name} on {scenario}",
                colour_label=label,
                chosen=tuple(best[name] for name in varied),
            ),
        )


def _across(summary: Summary, family: Family) -> Iterator[Drawn]:
    """Final regret against a family's settings. Any beyond two stay at their first values."""
    axes = {name: values for name, values in family.axes.items() if len(values) > 1}
    shape = [len(values) for values in axes.values()]
    members = np.reshape(family.members, (*shape[:2], -1))[..., 0]
    title = qualified(family.name, {name: axes[name][0] for name in list(axes)[2:]})
    label = f"Mean final {summary.regret_label(*family.members)}"
    listed = members.ravel().tolist()
    means = {pen: summary.final_means(listed, j) for j, pen in _pens(summary, *listed).items()}
    if len(axes) > 1:
        for pen, mean in means.items():
            yield Drawn(
                f"heatmap-{family.name}-{pen.name}",
                f"{label} of {pen.name} on {title}.",
                sweeps.heat_map(
                    dict(list(axes.items())[:2]),
                    mean.estimate.reshape(members.shape),
                    title=f"{pen.name} on {title}",
                    colour_label=label,
                ),
            )
    elif means:
        ((name, values),) = axes.items()
        bars = summary.interval_label()
        yield Drawn(
            f"sweep-{family.name}-{name}",
            f"{label} on {title}. {_on_bars(summary)}",
            sweeps.sweep_curves(
                values, means, title=title, x_label=name, y_label=label, bar_label=bars
            ),
        )


def _scaling(summary: Summary, family: Family) -> Iterator[Drawn]:
    members = family.members
    means: dict[Pen, Interval] = {}
    theory: dict[Pen, float] = {}
    for j, pen in _pens(summary, *members).items():
        slope = float(summary.small["theory"][members[0], j])
        text = f"{pen.name}: slope {shown(exponent_of(summary, members, j))}"
        pen = pen._replace(name=text if np.isnan(slope) else f"{text}, theory {slope:.3g}")
        means[pen] = summary.final_means(members, j)
        if not np.isnan(slope):
            theory[pen] = slope
    label = f"Mean final {summary.regret_label(*members)}"
    if means:
        yield Drawn(
            f"scaling-{family.name}",
            f"{label} on {family.name}. {_on_bars(summary)} Any tuning is done afresh at each "
            "point.",
            sweeps.scaling_plot(
                summary.small["scale"][members],
                means,
                theory,
                title=family.name,
                x_label=family.scale_name,
                y_label=label,
                bar_label=summary.interval_label(),
            ),
        )
