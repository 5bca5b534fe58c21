"""The steps of a run: the first stage, tuning's choices, the second stage, and the output."""

import datetime
import platform
import time
from collections.abc import Sequence
from importlib import metadata
from pathlib import Path
from typing import TYPE_CHECKING

import jax

from nsbjax.studies.definition.design import Design, Pair
from nsbjax.studies.display import Display
from nsbjax.studies.execution.backend import Backend
from nsbjax.studies.execution.chunks import Shard, remaining
from nsbjax.studies.execution.plan import Plan, Point
from nsbjax.studies.execution.series import Series
from nsbjax.studies.execution.store import Store
from nsbjax.studies.execution.tracking import tracks_of
from nsbjax.studies.naming import written_settings
from nsbjax.studies.output import report
from nsbjax.studies.output.assembly import Finished
from nsbjax.studies.output.folder import Folder
from nsbjax.studies.output.results import FILE_NAME

if TYPE_CHECKING:
    from nsbjax.studies.study import Study

_WHOLE = Shard(1, 1)


class Runner:
    """Chunks are read from all of `folders`. All that is written goes into the first."""

    def __init__(
        self,
        study: "Study",
        design: Design,
        backend: Backend,
        folders: Sequence[Path],
        display: Display,
        overwrite: bool,
    ) -> None:
        self._began, self._computed = time.perf_counter(), 0
        self._study, self._backend, self._display = study, backend, display
        with display.busy("Compiling"):
            self.plan = Plan(design, backend)
        self.store = Store(folders)
        self.folder = Folder(folders[0], self.plan, study.origin(folders[0]), study.text, overwrite)
        self.folder.require_usable()
        slow = [series.label for series in self.plan.first_stage if series.engine == "scan"]
        if slow and design.options.engine == "auto":
            display.say(
                f"Some runs use the much slower scan engine, such as {slow[0]}. "
                'To see why, set engine = "fused".'
            )

    def run_shard(self, shard: Shard) -> None:
        """The second stage can be shared out only once every shard's tuning is in the folder."""
        self._compute("Simulating", self.plan.first_stage, shard)
        if not any(remaining(self.plan.first_stage, self.store)):
            self._compute("Best points", list(self._choose()[1].values()), shard)
        self._display.say(f"Shard {shard} is done: {self._computed:,} episodes computed.")

    def run_whole(self) -> None:
        self._compute("Simulating", self.plan.first_stage)
        points, reports = self._choose()
        self._compute("Best points", list(reports.values()))
        path = self.folder.path
        with self._display.busy("Writing the results and figures"):
            tracked = reports if self.plan.design.options.track else {}
            found = zip(tracked, tracks_of(list(tracked.values())), strict=True)
            tracks = {pair: track for pair, track in found if track}
            finished = Finished(self.plan, self.store, points, reports, tracks)
            kept = self.folder.write_results(finished, self._attributes(reports))
            tables = report.draw(path / FILE_NAME, path)
        for table in tables:
            if table.name != "differences":
                self._display.show(table)
        self._display.say(
            f"\nComputed {self._computed:,} new episodes; {self._seconds():.1f} s in all.\n"
            f"Wrote {FILE_NAME}, {report.PAGE}, figures/ and tables/ in {path}"
        )
        if kept:
            self._display.say(f"The results that were there are now {kept}.")

    def _compute(self, text: str, stage: list[Series], shard: Shard = _WHOLE) -> None:
        dealt = remaining(stage, self.store, shard.total)
        chunks = [chunk for owner, chunk in dealt if owner == shard.number]
        if not chunks:
            return
        self.folder.require_room(sum(chunk.stored_bytes for chunk in chunks))
        with self._display.progress(text, sum(chunk.operations for chunk in chunks)) as advance:
            for chunk, computed in self._backend.compute(chunks):
                self.store.write(chunk, computed)
                self._computed += chunk.episodes
                advance(chunk.operations)

    def _choose(self) -> tuple[dict[Pair, Point], dict[Pair, Series]]:
        points = {pair: self.plan.best_point(pair, self.store) for pair in self.plan.design.pairs}
        return points, {pair: self.plan.reporting(pair, point) for pair, point in points.items()}

    def _seconds(self) -> float:
        return round(time.perf_counter() - self._began, 2)

    def _attributes(self, reports: dict[Pair, Series]) -> dict[str, object]:
        options, machine = self.plan.design.options, self.plan.machine
        versions = {k: getattr(machine, k) for k in ("nsbjax", "jax", "jaxlib", "llvmlite")}
        versions |= {name: metadata.version(name) for name in ("equinox", "numpy")}
        versions["python"] = platform.python_version()
        return {
            "title": options.title or self._study.name,
            "description": options.description,
            "study": self._study.text,
            "overrides": written_settings(self._study.overrides),
            "confidence": options.confidence,
            "versions": ", ".join(f"{name} {version}" for name, version in versions.items()),
            "device": machine.device,
            "engine": ", ".join(sorted({series.engine for series in reports.values()})),
            "precision": str(jax.dtypes.canonicalize_dtype(float)),
            "created": datetime.datetime.now(datetime.UTC).isoformat(timespec="seconds"),
            "wall_seconds": self._seconds(),
            "episodes_computed": self._computed,
        }
