"""The output folder: whose it is, and keeping what it held."""

import shutil
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from nsbjax.core.files import PARTIAL, whole_file
from nsbjax.studies.definition.design import Pair
from nsbjax.studies.definition.source import Identity
from nsbjax.studies.errors import StudyError
from nsbjax.studies.execution.finished import Finished
from nsbjax.studies.files import move_to_earlier
from nsbjax.studies.output.report import foreign_files
from nsbjax.studies.output.results import FILE_NAME, load
from nsbjax.studies.planning.plan import StudyPlan


class Folder:
    def __init__(self, path: Path, plan: StudyPlan, study: Identity, overwrite: bool) -> None:
        self.path, self._plan = path, plan
        self._origin, self._text, self._overwrite = study.origin(path), study.text, overwrite

    def require_usable(self) -> None:
        """Before any work: the folder holds nothing of anyone else's, and the disk has room."""
        self._holds_other_results({p: self._plan.identity(p) for p in self._plan.design.pairs})
        if (foreign := foreign_files(self.path)) and not self._overwrite:
            raise self._refusal(f"{', '.join(foreign)}, which nsbjax did not write")
        self.path.mkdir(parents=True, exist_ok=True)
        for abandoned in self.path.glob(f".{FILE_NAME}.*{PARTIAL}"):
            abandoned.unlink(missing_ok=True)

    def require_room(self, new_bytes: int) -> None:
        needed, free = new_bytes + self._plan.design.stored_bytes, shutil.disk_usage(self.path).free
        if needed > free:
            raise StudyError(
                f"the study needs about {needed / 1e6:,.1f} MB more in {self.path}, "
                f"and its disk has {free / 1e6:,.1f} MB free"
            )

    def write_results(self, finished: Finished, attributes: Mapping[str, Any]) -> Path | None:
        """Results that the new ones do not contain are first moved aside: this returns where."""
        from nsbjax.studies.output import assembly

        current, kept = self.path / FILE_NAME, None
        with whole_file(current) as file:
            assembly.write_results(finished, file, {**attributes, "origin": self._origin})
            if self._holds_other_results(finished.identities):
                kept = move_to_earlier(current)
        return kept

    def _holds_other_results(self, identities: Mapping[Pair, str]) -> bool:
        """Raises if they are another study's, unless asked to replace those."""
        if not (self.path / FILE_NAME).exists():
            return False
        try:
            with load(self.path, lazy=True) as old:
                if self._contains(old, identities):
                    return False
                if self._origin == old.attrs["origin"] or self._text == old.attrs["study"]:
                    return True
                owner = f"the results of another study, {old.attrs['origin']}"
        except StudyError:
            owner = f"a {FILE_NAME} that this nsbjax cannot read"
        if not self._overwrite:
            raise self._refusal(owner)
        return True

    def _contains(self, old: Any, identities: Mapping[Pair, str]) -> bool:
        design = self._plan.design
        ours = {(p.scenario.name, p.contender.name, held) for p, held in identities.items()}
        theirs = {(*pair, held) for pair, held in old.identity.to_series().items() if held}
        tracked = design.options.track or "estimate" not in old
        return theirs <= ours and old.sizes["seed"] <= design.options.seeds and tracked

    def _refusal(self, what: str) -> StudyError:
        return StudyError(f"{self.path} holds {what}; choose another --out, or pass --overwrite")
