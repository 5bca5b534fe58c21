"""AutoLinear and AutoConvex on problems drawn at random, against rivals tuned for each.

python benchmarks/tuning_free.py [FIRST LAST]

Each family has a problem for every whole number. The learners were designed on 0 to 71 and
on numbers from 1,000 up. The default, 72 to 119, was kept back.
"""

import sys

import jax.numpy as jnp
import numpy as np

import nsbjax as nsb
from nsbjax import environments as envs

T = 10_000
DRIFTS = ["switch", "tour", "walk", "small", "local", "still"]
LINEAR = ["d2", "d4", "r6", "pos", "k5", "b8", "logit", "ball", "fast", "fast-r", "hidden"]
CONVEX = ["quad1", "quad3", "abs2", "huber4", "edge2", "lin3", "news1", "fast-quad2"]
MEMORIES = np.array([4, 10, 25, 60, 150, 400, 1000, 3000, 10_000])
RADII = [0.03, 0.1, 0.3, 0.6, 1.0]


def between(rng, low, high):
    return float(np.exp(rng.uniform(np.log(low), np.log(high))))


def drifting(rng, dim, drift, haste=1):
    """[T, dim], of norm up to 1. It moves `haste` times as often or as fast."""
    seed, wide = int(rng.integers(1 << 30)), max(dim, 2)
    if drift == "local":  # One coordinate changes at a time.
        point, points = rng.normal(size=wide) / np.sqrt(wide), np.zeros((T, wide))
        for start in [0, *np.sort(rng.choice(T, int(haste * between(rng, 4, 25))))]:
            points[start:] = point
            point[rng.integers(dim)] = rng.normal() / np.sqrt(wide)
        return points[:, :dim] / max(1, np.linalg.norm(points, axis=1).max())
    if drift == "small":
        jumps = int(haste * between(rng, 10, 80))
        path = envs.random_switches(T, jumps, wide, length=jumps * rng.uniform(0.2, 0.7), seed=seed)
    elif drift == "tour":
        path = envs.random_tour(T, haste * between(rng, 2, 50), wide, seed=seed)
    elif drift == "walk":
        path = envs.random_walk(T, haste**0.5 * between(rng, 60, 500), wide, seed=seed)
    else:
        jumps = int(haste * between(rng, 2, 30)) if drift == "switch" else 0
        path = envs.random_switches(T, jumps, wide, seed=seed)
    return np.asarray(path.points_in(np.arange(T)))[:, :dim]


def hidden_arm(rng):
    """The usual best arm never changes, but now and then another leads. They are not one-hot."""
    usual = np.r_[rng.uniform(0.5, 0.6), rng.uniform(0, 0.5, 4)]
    means = np.tile(usual, (rng.integers(3, 8), 1))
    for spell in means[1::2]:
        spell[rng.integers(1, 5)] = usual[0] + rng.uniform(0.15, 0.5)
    changes = np.sort(1 + rng.choice(T - 1, len(means) - 1, replace=False))
    arms = np.linalg.qr(rng.normal(size=(5, 5)))[0]
    path = envs.Trajectory(envs.Piecewise(means @ arms, changes).points_in(np.arange(T)))
    return envs.LinearBandit(T, path, between(rng, 0.1, 0.5), arms)


def linear_problem(family, rng, drift):
    def path(dim, change=np.asarray, haste=1):
        return envs.Trajectory(change(drifting(rng, dim, drift, haste)))

    def clicks():
        rate = between(rng, 0.02, 0.5)
        chances = path(8, lambda theta: 1 / (1 + (1 / rate - 1) * np.exp(-2.5 * theta)))
        return envs.LinearBandit(T, chances, arms="one-hot", noise=envs.Bernoulli())

    def logistic():
        steepness = between(rng, 1, 8)
        return envs.LinearBandit(T, path(3, lambda theta: steepness * theta), link="logistic")

    noise = between(rng, 0.05, 1.2)
    return {
        "d2": lambda: envs.LinearBandit(T, path(2), noise),
        "d4": lambda: envs.LinearBandit(T, path(4), noise, 30),
        "r6": lambda: envs.LinearBandit(T, path(6), noise, 12, redraw=True),
        "pos": lambda: envs.LinearBandit(T, path(3), noise / 2, rng.uniform(0, 1, (12, 3)) / 1.5),
        "k5": lambda: envs.LinearBandit(T, path(5), noise / 2, "one-hot"),
        "b8": clicks,
        "logit": logistic,
        "ball": lambda: envs.LinearBandit(T, path(3), noise, "ball"),
        "fast": lambda: envs.LinearBandit(T, path(2, haste=8), noise / 2),
        "fast-r": lambda: envs.LinearBandit(T, path(4, haste=8), noise / 2, 12, redraw=True),
        "hidden": lambda: hidden_arm(rng),
    }[family]()


def newsvendor(stock, theta):
    return jnp.maximum(stock - theta[:-1], theta[-1] * (theta[:-1] - stock)).sum()


