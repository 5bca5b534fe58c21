"""The steps of a run: the first stage, tuning's choices, the second stage, and the output."""

import datetime
import importlib
import platform
import time
from collections.abc import Sequence
from importlib import metadata
from pathlib import Path

import jax

from nsbjax.analysis.captions import counted
from nsbjax.simulation.faults import SimulationError
from nsbjax.studies.definition.design import Design, Pair
from nsbjax.studies.definition.source import Identity
from nsbjax.studies.display import Display
from nsbjax.studies.errors import MOST_FAILURES, StudyError, failures_message
from nsbjax.studies.execution.backend import Backend
from nsbjax.studies.execution.chunks import Shard, remaining
from nsbjax.studies.execution.finished import Finished
from nsbjax.studies.execution.local import compiling_ahead
from nsbjax.studies.execution.store import ChunkStore
from nsbjax.studies.execution.verdicts import Verdict, verdict_on
from nsbjax.studies.naming import written_settings
from nsbjax.studies.output import report
from nsbjax.studies.output.folder import Folder
from nsbjax.studies.output.results import FILE_NAME, PAGE
from nsbjax.studies.planning.plan import StudyPlan
from nsbjax.studies.planning.series import Chunk, Series

_SHOWN = ("main", "ratios", "replay", "published", "exponents", "tuning")  # In the terminal.
_WHOLE = Shard(1, 1)


class Runner:
    """Chunks are read from all of `folders`. All that is written goes into the first.

    With `all_here`, this process will compute whatever they lack, so it compiles as it plans.
    """

    def __init__(
        self,
        study: Identity,
        design: Design,
        backend: Backend,
        folders: Sequence[Path],
        overwrite: bool,
        quiet: bool,
        all_here: bool = False,
    ) -> None:
        self._began, self._computed = time.perf_counter(), 0
        self._study, self._backend, self._display = study, backend, Display(quiet)
        self.store = ChunkStore(folders)
        with self._display.busy("Compiling"), compiling_ahead() as begin:

            def on_planned(stage: list[Series]) -> None:
                begin(self._missing(stage, _WHOLE))

            self.plan = StudyPlan(design, backend, on_planned if all_here else None)
            if all_here:  # This takes about as long as the last compilation.
                importlib.import_module("nsbjax.studies.output.contents")
        self.folder = Folder(folders[0], self.plan, study, overwrite)
        self.folder.require_usable()
        slow = [series.label for series in self.plan.first_stage if series.engine == "scan"]
        if slow and design.options.engine == "auto":
            self._display.say(
                f"Some runs use the much slower scan engine, such as {slow[0]}. "
                'To see why, set engine = "fused".'
            )

    def run_shard(self, shard: Shard) -> None:
        """The second stage can be shared out only once every shard's tuning is in the folder."""
        if self.plan.opaque:
            raise StudyError(
                f"{self._on_callbacks()}, so nothing could show that all the shards ran the same "
                "code. Run the study whole, or on a Dask cluster"
            )
        self._compute("Simulating", self.plan.first_stage, shard)
        if not any(remaining(self.plan.first_stage, self.store)):
            self._compute("Best points", _reports(self._verdicts()), shard)
        self._display.say(f"Shard {shard} is done: {self._computed:,} episodes computed.")

    def run_whole(self) -> None:
        """If a learner fails, this raises `SimulationError` once everything is written."""
        if self.plan.opaque:
            self._display.say(
                f"{self._on_callbacks()}, so those results are computed anew in every run, and "
                "cannot be resumed."
            )
        path = self.folder.path
        with self.store.for_one_run():
            self._compute("Simulating", self.plan.first_stage)
            verdicts = self._verdicts()
            self._compute("Best points", _reports(verdicts))
            with self._display.busy("Writing the results and figures"):
                finished = Finished.of(self.plan, self.store, verdicts)
                kept = self.folder.write_results(finished, self._attributes(finished))
                _, tables, omissions = report.draw(path / FILE_NAME, path)
        for table in tables:
            if table.name == "failures":
                self._display.show(table, MOST_FAILURES)
            elif table.name.startswith(_SHOWN):
                self._display.show(table)
        if omissions:
            self._display.say("\n".join(["", *omissions]))
        self._display.say(
            f"\nComputed {self._computed:,} new episodes; {self._seconds():.1f} s in all.\n"
            f"Wrote {FILE_NAME}, {PAGE}, figures/ and tables/ in {path}"
        )
        if kept:
            self._display.say(f"The results that were there are now {kept}.")
        if finished.failures:
            reasons = {_named(pair): reason for pair, reason in finished.failures.items()}
            raise SimulationError(failures_message(reasons, path))

    def _missing(self, stage: list[Series], shard: Shard) -> list[Chunk]:
        dealt = remaining(stage, self.store, shard.total)
        return [chunk for owner, chunk in dealt if owner == shard.number]

    def _compute(self, text: str, stage: list[Series], shard: Shard = _WHOLE) -> None:
        if not (chunks := self._missing(stage, shard)):
            return
        self.folder.require_room(sum(chunk.stored_bytes for chunk in chunks))
        with self._display.progress(text, sum(chunk.operations for chunk in chunks)) as advance:
            for chunk, computed in self._backend.compute(chunks):
                self.store.write(chunk, computed)
                self._computed += chunk.episodes
                advance(chunk.operations)

    def _verdicts(self) -> dict[Pair, Verdict]:
        return {pair: verdict_on(pair, self.plan, self.store) for pair in self.plan.design.pairs}

    def _on_callbacks(self) -> str:
        first, *others = self.plan.opaque
        return (
            f"nsbjax cannot see inside the host callback (such as jax.pure_callback) of "
            f"{_named(first)}" + (f" and {counted(len(others), 'other pair')}" if others else "")
        )

    def _seconds(self) -> float:
        return round(time.perf_counter() - self._began, 2)

    def _attributes(self, finished: Finished) -> dict[str, object]:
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
            **self.plan.design.presentation.attributes(),
            "versions": ", ".join(f"{name} {version}" for name, version in versions.items()),
            "device": machine.device,
            "engine": ", ".join(sorted(set(map(finished.engine, finished.verdicts)))),
            "precision": str(jax.dtypes.canonicalize_dtype(float)),
            "created": datetime.datetime.now(datetime.UTC).isoformat(timespec="seconds"),
            "wall_seconds": self._seconds(),
            "episodes_computed": self._computed,
        }


def _reports(verdicts: dict[Pair, Verdict]) -> list[Series]:
    return [verdict.report for verdict in verdicts.values() if verdict.report]


def _named(pair: Pair) -> str:
    return f"{pair.contender.name} on {pair.scenario.name}"
