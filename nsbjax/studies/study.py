"""The front door to studies."""

import pprint
import re
from collections.abc import Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any, Self

from nsbjax.studies.cycle_collection import collecting_seldom
from nsbjax.studies.definition.source import Identity, Place, Source
from nsbjax.studies.output.results import load

if TYPE_CHECKING:
    import xarray as xr

    from nsbjax.studies.definition.design import Design

_RESULTS = Path("results")


class Study:
    """Scenarios, learners and how to compare them: the keys of a study file, as keywords.

    An entry of `scenarios` or `learners` is a dict like the file's table, or just its `use`. Here
    `use` may also be a class, a function or a ready-made module. docs/studies.md lists the keys.

    >>> import nsbjax as nsb
    >>> study = nsb.Study(
    ...     name="epochs",
    ...     horizon=2000,
    ...     scenarios=["abrupt", "gradual"],
    ...     learners=["WindowUCB", {"use": nsb.RestartUCB, "grid": {"epoch": [30, 100, 300]}}],
    ... )
    >>> study.default_folder.as_posix()
    'results/epochs'
    """

    def __init__(self, *, name: str = "study", **keys: Any) -> None:
        self.name, self.keys = name, keys
        self.source: Source | None = None
        self.overrides: dict[str, int] = {}

    @classmethod
    def read(cls, name_or_path: str | Path) -> Self:
        """From a TOML file, or by the name of a built-in study."""
        return cls.of(Source.read(name_or_path))

    @classmethod
    def of(cls, source: Source) -> Self:
        keys = source.parse()
        study = cls(name=str(keys.get("name", source.path.stem)))
        study.keys, study.source = keys, source
        return study

    def resized(self, *, seeds: int | None = None, horizon: int | None = None) -> Self:
        """A copy with another number of seeds, or another horizon for all its scenarios."""
        copy = type(self)(name=self.name)
        given = {k: v for k, v in (("seeds", seeds), ("horizon", horizon)) if v is not None}
        copy.keys, copy.source, copy.overrides = self.keys, self.source, self.overrides | given
        return copy

    @collecting_seldom()
    def run(
        self,
        out: str | Path | None = None,
        *,
        client: Any = None,
        overwrite: bool = False,
        quiet: bool = False,
        lazy: bool = False,
    ) -> "xr.Dataset":
        """Compute what `out` lacks, write the results and the report there, and return the results.

        Args:
            out: the output folder; by default, `default_folder`.
            client: a Dask client, or a scheduler's address, on which to compute.
            overwrite: go ahead even if `out` holds another study's results.
            quiet: print nothing.
            lazy: as in `load`. Results larger than `memory_gb` are always opened so.

        Raises:
            StudyError: the study has a mistake or is too large, or `out` is another study's.
            SimulationError: a learner failed on a reporting seed, or at every point of its grid.
                It is raised once everything is written, so `load(out)` has the other results.
        """
        from nsbjax.studies.execution.backend import backend_for
        from nsbjax.studies.runner import Runner

        folder, design = Path(out or self.default_folder), self.design()
        with backend_for(client, design.user_files) as backend:
            here = client is None
            Runner(self._identity, design, backend, [folder], overwrite, quiet, here).run_whole()
        results = load(folder, lazy=True)
        if lazy or results.nbytes > design.options.memory_gb * 1e9:
            return results
        with results:
            return results.load()

    @collecting_seldom()
    def run_shard(
        self,
        shard: str,
        out: str | Path | None = None,
        *,
        overwrite: bool = False,
        quiet: bool = False,
    ) -> None:
        """Compute part "i/n" of the study. `merge_shards` then makes the results."""
        from nsbjax.studies.execution.chunks import Shard
        from nsbjax.studies.execution.local import Local
        from nsbjax.studies.runner import Runner
        from nsbjax.studies.shards import record_shard

        part, folder = Shard.parse(shard), Path(out or self.default_folder)
        runner = Runner(self._identity, self.design(), Local(), [folder], overwrite, quiet)
        runner.run_shard(part)
        record_shard(runner.plan, part, folder, self._identity)

    def design(self) -> "Design":
        """The study with all its modules built afresh from its files. Raises `StudyError`."""
        from nsbjax.studies.definition.design import Design

        return Design.of(self.keys, Place(self.source), self.overrides)

    @property
    def default_folder(self) -> Path:
        """Another horizon shares no chunks with the study as written, so it gets its own."""
        name = re.sub(r"[^\w.-]+", "-", self.name).strip(".") or "study"
        horizon = self.overrides.get("horizon")
        return _RESULTS / (name if horizon is None else f"{name}-T{horizon}")

    @property
    def text(self) -> str:
        return self.source.text if self.source else pprint.pformat(self.keys, sort_dicts=False)

    @property
    def _identity(self) -> Identity:
        return Identity(self.name, self.text, self.overrides, self.source)


@collecting_seldom()
def merge_shards(
    folders: str | Path | Sequence[str | Path],
    out: str | Path | None = None,
    *,
    study: Study | None = None,
    overwrite: bool = False,
    quiet: bool = False,
) -> None:
    """Make the results and the report from shards, or raise `StudyError` naming the missing ones.

    Like `Study.run`, it raises `SimulationError` after writing them if a learner has failed.

    Args:
        folders: where the shards wrote: one folder, or several.
        out: the output folder; by default, the first of those.
        study: needed only if it was made in Python, or if its files have moved.
    """
    import jax

    from nsbjax.studies.runner import Runner
    from nsbjax.studies.shards import Recorded

    listed = [Path(folders)] if isinstance(folders, str | Path) else list(map(Path, folders))
    shards = Recorded(listed)
    study = (study or Study.of(shards.source())).resized(**shards.overrides)
    with jax.enable_x64(shards.x64):
        listed = [Path(out or listed[0]), *listed]
        runner = Runner(study._identity, study.design(), shards, listed, overwrite, quiet)
        shards.require_done(runner.plan, runner.store)
        runner.run_whole()