def demand(theta):
    return theta[:-1]


def convex_problem(family, rng, drift):
    dim, noise, radius = int(family[-1]), between(rng, 0.02, 0.5), rng.uniform(0.3, 0.8)
    pace, _, shape = family[:-1].rpartition("-")
    optima = radius * drifting(rng, dim, drift, haste=8 if pace == "fast" else 1)
    optima = optima[np.arange(T) // 3] if drift in ("tour", "walk") else optima
    path, ball, box = envs.Trajectory(optima), nsb.Ball(dim), nsb.Box([-1] * dim, [1] * dim)

    def lopsided():
        slope = between(rng, 2, 9)
        thetas = envs.Trajectory(np.c_[optima, np.full(T, slope)])
        return envs.ConvexBandit(T, thetas, 2 * noise, box, newsvendor, demand, 2 * slope)

    return {
        "quad": lambda: envs.QuadraticBandit(
            T, path, noise, ball, condition=rng.choice([1, 1, 10])
        ),
        "abs": lambda: envs.AbsoluteBandit(T, path, noise, ball),
        "huber": lambda: envs.HuberBandit(T, path, noise, ball, width=between(rng, 0.05, 0.5)),
        "edge": lambda: envs.QuadraticBandit(
            T, envs.Trajectory(2.5 * optima + 0.3), noise, box, 0.4
        ),
        "lin": lambda: envs.LinearLossBandit(T, path, noise, ball),
        "news": lopsided,
    }[shape]()


def rivals(family, env):
    """Each with its grid."""
    discounts = {"discount": 1 - 1 / MEMORIES, "radius_scale": RADII}
    if family in CONVEX:
        radii = [0.012, 0.025, 0.05, 0.07, 0.1, 0.14, 0.2, 0.3]
        steps = [1e-4, 3e-4, 1e-3, 3e-3, 6e-3, 0.012, 0.025, 0.05]
        for kind in nsb.BGD, nsb.PBGD:
            yield kind.tuned(env, centred=True), {"perturbation": radii, "step": steps}
        return
    if family == "logit":
        small = discounts | {"radius_scale": [1e-4, 1e-3, 0.01, 0.03, 0.1]}
        yield nsb.WeightGLB.tuned(env), small
        yield nsb.DOMDGLB.tuned(env), small
        return
    if family == "b8":
        yield nsb.DiscountedThompson.tuned(env), {"discount": 1 - 1 / MEMORIES}
        yield nsb.WindowKLUCB.tuned(env, window=3000), {"window": MEMORIES[:-1]}
    if family != "ball":
        yield nsb.WeightUCB.tuned(env), discounts
        yield (
            nsb.WindowUCB.tuned(env, window=1000),
            {"window": MEMORIES[:-2], "radius_scale": RADII},
        )
    for kind in nsb.LBWeightUCB, nsb.DRandLinUCB, nsb.DLinTS:
        yield kind.tuned(env), discounts
    yield (
        nsb.RestartOnChange.tuned(env),
        {"threshold_scale": [0.25, 0.5, 1, 2], "radius_scale": RADII},
    )


def regret(learner, env, seeds):
    run = nsb.simulate(learner, env, seeds=list(seeds), checkpoints=1)
    return np.asarray(run.regret)[..., -1].mean(axis=-1)


def best_rival(family, env):
    """Chosen on 8 seeds, as a grid of one point."""
    found = []
    for rival, axes in rivals(family, env):
        means = regret(nsb.grid(rival, **axes), env, range(8))
        best = zip(axes.items(), np.unravel_index(means.argmin(), means.shape), strict=True)
        found.append(
            (means.min(), nsb.grid(rival, **{name: [axis[i]] for (name, axis), i in best}))
        )
    return min(found, key=lambda pair: pair[0])[1]


def summary(ratios):
    return f"geometric mean {np.exp(np.log(ratios).mean()):.2f}, worst {max(ratios):.2f}"


def compare(ours, families, problem, numbers):
    ratios, fresh = [], range(100, 164)
    for family in families:
        for number in numbers:
            code = sum(map(ord, family))
            drift = "spells" if family == "hidden" else DRIFTS[(number + code) % len(DRIFTS)]
            env = problem(family, np.random.default_rng([number, code]), drift)
            rival = best_rival(family, env)
            own, theirs = regret(ours, env, fresh), regret(rival, env, fresh).item()
            ratios.append(own / max(theirs, 1))  # A greedy rival can start on the best arm.
            print(
                f"  {family} {number}, {drift}: {own:.0f} against {theirs:.0f}",
                type(rival).__name__,
            )
        print(f"{family}: {summary(ratios[-len(numbers) :])}", flush=True)
    print(f"{ours.label}: {summary(ratios)}")


if __name__ == "__main__":
    first, last = map(int, sys.argv[1:] or (72, 119))
    compare(nsb.AutoLinear(), LINEAR, linear_problem, range(first, last + 1))
    compare(nsb.AutoConvex(), CONVEX, convex_problem, range(first, last + 1))
