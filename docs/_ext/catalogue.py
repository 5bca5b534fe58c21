"""What nsbjax exports, and what its docstrings say about each setting. It needs no Sphinx."""

import ast
import dataclasses
import doctest
import functools
import inspect
import itertools
import re
import sys
from typing import Any, NamedTuple

import nsbjax
from nsbjax.core.settings import keywords_of

MODULES = {
    "nsbjax.scenarios": "Named scenarios",
    "nsbjax.environments": "Environments",
    "nsbjax.measures": "Measures",
    "nsbjax.metrics": "Notions of regret",
    "nsbjax.bounds.linear": "Linear bounds",
    "nsbjax.bounds.convex": "Convex bounds",
    "nsbjax.data": "Data",
    "nsbjax.testing": "Checks",
    "nsbjax.bases": "Base classes",
}
PROBLEM_MODULES = ("nsbjax.scenarios", "nsbjax.environments")
ROLES = ("Problems", "Paths", "Arms", "Noise")
# By their folders in nsbjax/learners. Any other folder's learners come last.
FAMILIES = {
    "auto": "Learners with nothing to tune",
    "linear": "Linear learners",
    "glm": "Generalised linear learners",
    "armed": "K-armed learners",
    "convex": "Convex learners",
    "meta": "Wrappers",
    "reference": "Reference lines",
}
_POINTER = re.compile(
    r"\s*`[A-Z]\w+`(?: and `\w+`)? (?:lists?|says|has|defines)\b(?:`[^`]*`|[^.`])*\."
)


class Docstring(NamedTuple):
    description: list[str]
    attributes: dict[tuple[str, ...], str]  # An entry may describe several at once.
    example: list[str]


class Setting(NamedTuple):
    names: tuple[str, ...]
    meaning: str


def module_at(path: str) -> Any:
    return functools.reduce(getattr, path.split(".")[1:], nsbjax)


def exported(path: str) -> dict[str, Any]:
    """A module's public classes and functions. Without `__all__`, its imports are not public."""
    module = module_at(path)
    listed = getattr(module, "__all__", None)
    home = "nsbjax" if listed else module.__name__
    names = sorted((name for name in listed or dir(module) if name[0] != "_"), key=str.lower)
    members = {name: getattr(module, name) for name in names}
    return {
        name: member
        for name, member in members.items()
        if callable(member) and getattr(member, "__module__", "").startswith(home)
    }


def is_learner(member: Any) -> bool:
    return isinstance(member, type) and member.__module__.startswith("nsbjax.learners.")


def learners() -> dict[str, type]:
    return {name: member for name, member in exported("nsbjax").items() if is_learner(member)}


def family_of(learner: type) -> str:
    return learner.__module__.split(".")[2]


def problems() -> dict[str, Any]:
    """The environments, their parts and the named scenarios, by their full names."""
    return {
        f"{path}.{name}": member
        for path in PROBLEM_MODULES
        for name, member in exported(path).items()
        if not inspect.isabstract(member)
    }


def is_environment(member: Any) -> bool:
    """Whether it is one, or a scenario that makes one."""
    if isinstance(member, type):
        return issubclass(member, nsbjax.Environment)
    return member in exported("nsbjax.scenarios").values()


def role_of(member: Any) -> str:
    """What it is to a problem. Scenarios need no heading, and other functions make paths."""
    parts = nsbjax.environments
    if not isinstance(member, type):
        return "" if is_environment(member) else "Paths"
    bases = nsbjax.Environment, parts.Path, parts.ArmSource, parts.Noise
    return next(role for role, base in zip(ROLES, bases, strict=True) if issubclass(member, base))


def lineage(member: Any) -> list[Any]:
    """It, and the classes that it builds on, short of those that all of its kind share."""
    if not isinstance(member, type):
        return [member]
    parts = nsbjax.environments
    roots = nsbjax.bases.Published, nsbjax.bases.Drifting, parts.Path, parts.Noise, parts.ArmSource
    return [each for each in member.__mro__ if not any(each in root.__mro__ for root in roots)]


def inherited(member: Any) -> dict[str, list[str]]:
    """What each of its bases says that is true of it too, by the base's name.

    A base's description must hold for all its subclasses, up to the paragraph that begins
    "A subclass". A learner's describes one algorithm, which its subclasses change.
    """
    silent = (*learners().values(), nsbjax.bases.LinearUCB)  # Its subclasses share only settings.
    return {
        base.__name__: list(
            itertools.takewhile(
                lambda line: not line.startswith("A subclass"), parsed(base).description
            )
        )
        for base in lineage(member)[1:]
        if base.__doc__ and base not in silent
    }


