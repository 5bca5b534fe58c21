"""The wanted columns of a table, as numbers, labels and times."""

import contextlib
import gzip
import os
import tempfile
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any, TypedDict, Unpack

import numpy as np

from nsbjax.core.ranges import require, whole_numbers
from nsbjax.data.tables import sources, spellings

_NUMERIC = ("int", "float", "double", "decimal", "boolean")
_NUMBER = "number"


class Spelling(TypedDict, total=False):
    """How a table is written. Each is needed only where an error asks for it."""

    decimal: str
    """The decimal mark: "." or ","."""
    time_format: str
    """In `strptime`'s codes, such as "%d/%m/%Y"; or "number"."""
    separator: str
    encoding: str
    header: int
    """A text file's row of names, counted from 1. With 0, the columns are named "1", "2", …"""
    exact_labels: bool
    """Labels mean what they say, even if two look alike or one looks like a missing value."""


@contextlib.contextmanager
def open_table(
    source: Any, names: Sequence[str], **spelling: Unpack[Spelling]
) -> Iterator["DataTable"]:
    """The columns `names` of a file or a data frame. A ValueError inside gains the file's name."""
    import duckdb

    _check_arguments(names, spelling)
    path = Path(source).expanduser() if isinstance(source, str | os.PathLike) else None
    with tempfile.TemporaryDirectory() as scratch:
        config: dict[str, Any] = {
            "autoinstall_known_extensions": False,  # It must never reach for the network.
            "memory_limit": "1GB",  # Beyond that, it spills to disk.
            "temp_directory": os.path.join(scratch, "spill"),
            "pandas_analyze_sample": 2**62,  # Or a column's type would be that of its first cells.
        }
        try:
            with duckdb.connect(config=config) as db:
                # The progress bar is left alone: in Jupyter, even turning it off needs ipywidgets.
                db.execute("SET TimeZone = 'UTC'")
                separator = None
                if path is None:
                    sources.load_frame(db, source, names)
                elif path.suffix.lower() in (".parquet", ".pq"):
                    sources.load_parquet(db, path, names)
                else:
                    given = (
                        spelling.get("encoding"),
                        spelling.get("separator"),
                        spelling.get("header"),
                    )
                    separator = sources.load_text(db, path, names, Path(scratch), *given)
                yield DataTable(db, names, spelling, separator)
        except (LookupError, ValueError, EOFError, gzip.BadGzipFile, duckdb.Error) as error:
            # DuckDB goes on to suggest options of its own, which are not ours.
            cause = str(error).partition("\nPossible")[0].strip()
            raise ValueError(f"{path or 'the data frame'}: {cause}") from None


def _check_arguments(names: Sequence[str], spelling: Spelling) -> None:
    if not names:
        raise ValueError("name at least one column to read")
    for name in names:
        if isinstance(name, list | tuple):
            raise TypeError(
                f"one column's name is needed here; got {name!r}. Join those columns into one "
                "first: for the parts of a date, pandas.to_datetime does that"
            )
        if not isinstance(name, str):
            raise TypeError(f"a column must be given by its name; got {name!r}")
    if unknown := spelling.keys() - Spelling.__optional_keys__:
        raise TypeError(
            f"unexpected argument {min(unknown)!r}; a table's options are "
            f"{', '.join(Spelling.__annotations__)}"
        )
    if spelling.get("decimal") not in (None, ".", ","):
        raise ValueError(f"decimal must be '.' or ','; got {spelling['decimal']!r}")
    if (header := spelling.get("header")) is not None:
        require("header (the row of names, or 0 if there is none)", header, whole_numbers(0))
        if not isinstance(header, int | np.integer):
            raise TypeError(f"header must be a row's number; got {header!r}")


