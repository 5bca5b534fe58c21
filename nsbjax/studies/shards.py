"""Job arrays: the record that a finished shard leaves, and planning again as the shards did."""

import dataclasses
import json
import time
from collections.abc import Collection, Iterator
from pathlib import Path
from typing import Any

import jax

from nsbjax.simulation.engines import Engine
from nsbjax.studies.definition.source import BUILT_IN, Identity, Source
from nsbjax.studies.errors import StudyError
from nsbjax.studies.execution.chunks import Shard, remaining
from nsbjax.studies.execution.local import Local
from nsbjax.studies.execution.store import ChunkStore, Computed
from nsbjax.studies.files import write_whole
from nsbjax.studies.planning.machines import Machine
from nsbjax.studies.planning.parts import Part
from nsbjax.studies.planning.plan import StudyPlan
from nsbjax.studies.planning.series import Chunk

_FOLDER = "shards"
_FORMAT = 1
_CHANGED = (
    "the study, its code or its data has changed since the shards ran, or nsbjax or JAX has: "
    f"merge with what they used (their records in {_FOLDER}/ have the study's text), "
    "or run them again"
)


def record_shard(plan: StudyPlan, shard: Shard, folder: Path, study: Identity) -> None:
    _, text, overrides, source = study
    record = {
        "format": _FORMAT,
        "shard": shard,
        "finished": time.time(),
        "plan": plan.digest,
        "file": source and str(source.path.resolve()),
        "built_in": bool(source and source.path.parent == BUILT_IN),
        "text": text,
        "overrides": overrides,
        "machine": dataclasses.asdict(plan.machine),
        "x64": jax.enable_x64.value,
        "engines": plan.engines,
    }
    name = f"{plan.digest[:12]}-{shard.number}-of-{shard.total}.json"
    write_whole(folder / _FOLDER / name, json.dumps(record, indent=1, default=int))


class Recorded:
    """The latest set of shards in some folders. Making one raises if any has not finished.

    As a backend it plans as they did, so that a machine of another kind can merge them.
    """

    def __init__(self, folders: list[Path]) -> None:
        records = [_read(path) for folder in folders for path in (folder / _FOLDER).glob("*.json")]
        if not records:
            raise StudyError(f"no shard has finished in {', '.join(map(str, folders))}")
        self._record = latest = max(records, key=lambda record: record["finished"])
        self.overrides, self.x64 = latest["overrides"], latest["x64"]
        self._total = total = latest["shard"].total
        ours = [r for r in records if r["plan"] == latest["plan"] and r["shard"].total == total]
        missing = set(range(1, total + 1)) - {record["shard"].number for record in ours}
        self._refuse_without(missing, strangers=len(ours) < len(records))

    def source(self) -> Source:
        if not self._record["file"]:
            raise StudyError(
                "these shards' study was made in Python: pass it to merge_shards as study="
            )
        path, text = Path(self._record["file"]), self._record["text"]
        if self._record["built_in"]:
            return Source(BUILT_IN / path.name, text)
        # The file as it is now, or old shards would be reported as an edited study's results.
        return Source.read(path) if path.is_file() else Source(path, text)

    def require_done(self, plan: StudyPlan, store: ChunkStore) -> None:
        if plan.digest != self._record["plan"]:
            raise StudyError(_CHANGED)
        owners = {owner for owner, _ in remaining(plan.first_stage, store, self._total)}
        self._refuse_without(owners, strangers=False)

    def machine(self) -> Machine:
        return Machine(**self._record["machine"])

    def pin(self, part: Part, engine: Engine) -> Engine:
        if part.program.digest not in self._record["engines"]:
            raise StudyError(_CHANGED)
        return self._record["engines"][part.program.digest]

    def compute(self, chunks: list[Chunk]) -> Iterator[tuple[Chunk, Computed]]:
        if differences := Machine.here().differences(self.machine()):
            raise StudyError(
                f"the tuned learners' best points have yet to run, and this machine has "
                f"{differences}: run the shards again in one folder, or merge on one like theirs"
            )
        return Local().compute(chunks)

    def _refuse_without(self, numbers: Collection[int], strangers: bool) -> None:
        listed = ", ".join(str(Shard(number, self._total)) for number in sorted(numbers))
        note = " (shards of another version of the study, or of another count, do not count)"
        if numbers:
            raise StudyError(
                f"missing or unfinished shard{'s' * (len(numbers) > 1)}: {listed}"
                f"{note * strangers}. Run what is missing, and merge again"
            )


def _read(path: Path) -> dict[str, Any]:
    try:
        record = json.loads(path.read_text(encoding="utf-8"))
        if record["format"] > _FORMAT:
            raise StudyError(f"{path} was written by a later nsbjax: upgrade")
        return record | {"shard": Shard(*record["shard"])}
    except (json.JSONDecodeError, UnicodeDecodeError, LookupError, TypeError):
        raise StudyError(f"{path} is damaged: delete it, and run that shard again") from None
