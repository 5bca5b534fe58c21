"""Writing results.nc from a study's chunks, without ever holding all of them."""

import dataclasses
import json
from collections.abc import Callable, Iterator, Mapping
from typing import Any, BinaryIO

import h5netcdf
import jax
import numpy as np
import xarray as xr

from nsbjax.core.settings import Settings, public_fields
from nsbjax.studies.definition.design import Pair
from nsbjax.studies.definition.grids import settings_at
from nsbjax.studies.definition.scenarios import Scenario
from nsbjax.studies.execution.plan import Plan, Point
from nsbjax.studies.execution.series import Series
from nsbjax.studies.execution.store import Store
from nsbjax.studies.execution.tracking import Track
from nsbjax.studies.files import with_errors_deferred
from nsbjax.studies.output.results import FORMAT_VERSION

_LISTED = 32  # The longest array among the recorded settings.
_PAIR = ("scenario", "learner")


@dataclasses.dataclass(frozen=True)
class Finished:
    """A plan whose chunks are all in the store."""

    plan: Plan
    store: Store
    points: dict[Pair, Point]
    reports: dict[Pair, Series]
    tracks: dict[Pair, Track]

    def write(self, file: BinaryIO, attributes: Mapping[str, Any]) -> None:
        labels = self._labels()
        labels.attrs = {"nsbjax_format": FORMAT_VERSION, **attributes}
        with with_errors_deferred(file) as guarded, h5netcdf.File(guarded, "w") as results:
            labels.dump_to_store(xr.backends.H5NetCDFStore(results))
            self._write_regret(results, labels["round"].values)
            self._write_sweeps(results)

    def _write_regret(self, results: Any, rounds: np.ndarray) -> None:
        design = self.plan.design
        regret = _variable(results, "regret", (*_PAIR, "seed", "round"), (4096, 32))
        final = _variable(results, "final_regret", (*_PAIR, "seed"), (2**16,))
        for (i, j), pair in self._indexed():
            columns = np.searchsorted(rounds, design.rounds(pair.scenario))
            for positions, (curves,) in self.store.read(self.reports[pair]):
                spread = np.full((len(curves), columns[-1] + 1), np.nan, curves.dtype)
                spread[:, columns] = curves
                regret[i, j, positions, : columns[-1] + 1] = spread
                final[i, j, positions] = curves[:, -1]

    def _write_sweeps(self, results: Any) -> None:
        for (i, j), pair in self._indexed():
            name = _sweep_name(j)
            if pair.contender.axes and name not in results.variables:
                axes = [f"{name}_{axis.name}" for axis in pair.contender.axes]
                _variable(results, name, ("scenario", *axes, "tuning_seed"), (256, 64))
            for tile in self.plan.tiles.get(pair, []):
                for positions, regret in tile.read(self.store):
                    results.variables[name][(i, *tile.region, positions)] = regret

    def _indexed(self) -> Iterator[tuple[tuple[int, int], Pair]]:
        design = self.plan.design
        rows = {scenario: i for i, scenario in enumerate(design.scenarios)}
        for pair in design.pairs:
            yield (rows[pair.scenario], design.contenders.index(pair.contender)), pair

    def _labels(self) -> xr.Dataset:
        """All but the large arrays."""
        design, tuned = self.plan.design, self.plan.tiles
        scenarios, contenders = design.scenarios, design.contenders
        coordinates: dict[str, Any] = {
            "scenario": [scenario.name for scenario in scenarios],
            "learner": [contender.name for contender in contenders],
            "seed": np.arange(design.options.seeds),
            "round": np.unique(np.concatenate([design.rounds(s) for s in scenarios])).astype(int),
        }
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
            for (i, j), pair in self._indexed():
                table[i][j] = value(pair)
            return _PAIR, table

        def seconds(pair: Pair) -> float:
            series = [self.reports[pair], *(tile.series for tile in tuned.get(pair, []))]
            return sum(map(self.store.seconds, series))

        variables = {
            "horizon": by_scenario(lambda s: s.env.horizon),
            "regret_label": by_scenario(lambda s: getattr(s.env, "regret_label", None) or "regret"),
            "scenario_settings": by_scenario(lambda s: _json(_described(s.env))),
            "family": by_scenario(lambda s: s.family),
            "family_point": by_scenario(lambda s: _json(s.settings)),
            "scale_name": by_scenario(lambda s: s.scaling.against if s.scaling else ""),
            "scale": by_scenario(lambda s: s.scale),
            "sweep": (
                "learner",
                [_sweep_name(j) if c.axes else "" for j, c in enumerate(contenders)],
            ),
            "settings": by_pair(
                lambda p: _json(_described(p.contender.single(p.scenario, self.points[p])))
            ),
            "chosen": by_pair(lambda p: _json(settings_at(p.contender.axes, self.points[p]))),
            "theory": by_pair(
                lambda p: design.theory[p.scenario].get(p.contender.name, np.nan), np.nan
            ),
            "engine": by_pair(lambda p: self.reports[p].engine),
            "seconds": by_pair(seconds, np.nan),
            "identity": by_pair(self.plan.identity),
        }
        return xr.Dataset(variables | self._track_variables(), coordinates)

    def _track_variables(self) -> dict[str, Any]:
        if not self.tracks:
            return {}
        design = self.plan.design
        shape = np.max([track.truth.shape for track in self.tracks.values()], axis=0)
        estimate = np.full((len(design.scenarios), len(design.contenders), *shape), np.nan, "f4")
        truth, rounds = estimate[:, 0].copy(), np.zeros((len(design.scenarios), shape[0]), int)
        for (i, j), pair in self._indexed():
            if track := self.tracks.get(pair):
                samples, components = track.truth.shape
                estimate[i, j, :samples, :components] = track.estimate
                truth[i, :samples, :components], rounds[i, :samples] = track.truth, track.rounds
        return {
            "estimate": ((*_PAIR, "sample", "component"), estimate),
            "truth": (("scenario", "sample", "component"), truth),
            "sample_round": (("scenario", "sample"), rounds),
        }


def _sweep_name(learner: int) -> str:
    return f"sweep_{learner}"


def _variable(results: Any, name: str, dimensions: tuple[str, ...], block: tuple[int, ...]) -> Any:
    """Stored in blocks of the last dimensions, so that what is never written takes no room."""
    sizes = [results.dimensions[dimension].size for dimension in dimensions]
    wanted = (1,) * (len(sizes) - len(block)) + block
    blocks = tuple(-(-size // -(-size // most)) for size, most in zip(sizes, wanted, strict=True))
    dtype = jax.dtypes.canonicalize_dtype(float)
    return results.create_variable(name, dimensions, dtype, fillvalue=np.nan, chunks=blocks)


def _described(value: Any) -> Any:
    if isinstance(value, Settings):
        fields = {f.name: _described(getattr(value, f.name)) for f in public_fields(value)}
        return {"use": type(value).__name__} | fields
    if isinstance(value, dict):
        return {str(key): _described(item) for key, item in value.items()}
    if isinstance(value, np.ndarray | np.generic | jax.Array | list | tuple):
        if isinstance(value, list | tuple):
            return [_described(item) for item in value[:_LISTED]]
        listable = value.size <= _LISTED and isinstance(value.dtype, np.dtype)
        return value.tolist() if listable else f"array of shape {value.shape}"
    return value


def _json(value: Any) -> str:
    return json.dumps(value, default=lambda other: getattr(other, "__name__", type(other).__name__))
