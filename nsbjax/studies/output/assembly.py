"""Writing results.nc from a study's chunks, without ever holding all of them."""

import functools
import json
from collections.abc import Callable, Iterator, Mapping
from typing import Any, BinaryIO

import h5netcdf
import h5py
import jax
import numpy as np
import xarray as xr

from nsbjax.analysis.figures.looks import change_points_to_mark
from nsbjax.core.describing import described
from nsbjax.core.environment import regret_label
from nsbjax.core.settings import Settings
from nsbjax.environments.paths.base import shares_one_draw
from nsbjax.studies.definition.design import Pair
from nsbjax.studies.definition.grids import settings_at
from nsbjax.studies.definition.scenarios import Scenario
from nsbjax.studies.execution.finished import Finished
from nsbjax.studies.execution.tracking import Track
from nsbjax.studies.files import with_errors_deferred
from nsbjax.studies.output.results import FORMAT_VERSION, failures_name
from nsbjax.studies.planning.plan import Point

_LISTED = 32  # The longest array among the recorded settings.
_OF_LOGS = ("reward", "low", "high", "matched", "effective", "supported", "standard_error")
_PAIR = ("scenario", "learner")


def write_results(run: Finished, file: BinaryIO, attributes: Mapping[str, Any]) -> None:
    """What failed on any seed is NaN on all of them: xarray's means skip NaN, and would otherwise
    be over the seeds that survived.
    """
    labels = _labels(run)
    labels.attrs = {"nsbjax_format": FORMAT_VERSION, **attributes}
    with with_errors_deferred(file) as guarded, h5netcdf.File(guarded, "w") as results:
        labels.dump_to_store(xr.backends.H5NetCDFStore(results))
        _write_curves(run, results, labels["round"].values)
        _write_sweeps(run, results)


def _replayed(run: Finished, name: str, pair: Pair) -> float:
    return float(getattr(run.replays.get(pair), name, np.nan))


def _running_seconds(run: Finished, pair: Pair) -> float:
    return run.store.seconds(run.reports[pair], "running") if pair in run.reports else np.nan


def _write_curves(run: Finished, results: Any, rounds: np.ndarray) -> None:
    design = run.plan.design
    regret = _variable(results, "regret", (*_PAIR, "seed", "round"), (4096, 32))
    final = _variable(results, "final_regret", (*_PAIR, "seed"), (2**16,))
    if design.measures:
        measures = _variable(results, "measures", ("measure", *_PAIR, "seed", "round"), (4096, 32))
    for (i, j), pair in _indexed(run):
        if pair not in run.reports or pair.scenario.is_logs:
            continue
        columns = np.searchsorted(rounds, design.rounds(pair.scenario))
        for positions, (curves,) in run.store.read(run.reports[pair]):
            regret[i, j, positions, : columns[-1] + 1] = _at_columns(curves, columns)
            final[i, j, positions] = curves[:, -1]
        kept = run.store.read(run.reports[pair], "measures") if design.measures else ()
        for positions, (values,) in kept:
            spread = _at_columns(np.moveaxis(values, -1, 0), columns)
            measures[:, i, j, positions, : columns[-1] + 1] = spread


def _write_sweeps(run: Finished, results: Any) -> None:
    for (i, j), pair in _indexed(run):
        name, axes = _sweep_name(j), pair.contender.axes
        if not axes:
            continue
        dimensions = ("scenario", *(f"{name}_{axis.name}" for axis in axes))
        if name not in results.variables:
            _variable(results, name, (*dimensions, "tuning_seed"), (256, 64))
        reasons = np.full([len(axis.values) for axis in axes], "", object)
        for point, reason in run.verdicts[pair].failed_points.items():
            reasons[point] = reason
        failed = reasons != ""
        for tile in run.plan.tiles[pair]:
            for positions, padded in run.store.read(tile.series):
                regret = tile.unpadded(padded)
                regret[failed[tile.region]] = np.nan
                results.variables[name][(i, *tile.region, positions)] = regret
        if failed.any():
            if failures_name(j) not in results.variables:
                results.create_variable(failures_name(j), dimensions, h5py.string_dtype())
            results.variables[failures_name(j)][i] = reasons


def _indexed(run: Finished) -> Iterator[tuple[tuple[int, int], Pair]]:
    design = run.plan.design
    rows = {scenario: i for i, scenario in enumerate(design.scenarios)}
    for pair in design.pairs:
        yield (rows[pair.scenario], design.contenders.index(pair.contender)), pair


