"""A learner from a paper: `.tuned` gives the paper's settings, and its label any departure."""

import dataclasses
import functools
import hashlib
from collections.abc import Callable, Collection, Mapping, Sequence
from typing import Any, ClassVar, NamedTuple, Self, get_args

import equinox as eqx
import numpy as np

from nsbjax.core.declared import Declared
from nsbjax.core.defaults import Assumed
from nsbjax.core.environment import Environment
from nsbjax.core.errors import require_choice, require_known
from nsbjax.core.learner import Learner
from nsbjax.core.ranges import as_numbers, is_traced, require
from nsbjax.core.settings import bookkeeping, keywords_of, public_fields
from nsbjax.core.sweeps import values_of
from nsbjax.core.wording import brief, with_settings

_SIZES = ("horizon", "capacity")  # They make room, and are no choice of algorithm.


Formulas = dict[str, Callable[[], Any]]
"""The paper's value of each setting, in the order in which they are worked out."""


class Hints(eqx.Module):
    """The keywords of a `.tuned` that are not settings."""

    def __post_init__(self) -> None:
        """Each is a `setting` with its range, or has a `Literal` type that lists its choices."""
        for field in dataclasses.fields(self):
            if (value := getattr(self, field.name)) is field.default:
                continue
            if allowed := field.metadata.get("allowed"):
                require(field.name, value, allowed)
            else:
                require_choice(field.name, value, get_args(field.type))

    def stated(self) -> dict[str, Any]:
        """Those that are not at their defaults."""
        values = ((field, getattr(self, field.name)) for field in dataclasses.fields(self))
        return {field.name: value for field, value in values if value != field.default}


class Tuning(NamedTuple):
    """What `.tuned` did. It changes only a label, so all are equal and share their compiled code.

    It is no dataclass, since `dataclasses.asdict` would turn that into a dict.

    Attributes:
        chosen: a fingerprint of each setting that the paper's formulas gave. None without `.tuned`.
        keywords: those of its arguments that are not settings, such as `rule`.
    """

    chosen: tuple[tuple[str, str | None], ...] | None = None
    keywords: tuple[tuple[str, Any], ...] = ()

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Tuning)

    def __ne__(self, other: object) -> bool:
        return not isinstance(other, Tuning)

    def __hash__(self) -> int:
        return 0


