"""A table with `use`: what to call, and with which keywords."""

import dataclasses
import functools
import inspect
import re
from collections.abc import Collection, Mapping
from typing import Any, Self, Unpack, get_args, get_origin

from nsbjax.core.environment import Environment
from nsbjax.core.errors import SettingError, suggestion
from nsbjax.core.learner import Learner
from nsbjax.core.settings import Settings, public_fields
from nsbjax.core.sweeps import at_point
from nsbjax.simulation.grid import grid
from nsbjax.studies.definition.catalogue import Catalogue, is_a, resolved
from nsbjax.studies.definition.options import Options
from nsbjax.studies.definition.part_names import brief_part, called, non_default
from nsbjax.studies.definition.source import Place
from nsbjax.studies.definition.user_code import explained
from nsbjax.studies.definition.values import one_of, typed
from nsbjax.studies.errors import StudyError
from nsbjax.studies.naming import written

_PATH_KEY = re.compile(r"(.*_)?(path|file)")
_USER_NAME = re.compile(r".+\.py:\w+")
_INNER = "learner"  # A wrapper's setting, which may be a class's name.
_SIMPLE_TYPES = {key: kind for kind in (bool, int, float, str) for key in (kind, kind.__name__)}


@dataclasses.dataclass(frozen=True)
class Recipe:
    """`target` is a class, a function or a ready-made module. Settings may be recipes too."""

    target: Any
    tuned: bool
    place: Place
    catalogue: Catalogue
    reserved: Collection[str]  # The keys of its table that are not settings.
    settings: dict[str, Any] = dataclasses.field(default_factory=dict)
    places: dict[str, Place] = dataclasses.field(default_factory=dict)

    @classmethod
    def parse(
        cls,
        table: Mapping[str, Any],
        kind: type | None,
        place: Place,
        catalogue: Catalogue,
        reserved: Collection[str] = (),
    ) -> Self:
        if "use" not in table:
            raise place.error('needs a key `use` that says what to run, as in use = "RestartUCB"')
        target = table["use"]
        if not callable(target) and not isinstance(target, Settings):
            target = catalogue.find(typed(target, str, place / "use"), kind, place / "use")
        tuned = typed(table.get("tuned", True), bool, place / "tuned")
        tuned &= is_a(Learner, target) and hasattr(target, "tuned")
        recipe = cls(target, tuned, place, catalogue, ("use", "tuned", *reserved))
        for key, value in table.items():
            if key not in recipe.reserved:
                recipe = recipe._with(key, value, place / key)
        return recipe

    def with_setting(self, name: str, value: Any, place: Place) -> Self:
        """A copy with one more setting. A dotted name reaches into a nested recipe."""
        key, _, rest = name.partition(".")
        if not rest:
            return self._with(key, value, place)
        nested = {k: inner for k, inner in self.settings.items() if isinstance(inner, Recipe)}
        inner = nested[one_of(key, nested, "nested table", place)].with_setting(rest, value, place)
        return dataclasses.replace(self, settings=self.settings | {key: inner})

    def takes(self, key: str) -> bool:
        return key in self._parameters and not isinstance(self.target, Settings)

    def takes_fractions(self, name: str) -> bool:
        """Whether the setting is declared to. A dotted name reaches into a nested recipe."""
        key, _, rest = name.partition(".")
        if isinstance(inner := self.settings.get(key), Recipe):
            return inner.takes_fractions(rest)
        fields = getattr(self.target, "__dataclass_fields__", {})
        allowed = fields[key].metadata.get("allowed") if key in fields else None
        return not allowed.whole if allowed else self._parameters.get(key) is float

    def converted(self, key: str, value: Any, place: Place) -> Any:
        """`value` as the type that `key` is annotated with, if that is a simple one."""
        kind = self._parameters.get(key)
        return typed(value, kind, place) if kind else value

    def with_horizon(self, horizon: int, place: Place, replace: bool) -> Self:
        """A copy in which all that take a horizon have one: this one, if `replace`."""
        settings = {
            key: value.with_horizon(horizon, place, replace) if isinstance(value, Recipe) else value
            for key, value in self.settings.items()
        }
        recipe = dataclasses.replace(self, settings=settings)
        if self.takes("horizon") and (replace or "horizon" not in settings):
            return recipe._with("horizon", horizon, place)
        return recipe

    def build(self, env: Environment | None = None, context: str = "") -> Any:
        """`env` is what learners are tuned to, and `context` ends any error's message."""
        keywords = {key: _built(value, env, context) for key, value in self.settings.items()}
        try:
            if isinstance(self.target, Settings):
                swept = grid(self.target, **{key: [value] for key, value in keywords.items()})
                return at_point(swept, [0] * len(keywords)) if keywords else self.target
            if self.tuned:
                return self.target.tuned(env, **keywords)
            if "env" in self._parameters and env is not None:
                keywords = {"env": env} | keywords
            self._require_complete(keywords)
            return self.target(**keywords)
        except StudyError:
            raise
        except Exception as error:
            raise self.blame(error, context) from error

    def blame(self, error: Exception, context: str = "") -> StudyError:
        """The error, at the setting that it is about if it says which."""
        if not isinstance(error, SettingError) or error.field not in self.places:
            return self.place.error(explained(error) + context)
        if error.choices:  # `.tuned(**keywords)` may not know which it takes until it is called.
            return self._unknown(error.field, self.places[error.field], error.choices)
        return self.places[error.field].error(explained(error) + context)

    def _unknown(self, key: str, place: Place, choices: Collection[str] = ()) -> StudyError:
        known = choices or [name for name in self._parameters if name not in ("**", key)]
        nearest = suggestion(key, [*known, *self.reserved])
        if key in Options.__annotations__ and key != "name":
            nearest = "; for the whole study, put it at the top of the file, before any table"
        return place.error(f"{self.name} has no setting {key!r}{nearest}")

    def _require_complete(self, keywords: Collection[str]) -> None:
        parameters = inspect.signature(self.target).parameters.values()
        needed = (p for p in parameters if p.default is p.empty and "VAR" not in p.kind.name)
        if missing := [repr(p.name) for p in needed if p.name not in keywords]:
            raise self.place.error(f"{self.name} needs a value for {' and '.join(missing)}")

    def _with(self, key: str, value: Any, place: Place) -> Self:
        if key not in self._parameters and "**" not in self._parameters:
            raise self._unknown(key, place)
        value = self.converted(key, value, place)
        if isinstance(value, str) and _PATH_KEY.fullmatch(key):
            value = str(resolved(value, place))
        elif isinstance(value, str) and (key == _INNER or _USER_NAME.fullmatch(value)):
            value = self.catalogue.find(value, Learner if key == _INNER else None, place)
        return dataclasses.replace(
            self,
            settings=self.settings | {key: self._parsed(value, place)},
            places=self.places | {key: place},
        )

    def _parsed(self, value: Any, place: Place) -> Any:
        if isinstance(value, dict) and "use" in value:
            return Recipe.parse(value, None, place, self.catalogue)
        if isinstance(value, list):
            return [self._parsed(item, place / i) for i, item in enumerate(value)]
        return value

    @property
    def name(self) -> str:
        return written(self.target if callable(self.target) else type(self.target))

    @property
    def is_tuned_throughout(self) -> bool:
        """Whether its learner, and any inside it, comes from `.tuned` on each scenario."""
        inner = self.settings.get(_INNER)
        nested = inner.is_tuned_throughout if isinstance(inner, Recipe) else True
        return self.tuned and nested and not isinstance(inner, Learner)

    def brief_settings(self) -> dict[str, str | None]:
        """Those that are not at their defaults, as a name shows them."""
        target = self.target if callable(self.target) else lambda: None
        return {key: _brief(value) for key, value in non_default(target, self.settings).items()}

    @functools.cached_property
    def _parameters(self) -> dict[str, type | None]:
        """The keywords that it takes, with their types where simple. "**" stands for any other."""
        target = type(self.target) if isinstance(self.target, Settings) else self.target
        if not callable(target):
            raise (self.place / "use").error("must name a class or a function")
        return _parameters_of(target, self.tuned)


