"""The file of a saved learner: a NumPy .npz archive of a JSON header and plain arrays."""

import json
import os
import zipfile
from pathlib import Path
from typing import Any

import numpy as np

from nsbjax.core.files import whole_file

FORMAT = "nsbjax-ask-tell"
VERSION = 10


def write(path: str | os.PathLike, header: dict[str, Any], arrays: dict[str, np.ndarray]) -> None:
    """The file is replaced in one step, so a crash or a full disk leaves the last one whole."""
    text = json.dumps({"format": FORMAT, "version": VERSION} | header).encode()
    with whole_file(Path(path).resolve()) as file:
        np.savez(file, allow_pickle=False, header=np.frombuffer(text, np.uint8), **arrays)


def read(path: str | os.PathLike) -> tuple[dict[str, Any], dict[str, np.ndarray]]:
    with open(path, "rb") as file:
        try:
            arrays = dict(np.lib.npyio.NpzFile(file, allow_pickle=False))
            header = json.loads(arrays.pop("header").tobytes())
            if header["format"] != FORMAT:
                raise ValueError(f"its format is {header['format']!r}")
            newer = header["version"] > VERSION
        except (zipfile.BadZipFile, AttributeError, KeyError, TypeError, ValueError) as error:
            raise ValueError(f"{path} is not a saved learner, or is damaged: {error}") from None
    if newer:
        raise ValueError(
            f"{path} has format version {header['version']}, and this release reads up to "
            f"{VERSION}: upgrade nsbjax"
        )
    return header, arrays