class DataTable:
    """Every array that it returns has an entry for each row, in the table's own order."""

    def __init__(
        self, db: Any, names: Sequence[str], spelling: Spelling, separator: str | None
    ) -> None:
        self._db, self._time_format = db, spelling.get("time_format")
        self._exact_labels = spelling.get("exact_labels", False)
        self._cells = {name: f"c{i}" for i, name in enumerate(names)}
        cells = db.table("cells")
        self._types = {c: t.id for c, t in zip(cells.columns, cells.types, strict=True)}
        self._row_numbers = self._fetch("n")
        if not len(self):
            raise ValueError("there are no rows below the header")

        # Each decimal mark that is still possible, with its thousands mark.
        self._marks = {".": ",", ",": "."}
        if decimal := spelling.get("decimal"):
            self._marks = {decimal: self._marks[decimal]}
        elif separator == ",":
            self._marks[","] = ""  # Between commas, 1.234 is what every program means by it.

    def __len__(self) -> int:
        return len(self._row_numbers)

    def row(self, index: Any) -> str:
        """The row's number and first cells, for a message."""
        number, shown = self._row_numbers[index], list(self._cells)[:3]
        cells = (f"{name} {self._text(name, index)!r}" for name in shown)
        return f"row {number} ({', '.join(cells)})"

    def refuse(self, name: str, bad: np.ndarray, expected: str) -> None:
        """Raise ValueError if any row of the column is `bad`."""
        if bad.any():
            index, others = int(np.argmax(bad)), np.count_nonzero(bad) - 1
            text = self._text(name, index)
            raise ValueError(
                f"{self.row(index)}: {name} is {repr(text) if text else 'missing'}"
                + (f" (and {others:,} more rows are wrong too)" if others else "")
                + f", but must be {expected}"
            )

    def numbers(self, names: Sequence[str]) -> list[np.ndarray]:
        """Finite float64 columns. One decimal mark must serve them all, and leave no doubt."""
        readings: dict[str, list[np.ndarray]] = {mark: [] for mark in self._marks}
        for name in names:
            columns = self._as_numbers(name, list(readings))
            faults = {mark: ~np.isfinite(column) for mark, column in columns.items()}
            best = min(faults, key=lambda mark: np.count_nonzero(faults[mark]))
            self.refuse(name, faults[best], f"a finite number, such as 1234{best}5")
            readings = {m: [*readings[m], columns[m]] for m in readings if not faults[m].any()}
        first, *others = readings.values()
        for name, one, other in zip(names, first, *others, strict=True) if others else ():
            if (one != other).any():
                index = int(np.argmax(one != other))
                raise ValueError(
                    f"{self.row(index)}: {name} is {self._text(name, index)!r}, which is "
                    f"ambiguous. Pass decimal='.' if it means {one[index]:.15g}, or decimal=',' if "
                    f"it means {other[index]:.15g}"
                )
        return first

    def labels(self, name: str) -> tuple[np.ndarray, list[str]]:
        """Each row's index among the column's distinct labels, and those, in sorted order."""
        label = f"nullif(nfc_normalize({self._cells[name]}::VARCHAR), '')"
        indices = self._ranks(label, "{number: try_cast(value AS DOUBLE), text: value}")
        self.refuse(name, indices < 0, "a name or a number")
        listed = self._db.execute("SELECT value FROM ranked ORDER BY rank").fetchnumpy()
        labels = list(listed["value"])
        if not self._exact_labels:
            self._require_unmistakable(name, indices, labels)
        return indices, labels

    def rounds(self, name: str) -> np.ndarray:
        """Each row's index among the column's distinct times, in order of time."""
        cell = self._cells[name]
        if self._time_format and self._time_format != _NUMBER:
            text, expected = f"{cell}::VARCHAR", f"a time in the format {self._time_format!r}"
            readings = {
                f"time_format={self._time_format!r}": spellings.time_in("value", self._time_format)
            }
        else:
            text = cell
            expected = "a number or a time, spelled like the others; time_format= gives a spelling"
            readings = self._time_readings(cell)
        if self._types[cell] != "varchar" and not self._is_number(cell):
            text, readings = cell, {"": "value"}
        orders = {
            option: self._time_ranks(name, text, option, key) for option, key in readings.items()
        }
        option = min(orders, key=lambda option: np.count_nonzero(orders[option] < 0))
        self.refuse(name, orders[option] < 0, expected)
        if not self._time_format and _NUMBER in option and self._types[cell] == "varchar":
            self._refuse_short_years(name)
        for rival, order in orders.items():
            if order.min() >= 0 and (order != orders[option]).any():
                raise ValueError(
                    f"{self.row(int(np.argmax(order != orders[option])))}: {name} is ambiguous, as "
                    f"the rows come in one order with {option} and in another with {rival}. Pass "
                    "the right one (followed by the codes for a time of day, such as %H:%M, if any)"
                )
        return orders[option]

    def order_by(self, keys: np.ndarray, what: str) -> np.ndarray:
        """The rows' indices in order of `keys`, of which no two may be equal."""
        order = np.argsort(keys, kind="stable")
        if len(repeats := np.flatnonzero(np.diff(keys[order]) == 0)):
            first, second = order[repeats[0]], order[repeats[0] + 1]
            raise ValueError(f"{self.row(second)} is a duplicate: {self.row(first)} has its {what}")
        return order

    def in_time(self, name: str | None) -> np.ndarray:
        """The rows' indices in order of the column `name`, if any. Ties keep their order."""
        return np.argsort(self.rounds(name), kind="stable") if name else np.arange(len(self))

    def _require_unmistakable(self, name: str, indices: np.ndarray, labels: list[str]) -> None:
        """A slip of the keyboard, or a gap in the table, would otherwise become an arm."""
        seen: dict[object, int] = {}
        for i, label in enumerate(labels):
            plain = spellings.plain_label(label)
            if plain in spellings.MISSING:
                doubt = "looks like a missing value"
            elif (twin := seen.setdefault(plain, i)) != i:
                doubt = f"looks like the {labels[twin]!r} of {self.row(np.argmax(indices == twin))}"
            else:
                continue
            raise ValueError(
                f"{self.row(np.argmax(indices == i))}: {name} is {label!r}, which {doubt}. Correct "
                "it, or pass exact_labels=True if it is a label of its own"
            )

    def _time_readings(self, cell: str) -> dict[str, str]:
        """Those that read the most of the first rows."""
        if self._types[cell] != "varchar":
            return {"": "CASE WHEN value::VARCHAR != 'nan' THEN value END"}
        readings = {
            f"time_format={_NUMBER!r}, decimal={mark!r}": spellings.exact_number(
                "value", spellings.number("value", mark, gap)
            )
            for mark, gap in self._marks.items()
        } | ({} if self._time_format else spellings.times("value"))
        counts = self._db.execute(
            f"""SELECT {", ".join(f"count({key})" for key in readings.values())}
            FROM (SELECT {cell} AS value FROM cells LIMIT 200)"""
        ).fetchone()
        pairs = zip(readings.items(), counts, strict=True)
        return dict(reading for reading, count in pairs if count == max(counts))

    def _refuse_short_years(self, name: str) -> None:
        """Numbers such as 991231 and 000101, whose leading zeros mark them as dates."""
        text = f"trim({self._cells[name]})"
        padded, widths, starts = self._db.execute(
            f"""SELECT bool_or(regexp_matches({text}, '^0[0-9]')), count(DISTINCT length({text})),
            list(DISTINCT TRY_CAST(left({text}, 2) AS INTEGER)) FROM cells"""
        ).fetchone()
        try:
            first = padded and widths == 1 and None not in starts and spellings.first_year(starts)
        except ValueError:  # No gap shows where years would start.
            return
        if first and first != min(starts):
            raise ValueError(
                f"{name} is ambiguous, as its values may be numbers, or dates with two-digit years "
                f"that pass 00. Pass time_format={_NUMBER!r}, or a format such as '%y%m%d'"
            )

    def _time_ranks(self, name: str, value: str, option: str, key: str) -> np.ndarray:
        """`_ranks`, but two-digit years, which DuckDB places from 1969 on, keep their order."""
        ranks = self._ranks(value, key)
        if "%y" not in option.lower() or ranks.min() < 0:
            return ranks
        years = [y for (y,) in self._db.execute("SELECT DISTINCT year(key) FROM keyed").fetchall()]
        if "%Y" in option and max(years) > 99:
            return ranks
        try:
            first = spellings.first_year([year % 100 for year in years])
        except ValueError as error:
            raise ValueError(f"{name} is ambiguous, as {error}") from None
        return self._ranks(value, f"{{age: (year({key}) + 100 - {first}) % 100, time: {key}}}")

    def _ranks(self, value: str, key: str) -> np.ndarray:
        """Each row's dense rank by `key`, an expression in `value`; −1 where either is NULL."""
        self._db.execute(
            # In steps, or the filter would be pushed down and parse every row.
            f"""CREATE OR REPLACE TABLE keyed AS
            SELECT value, {key} AS key FROM (SELECT DISTINCT {value} AS value FROM cells);
            CREATE OR REPLACE TABLE ranked AS
            SELECT value, dense_rank() OVER (ORDER BY key) - 1 AS rank FROM keyed
            WHERE value IS NOT NULL AND key IS NOT NULL"""
        )
        found = self._db.execute(
            f"SELECT n, rank FROM cells JOIN ranked ON {value} = ranked.value"
        ).fetchnumpy()
        ranks = np.full(self._row_numbers[-1] + 1, -1)
        ranks[found["n"]] = found["rank"]
        return ranks[self._row_numbers]

    def _is_number(self, cell: str) -> bool:
        return self._types[cell] != "interval" and any(k in self._types[cell] for k in _NUMERIC)

    def _as_numbers(self, name: str, marks: Sequence[str]) -> dict[str, np.ndarray]:
        cell = self._cells[name]
        if self._is_number(cell):
            return dict.fromkeys(marks, self._fetch(f"coalesce({cell}::DOUBLE, 'nan')"))
        numbers = {m: spellings.number(f"({cell}::VARCHAR)", m, self._marks[m]) for m in marks}
        return {mark: self._fetch(f"coalesce({sql}, 'nan')") for mark, sql in numbers.items()}

    def _text(self, name: str, index: int) -> str:
        query = f"SELECT {self._cells[name]}::VARCHAR FROM cells WHERE n = ?"
        text = self._db.execute(query, [int(self._row_numbers[index])]).fetchone()[0]
        return (text or "")[:60]

    def _fetch(self, expression: str) -> np.ndarray:
        return self._db.execute(f"SELECT {expression} AS result FROM cells").fetchnumpy()["result"]
