import functools
import itertools

import cvxpy as cp
import jax.numpy as jnp
import numpy as np
import pytest

import nsbjax as nsb
from nsbjax import environments as e
from nsbjax import metrics
from nsbjax.analysis.metrics import adaptive, convex, paths

T = 7
RNG = np.random.default_rng(0)
CENTRES = np.float32(RNG.uniform(-0.6, 0.6, (5, 2))[[0, 1, 1, 2, 3, 3, 4]]).astype(float)
LOSSES = RNG.uniform(0, 1, T)
BALL, BOX, PATH = nsb.Ball(2, 0.4), nsb.Box([-1, -0.25], [0.3, 1]), e.Trajectory(CENTRES)


def slow(case):
    return pytest.param(case, marks=pytest.mark.slow)


def logistic(x, c):
    chance = 1 / (1 + np.exp(-4 * c))
    return cp.sum(cp.logistic(4 * x) - np.logaddexp(0, 4 * c)) - 4 * chance @ (x - c)


CASES = {
    "quadratic": (lambda: e.QuadraticBandit(T, PATH, 0, BALL), lambda x, c: cp.sum_squares(x - c)),
    "logistic": (lambda: e.LogisticLossBandit(T, PATH, 0, BOX), logistic),
    "linear": (lambda: e.LinearBandit(T, PATH, 0.1, arms=BALL), lambda x, c: -c @ x),
    "own": (
        lambda: e.ConvexBandit(T, PATH, 0, BALL, lambda x, c: jnp.linalg.norm(x - c)),
        lambda x, c: cp.norm(x - c),
    ),
}


def least(name, centres, budget=None):
    """By cvxpy: of one point, or of a path within the budget."""
    points = [cp.Variable(2) for _ in centres] if budget else [cp.Variable(2)] * len(centres)
    rules = [cp.norm(u) <= BALL.radius for u in points]
    if name == "logistic":
        rules = [rule for u in points for rule in (u >= BOX.low, u <= BOX.high)]
    if budget:
        rules.append(sum(cp.norm(v - u) for u, v in itertools.pairwise(points)) <= budget)
    total = sum(CASES[name][1](u, c) for u, c in zip(points, centres, strict=True))
    return cp.Problem(cp.Minimize(total), rules).solve(solver="CLARABEL")


def assert_exact(bracket, value):
    assert bracket.lower == bracket.upper == pytest.approx(value, abs=2e-6)


def test_a_worked_example():
    path = e.Piecewise([[0.5], [-0.5], [0.5]], [2, 4])
    env, losses = e.QuadraticBandit(6, path, 0, nsb.Box(-1, 1)), np.full(6, 0.25)
    assert_exact(metrics.static_regret(env, losses), 1 / 6)
    assert_exact(metrics.dynamic_regret(env, losses), 1.5)
    for length in range(1, 8):
        assert_exact(metrics.adaptive_regret(env, losses, length=length), min(length, 2) / 4)
    for pieces, value in {1: 1 / 6, 2: 0.5, 3: 1.5, 99: 1.5}.items():
        assert_exact(metrics.switching_regret(env, losses, pieces=pieces), value)
    for budget, value in {0: 1 / 6, 0.5: 0.75, 1: 7 / 6, 2: 1.5, np.inf: 1.5}.items():
        assert_exact(metrics.path_regret(env, losses, budget=budget), value)


@pytest.mark.parametrize("name", ["quadratic", "own", slow("logistic"), slow("linear")])
@pytest.mark.slow
def test_against_brute_force_and_cvxpy(name):
    env = CASES[name][0]()

    @functools.cache
    def regret(a, b):
        return LOSSES[a:b].sum() - least(name, CENTRES[a:b])

    assert_exact(metrics.dynamic_regret(env, LOSSES), sum(regret(t, t + 1) for t in range(T)))
    for length in (1, 2, 3, T):
        spans = [(a, b) for a, b in itertools.combinations(range(T + 1), 2) if b - a <= length]
        assert_exact(metrics.adaptive_regret(env, LOSSES, length), max(regret(*s) for s in spans))
    for pieces in (1, 2, 3):
        splits = [(0, *cuts, T) for cuts in itertools.combinations(range(1, T), pieces - 1)]
        value = max(sum(regret(*s) for s in itertools.pairwise(split)) for split in splits)
        assert_exact(metrics.switching_regret(env, LOSSES, pieces), value)
    value = LOSSES.sum() - least(name, CENTRES, budget=0.7)
    assert metrics.path_regret(env, LOSSES, 0.7) == pytest.approx((value, value), abs=1e-5)


@pytest.mark.parametrize("kind", [e.QuadraticBandit, slow(e.AbsoluteBandit)])
@pytest.mark.slow
def test_a_search_cut_short_still_brackets_the_value(kind, monkeypatch):
    walk = 0.8 * np.sin(np.cumsum(np.random.default_rng(1).normal(0.1, 0.1, (60, 1)), axis=0))
    env, losses = kind(60, e.Trajectory(walk), 0, nsb.Box(-1, 1)), 0.3 + walk[:, 0] ** 2

    def notions():
        return [
            metrics.adaptive_regret(env, losses, 25),
            metrics.switching_regret(env, losses, 3),
            metrics.path_regret(env, losses, 1.5),
        ]

    exact = notions()
    monkeypatch.setattr(adaptive, "WORK", 3000)
    monkeypatch.setattr(convex, "_MAX_BLOCKS", 15)
    monkeypatch.setattr(paths, "_MAX_VARIABLES", 30)
    for (value, also), (lower, upper) in zip(exact, notions(), strict=True):
        assert value == pytest.approx(also, abs=1e-5)
        assert lower - 1e-5 <= value <= upper + 1e-5
        assert 0 < upper - lower < losses.sum() / 2


def test_seeds_are_averaged_before_the_maximum():
    env = e.QuadraticBandit(6, e.Piecewise([[0.0]]), 0, nsb.Box(-1, 1))
    assert_exact(metrics.adaptive_regret(env, np.eye(2, 6), length=1), 0.5)


@pytest.mark.parametrize(
    ("notion", "losses", "message"),
    [
        (metrics.static_regret, LOSSES[1:], r"losses must be known numbers of shape \[7\]"),
        (metrics.static_regret, None, 'record="losses"'),
        (metrics.dynamic_regret, np.where(np.arange(T) == 3, np.nan, 0), "not in round 3"),
        (functools.partial(metrics.adaptive_regret, length=0), LOSSES, "length must be"),
        (functools.partial(metrics.switching_regret, pieces=1.5), LOSSES, "pieces must be"),
        (functools.partial(metrics.path_regret, budget=np.nan), LOSSES, "budget must be"),
    ],
)
def test_bad_input_is_named(notion, losses, message):
    with pytest.raises(ValueError, match=message):
        notion(CASES["quadratic"][0](), losses)


def test_a_users_environment_with_nothing_in_its_world():
    class Still(nsb.Environment):
        def init(self, key):
            return ()

        def advance(self, key, world, t):
            return world

        def actions(self, world):
            return nsb.Ball(1)

        def mean_reward(self, world, x):
            return x[0]

        def reward(self, key, world, x):
            return x[0]

        def regret(self, world, x):
            return 1 - x[0]

    env, losses = Still(5), np.zeros(5)
    assert nsb.metrics.static_regret(env, losses) == pytest.approx((5, 5))
    assert nsb.metrics.adaptive_regret(env, losses, length=2) == pytest.approx((2, 2))
    assert nsb.metrics.path_regret(env, losses, budget=1) == pytest.approx((5, 5))
