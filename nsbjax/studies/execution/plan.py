"""From a design to its series: first all that can run at once, then the tuned learners' reports."""

import functools
import itertools
from collections.abc import Iterator, Sequence
from typing import NamedTuple

import jax
import numpy as np

from nsbjax.compiler import CannotFuseError
from nsbjax.core.learner import Learner
from nsbjax.core.settings import Sweep, is_sweep
from nsbjax.simulation.engines import Engine
from nsbjax.simulation.grid import axes_of
from nsbjax.simulation.job import in_working_precision
from nsbjax.simulation.simulate import simulate
from nsbjax.studies.definition.design import Design, Pair
from nsbjax.studies.definition.learners import PartKey
from nsbjax.studies.execution.backend import Backend
from nsbjax.studies.execution.programs import (
    Program,
    digest,
    job_of,
    numbers_digest,
    program_of,
)
from nsbjax.studies.execution.series import Layout, Series, episode_bytes, lay_out
from nsbjax.studies.execution.store import Store
from nsbjax.studies.naming import qualified

Point = tuple[int, ...]


class Tile(NamedTuple):
    """A series of tuning runs, and the part of the learner's grid that it covers."""

    series: Series
    region: tuple[slice, ...]
    padded_shape: tuple[int, ...]

    def read(self, store: Store) -> Iterator[tuple[slice, np.ndarray]]:
        """Positions among the tuning seeds, and their final regret [*region, seeds]."""
        unpadded = tuple(slice(span.stop - span.start) for span in self.region)
        for positions, regret in store.read(self.series):
            yield positions, regret.reshape(*self.padded_shape, -1)[unpadded]


class Plan:
    """Making one checks that every pair can run, and pins its engine."""

    def __init__(self, design: Design, backend: Backend) -> None:
        self.design, self._backend = design, backend
        self.engines: dict[str, Engine] = {}  # By the program's digest.
        for pair in design.pairs:
            self._require_runnable(pair)
        self.machine = backend.machine()
        self._envs = {scenario: in_working_precision(scenario.env) for scenario in design.scenarios}
        self._env_digests = {scenario: numbers_digest(env) for scenario, env in self._envs.items()}
        self.tiles = {pair: list(self._tiles(pair)) for pair in design.pairs if pair.contender.axes}
        self._first = {
            pair: [t.series for t in self.tiles.get(pair, [])] or [self.reporting(pair, ())]
            for pair in design.pairs
        }

    @property
    def first_stage(self) -> list[Series]:
        return list(itertools.chain(*self._first.values()))

    def identity(self, pair: Pair) -> str:
        """Equal identities give a seed equal results."""
        tuning = self.design.options.tuning if pair in self.tiles else None
        return digest([series.key for series in self._first[pair]], tuning)

    @functools.cached_property
    def digest(self) -> str:
        return digest(list(map(self.identity, self.design.pairs)), self.design.options.seeds)

    def best_point(self, pair: Pair, store: Store) -> Point:
        """The grid point with the least mean final regret over the tuning seeds."""
        totals = np.zeros([len(axis.values) for axis in pair.contender.axes])
        for tile in self.tiles.get(pair, []):
            for _, regret in tile.read(store):
                totals[tile.region] += regret.sum(axis=-1, dtype=np.float64)
        return tuple(map(int, np.unravel_index(np.argmin(totals), totals.shape)))

    def reporting(self, pair: Pair, point: Point) -> Series:
        """The run that the results report. It keeps a grid's axes, and so its compiled code."""
        any_key = next(iter(self.design.learners[pair]))
        key = tuple(None if k is None else i for i, k in zip(point, any_key, strict=True))
        indices = [[i] for i in point]
        return self._series(pair, key, indices, self._layout(pair, key, ()), tuning=False)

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
        self, pair: Pair, key: PartKey, indices: list[list[int]], layout: Layout, tuning: bool
    ) -> Series:
        """`indices` picks values along every axis of the grid, looped or swept."""
        (scenario, contender), options = pair, self.design.options
        whole, program, engine = self._compiled(pair, key)
        picked = list(zip(contender.axes, indices, key, strict=True))
        learner = _restricted(whole, [listed for _, listed, k in picked if k is None])
        looped = {axis.name: axis.labels[k] for axis, _, k in picked if k is not None}
        numbers = numbers_digest(learner), self._env_digests[scenario]
        return Series(
            key=digest(self.machine, program.digest, numbers, engine, layout.batch, tuning),
            label=f"{scenario.name}: {qualified(contender.name, looped)}",
            learner=learner,
            env=self._envs[scenario],
            swept={a.name: [a.labels[i] for i in listed] for a, listed, k in picked if k is None},
            program=program,
            engine=engine,
            layout=layout,
            checkpoints=self.design.checkpoints(scenario),
            seeds=options.tuning if tuning else options.reporting,
            final_only=tuning,
        )

    def _layout(self, pair: Pair, key: PartKey, shape: tuple[int, ...]) -> Layout:
        _, program, engine = self._compiled(pair, key)
        platform, budget = self.machine.platform, self.design.options.memory_gb
        needed = episode_bytes(program, self.design.checkpoints(pair.scenario), engine, platform)
        if max(needed, program.state_bytes) > budget * 1e9:
            raise pair.contender.recipe.place.error(
                f"one episode on {pair.scenario.name} needs about "
                f"{max(needed, program.state_bytes) / 1e9:.2g} GB, and memory_gb is {budget:g}"
            )
        return lay_out(shape, program, engine, platform, room=int(budget * 1e9 // needed))

    def _compiled(self, pair: Pair, key: PartKey) -> tuple[Learner, Program, Engine]:
        learner = in_working_precision(self.design.learners[pair][key])
        problem = learner, self._envs[pair.scenario], self.design.checkpoints(pair.scenario)
        program = program_of(job_of(*problem))
        if program.digest not in self.engines:
            try:
                pinned = self._backend.pin(*problem, program.digest, self.design.options.engine)
            except CannotFuseError as error:
                raise pair.contender.recipe.place.error(str(error)) from error
            self.engines[program.digest] = pinned
        return learner, program, self.engines[program.digest]

    def _require_runnable(self, pair: Pair) -> None:
        """All of `simulate`'s checks, on a trace that is never run."""
        env, checkpoints = pair.scenario.env, self.design.checkpoints(pair.scenario)
        for learner in self.design.learners[pair].values():
            run = functools.partial(simulate, learner, env, seeds=1, checkpoints=checkpoints)
            try:
                jax.eval_shape(functools.partial(run, engine="scan"))
            except Exception as error:
                raise pair.contender.recipe.blame(error, f" (on {pair.scenario.name})") from error


def _restricted(learner: Learner, indices: Sequence[list[int]]) -> Learner:
    """Some values of each axis. Unlike a new grid, this keeps what was sized for all of them."""
    kept = {id(sweep): listed for sweep, listed in zip(axes_of(learner), indices, strict=True)}
    return jax.tree.map(
        lambda n: Sweep(np.asarray(n.values)[kept[id(n)]], n.axis) if is_sweep(n) else n,
        learner,
        is_leaf=is_sweep,
    )
