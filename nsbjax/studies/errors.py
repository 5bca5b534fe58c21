"""What a user is told when a study cannot go ahead."""

import difflib
from collections.abc import Iterable, Mapping
from pathlib import Path

MOST_FAILURES = 10  # That the terminal lists.


class StudyError(ValueError):
    """A mistake in a study, or something that stops it from running. The message is complete."""


def failures_message(reasons: Mapping[str, str], folder: Path) -> str:
    """For a study that has written its results, although these learners failed."""
    lines = [f"{name} failed: {reason}" for name, reason in reasons.items()]
    if len(lines) > MOST_FAILURES:
        lines[MOST_FAILURES:] = [f"So did {len(lines) - MOST_FAILURES:,} more."]
    return "\n".join([*lines, f"The study is written, with its failures marked, in {folder}"])


def suggestion(word: str, valid: Iterable[str]) -> str:
    """The end of a message about an unknown word: the nearest valid one, or all of them.

    >>> suggestion("restart_ucb", ["StaticUCB", "RestartUCB"])
    "; did you mean 'RestartUCB'?"
    """
    spellings = {name.lower(): name for name in valid}
    if nearest := difflib.get_close_matches(word.lower(), spellings, n=1):
        return f"; did you mean {spellings[nearest[0]]!r}?"
    return f"; the choices are {', '.join(spellings.values())}" if spellings else ""
