"""nsbjax's speed over Numba's, along d, K and the number of seeds, to show any cliff.

python benchmarks/scaling.py [FIGURE.png]
"""

import sys

import rivals
from matplotlib.figure import Figure
from timing import against_rival

DIMENSIONS = 2, 3, 4, 7, 8, 11, 16, 24, 32, 64, 100
ARMS = 2, 5, 12, 24, 25, 50, 200, 1000, 10_000
SEEDS = 1, 2, 3, 4, 8, 16, 64, 1024


def rounds(operations, seeds=32):
    """For a call of about a tenth of a second."""
    return max(int(2e9 / seeds / (operations + 300)), 100)


# For each panel and curve, a function from the position to the work and the most seeds.
PANELS = {
    "d": (DIMENSIONS, {
        "60 fixed arms": lambda d: (rivals.linear(d, 60, rounds(60 * d + 5 * d * d)), 1024),
        "60 redrawn arms": lambda d: (rivals.linear(d, 60, rounds(9000 * d), redraw=True), 1024),
        "60 arms, discounted": lambda d: (rivals.discounted(d, 60, rounds(80 * d * d)), 1024),
    }),
    "K": (ARMS, {
        "one-hot": lambda k: (rivals.one_hot(k, min(rounds(8 * k), 5000)), 4096),
        "fixed, d = 6": lambda k: (rivals.linear(6, k, rounds(20 * k)), 1024),
    }),
    "seeds": (SEEDS, {
        "d = 3, K = 12": lambda n: (rivals.linear(3, 12, rounds(800, max(n, 2))), n),
        "d = 12, K = 100": lambda n: (rivals.linear(12, 100, rounds(3000, max(n, 2))), n),
        "d = 80, K = 500": lambda n: (rivals.linear(80, 500, rounds(40_000, max(n, 2))), n),
    }),
}  # fmt: skip


def ratio(make, position):
    ours, theirs = against_rival(*make(position), repeats=1)
    print(f" {ours.rate / theirs.rate:.1f} |", end="", flush=True)
    return ours.rate / theirs.rate


if __name__ == "__main__":
    figure = Figure(figsize=(10, 3.2), layout="constrained")
    for axes, (name, (positions, curves)) in zip(
        figure.subplots(1, 3, sharey=True), PANELS.items(), strict=True
    ):
        print(f"\n\n| {name} |", " | ".join(map(str, positions)), "|", end="")
        for marker, (label, make) in zip("os^", curves.items(), strict=False):
            print(f"\n| {label} |", end="")
            axes.loglog(positions, [ratio(make, x) for x in positions], marker + "-", label=label)
        axes.axhline(1, color="grey", linewidth=1)
        axes.set(xlabel=name, ylabel="speed over Numba's")
        axes.label_outer()
        axes.legend(frameon=False, fontsize="small")
    if sys.argv[1:]:
        figure.savefig(sys.argv[1], dpi=130)
