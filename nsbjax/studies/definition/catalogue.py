"""Finding what a study's `use` names: a public name of nsbjax, or `file.py:Name`."""

import inspect
import re
from collections.abc import Collection
from pathlib import Path
from types import ModuleType
from typing import Any

from nsbjax import data, environments, learners
from nsbjax.core.actions import Arms
from nsbjax.core.domains import Ball, Box
from nsbjax.core.environment import Environment
from nsbjax.core.errors import nearest, suggestion
from nsbjax.core.learner import Learner
from nsbjax.data.logs import Logs
from nsbjax.environments import scenarios
from nsbjax.studies.definition.source import Place
from nsbjax.studies.definition.user_code import UserFile, explained, forget_neighbours

# What papers call the learners, where the nearest spelling among ours would mislead.
_IN_PAPERS = {
    "bob": ("BanditOverBandit",),
    "dlinucb": ("WeightUCB",),
    "dklucb": ("DiscountedKLUCB",),
    "dts": ("DiscountedThompson",),
    "ducb": ("DiscountedUCB1",),
    "glbweightucb": ("WeightGLB",),
    "linucb": ("StaticUCB",),
    "oful": ("StaticUCB",),
    "swglucb": ("WindowGLB",),
    "swklucb": ("WindowKLUCB",),
    "swlinucb": ("WindowUCB",),
    "swts": ("WindowThompson",),
    "swucb": ("WindowUCB", "WindowUCB1"),
    "ts": ("ThompsonSampling",),
}


def public_names(*modules: ModuleType) -> dict[str, Any]:
    """The classes and functions that can be called."""
    found = {
        name: getattr(module, name)
        for module in modules
        for name in getattr(module, "__all__", vars(module))
        if not name.startswith("_")
    }
    return {name: x for name, x in found.items() if callable(x) and not inspect.isabstract(x)}


def is_a(kind: type | tuple[type, ...], target: Any) -> bool:
    return inspect.isclass(target) and issubclass(target, kind)


def names_for(kind: type | None) -> dict[str, Any]:
    """What may make a `Learner`, an `Environment` or, for None, a setting of either."""
    everything = public_names(learners, scenarios, environments, data)
    everything |= {part.__name__: part for part in (Arms, Ball, Box)}
    if kind is None:
        return everything
    kinds = (kind, Logs) if kind is Environment else kind
    named = public_names(scenarios) if kind is Environment else {}
    return named | {name: x for name, x in everything.items() if is_a(kinds, _product(x))}


def _product(target: Any) -> Any:
    return target if inspect.isclass(target) else inspect.signature(target).return_annotation


def _advice(name: str, known: Collection[str]) -> str:
    papers = _IN_PAPERS.get(re.sub(r"[\W_]", "", name.lower()), ())
    meant = [each for each in papers if each in known] or nearest(name, known)
    guess = f"; did you mean {' or '.join(map(repr, meant))}?" if meant else "."
    own = name if name.isidentifier() else "Name"
    return f'{guess} `nsbjax list` shows the built-in names. For your own, write "file.py:{own}"'


def resolved(path: str, place: Place) -> Path:
    """A path in a study starts from the study's folder, and may have been typed on Windows."""
    return place.folder / Path(path.replace("\\", "/")).expanduser()


class Catalogue:
    """Runs each of a study's Python files once."""

    def __init__(self) -> None:
        forget_neighbours()
        self.files: dict[Path, UserFile] = {}

    def find(self, use: str, kind: type | None, place: Place) -> Any:
        file, _, name = use.strip().rpartition(":")
        if not file:
            if name.endswith(".py"):
                raise place.error(f'name a class in the file too, as in "{name}:MyClass"')
            if name not in (known := names_for(kind)):
                what = "name" if kind is None else "learner" if kind is Learner else "scenario"
                raise place.error(f"unknown {what} {name!r}{_advice(name, known)}")
            return known[name]
        known = vars(self._run(resolved(file, place), place).module)
        if name not in known:
            offered = [n for n, x in known.items() if callable(x) or isinstance(x, kind or ())]
            raise place.error(f"{file} defines no {name!r}{suggestion(name, offered)}")
        return known[name]

    def _run(self, path: Path, place: Place) -> UserFile:
        if not path.is_file():
            nearby = suggestion(path.name, (other.name for other in path.parent.glob("*.py")))
            raise place.error(f"there is no file {path}{nearby}")
        if path.resolve() not in self.files:
            try:
                self.files[path.resolve()] = UserFile.run(path)
            except Exception as error:
                raise place.error(f"{path} cannot be imported: {explained(error)}") from error
        return self.files[path.resolve()]
