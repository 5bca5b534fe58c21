"""A run's arrays with their axes named: as an xarray dataset, and as a summary in text."""

from collections import OrderedDict
from collections.abc import Iterator
from typing import TYPE_CHECKING, Any

import jax
import numpy as np
from scipy import special

from nsbjax.core.ranges import is_traced
from nsbjax.core.sweeps import axes_of, axis_key, is_sweep
from nsbjax.core.wording import brief

if TYPE_CHECKING:
    import xarray as xr

Axes = list[dict[str, Any]]
"""For each axis of a grid, the settings that move along it and their values.

Each is an `OrderedDict`, since its first setting names the axis and JAX would sort a plain dict.
"""

_MOST_ROWS = 12  # Of a grid, in the summary.
_TAKEN = ("seed", "round", "t", "regret", "final_regret", "actions", "losses")


def settings_along(learner: Any, env: Any) -> Axes:
    """For each axis of their grid, the settings that move along it, as `grid` was told them."""
    found: Axes = []
    taken = set(_TAKEN)
    for whose, module in (("learner", learner), ("env", env)):
        axes: dict[Any, Any] = {axis_key(sweep): OrderedDict() for sweep in axes_of(module)}
        leaves = jax.tree.leaves_with_path(module, is_leaf=is_sweep) if axes else []
        for path, leaf in sorted((one for one in leaves if is_sweep(one[1])), key=_place_on_axis):
            if axis_key(leaf) in axes:
                for name, values in _as_named(module, path, leaf.values):
                    short = name.replace("learner.", "")  # A wrapper passes a setting on.
                    name = next(n for n in (short, name, f"{whose}.{name}") if n not in taken)
                    axes[axis_key(leaf)][name] = values
                    taken.add(name)
        found += axes.values()
    return found


def labelled(run: Any) -> "xr.Dataset":
    import xarray as xr

    seeds = np.arange(run.regret.shape[-2]) if run.seeds is None else run.seeds
    coordinates: dict[str, Any] = {"seed": np.asarray(seeds), "round": np.asarray(run.rounds)}
    for axis in run.axes:
        coordinates |= {name: (next(iter(axis)), _labels(values)) for name, values in axis.items()}
    front = (*(next(iter(axis)) for axis in run.axes), "seed")
    sizes = [len(coordinates[name][1]) for name in front[:-1]]
    if np.shape(run.regret) != (*sizes, len(seeds), len(run.rounds)):
        raise ValueError(
            f"to_xarray needs a run as simulate gave it, with the axes {', '.join(front)} and "
            f"round; this one's regret has the shape {run.regret.shape}, as under vmap"
        )
    variables = {"regret": ((*front, "round"), np.asarray(run.regret))}
    variables["final_regret"] = front, variables["regret"][1][..., -1]
    records = {"actions": run.actions, "losses": run.losses, "diagnostics": run.diagnostics}
    for is_record, kept in ((True, records), (False, run.measures)):
        for path, leaf in jax.tree.leaves_with_path(kept):
            name, length = _dotted(path), leaf.shape[len(front)]
            name = f"measures.{name}" if name in variables or name in (*coordinates, "t") else name
            along = "t" if is_record or length != len(run.rounds) else "round"
            if along == "t":
                coordinates["t"] = np.arange(run.played - length, run.played)
            own = (f"{name}_{k}" for k in range(leaf.ndim - len(front) - 1))
            variables[name] = (*front, along, *own), np.asarray(leaf)
    dataset = xr.Dataset(variables, coordinates, {"engine": run.engine})
    for name in (name for axis in run.axes for name in list(axis)[1:]):
        dataset = dataset.set_xindex(name)
    return dataset


def summary(run: Any) -> str:
    """A few lines on the final regret, or none if a transformation has hidden or mapped it."""
    is_mapped = np.ndim(run.regret) != len(run.axes) + 2 or np.ndim(run.rounds) != 1
    if is_traced(run.regret) or is_mapped:
        return ""
    final, axes = np.asarray(run.regret[..., -1], np.float64), run.axes
    *shape, seeds = final.shape
    grid = " × ".join(f"{size} {next(iter(axis))}" for size, axis in zip(shape, axes, strict=True))
    lines = [
        f"Run of {seeds:,} seed{'s' * (seeds != 1)}{f' on a grid of {grid}' * bool(axes)}: "
        f"{run.played:,} rounds, {len(run.rounds):,} checkpoints, {run.engine} engine",
        f"Mean regret after {int(run.rounds[-1]):,} rounds"
        + " (with a 95% confidence interval)" * (seeds > 1)
        + ", least first" * bool(axes)
        + ":",
    ]
    means = final.mean(axis=-1)
    for flat in np.argsort(means, axis=None)[:_MOST_ROWS]:
        point = np.unravel_index(flat, means.shape)
        text = _mean_of(final[point])
        at = zip(axes, point, strict=True)
        settings = [f"{k}={brief(v[i]) or i}" for axis, i in at for k, v in axis.items()]
        lines.append(f"  {text:22}{', '.join(settings)}".rstrip())
    if means.size > _MOST_ROWS:
        lines.append(f"  and {means.size - _MOST_ROWS:,} more points")
    records = ("actions", "losses", "states", "diagnostics")
    kept = [name for name in records if getattr(run, name) is not None]
    kept += [f"measures[{name!r}]" for name in run.measures]
    return "\n".join(lines + [f"Also kept: {', '.join(kept)}"] * bool(kept))


def _mean_of(samples: np.ndarray) -> str:
    error = samples.std(ddof=1) / np.sqrt(len(samples)) if len(samples) > 1 else 0
    if not error > 0:
        return f"{samples.mean():,.6g}"
    margin = special.stdtrit(len(samples) - 1, 0.975) * error
    decimals = np.clip(1 - int(np.floor(np.log10(margin))), 0, 9)
    return f"{samples.mean():,.{decimals}f} ± {margin:,.{decimals}f}"


def _as_named(module: Any, path: Any, values: Any) -> Iterator[tuple[str, Any]]:
    """A discount is kept as its complement, which float32 holds better."""
    name = _dotted(path)
    if name.rpartition(".")[2] == "forgetting":
        for step in path[:-1]:
            module = getattr(module, getattr(step, "name", ""), None)
        if isinstance(getattr(type(module), "discount", None), property):
            yield name.removesuffix("forgetting") + "discount", (1 - values).round(14)
    yield name, values


def _place_on_axis(found: tuple[Any, Any]) -> int:
    """Of settings that move together, the first that was given names their axis."""
    told = [name.rpartition(".")[2].replace("discount", "forgetting") for name in found[1].together]
    return [*told, name := _dotted(found[0][-1:])].index(name)


def _dotted(path: Any) -> str:
    return jax.tree_util.keystr(path, simple=True, separator=".")


def _labels(values: Any) -> np.ndarray:
    """A setting that is itself an array goes by its position in the grid."""
    values = np.asarray(values)
    if values.ndim > 1:
        return np.arange(len(values))
    return values.astype(str).astype(float) if values.dtype == np.float32 else values
