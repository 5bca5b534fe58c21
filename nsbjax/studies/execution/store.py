"""Finished chunks, as DIR/chunks/KEY/FIRST-STOP.npz. None is ever changed.

Those that no other run could use go under DIR/chunks/one-run/, and only they are ever deleted.
"""

import collections
import contextlib
import re
import shutil
import zipfile
from collections.abc import Generator, Iterator, Sequence
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from nsbjax.core.files import whole_file
from nsbjax.simulation.faults import Health
from nsbjax.studies.errors import StudyError
from nsbjax.studies.planning.series import Chunk, Series

_FOLDER = "chunks"
_ONE_RUN = "one-run"


class Computed(NamedTuple):
    """A chunk's arrays, by name.

    All have `regret` [points, seeds, checkpoints], with only the last checkpoint for tuning and
    none on logs, and the seconds spent `running`. They may have `measures`, with a further axis in
    their order of name; `track`, if they hold seed 0; the fields of `Health`, if a run failed; and
    on logs whatever the walk through them keeps.
    """

    arrays: dict[str, Any]
    seconds: float


class ChunkStore:
    """Reads from all the folders, and writes to the first."""

    def __init__(self, folders: Sequence[Path]) -> None:
        self._roots = [folder / _FOLDER for folder in folders]
        self._whole: set[Path] = set()

    @contextlib.contextmanager
    def for_one_run(self) -> Iterator[None]:
        """Deletes the chunks that no later run could use: this run's, and those of a killed one."""
        folder = self._roots[0] / _ONE_RUN
        shutil.rmtree(folder, ignore_errors=True)
        try:
            yield
        finally:
            shutil.rmtree(folder, ignore_errors=True)

    def write(self, chunk: Chunk, computed: Computed) -> None:
        name = f"{chunk.seeds.start}-{chunk.seeds.stop}.npz"
        path = self._roots[0] / _folder_of(chunk.series) / name
        with whole_file(path) as file:
            np.savez(file, seconds=computed.seconds, **computed.arrays)
        self._whole.add(path)

    def gaps(self, series: Series) -> list[range]:
        return [seeds for seeds, path, _ in self._cover(series) if path is None]

    def read(self, series: Series, what: str = "regret") -> Iterator[tuple[slice, np.ndarray]]:
        """Positions among the series' seeds, and their regret or measures, a chunk at a time."""
        for seeds, arrays, held in self._opened(series):
            yield _within(seeds, series.seeds), arrays[what][:, _within(seeds, held)]

    def first(self, series: Series, what: str) -> np.ndarray | None:
        """From the chunk that has the series' first seed, if that holds it."""
        with contextlib.closing(self._opened(series)) as opened:
            return next(opened)[1].get(what)

    def whole(self, series: Series, what: str) -> np.ndarray:
        """For all the seeds of a series of one point."""
        return np.concatenate([array[0] for _, array in self.read(series, what)])

    def health(self, series: Series) -> Health | None:
        """Of all its points and seeds, or None if no chunk holds a failure."""
        shape = series.points, len(series.seeds)
        whole: Any = collections.defaultdict(lambda: np.zeros(shape, np.int32))
        for seeds, arrays, held in self._opened(series):
            for name in arrays.keys() & Health._fields:
                whole[name][:, _within(seeds, series.seeds)] = arrays[name][:, _within(seeds, held)]
        return Health(**whole) if whole else None

    def seconds(self, series: Series, what: str = "seconds") -> float:
        """How long the series took to compute, or for "running", how long once it was compiled."""
        return sum(
            float(arrays.get(what, np.nan)) * len(seeds) / len(held)
            for seeds, arrays, held in self._opened(series)
        )

    def _opened(self, series: Series) -> Generator[tuple[range, Any, range]]:
        """As `_cover`, with each file's arrays."""
        for seeds, path, held in self._cover(series):
            if path is None:
                raise StudyError(f"a chunk of {series.label} has vanished; run the study again")
            with np.load(path) as arrays:
                yield seeds, arrays, held

    def _is_whole(self, path: Path) -> bool:
        """A chunk that a copy has cut short, or a disk has damaged, counts as absent."""
        damage = contextlib.suppress(zipfile.BadZipFile, EOFError, FileNotFoundError)
        if path not in self._whole:
            with damage, zipfile.ZipFile(path) as archive:
                if archive.testzip() is None:
                    self._whole.add(path)
        return path in self._whole

    def _cover(self, series: Series) -> Iterator[tuple[range, Path | None, range]]:
        """The series' seeds in order, each run of them with the file that has it and its seeds."""
        stored = sorted(
            (int(name[1]), int(name[2]), path)
            for root in self._roots
            for path in (root / _folder_of(series)).glob("*.npz")
            if (name := re.fullmatch(r"(\d+)-(\d+)", path.stem))
        )
        reached, end = series.seeds.start, series.seeds.stop
        for start, stop, path in stored:
            if start < end and reached < min(stop, end) and self._is_whole(path):
                if reached < start:
                    yield range(reached, start), None, range(0)
                yield range(max(reached, start), min(stop, end)), path, range(start, stop)
                reached = min(stop, end)
        if reached < end:
            yield range(reached, end), None, range(0)


def _folder_of(series: Series) -> Path:
    return Path(_ONE_RUN if series.part.program.opaque else "", series.key)


def _within(part: range, whole: range) -> slice:
    return slice(part.start - whole.start, part.stop - whole.start)
