"""The fused engine against the yardsticks and the scan engine, as ratios within one run.

    python benchmarks/speed.py [WORD ...]

With words, only the rows whose names contain one. It needs the `bench` extra.
"""

import os
import sys

import jax
import jax.numpy as jnp
import numpy as np
import yardsticks
from own_learner import SoftThompson
from timing import race, simulation

import nsbjax as nsb
from nsbjax.compiler.kernel import Kernel
from nsbjax.simulation.engines import operations_per_round
from nsbjax.simulation.episode import Episode
from nsbjax.simulation.job import Job, in_working_precision

SEEDS = 1024
gradual, quadratic = nsb.scenarios.gradual, nsb.scenarios.switching_quadratic


def tuned(kind, env, **options):
    return kind.tuned(env, **options), env


# For each: the ratio to aim for, the seeds, and the learner and environment for both engines.
AGAINST_SCAN = {
    "WindowUCB": (10, SEEDS, lambda: tuned(nsb.WindowUCB, gradual(4000))),
    "WeightUCB": (10, SEEDS, lambda: tuned(nsb.WeightUCB, gradual(4000))),
    "DLinTS": (10, SEEDS, lambda: tuned(nsb.DLinTS, gradual(4000))),
    "TEWA-SE, d = 2": (10, SEEDS, lambda: tuned(nsb.TewaSE, quadratic(10_000, dim=2))),
    "A user's learner": (10, SEEDS, lambda: (SoftThompson(), gradual(2000))),
    "RestartUCB, d = 10": (5, SEEDS, lambda: tuned(nsb.RestartUCB, gradual(1000, dim=10))),
    "RestartUCB, arms redrawn": (
        5,
        SEEDS,
        lambda: tuned(nsb.RestartUCB, gradual(2000, redraw=True)),
    ),
    "RestartGLB": (5, SEEDS, lambda: tuned(nsb.RestartGLB, gradual(1000, link="logistic"))),
    "cExO, 17 points": (3, 64, lambda: tuned(nsb.CExO, quadratic(600, noise_std=0, low=0))),
}


def peak_operations():
    """Lane operations a second, in a kernel of independent multiply-adds and additions."""
    steps = 1_000_000

    def busy(shared, row, x):
        def step(_, pair):
            return pair[0] * x + x, pair[1] + x

        start = jnp.arange(8.0) * x, jnp.arange(6.0) + x
        return sum(part.sum() for part in jax.lax.fori_loop(0, steps, step, start))

    scalar = jax.ShapeDtypeStruct((), "f4")
    kernel = Kernel(busy, ((), scalar, scalar), jax.devices()[0])
    columns = np.full(SEEDS if jax.default_backend() == "cpu" else 2**20, 0.5, "f4")
    run = jax.jit(lambda: kernel((), columns[:1], columns))
    return race({"peak": (14 * steps * len(columns), run)}, repeats=7)["peak"].rate


def operations(learner, env):
    """That each seed needs in a round."""
    episode = Episode(env.horizon, np.array([env.horizon]), env.horizon)
    job = Job.of(*in_working_precision((learner, env, episode)))
    return operations_per_round(job, jax.devices()[0])


def report(name, problem, fused, rival_name, rival, aim, peak):
    count = operations(*problem)
    print(
        f"| {name} | {fused.rate / 1e6:.3g} | {rival_name} {rival.rate / 1e6:.3g} "
        f"| {fused.rate / rival.rate:.1f} | {aim} | {count:,.0f} | {count * fused.rate / peak:.0%} "
        f"| {fused.compile_seconds:.1f} / {rival.compile_seconds:.1f} |",
        flush=True,
    )


def headline(peak, horizon=50_000):
    problem = tuned(nsb.RestartUCB, gradual(horizon))
    timings = race(
        {
            "fused": simulation(*problem, SEEDS, "fused"),
            "Numba": (SEEDS * horizon, yardsticks.in_numba(horizon, SEEDS)),
            "plain JAX": (SEEDS * horizon, yardsticks.in_jax(horizon, SEEDS)),
            "NumPy": (horizon, yardsticks.in_numpy(horizon, 1)),
            "scan": simulation(*tuned(nsb.RestartUCB, gradual(horizon // 25)), SEEDS, "scan"),
        }
    )
    fused = timings.pop("fused")
    for name, rival in timings.items():
        aim = 10 if name in ("Numba", "plain JAX") else ""
        report("RestartUCB", problem, fused, name, rival, aim, peak)
        if aim:
            assert abs(rival.regret / fused.regret - 1) < 0.03, "they do different work"


def core_scaling():
    rounds, run = simulation(*tuned(nsb.RestartUCB, gradual(50_000)), SEEDS, "fused")
    cores = sorted(os.sched_getaffinity(0))

    def on(count):
        os.sched_setaffinity(0, cores[:count])
        return run()

    timings = race({count: (rounds, lambda count=count: on(count)) for count in (1, 2)}, repeats=5)
    os.sched_setaffinity(0, cores)
    print(f"\nTwo cores against one: {timings[2].rate / timings[1].rate:.2f} (aim 1.8)")


def main(words):
    def wanted(name):
        return not words or any(word.lower() in name.lower() for word in words)

    peak = peak_operations()
    print(f"jax {jax.__version__}; the peak is {peak / 1e9:.0f} G operations a second.\n")
    print("| Work | Fused, M rounds/s | Rival | Ratio | Aim | Operations | Of peak | Compile, s |")
    print("|---" * 8 + "|")
    if wanted("RestartUCB against the yardsticks"):
        headline(peak)
    for name, (aim, seeds, make) in AGAINST_SCAN.items():
        if wanted(name):
            problem = make()
            contenders = {e: simulation(*problem, seeds, e) for e in ("fused", "scan")}
            both = race(contenders, repeats=2)
            report(name, problem, both["fused"], "scan", both["scan"], aim, peak)
    if wanted("cores") and jax.default_backend() == "cpu" and hasattr(os, "sched_setaffinity"):
        core_scaling()


if __name__ == "__main__":
    main(sys.argv[1:])
