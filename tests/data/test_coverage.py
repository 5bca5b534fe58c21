"""How often `replay`'s 95% interval holds the true reward. `pytest -m slow -s` prints it."""

import dataclasses

import numpy as np
import pytest

import nsbjax as nsb

ROWS = 3000
UNIFORM = np.full(10, 0.1)
POLICIES = {
    "uniform": UNIFORM,
    "shuns the arm": np.r_[0.05, np.full(9, 0.95 / 9)],
    "favours the arm": np.r_[0.55, np.full(9, 0.05)],
}


def table(values, chances, usual=0.0):
    values, chances = np.r_[usual, values], np.r_[1 - np.sum(chances), chances]
    return lambda rng, arms: rng.choice(values, ROWS, p=chances), values @ chances


def rare(rng, chance):
    return rng.random(ROWS) < chance


# Each draws the rows' rewards, and gives the mean of arm 0.
REWARDS = {
    "0/1": table([1], [0.005]),
    "0/-1": table([-1], [0.005]),
    "0/20": table([20], [0.01]),
    "5/5.1": table([5.1], [0.005], usual=5),
    "mostly 1": table([0], [0.005], usual=1),
    "very rare": table([20], [0.0005]),
    "several sizes": table([1, 10, 200], [0.05, 0.01, 0.002]),
    "mixed signs": table([-50, 30], [0.005, 0.01]),
    "lognormal revenue": (lambda r, a: rare(r, 0.02) * r.lognormal(0, 1.5, ROWS), 0.02 * 3.0802),
    "Pareto revenue": (lambda r, a: rare(r, 0.02) * (1 + r.pareto(1.5, ROWS)), 0.02 * 3),
    "jackpot in noise": (lambda r, a: r.normal(size=ROWS) + 100 * rare(r, 0.005), 0.5),
    "one arm's jackpot": (lambda r, a: np.where(a, rare(r, 0.3), 100 * rare(r, 0.02)), 2),
    "normal": (lambda r, a: r.normal(size=ROWS), 0),
    "even coin": table([1], [0.5]),
}


def intervals(draw, policy, trials):
    rng, learner = np.random.default_rng(0), nsb.BestFixedAction(np.eye(10)[:1])
    arms = rng.choice(10, ROWS, p=policy)
    first = nsb.data.logs_from_arrays(arms, np.zeros(ROWS), policy[arms])
    for trial in range(trials):
        arms = rng.choice(10, ROWS, p=policy)
        rewards = draw(rng, arms).astype(float)
        # With the same declared values, they share a compilation.
        logs = dataclasses.replace(first, arms=arms, rewards=rewards, propensities=policy[arms])
        found = nsb.data.replay(learner, logs, seeds=[trial])
        yield found.low, found.high


def coverage(name, policy, trials):
    draw, truth = REWARDS[name]
    low, high = np.transpose(list(intervals(draw, policy, trials)))
    given = ~np.isnan(low)  # Logs in which no reward ever came get no interval.
    assert given.mean() > (0.7 if name == "very rare" else 0.99)
    return np.mean(((low <= truth) & (truth <= high))[given])


@pytest.mark.parametrize("name", ["0/-1", "5/5.1", "several sizes", "Pareto revenue"])
def test_rare_rewards_are_covered(name):
    assert coverage(name, UNIFORM, 60) >= 0.93


@pytest.mark.slow
@pytest.mark.parametrize("policy", POLICIES)
@pytest.mark.parametrize("name", REWARDS)
def test_every_kind_of_reward_is_covered(name, policy):
    covered = coverage(name, POLICIES[policy], 300)
    print(f"{name}, {policy}: {covered:.3f}")
    assert covered >= 0.93


def test_the_interval_follows_a_change_of_units():
    draw = REWARDS["lognormal revenue"][0]
    plain = np.array(list(intervals(draw, UNIFORM, 3)))
    moved = list(intervals(lambda rng, arms: 1e6 - 7 * draw(rng, arms), UNIFORM, 3))
    np.testing.assert_allclose((1e6 - np.array(moved)[:, ::-1]) / 7, plain, atol=1e-5)
