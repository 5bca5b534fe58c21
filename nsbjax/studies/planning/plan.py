"""From a design to its series: first all that can run at once, then the tuned learners' reports."""

import contextlib
import functools
import itertools
from collections.abc import Callable, Iterator, Sequence
from typing import Any, NamedTuple, Protocol

import jax
import numpy as np

from nsbjax.compiler import CannotFuseError
from nsbjax.core.learner import Learner
from nsbjax.core.precision import in_working_precision
from nsbjax.core.sweeps import Sweep, axes_of, is_sweep
from nsbjax.core.tracing import is_ours
from nsbjax.data.rejection import prepared
from nsbjax.simulation.engines import Engine
from nsbjax.simulation.episode import Episode
from nsbjax.simulation.footprint import budgeted_bytes
from nsbjax.simulation.problem import checked
from nsbjax.simulation.simulate import named_measures
from nsbjax.studies.definition.design import Design, Pair
from nsbjax.studies.definition.learners import PartKey
from nsbjax.studies.definition.scenarios import Scenario
from nsbjax.studies.errors import StudyError
from nsbjax.studies.naming import qualified
from nsbjax.studies.planning import costs
from nsbjax.studies.planning.machines import Machine
from nsbjax.studies.planning.parts import Part
from nsbjax.studies.planning.programs import digest, numbers_digest
from nsbjax.studies.planning.series import Chunking, Series
from nsbjax.studies.planning.tracks import TRACKING, UntrackableError, track_rounds

Point = tuple[int, ...]


class Target(Protocol):
    """Where a plan is to run."""

    def machine(self) -> Machine: ...

    def pin(self, part: Part, engine: Engine) -> Engine:
        """The engine that `simulate` would use there."""


class Tile(NamedTuple):
    """A series of tuning runs, and the part of the learner's grid that it covers."""

    series: Series
    region: tuple[slice, ...]
    padded_shape: tuple[int, ...]

    def unpadded(self, regret: np.ndarray) -> np.ndarray:
        """A chunk's final regret, as [*region, seeds]."""
        sizes = tuple(slice(span.stop - span.start) for span in self.region)
        return regret.reshape(*self.padded_shape, -1)[sizes]

    def point_of(self, row: int) -> Point | None:
        """The point of the grid that is the series' `row`, or None if that is padding."""
        offsets = list(zip(self.region, np.unravel_index(row, self.padded_shape), strict=True))
        if any(span.start + offset >= span.stop for span, offset in offsets):
            return None
        return tuple(int(span.start + offset) for span, offset in offsets)


