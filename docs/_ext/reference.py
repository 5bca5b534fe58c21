"""Writes the reference's pages in api/, and prepares the docstrings for autodoc.

The entry of a learner or a problem gathers what its bases say, so that it can be read alone.
"""

import functools
import inspect
import itertools
import re
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import catalogue
import formulas
from sphinx.application import Sphinx

_WHERE_THE_SETTINGS_ARE = re.compile(r"\s*`\w+`(?:\sand\s`\w+`)?\slists?\sthe\s[^.]*\.")
# The measures of drift and the bounds that `.tuned` may read.
_DECLARED = (
    *("dim", "noise_std", "theta_norm", "arm_norm", "reward_bound", "loss_bound", "lipschitz"),
    *("path_length", "change_points", "segments", "variation"),
)


def _title(text: str) -> list[str]:
    return [text, "=" * len(text), ""]


def _summary(module: str, names: Any) -> list[str]:
    rows = [f"   {name}" for name in names]
    return [
        f".. currentmodule:: {module}",
        "",
        ".. autosummary::",
        "   :nosignatures:",
        "",
        *rows,
        "",
    ]


def _entry(module: str, name: str, member: Any) -> list[str]:
    """`module::name`, since some of the modules are attributes and cannot be imported."""
    if not isinstance(member, type):
        return [f".. autofunction:: {module}::{name}", ""]
    kind = "exception" if issubclass(member, Exception) else "class"
    return [f".. auto{kind}:: {module}::{name}", "   :members:", ""]


def _module_page(title: str, module: str, members: dict[str, Any]) -> list[str]:
    entries = (_entry(module, name, member) for name, member in members.items())
    where = f"These are in `{module.replace('nsbjax', 'nsb')}`, after `import nsbjax as nsb`."
    return [*_title(title), where, "", *_summary(module, members), *itertools.chain(*entries)]


def _index_page(title: str, module: str, groups: dict[str, list[str]], folder: str) -> list[str]:
    """A list of names, each of which has a page of its own in `folder`."""
    lines = _title(title)
    for heading, names in groups.items():
        lines += [*(_rubric(heading) if heading else []), *_summary(module, names)]
    pages = (f"   {folder}/{name}" for names in groups.values() for name in names)
    return [*lines, ".. toctree::", "   :hidden:", "", *pages]


def _own_pages(folder: str, module: str, members: dict[str, Any]) -> Iterator[tuple[str, Any]]:
    for name, member in members.items():
        yield f"{folder}/{name}", [*_title(name), *_entry(module, name, member)]


def _grouped(members: dict[str, Any], heading_of: Any, order: Any) -> dict[str, list[str]]:
    groups: dict[str, list[str]] = {heading: [] for heading in order}
    for name, member in members.items():
        groups.setdefault(heading_of(member), []).append(name)
    return {heading: names for heading, names in groups.items() if names}


def _pages() -> Iterator[tuple[str, list[str]]]:
    """Their names start with their places in the list of contents."""
    learners = catalogue.learners()
    rest = {
        name: each for name, each in catalogue.exported("nsbjax").items() if name not in learners
    }
    yield "0-nsbjax", _module_page("Simulation and studies", "nsbjax", rest)
    families = _grouped(learners, catalogue.family_of, catalogue.FAMILIES)
    for place, (family, names) in enumerate(families.items()):
        title = catalogue.FAMILIES.get(family, family.capitalize())
        yield f"1{place}-{family}", _index_page(title, "nsbjax", {"": names}, "learners")
    yield from _own_pages("learners", "nsbjax", learners)
    for place, (module, title) in enumerate(catalogue.MODULES.items()):
        members = catalogue.exported(module)
        if module in catalogue.PROBLEM_MODULES:
            groups = _grouped(members, catalogue.role_of, catalogue.ROLES)
            yield f"2{place}-{module}", _index_page(title, module, groups, "problems")
            yield from _own_pages("problems", module, members)
        else:
            yield f"2{place}-{module}", _module_page(title, module, members)


def _write_pages(app: Sphinx) -> None:
    folder = Path(app.srcdir, "api")
    pages = {folder / f"{name}.rst": "\n".join(lines) for name, lines in _pages()}
    for stale in set(folder.rglob("*.rst")) - pages.keys():
        stale.unlink()
    for path, text in pages.items():
        if not path.exists() or path.read_text("utf-8") != text:
            path.parent.mkdir(parents=True, exist_ok=True)
            path.write_text(text, "utf-8")


def _escaped(line: str) -> str:
    """Outside code, a bar or a star is mathematics and not markup."""
    return re.sub(r"`[^`]*`|([|*])", lambda found: rf"\{found[1]}" if found[1] else found[0], line)


