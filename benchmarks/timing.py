"""Timing on a noisy machine: contenders take turns, and each keeps its best warm time."""

import time
from typing import NamedTuple

import jax
import numpy as np

import nsbjax as nsb

TURN_SECONDS = 0.5


class Timing(NamedTuple):
    rate: float  # Rounds a second, over all seeds.
    compile_seconds: float  # What the first call took beyond a warm one.
    regret: float


def race(contenders, repeats=3, turn=TURN_SECONDS):
    """`contenders` maps a name to its rounds and a function that returns the final regrets."""

    def timed(run):
        start = time.perf_counter()
        regret = np.mean(jax.block_until_ready(run()))
        return time.perf_counter() - start, float(regret)

    def best_of_a_turn(run):
        """A short call is repeated, so that it gets as fair a chance as a long one."""
        found = [timed(run)]
        while sum(seconds for seconds, _ in found) < turn:
            found.append(timed(run))
        return min(found)[0]

    firsts = {name: timed(run) for name, (_, run) in contenders.items()}
    turns = [
        {name: best_of_a_turn(run) for name, (_, run) in contenders.items()} for _ in range(repeats)
    ]
    timings = {}
    for name, (rounds, _) in contenders.items():
        (first, regret), warm = firsts[name], min(turn[name] for turn in turns)
        timings[name] = Timing(rounds / warm, max(first - warm, 0), regret)
    return timings


def simulation(learner, env, seeds, engine, checkpoints=200):
    """As a contender."""

    def run():
        options = {"seeds": seeds, "engine": engine, "checkpoints": checkpoints}
        return np.asarray(nsb.simulate(learner, env, **options).regret)[..., -1]

    return seeds * env.horizon, run


def against_rival(work, most, least=32, repeats=3):
    """Our timing and the rival's, each with as many seeds as take a turn, up to `most`."""

    def ours(seeds):
        return simulation(work.learner, work.env, seeds, "auto", checkpoints=1)

    def theirs(seeds):
        return seeds * work.env.horizon, lambda: work.rival(seeds)

    def filling_a_turn(contender):
        seeds = min(least, most)
        timing = race({"trial": contender(seeds)}, repeats=1, turn=0)["trial"]
        while seeds < most and seeds * work.env.horizon < TURN_SECONDS * timing.rate:
            seeds = min(2 * seeds, most)
        return contender(seeds), timing.compile_seconds

    (first, compiling), (second, _) = map(filling_a_turn, (ours, theirs))
    timings = race({"ours": first, "theirs": second}, repeats)
    return timings["ours"]._replace(compile_seconds=compiling), timings["theirs"]