class StudyPlan:
    """Making one checks that every pair can run, and pins its engine.

    `on_planned` is given each pair's first series before the next pair is traced. Without it all
    are traced first, so that a mistake need not wait for a target that is slow to answer.
    """

    def __init__(
        self,
        design: Design,
        target: Target,
        on_planned: Callable[[list[Series]], None] | None = None,
    ) -> None:
        self.design, self._target = design, target
        self.engines: dict[str, Engine] = {}  # By the program's digest.
        self.tiles: dict[Pair, list[Tile]] = {}
        self._envs: dict[Scenario, Any] = {}
        self._env_digest = functools.cache(lambda scenario: numbers_digest(self._envs[scenario]))
        self._parts: dict[Pair, dict[PartKey, Part]] = {}
        self._first: dict[Pair, list[Series]] = {}
        for pair, learners in design.learners.items():
            self._parts[pair] = {key: self._part(pair, whole) for key, whole in learners.items()}
            if on_planned:
                on_planned(self._planned(pair))
        for pair in design.pairs:
            self._planned(pair)

    @functools.cached_property
    def machine(self) -> Machine:
        return self._target.machine()

    @property
    def first_stage(self) -> list[Series]:
        return list(itertools.chain(*self._first.values()))

    @functools.cached_property
    def opaque(self) -> list[Pair]:
        """The pairs whose code a trace cannot see into, so that no other run can share theirs."""
        return [p for p, parts in self._first.items() if any(s.part.program.opaque for s in parts)]

    def identity(self, pair: Pair) -> str:
        """Equal identities give a seed equal results."""
        tuning = self.design.options.tuning if pair in self.tiles else None
        return digest([series.key for series in self._first[pair]], tuning)

    @functools.cached_property
    def digest(self) -> str:
        return digest(list(map(self.identity, self.design.pairs)), self.design.options.seeds)

    def reporting(self, pair: Pair, point: Point) -> Series:
        """The run that the results report. It keeps a grid's axes, and so its compiled code."""
        any_key = next(iter(self.design.learners[pair]))
        key = tuple(None if k is None else i for i, k in zip(point, any_key, strict=True))
        indices = [[i] for i in point]
        return self._series(pair, key, indices, self._layout(pair, key, ()), tuning=False)

    def _planned(self, pair: Pair) -> list[Series]:
        if pair not in self._first:
            if pair.contender.axes:
                self.tiles[pair] = list(self._tiles(pair))
            tuning = [tile.series for tile in self.tiles.get(pair, [])]
            self._first[pair] = tuning or [self.reporting(pair, ())]
        return self._first[pair]

    def _tiles(self, pair: Pair) -> Iterator[Tile]:
        sizes = [len(axis.values) for axis in pair.contender.axes]
        for key in self.design.learners[pair]:
            shape = tuple(size if k is None else 1 for size, k in zip(sizes, key, strict=True))
            layout = self._layout(pair, key, shape)
            cuts = [
                [range(n)[i : i + step] for i in range(0, n, step)]
                if k is None
                else [range(k, k + 1)]
                for n, step, k in zip(sizes, layout.block, key, strict=True)
            ]
            for spans in itertools.product(*cuts):
                indices = [list(span) for span in spans]
                if layout.batch:  # Repeating an edge's last value leaves one shape to compile.
                    for listed, size in zip(indices, layout.block, strict=True):
                        listed += listed[-1:] * (size - len(listed))
                series = self._series(pair, key, indices, layout, tuning=True)
                region = tuple(slice(span.start, span.stop) for span in spans)
                yield Tile(series, region, tuple(map(len, indices)))

    def _series(
        self, pair: Pair, key: PartKey, indices: list[list[int]], layout: Chunking, tuning: bool
    ) -> Series:
        """`indices` picks values along every axis of the grid, looped or swept."""
        (scenario, contender), options = pair, self.design.options
        part, engine = self._parts[pair][key], self._engine(pair, key)
        picked = list(zip(contender.axes, indices, key, strict=True))
        learner = _restricted(part.learner, [listed for _, listed, k in picked if k is None])
        looped = {axis.name: axis.labels[k] for axis, _, k in picked if k is not None}
        numbers = numbers_digest(learner), self._env_digest(scenario)
        return Series(
            key=digest(self.machine, part.identity, numbers, engine, layout.batch, tuning),
            label=f"{scenario.name}: {qualified(contender.name, looped)}",
            part=part,
            learner=learner,
            engine=engine,
            layout=layout,
            seeds=options.tuning if tuning else options.reporting,
            final_only=tuning,
        )

    def _layout(self, pair: Pair, key: PartKey, shape: tuple[int, ...]) -> Chunking:
        part, engine = self._parts[pair][key], self._engine(pair, key)
        platform, budget = self.machine.platform, self.design.options.memory_gb
        needed = budgeted_bytes(part.job, engine, platform)
        if (least := max(needed, part.job.state_bytes)) > budget * 1e9:
            raise pair.contender.recipe.place.error(
                f"one episode on {pair.scenario.name} needs about {least / 1e9:.2g} GB, and "
                f"memory_gb is {budget:g}"
            )
        room = int(budget * 1e9 // needed)
        return costs.lay_out(shape, part.program.operations, engine, platform, room)

    def _engine(self, pair: Pair, key: PartKey) -> Engine:
        part = self._parts[pair][key]
        if part.program.digest not in self.engines:
            try:
                pinned = self._target.pin(part, self.design.options.engine)
            except CannotFuseError as error:
                raise pair.contender.recipe.place.error(str(error)) from error
            if pinned == "scan":
                with _blaming(pair):
                    part.try_on_scan()
            self.engines[part.program.digest] = pinned
        return self.engines[part.program.digest]

    def _part(self, pair: Pair, learner: Learner) -> Part:
        """It passes the checks of `simulate` or `replay`, and has been traced."""
        scenario = pair.scenario
        with _blaming(pair):
            if scenario.is_logs:
                learner, logs, walk = prepared(learner, scenario.env)
                return _traced(Part(learner, self._envs.setdefault(scenario, logs), walk))
            part = self._simulated(pair, learner)
        for (kind, name), kept in part.job.episode.results.kept.items():
            if kind == "measure" and getattr(kept, "ndim", None) != 1:
                raise StudyError(f"the measure {name!r} must return one number, on {scenario.name}")
        return part

    def _simulated(self, pair: Pair, learner: Learner) -> Part:
        learner, env = checked(learner, pair.scenario.env)
        env = self._envs.setdefault(pair.scenario, env)  # One copy of its data serves all pairs.
        rounds = self.design.rounds(pair.scenario)

        def keeping(more: dict[Any, Any]) -> Part:
            measures = named_measures(self.design.measures) | more
            episode = in_working_precision(Episode(env.horizon, rounds, env.horizon, measures))
            return _traced(Part(learner, env, episode))

        # A track in the same episode saves a compilation. But it would slow a grid at every
        # point, and a user's `diagnostics` could spoil the run or send it to the slower engine.
        harmless = not pair.contender.axes and is_ours((learner, env))
        if self.design.options.track and harmless and track_rounds(rounds) is rounds:
            with contextlib.suppress(UntrackableError):
                return keeping({("track", name): measure for name, measure in TRACKING.items()})
        return keeping({})


def _traced(part: Part) -> Part:
    part.program  # noqa: B018
    return part


@contextlib.contextmanager
def _blaming(pair: Pair) -> Iterator[None]:
    try:
        yield
    except Exception as error:  # A user's code may raise anything.
        raise pair.contender.recipe.blame(error, f" (on {pair.scenario.name})") from error


def _restricted(learner: Learner, indices: Sequence[list[int]]) -> Learner:
    """Some values of each axis. Unlike a new grid, this keeps what was sized for all of them."""
    kept = {id(sweep): listed for sweep, listed in zip(axes_of(learner), indices, strict=True)}
    return jax.tree.map(
        lambda n: Sweep(np.asarray(n.values)[kept[id(n)]], n.axis) if is_sweep(n) else n,
        learner,
        is_leaf=is_sweep,
    )
