"""How settings are written in the names of learners and scenarios."""

from collections.abc import Mapping
from typing import Any

import numpy as np

from nsbjax.core.ranges import as_numbers

_LONGEST = 40  # Characters of one value.
_MOST_NUMBERS = 4


def brief(value: Any) -> str | None:
    """A value in a few characters, or None if it cannot be.

    >>> brief(np.float32(0.1)), brief(False), brief([1, 2.5]), brief(np.eye(3))
    ('0.1', 'false', '[1, 2.5]', None)
    """
    if isinstance(value, bool):
        return str(value).lower()
    if isinstance(value, str):
        return value if len(value) <= _LONGEST else None
    if isinstance(value, dict):
        texts = {key: brief(item) for key, item in value.items()}
        parts = (f"{key}: {text or '…'}" for key, text in texts.items())
        return brief(f"{{{', '.join(parts)}}}")
    if isinstance(value, list | tuple) and value and all(isinstance(v, str) for v in value):
        return brief(f"[{', '.join(value)}]")
    numbers = as_numbers(value)
    if numbers is None:
        name = getattr(value, "__name__", "")
        return name if name.isidentifier() else None
    if numbers.ndim:
        small = numbers.size <= _MOST_NUMBERS
        return f"[{', '.join(str(brief(row)) for row in numbers)}]" if small else None
    # Seven digits, so that a setting reads the same once it is rounded to float32.
    return f"{numbers:.{10 if np.floor(numbers) == numbers else 7}g}"


def with_settings(name: str, settings: Mapping[str, str | None]) -> str:
    """`settings` holds each one's `brief` value.

    >>> with_settings("Exp3.S", {"centred": "true", "share": "0.1", "cover": None})
    'Exp3.S (centred, share=0.1, own cover)'
    """
    parts = [
        f"own {key}" if text is None else key if text == "true" else f"{key}={text}"
        for key, text in settings.items()
    ]
    return f"{name} ({', '.join(parts)})" if parts else name