def _labels(run: Finished) -> xr.Dataset:
    """All but the large arrays."""
    design, tuned = run.plan.design, run.plan.tiles
    scenarios, contenders = design.scenarios, design.contenders
    coordinates: dict[str, Any] = {
        "scenario": [scenario.name for scenario in scenarios],
        "learner": [contender.name for contender in contenders],
        "seed": np.arange(design.options.seeds),
        "round": np.unique(np.concatenate([design.rounds(s) for s in scenarios])).astype(int),
    }
    if design.measures:
        coordinates["measure"] = sorted(design.measures)
    if tuned:
        coordinates["tuning_seed"] = design.options.tuning.start + np.arange(
            design.options.tuning_seeds
        )
    for j, contender in enumerate(contenders):
        coordinates |= {f"{_sweep_name(j)}_{a.name}": a.labels for a in contender.axes}

    def by_scenario(value: Callable[[Scenario], Any]) -> tuple[str, list[Any]]:
        return "scenario", [value(scenario) for scenario in scenarios]

    def by_pair(value: Callable[[Pair], Any], otherwise: Any = "") -> tuple[Any, Any]:
        table = [[otherwise] * len(contenders) for _ in scenarios]
        for (i, j), pair in _indexed(run):
            table[i][j] = value(pair)
        return _PAIR, table

    def at_best(value: Callable[[Pair, Point], Any]) -> tuple[Any, Any]:
        points = {pair: verdict.point for pair, verdict in run.verdicts.items()}
        return by_pair(lambda p: "" if (at := points[p]) is None else _json(value(p, at)))

    variables = {
        "horizon": by_scenario(lambda s: s.env.horizon),
        "regret_label": by_scenario(lambda s: regret_label(s.env)),
        "one_draw": by_scenario(lambda s: int(shares_one_draw(s.env))),
        "change_points": by_scenario(lambda s: _json(change_points_to_mark(s.env))),
        "scenario_settings": by_scenario(lambda s: _json(described(s.env, _abridged))),
        "family": by_scenario(lambda s: s.family),
        "family_point": by_scenario(lambda s: _json(s.settings)),
        "scale_name": by_scenario(lambda s: s.scaling.against if s.scaling else ""),
        "scale": by_scenario(lambda s: s.scale),
        "sweep": (
            "learner",
            [_sweep_name(j) if c.axes else "" for j, c in enumerate(contenders)],
        ),
        "settings": at_best(lambda p, at: described(p.contender.single(p.scenario, at), _abridged)),
        "chosen": at_best(lambda p, at: settings_at(p.contender.axes, at)),
        "theory": by_pair(
            lambda p: design.theory[p.scenario].get(p.contender.name, np.nan), np.nan
        ),
        "engine": by_pair(run.engine),
        "seconds": by_pair(lambda p: sum(map(run.store.seconds, run.series(p))), np.nan),
        "running_seconds": by_pair(functools.partial(_running_seconds, run), np.nan),
        "identity": by_pair(run.identities.get),
        "failure": by_pair(lambda p: run.failures.get(p, "")),
    }
    if any(scenario.is_logs for scenario in scenarios):
        variables["rows"] = by_scenario(lambda s: s.length if s.is_logs else 0)
        for name in _OF_LOGS:
            variables[name] = by_pair(functools.partial(_replayed, run, name), np.nan)
    if design.options.track:
        reasons = {pair: why for pair, why in run.tracks.items() if isinstance(why, str)}
        variables["untracked"] = by_pair(lambda p: reasons.get(p, ""))
    return xr.Dataset(variables | _track_variables(run), coordinates)


def _track_variables(run: Finished) -> dict[str, Any]:
    tracks = {pair: track for pair, track in run.tracks.items() if isinstance(track, Track)}
    if not tracks:
        return {}
    design = run.plan.design
    shape = np.max([track.truth.shape for track in tracks.values()], axis=0)
    estimate = np.full((len(design.scenarios), len(design.contenders), *shape), np.nan, "f4")
    truth, rounds = estimate[:, 0].copy(), np.zeros((len(design.scenarios), shape[0]), int)
    for (i, j), pair in _indexed(run):
        if track := tracks.get(pair):
            samples, components = track.truth.shape
            estimate[i, j, :samples, :components] = track.estimate
            truth[i, :samples, :components], rounds[i, :samples] = track.truth, track.rounds
    return {
        "estimate": ((*_PAIR, "sample", "component"), estimate),
        "truth": (("scenario", "sample", "component"), truth),
        "sample_round": (("scenario", "sample"), rounds),
    }


def _at_columns(values: np.ndarray, columns: np.ndarray) -> np.ndarray:
    """With NaN at the rounds that are checkpoints only of another horizon."""
    spread = np.full((*values.shape[:-1], columns[-1] + 1), np.nan, values.dtype)
    spread[..., columns] = values
    return spread


def _sweep_name(learner: int) -> str:
    return f"sweep_{learner}"


def _variable(results: Any, name: str, dimensions: tuple[str, ...], block: tuple[int, ...]) -> Any:
    """Stored in blocks of the last dimensions, so that what is never written takes no room."""
    sizes = [results.dimensions[dimension].size for dimension in dimensions]
    wanted = (1,) * (len(sizes) - len(block)) + block
    blocks = tuple(-(-size // -(-size // most)) for size, most in zip(sizes, wanted, strict=True))
    dtype = jax.dtypes.canonicalize_dtype(float)
    return results.create_variable(name, dimensions, dtype, fillvalue=np.nan, chunks=blocks)


def _abridged(value: Any, parts: Any) -> Any:
    """Settings as a reader wants them, without long arrays."""
    if isinstance(value, Settings):
        return {"use": type(value).__name__} | parts
    if isinstance(value, dict):
        return {str(key): part for key, part in parts.items()}
    if isinstance(value, list | tuple):
        return parts if len(parts) <= _LISTED else f"{len(parts)} items"
    if isinstance(value, np.ndarray | np.generic | jax.Array):
        listable = value.size <= _LISTED and isinstance(value.dtype, np.dtype)
        return value.tolist() if listable else f"array of shape {value.shape}"
    return value


def _json(value: Any) -> str:
    return json.dumps(value, default=lambda other: getattr(other, "__name__", type(other).__name__))
