"""Rewrites reference.md from the docstrings: python docs/build_reference.py"""

import inspect
from collections.abc import Iterator
from pathlib import Path
from types import ModuleType
from typing import Any

import nsbjax

PAGE = Path(__file__).with_name("reference.md")
MODULES = [
    "scenarios",
    "environments",
    "measures",
    "metrics",
    "bounds.linear",
    "bounds.convex",
    "data",
    "testing",
    "bases",
]


def page() -> str:
    lines = [
        "# API reference",
        "",
        "Built from the docstrings by `python docs/build_reference.py`.",
        "",
    ]
    modules: dict[str, Any] = {"nsbjax": nsbjax}
    for path in MODULES:
        first, *rest = path.split(".")
        module = getattr(nsbjax, first)
        modules[f"nsbjax.{path}"] = getattr(module, rest[0]) if rest else module
    members = {name: dict(_members(module)) for name, module in modules.items()}
    for title, found in members.items():
        lines += [f"## {title}", ""]
        for name, member in found.items():
            lines += [f"### {name}", "", "```text", *_entry(name, member), "```", ""]
    return "\n".join(lines)


def _is_ours(member: Any) -> bool:
    return getattr(member, "__module__", "").startswith("nsbjax")


def _members(module: ModuleType) -> Iterator[tuple[str, Any]]:
    names = getattr(module, "__all__", None)
    for name in sorted(names or dir(module), key=str.lower):
        member = getattr(module, name)
        # Without `__all__`, a module's own definitions are public, and its imports are not.
        if (
            name[0] != "_"
            and callable(member)
            and _is_ours(member)
            and (names or member.__module__.startswith(module.__name__))
        ):
            yield name, member


def _entry(name: str, member: Any) -> Iterator[str]:
    yield name + _signature(member)
    if isinstance(member, type) and (bases := list(filter(_is_ours, member.__bases__))):
        yield f"    Builds on {' and '.join(base.__name__ for base in bases)}."
    yield from _documentation(member, "    ")
    for attribute, value in vars(member).items() if isinstance(member, type) else ():
        function = value.fget if isinstance(value, property) else getattr(member, attribute, None)
        if attribute[0] != "_" and inspect.isroutine(function) and function.__doc__:
            yield ""
            yield f"    .{attribute}{'' if isinstance(value, property) else _signature(function)}"
            yield from _documentation(function, "        ")


def _documentation(member: Any, indent: str) -> list[str]:
    return [
        (indent + line).rstrip() for line in inspect.cleandoc(member.__doc__ or "").splitlines()
    ]


def _signature(member: Any) -> str:
    """Without annotations, and with only plain defaults, which every Python prints alike."""
    if isinstance(member, type) and issubclass(member, Exception):
        return ""
    parts, starred = [], False
    for p in inspect.signature(member).parameters.values():
        if p.name.startswith("_"):
            continue
        if p.kind is p.KEYWORD_ONLY and not starred:
            parts.append("*")
        starred |= p.kind in (p.KEYWORD_ONLY, p.VAR_POSITIONAL)
        plain = isinstance(p.default, int | float | str | tuple | None)
        default = "" if p.default is p.empty else f"={p.default!r}" if plain else "=..."
        stars = {p.VAR_POSITIONAL: "*", p.VAR_KEYWORD: "**"}.get(p.kind, "")
        parts += [] if p.name == "self" else [f"{stars}{p.name}{default}"]
    return f"({', '.join(parts)})"


if __name__ == "__main__":
    PAGE.write_text(page(), encoding="utf-8")