@functools.lru_cache(256)
def _parameters_of(target: Any, tuned: bool) -> dict[str, type | None]:
    found: dict[str, Any] = {}
    parameters = _signature(target.__init__)[1:] if is_a(Settings, target) else _signature(target)
    if is_a(Settings, target):
        found = {field.name: field.type for field in public_fields(target)}
    for parameter in parameters + (_signature(target.tuned)[1:] if tuned else []):
        if get_origin(parameter.annotation) is Unpack:
            found |= get_args(parameter.annotation)[0].__annotations__
        elif parameter.kind is not parameter.VAR_POSITIONAL:
            any_other = parameter.kind is parameter.VAR_KEYWORD
            found["**" if any_other else parameter.name] = parameter.annotation
    simple = {key: _SIMPLE_TYPES.get(_hashable(annotation)) for key, annotation in found.items()}
    return {key: kind for key, kind in simple.items() if not key.startswith("_")}


def _signature(function: Any) -> list[inspect.Parameter]:
    return list(inspect.signature(function).parameters.values())


def _hashable(annotation: Any) -> Any:
    return annotation if isinstance(annotation, type | str) else None


def _brief(value: Any) -> str | None:
    if isinstance(value, Recipe):
        return called(value.name, value.brief_settings())
    return brief_part(value)


def _built(value: Any, env: Environment | None, context: str) -> Any:
    if isinstance(value, Recipe):
        return value.build(env, context)
    if isinstance(value, list):
        return [_built(item, env, context) for item in value]
    return value
