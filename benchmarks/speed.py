"""nsbjax against hand-written rivals, as ratios within one run.

    python benchmarks/speed.py [WORD ...]

With words, only the rows whose names contain one. It needs the `bench` extra.
"""

import statistics
import sys

import rivals
import yardsticks
from timing import against_rival, race, simulation

import nsbjax as nsb

# Each row's work, and the most seeds that it may have.
ROWS = {
    "K-armed, K = 10": (lambda: rivals.one_hot(10, 20_000), 4096),
    "K-armed, K = 100": (lambda: rivals.one_hot(100, 2000), 4096),
    "Fixed arms, d = 10, K = 50": (lambda: rivals.linear(10, 50, 5000), 4096),
    "Fixed arms, d = 50, K = 200": (lambda: rivals.linear(50, 200, 1500), 4096),
    "Redrawn arms, d = 20, K = 50": (lambda: rivals.linear(20, 50, 1500, redraw=True), 4096),
    "Discounted, d = 40, K = 50": (lambda: rivals.discounted(40, 50, 1000), 4096),
    "One seed, d = 5, K = 30": (lambda: rivals.linear(5, 30, 2_000_000, epoch=5000), 1),
    "TEWA-SE, d = 2": (lambda: rivals.tewa(2, 10_000), 4096),
    "TEWA-SE, d = 40": (lambda: rivals.tewa(40, 4000), 4096),
}


def report(name, ours, theirs):
    slack = 0.6 if name.startswith("One seed") else 0.2  # The two sides draw different arms.
    assert abs(theirs.regret / ours.regret - 1) < slack, "they do different work"
    print(
        f"| {name} | {ours.rate / 1e6:.3g} | {theirs.rate / 1e6:.3g} "
        f"| {ours.rate / theirs.rate:.1f} | {ours.compile_seconds:.1f} |",
        flush=True,
    )
    return ours.rate / theirs.rate


def headline(horizon=50_000, seeds=1024):
    env = nsb.scenarios.gradual(horizon)
    timings = race(
        {
            "ours": simulation(nsb.RestartUCB.tuned(env), env, seeds, "fused"),
            "Numba": (seeds * horizon, yardsticks.in_numba(horizon, seeds)),
            "plain JAX": (seeds * horizon, yardsticks.in_jax(horizon, seeds)),
            "NumPy": (horizon, yardsticks.in_numpy(horizon, 1)),
        }
    )
    ours = timings.pop("ours")
    for name, theirs in timings.items():
        report(f"RestartUCB, d = 2, K = 20, against {name}", ours, theirs)


def main(words):
    def wanted(name):
        return not words or any(word.lower() in name.lower() for word in words)

    print("| Work | nsbjax, M rounds/s | Rival | Ratio | Compiling, s |\n|---" + "|--:" * 4 + "|")
    if wanted("RestartUCB"):
        headline()
    chosen = {name: row for name, row in ROWS.items() if wanted(name)}
    ratios = [report(name, *against_rival(make(), most)) for name, (make, most) in chosen.items()]
    if ratios:
        mean = statistics.geometric_mean(ratios)
        print(f"\nThe geometric mean of the last {len(ratios)} is {mean:.1f}.")


if __name__ == "__main__":
    main(sys.argv[1:])