def parsed(member: Any) -> Docstring:
    text, prompt, example = inspect.cleandoc(member.__doc__ or "").partition("\n>>> ")
    section = re.search(r"^(?:Attributes|Args):\n((?: {4}.*\n?)+)", text, re.M)
    entries = re.findall(
        r"^ {4}(\w[\w, ]*): (.*(?:\n {8}.*)*)", section[1] if section else "", re.M
    )
    return Docstring(
        (text.replace(section[0], "") if section else text).strip().splitlines(),
        {tuple(names.split(", ")): " ".join(meaning.split()) for names, meaning in entries},
        (prompt + example).strip().splitlines(),
    )


def whole_example(member: Any) -> list[str]:
    """Its example, led by the imports that a doctest gets from its module without asking."""
    example = parsed(member).example
    steps = doctest.DocTestParser().get_examples("\n".join(example))
    tree = ast.parse("".join(step.source for step in steps))
    used = {node.id for node in ast.walk(tree) if isinstance(node, ast.Name)}
    imported = {node.asname or node.name for node in ast.walk(tree) if isinstance(node, ast.alias)}
    known = vars(sys.modules[member.__module__])
    imports = (_import_of(name, known[name]) for name in (used - imported) & known.keys())
    return [*(f">>> {line}" for line in sorted(imports, reverse=True)), *example]


def _import_of(name: str, value: Any) -> str:
    if inspect.ismodule(value):
        return f"import {value.__name__}" + f" as {name}" * (name != value.__name__)
    homes = (module_at(path) for path in ("nsbjax", *PROBLEM_MODULES))
    home = next((each.__name__ for each in homes if hasattr(each, name)), value.__module__)
    return f"from {home} import {name}"


def says_something(meaning: str) -> bool:
    """Whether it is more than a symbol or two."""
    return len(re.findall(r"\b[a-z]{3,}\b", re.sub(r"\band\b", "", meaning))) >= 2


def _sources(member: Any) -> list[Any]:
    """What may describe its settings, nearest first. Functions share their module's words."""
    if isinstance(member, type):
        return [each for each in member.__mro__ if each.__module__.startswith("nsbjax")]
    module = sys.modules[member.__module__]
    return [member, module, sys.modules[module.__package__]]


def described(member: Any, names: Any) -> list[Setting]:
    """Each name's meaning, from the nearest source that gives it words, if possible of its own."""
    entries = [
        Setting(group, _POINTER.sub("", meaning))
        for each in _sources(member)
        for group, meaning in parsed(each).attributes.items()
    ]

    def best(name: str) -> Setting:
        found = [entry for entry in entries if name in entry.names] or [Setting((name,), "")]
        return max(found, key=lambda entry: (says_something(entry.meaning), len(entry.names) == 1))

    chosen = ((name, best(name)) for name in names)
    return [
        Setting(tuple(name for name, _ in group), entry.meaning)
        for entry, group in itertools.groupby(chosen, key=lambda pair: pair[1])
    ]


def parameters_of(member: Any) -> dict[str, inspect.Parameter]:
    """Those of a function or a constructor, with a `**settings` spelt out."""
    written: dict[str, inspect.Parameter] = {}
    for each in reversed(lineage(member)):
        written |= inspect.signature(each).parameters
    own = inspect.signature(member).parameters
    fields = dataclasses.fields(member) if isinstance(member, type) else ()
    factories = {field.name: field.default_factory for field in fields}

    def parameter(name: str) -> inspect.Parameter:
        kind = own[name].kind if name in own else inspect.Parameter.KEYWORD_ONLY
        default = written[name].default
        if repr(default) == "<factory>":
            default = factories[name]()
        return inspect.Parameter(name, kind, default=default)

    names = keywords_of(member) if isinstance(member, type) else own
    return {name: parameter(name) for name in names}


def settings_of(member: Any) -> list[Setting]:
    return described(member, parameters_of(member))


def hints_of(learner: type) -> list[Setting]:
    """The keywords that its `.tuned` reads, and that are not settings."""
    names = [field.name for field in dataclasses.fields(learner._hints)]
    left_out = {*learner._ignored, *parameters_of(learner)}
    return described(learner._hints, [name for name in names if name not in left_out])
