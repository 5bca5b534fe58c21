"""A study's file, and places in it."""

import bisect
import dataclasses
import os
import re
import tomllib
from collections.abc import Mapping
from pathlib import Path
from typing import Any, NamedTuple, Self

from nsbjax.core.errors import suggestion
from nsbjax.studies.errors import StudyError

BUILT_IN = Path(__file__).parents[1] / "builtin"
MAX_FILE_BYTES = 1_000_000

_STATEMENT = re.compile(r"""\s*(\[\[?\s*[A-Za-z"']|[\w"'][^=]*=)""")
_HINTS = {
    "\\": "write a Windows path with / or in single quotes",
    "\N{NO-BREAK SPACE}": "the line has a no-break space; type an ordinary one",
    "“": "the line has curly quotes; type straight ones",
}


def built_in_studies() -> dict[str, Path]:
    return {path.stem: path for path in sorted(BUILT_IN.glob("*.toml"))}


@dataclasses.dataclass(frozen=True)
class Source:
    path: Path
    text: str

    @classmethod
    def read(cls, name_or_path: str | Path) -> Self:
        path, built_in = Path(name_or_path), built_in_studies()
        if not path.is_file():
            if str(name_or_path) not in built_in:
                nearby = [*built_in, *map(str, path.parent.glob("*.toml"))]
                raise StudyError(
                    f"{path} is neither a file nor a built-in study{suggestion(str(path), nearby)}"
                )
            path = built_in[str(name_or_path)]
        if (size := path.stat().st_size) > MAX_FILE_BYTES:
            raise StudyError(f"{path} has {size:,} bytes; a study may have {MAX_FILE_BYTES:,}")
        try:
            return cls(path, path.read_text(encoding="utf-8-sig"))
        except UnicodeDecodeError as error:
            raise StudyError(f"{path} must be saved as UTF-8, as all TOML is: {error}") from None

    def parse(self) -> dict[str, Any]:
        try:
            return tomllib.loads(self.text)
        except tomllib.TOMLDecodeError as error:
            found = re.search(r"at line (\d+)", str(error))
            line = self.text.split("\n")[int(found[1]) - 1].strip()[:200] if found else ""
            hint = next((f" ({text})" for mark, text in _HINTS.items() if mark in line), "")
            raise StudyError(
                f"{self.path} is not valid TOML: {error}{hint}\n    {line}".rstrip()
            ) from None

    def line_of(self, keys: tuple[str | int, ...]) -> int | None:
        """The line of the statement that defines `keys`.

        tomllib keeps no positions, so we look for the shortest beginning of the file that has them.
        """
        lines = self.text.split("\n")
        starts = [i for i, line in enumerate(lines) if _STATEMENT.match(line)] + [len(lines)]

        def defined_before(index: int) -> bool:
            for end in starts[index:]:
                try:
                    node: Any = tomllib.loads("\n".join(lines[:end]))
                except tomllib.TOMLDecodeError:  # The cut fell inside a value of several lines.
                    continue
                try:
                    for key in keys:
                        node = node[key]
                except (LookupError, TypeError):
                    return False
                break
            return True

        index = bisect.bisect_left(range(len(starts)), True, key=defined_before)
        return starts[index - 1] + 1 if 0 < index < len(starts) else None


@dataclasses.dataclass(frozen=True)
class Place:
    """A key in a study. `source` is None for a study made in Python."""

    source: Source | None
    keys: tuple[str | int, ...] = ()

    def __truediv__(self, key: str | int) -> "Place":
        return Place(self.source, (*self.keys, key))

    @property
    def folder(self) -> Path:
        """What relative paths start from."""
        return self.source.path.parent if self.source else Path()

    def error(self, message: str) -> StudyError:
        where = []
        if self.source:
            line = self.source.line_of(self.keys)
            where.append(f"{self.source.path}:{line}" if line else str(self.source.path))
        if self.keys:
            steps = (f"[{key}]" if isinstance(key, int) else f".{key}" for key in self.keys)
            where.append("".join(steps).removeprefix("."))
        return StudyError(": ".join([*where, message]))


class Identity(NamedTuple):
    """What results and shards say about the study that they are from."""

    name: str
    text: str
    overrides: Mapping[str, int]
    source: Source | None

    def origin(self, folder: Path) -> str:
        """What tells this study from others in `folder`, even once it has been edited or moved."""
        if not self.source:
            return f"{self.name} (made in Python)"
        if self.source.path.parent == BUILT_IN:
            return f"{self.name} (built in)"
        file = self.source.path.resolve()
        same_drive = file.drive == folder.resolve().drive
        return Path(os.path.relpath(file, folder.resolve()) if same_drive else file).as_posix()
