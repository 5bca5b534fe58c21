"""A run that is stopped and carried on has the bits of a whole one."""

import dataclasses

import jax
import numpy as np
import pytest

import nsbjax as nsb
from nsbjax import environments
from nsbjax.simulation import slices
from tests.interop.testing.test_battery import LEARNERS, slow_but_for, suited

T = 120
ENV = nsb.scenarios.abrupt(T, arms=5)
LEARNER = nsb.RestartUCB(epoch=17, noise_std=0.3)
EVERY = list(range(1, T + 1))


def in_parts(learner, env, stops, seeds=5, **options):
    runs = [nsb.simulate(learner, env, seeds=seeds, until=stops[0], **options)]
    for stop in stops[1:]:
        runs.append(nsb.simulate(learner, env, resume=runs[-1], until=stop, **options))
    return runs


def joined(runs, axis=-1):
    return np.concatenate([run.regret for run in runs], axis)


@pytest.mark.parametrize("engine", ["fused", pytest.param("scan", marks=pytest.mark.slow)])
@pytest.mark.slow
def test_a_split_at_any_round(engine):
    whole = nsb.simulate(LEARNER, ENV, seeds=5, checkpoints=1, engine=engine).regret
    for stop in range(1, T, 7):
        last = in_parts(LEARNER, ENV, [stop, T], checkpoints=1, engine=engine)[-1]
        np.testing.assert_array_equal(last.regret, whole)
        assert (last.engine, last.played, last.rounds.tolist()) == (engine, T, [T])


@pytest.mark.parametrize("name", slow_but_for(LEARNERS, "TewaSE"))
def test_every_learner(name):
    learner, env = suited(LEARNERS[name])
    options = {"checkpoints": list(range(1, env.horizon + 1)), "engine": "fused"}
    whole = nsb.simulate(learner, env, seeds=5, **options).regret
    np.testing.assert_array_equal(
        joined(in_parts(learner, env, [9, env.horizon], **options)), whole
    )


@pytest.mark.parametrize(
    "env",
    [
        environments.Adversary(T, 3, memory=5),
        environments.LinearBandit(T, environments.random_switches(T, 5, 2, per_seed=True), 0.1, 4),
    ],
    ids=["reacting", "own drift"],
)
@pytest.mark.slow
def test_a_world_with_a_memory(env):
    whole = nsb.simulate(LEARNER, env, seeds=5, checkpoints=EVERY).regret
    np.testing.assert_array_equal(joined(in_parts(LEARNER, env, [60, T], checkpoints=EVERY)), whole)


@pytest.mark.slow
def test_a_grid_and_chosen_seeds():
    learner, env = nsb.grid(LEARNER, epoch=[5, 30]), nsb.grid(ENV, noise_std=[0.1, 1.0, 2.0])
    options = {"seeds": [7, 2**31, 3], "checkpoints": EVERY}
    whole = nsb.simulate(learner, env, **options).regret
    np.testing.assert_array_equal(joined(in_parts(learner, env, [1, 50, T], **options)), whole)


def test_into_a_longer_horizon():
    path = environments.Rotation(0.05)
    short, long = (environments.LinearBandit(horizon, path, 0.3, 5) for horizon in (40, 90))
    first = nsb.simulate(LEARNER, short, seeds=4, until=40)
    later = nsb.simulate(LEARNER, long, resume=first, checkpoints=[90])
    np.testing.assert_array_equal(later.regret, nsb.simulate(LEARNER, long, seeds=4).regret[:, -1:])


def test_measures_and_records_carry_on():
    measure = {"mean": nsb.measures.reward, "total": nsb.measures.Total(nsb.measures.reward)}
    options = {"measure": measure, "record": "actions", "checkpoints": [30, 90, T]}
    whole = nsb.simulate(LEARNER, ENV, seeds=5, **options)
    parts = in_parts(LEARNER, ENV, [30, T], **options)
    for read in (lambda r: r.actions, lambda r: r.measures["mean"], lambda r: r.measures["total"]):
        np.testing.assert_array_equal(np.concatenate(list(map(read, parts)), 1), read(whole))


def test_under_jit():
    def twice(reg):
        learner = dataclasses.replace(LEARNER, reg=reg)
        return in_parts(learner, ENV, [50, T], checkpoints=1)[-1].regret

    whole = nsb.simulate(LEARNER, ENV, seeds=5, checkpoints=1).regret
    np.testing.assert_array_equal(jax.jit(twice)(1.0), whole)


@pytest.mark.parametrize("record", [(), "actions"])
@pytest.mark.slow
def test_slices_show_progress_and_change_nothing(record, capsys):
    options = {"seeds": 5, "record": record, "measure": {"best": nsb.measures.best_arm}}
    whole = nsb.simulate(LEARNER, ENV, progress=False, **options)
    assert not capsys.readouterr().err
    sliced = nsb.simulate(LEARNER, ENV, progress=True, **options)
    assert "100%" in capsys.readouterr().err
    jax.tree.map(np.testing.assert_array_equal, sliced, whole)


def test_a_long_watched_run_is_sliced_and_can_be_interrupted_between_slices(monkeypatch):
    after, stops = slices.Stop.after, []

    def interrupted(*arguments):
        stops.append(after(*arguments))
        if len(stops) == 2:
            raise KeyboardInterrupt
        return stops[-1]

    monkeypatch.setattr(slices, "is_watched", lambda: True)
    monkeypatch.setattr(slices.Stop, "after", interrupted)
    with pytest.raises(KeyboardInterrupt):
        nsb.simulate(LEARNER, nsb.scenarios.gradual(10**9), seeds=64)


def test_what_cannot_be_resumed():
    stopped = nsb.simulate(LEARNER, ENV, seeds=5, until=10)
    finished = nsb.simulate(LEARNER, ENV, seeds=5, until=T)
    for learner, options, message in [
        (LEARNER, {"resume": nsb.simulate(LEARNER, ENV, seeds=5)}, "was given until"),
        (LEARNER, {"resume": finished}, "rounds left"),
        (LEARNER, {"resume": stopped, "seeds": 4}, "seeds must be those"),
        (LEARNER, {"resume": stopped, "until": 10}, "until must be"),
        (nsb.grid(LEARNER, reg=[1, 2]), {"resume": stopped}, "grid's shape"),
        (nsb.WindowUCB(5, noise_std=0.1), {"resume": stopped}, "other shapes"),
    ]:
        with pytest.raises(ValueError, match=message):
            nsb.simulate(learner, ENV, **options)


@pytest.mark.parametrize("stop", [10, 70])
@pytest.mark.slow
def test_a_stop_between_checkpoints_is_not_one(stop):
    options = {"measure": {"t": lambda r: r.t}, "checkpoints": [30, T]}
    last = in_parts(LEARNER, ENV, [stop, T], **options)[-1]
    assert last.measures["t"][0, -1] == np.arange(30, T).mean()


def test_what_a_state_depends_on_cannot_change_unnoticed():
    def offering(arms):
        return environments.LinearBandit(T, environments.Piecewise([[1, 0]]), 0.1, arms)

    first = nsb.simulate(LEARNER, offering([[1, 1], [0, 1]]), seeds=2, until=50)
    with pytest.raises(nsb.SimulationError, match="fixed arms are not those"):
        nsb.simulate(LEARNER, offering([[2, 1], [0, 1]]), resume=first)
    first = nsb.simulate(nsb.Delayed(LEARNER, delay=9), ENV, seeds=2, until=50)
    with pytest.raises(nsb.SimulationError):
        nsb.simulate(nsb.Delayed(LEARNER, delay=3, capacity=9), ENV, resume=first)