class Published(Learner):
    """Its `label` is the paper's name for it, and then each setting that is not the paper's.

    A setting that a paper takes from the problem, such as an epoch or a bound, is judged against
    what `.tuned` chose. A learner made by its constructor has no problem to be judged on, so its
    label leaves those out, until a study gives it one.
    """

    _tuning: Tuning = bookkeeping(default=Tuning(), kw_only=True)

    _from_problem: ClassVar[tuple[str, ...]] = ()  # Settings whose default is not the paper's.
    _as_declared: ClassVar[tuple[str, ...]] = ()  # Settings that `.tuned` copies from the problem.
    _in_title: ClassVar[tuple[str, ...]] = ()  # Settings that the label shows before any departure.
    _hints: ClassVar[type[Hints]] = Hints
    _ignored: ClassVar[tuple[str, ...]] = ()  # Hints of its family that its formulas never read.
    _second: ClassVar[tuple[str, ...]] = ()  # The keyword that `.tuned` also takes by position.

    @classmethod
    def tuned(cls, env: Environment, *second: Any, **keywords: Any) -> Self:
        """Its paper's settings for `env`, except for those given as keywords."""
        if len(second) > len(set(cls._second) - keywords.keys()):
            raise TypeError(f"{cls.__name__}.tuned takes its settings as keywords, once each")
        keywords |= dict(zip(cls._second, second, strict=False))
        require_known(cls.__name__, keywords, cls.tuning_keywords() or keywords)
        return cls._tuned(env, keywords)

    @classmethod
    def tuning_keywords(cls) -> tuple[str, ...] | None:
        """Those that `.tuned` takes. None if it passes any other on."""
        settings = keywords_of(cls)
        return settings and (*settings, *(field.name for field in dataclasses.fields(cls._hints)))

    @classmethod
    def _tuned(cls, env: Environment, keywords: dict[str, Any]) -> Self:
        hinted = keywords.keys() & {field.name for field in dataclasses.fields(cls._hints)}
        told = cls._hints(**{name: keywords[name] for name in hinted})
        chosen = {name: value for name, value in keywords.items() if name not in hinted}
        given = set(chosen)
        for field in public_fields(cls):  # Before any formula uses them.
            if chosen.get(field.name) is not None and (allowed := field.metadata.get("allowed")):
                require(field.name, chosen[field.name], allowed, owner=cls.__name__)
        for name, formula in cls._formulas(Declared(env), told, chosen).items():
            if name not in chosen:
                chosen[name] = formula()
        return cls(**chosen)._recorded(given, told.stated())

    @classmethod
    def _formulas(cls, problem: Declared, told: Any, chosen: dict[str, Any]) -> Formulas:
        """Only those that are needed are called. `chosen` has the settings so far."""
        return {name: functools.partial(getattr, problem, name) for name in cls._as_declared}

    @property
    def label(self) -> str:
        return _label([self], ())

    def _title(self, peers: Sequence[Self], omit: Collection[str]) -> str:
        """What comes before the departures in the label that it shares with `peers`."""
        return self._name

    @property
    def _name(self) -> str:
        """A class's `name` is how its paper writes it. A subclass is not that algorithm."""
        return self.name if "name" in vars(type(self)) else type(self).__name__  # type: ignore[attr-defined]

    def _settings(self) -> dict[str, Any]:
        """Under the names that the constructor has for them."""
        names = [field.name for field in public_fields(self) if field.name not in _SIZES]
        return {name: getattr(self, name) for name in names if name not in self._in_title}

    def _departures(self) -> dict[str, Any]:
        chosen, fixed = dict(self._tuning.chosen or ()), self._fixed_by_paper()

        def departs(name: str, value: Any) -> bool:
            if isinstance(value, Assumed) or is_traced(value):
                return False
            if name in chosen:
                return _fingerprint(value) != chosen[name]
            if name in fixed:
                return _fingerprint(value) != _fingerprint(fixed[name])
            return self._tuning.chosen is not None

        found = {name: value for name, value in self._settings().items() if departs(name, value)}
        unread = self._unread()
        return found | {name: value for name, value in self._tuning.keywords if name not in unread}

    def _unread(self) -> tuple[str, ...]:
        """The hints that change nothing, with the settings that it has."""
        return self._ignored

    def _fixed_by_paper(self) -> dict[str, Any]:
        """The settings that are the same on every problem."""
        return {
            field.name: field.default
            for field in public_fields(self)
            if field.default is not dataclasses.MISSING
            and not isinstance(field.default, Assumed)
            and field.name not in self._from_problem
        }

    def _recorded(self, given: Collection[str], keywords: Mapping[str, Any] | None = None) -> Self:
        """Notes that `.tuned` chose all the settings but those `given`."""
        settings = self._settings().items()
        chosen = tuple((name, _fingerprint(value)) for name, value in settings if name not in given)
        noted = tuple((name, np.asarray(value).item()) for name, value in (keywords or {}).items())
        return self._with(_tuning=Tuning(chosen, self._tuning.keywords + noted))

    def _judged_on(self, env: Environment) -> Self:
        """The same learner, whose departures are from the paper's settings for `env`."""
        keywords = dict(self._tuning.keywords)
        settings = self._settings()
        known = {name: value for name, value in self._departures().items() if name in settings}
        known |= {name: getattr(self, name) for name in self._in_title}
        try:
            chosen = self.tuned(env, **known | keywords)._tuning.chosen
        except (TypeError, ValueError):  # The paper has no settings for this problem.
            chosen = self._tuning.chosen or ()
        return self._with(_tuning=Tuning(chosen, self._tuning.keywords))


def _is_labelled_by_us(learner: Learner) -> bool:
    """Otherwise its label is the user's own, and is left as it is."""
    return isinstance(learner, Published) and type(learner).label is Published.label


def judged_on(learner: Any, env: Environment) -> Learner:
    return learner._judged_on(env) if _is_labelled_by_us(learner) else learner


def labels_of(learners: Sequence[Any], omit: Collection[str] = ()) -> list[str]:
    """For each kind among `learners`, a label that is true of all. It is silent on `omit`."""
    kinds: dict[str, list[Published]] = {}
    for learner in filter(_is_labelled_by_us, learners):
        kinds.setdefault(learner._name, []).append(learner)
    own = (learner.label for learner in learners if not _is_labelled_by_us(learner))
    return [*(_label(peers, omit) for peers in kinds.values()), *dict.fromkeys(own)]


def _label(peers: Sequence[Published], omit: Collection[str]) -> str:
    departures = [peer._departures() for peer in peers]
    names = dict.fromkeys(name for found in departures for name in found if name not in omit)
    values = [peer._settings() | found for peer, found in zip(peers, departures, strict=True)]
    texts = {name: {brief(values_of(each.get(name))) for each in values} for name in names}
    shown = {name: text.pop() if len(text) == 1 else None for name, text in texts.items()}
    flags_first = dict(sorted(shown.items(), key=lambda item: item[1] != "true"))
    return with_settings(peers[0]._title(peers, omit), flags_first)


def _fingerprint(value: Any) -> str | None:
    """Equal for values that are equal in float32, and small for a large array."""
    if is_traced(value):
        return None
    if isinstance(value, dict):
        return repr({name: _fingerprint(value[name]) for name in sorted(value)})
    numbers = as_numbers(values_of(value))
    if numbers is None:
        return brief(value)
    with np.errstate(over="ignore"):
        return hashlib.sha256(numbers.astype(np.float32).tobytes()).hexdigest()[:12]
