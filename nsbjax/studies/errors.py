"""What a user is told when a study cannot go ahead."""

from collections.abc import Mapping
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