def _marked_up(lines: list[str]) -> Iterator[str]:
    """A paragraph that is indented throughout is a formula."""
    for filled, group in itertools.groupby(lines, key=lambda line: bool(line.strip())):
        paragraph = list(group)
        if not filled or paragraph[0].startswith(">>> "):
            yield from paragraph
        elif all(line.startswith("    ") for line in paragraph):
            yield from (".. math::", "", f"   {formulas.displayed(paragraph)}")
        else:
            yield from map(_escaped, paragraph)


def _table(heading: tuple[str, ...], rows: Any) -> Iterator[str]:
    yield from (".. list-table::", "   :header-rows: 1", "")
    for first, *others in (heading, *rows):
        yield from (f"   * - {first}", *(f"     - {_escaped(cell)}" for cell in others))
    yield ""


def _rubric(text: str) -> list[str]:
    return ["", f".. rubric:: {text}", ""]


def _code(names: Any) -> str:
    return ", ".join(f"`{name}`" for name in names)


def _description(lines: list[str]) -> Iterator[str]:
    text = _WHERE_THE_SETTINGS_ARE.sub("", "\n".join(lines))
    return _marked_up(text.splitlines())


def _full_entry(member: Any) -> Iterator[str]:
    parameters = catalogue.parameters_of(member)

    def default(name: str) -> str:
        value = parameters[name].default
        return "required" if value is inspect.Parameter.empty else f"`{value!r}`"

    yield from _description(catalogue.parsed(member).description)
    for base, lines in catalogue.inherited(member).items():
        yield from (*_rubric(f"What it takes from `{base}`"), *_description(lines))
    if settings := catalogue.settings_of(member):
        rows = [(_code(names), ", ".join(map(default, names)), text) for names, text in settings]
        yield from (*_rubric("Settings"), *_table(("Name", "Default", "Meaning"), rows))
    if settings and catalogue.is_learner(member):
        yield from _tuning(member)
    elif catalogue.is_environment(member):
        yield from _declarations(member)
    if example := catalogue.whole_example(member):
        yield from (*_rubric("Example"), *example, "")


def _declarations(member: Any) -> Iterator[str]:
    kind = member if isinstance(member, type) else inspect.signature(member).return_annotation
    names = {*dir(kind), *catalogue.parameters_of(kind)}
    yield from _rubric("Tuning")
    if kind is not member:
        yield f"It returns a `{kind.__name__}`."
    yield "A learner's `.tuned(env)` reads what it needs from these attributes:"
    yield from (f"{_code(name for name in _DECLARED if name in names)}.", "")


def _tuning(learner: Any) -> Iterator[str]:
    second = "".join(f"[, {name}]" for name in learner._second if name not in learner._ignored)
    yield from _rubric("Tuning")
    yield f"`{learner.__name__}.tuned(env{second}, **keywords)` makes the learner for the problem"
    yield from (
        "`env`, as described above. Give any setting as a keyword to choose it yourself.",
        "",
    )
    if hints := catalogue.hints_of(learner):
        yield from ("It also takes these keywords, which are not settings.", "")
        yield from _table(("Keyword", "Meaning"), [(_code(names), text) for names, text in hints])
    if learner._ignored:
        ignored = _code(learner._ignored)
        yield from (f"It accepts {ignored} for the sake of related learners, to no effect.", "")


@functools.cache
def _with_full_entries() -> list[Any]:
    return [*catalogue.learners().values(), *catalogue.problems().values()]


def _docstring(app: Sphinx, what: str, name: str, member: Any, _: Any, lines: list[str]) -> None:
    if member in _with_full_entries():
        lines[:] = _full_entry(member)
        return
    lines[:] = list(_marked_up(lines))
    if what == "class":
        bases = [each.__name__ for each in member.__bases__ if each.__module__.startswith("nsbjax")]
        lines += ["", f"It builds on {_code(bases)}.", ""] if bases else []


def _signature(app: Sphinx, what: str, name: str, member: Any, *_: Any) -> Any:
    if member in _with_full_entries():
        return str(inspect.Signature(list(catalogue.parameters_of(member).values()))), None
    if what == "class":
        written = inspect.signature(member).parameters.values()
        public = [p.replace(annotation=p.empty) for p in written if p.name[0] != "_"]
        return str(inspect.Signature(public)), None
    return None


def _skip(app: Sphinx, what: str, name: str, member: Any, skip: bool, _: Any) -> bool:
    """A field is described in its class's docstring."""
    return skip or not (inspect.isroutine(member) or isinstance(member, property))


def setup(app: Sphinx) -> dict[str, bool]:
    app.connect("builder-inited", _write_pages)
    app.connect("autodoc-process-docstring", _docstring, priority=100)  # Before Napoleon's.
    app.connect("autodoc-process-signature", _signature)
    app.connect("autodoc-skip-member", _skip)
    return {"parallel_read_safe": True}
