"""Logs of a policy that learns, and all but gives up some arms."""

import dataclasses

import jax
import jax.numpy as jnp
import numpy as np
import pytest

import nsbjax as nsb
from nsbjax.core.draws import categorical
from nsbjax.data.rejection import estimated, prepared
from nsbjax.data.walk import _unrelated
from nsbjax.environments import FixedArms, LinearBandit, Trajectory
from nsbjax.simulation.keys import KeyStream, round_key
from nsbjax.simulation.launch import Launch

MEANS = np.array([0.3, 0.45, 0.55, 0.6])
ROWS, HISTORIES = 4000, 100
UCB = nsb.StaticUCB(noise_std=0.3, theta_norm=1.0, arm_norm=1.0)
RANDOMISED = nsb.DRandLinUCB(1.0, noise_std=0.3, theta_norm=1.0, arm_norm=1.0)


def problem(horizon, means=MEANS):
    path = Trajectory(np.tile(means, (horizon, 1)))
    return LinearBandit(horizon, path, 0.3, FixedArms(nsb.Arms(np.eye(4))))


class Softmax(nsb.Learner):
    """It grows greedier for 1,000 rounds, and notes the probability of its last choice."""

    def init(self, actions):
        return jnp.ones(4), jnp.zeros(4), jnp.zeros(())

    def act(self, key, state, actions):
        counts, sums, _ = state
        chances = jax.nn.softmax(18 * jnp.minimum(counts.sum() / 1000, 1) * sums / counts)
        arm = categorical(key, chances)
        return actions.row(arm), (counts, sums, chances[arm])

    def update(self, state, actions, x, reward):
        return state[0] + x, state[1] + reward * x, state[2]


class Leader(nsb.Learner):
    """Plays the arm with the best mean so far, plus a bonus. No two ever tie."""

    def init(self, actions):
        return jnp.ones(4), jnp.arange(4) / 64

    def act(self, key, state, actions):
        return actions.row(jnp.argmax((state[1] + 2) / state[0])), state

    def update(self, state, actions, x, reward):
        return state[0] + x, state[1] + reward * x


@pytest.fixture(scope="module")
def histories():
    noted = {"row": lambda played: jnp.stack([played.arm, played.reward, played.state[2]])}
    run = nsb.simulate(Softmax(), problem(ROWS), seeds=HISTORIES, checkpoints=ROWS, measure=noted)
    rows = np.asarray(run.measures["row"], float)
    return [nsb.data.logs_from_arrays(*each.T, np.eye(4)) for each in rows]


def test_it_is_the_estimator_written_out_in_float64(histories):
    logs = min(histories, key=lambda logs: logs.propensities.min())
    floor, weights, learned, capped = ROWS**-0.5, np.zeros((3, ROWS)), [], 0

    @jax.jit
    @jax.vmap
    def coins_of(seed, t):
        return jax.random.uniform(_unrelated(round_key(seed, t, KeyStream.DRIFT)), (), jnp.float32)

    for seed in range(3):
        counts, sums, seen = np.ones(4), np.arange(4) / 64, {}
        coins = np.asarray(coins_of(np.full(ROWS, seed, np.uint32), np.arange(ROWS)))
        for t, (arm, p) in enumerate(zip(logs.arms, logs.propensities, strict=True)):
            last = seen.get(arm)
            rate = p if last is None else max(p, min(logs.propensities[last], 1 / (t - last)))
            seen[arm] = t
            if np.argmax((sums + 2) / counts) == arm:  # It insists on one arm until it learns.
                weights[seed, t], capped = min(rate / floor, 1) / p, capped + (rate < floor)
                if coins[t] < floor / p:
                    counts[arm], sums[arm] = counts[arm] + 1, sums[arm] + logs.rewards[t]
        learned.append(counts.sum() - 4)

    assert capped > 0
    assert logs.floor == floor > 10 * logs.propensities.min()
    for engine in ("scan", "auto"):
        found, pooled = nsb.data.replay(Leader(), logs, seeds=3, engine=engine), weights.sum(0)
        assert found.seed_matches.tolist() == learned
        np.testing.assert_allclose(found.seed_rewards, weights @ logs.rewards / weights.sum(1))
        assert found.reward == pytest.approx(pooled @ logs.rewards / pooled.sum())
        assert found.effective == pytest.approx(pooled.sum() ** 2 / (pooled @ pooled))


def test_uniform_play_gets_the_self_normalised_estimate(histories):
    for logs in histories[:5]:
        found = nsb.data.replay(nsb.UniformRandom(), logs, seeds=512)
        weights = 1 / logs.propensities
        exact = np.average(logs.rewards, weights=weights)
        assert abs(found.reward - exact) < 0.05 * (found.high - found.low)
        assert found.effective == pytest.approx(weights.sum() ** 2 / (weights @ weights), rel=0.05)
        error = np.linalg.norm(weights * (logs.rewards - exact)) / weights.sum()
        assert found.standard_error == pytest.approx(error, rel=0.05)


def bias_and_coverage(learner, histories, means):
    """Against the learner's own simulated run."""
    own = nsb.simulate(learner, problem(200, means), seeds=1024, checkpoints=200)
    found = [nsb.data.replay(learner, logs, seeds=8) for logs in histories]
    reward, low, high, rounds = np.transpose([(f.reward, f.low, f.high, f.matched) for f in found])
    truth = means.max() - np.interp(rounds, own.rounds, own.regret.mean(axis=0)) / rounds
    bias, covered = np.mean(reward - truth), np.mean((low < truth) & (truth < high))
    width, deviation = np.median(high - low), np.std(reward - truth)
    print(f"bias {bias:.4f}, deviation {deviation:.4f}, coverage {covered:.2f}, width {width:.2f}")
    return bias, covered, width


def drawn(policies, rewards, rng):
    """Logs from each row's probabilities and expected rewards, [N, 4]."""
    arms = (rng.random((len(policies), 1)) > policies.cumsum(axis=1)[:, :-1]).sum(axis=1)
    at = np.arange(len(arms)), arms
    return nsb.data.logs_from_arrays(arms, rng.normal(rewards[at], 0.3), policies[at], np.eye(4))


@pytest.mark.parametrize("learner", [nsb.UniformRandom(), UCB], ids=["uniform", "UCB"])
def test_bias_and_coverage_on_a_softmax_s_logs(histories, learner):
    assert np.median([logs.propensities.min() / logs.floor for logs in histories]) < 0.3
    bias, covered, width = bias_and_coverage(learner, histories, MEANS)
    assert abs(bias) < 0.01  # The logs' own mean reward is off by about 0.09.
    assert covered >= 0.93
    assert width < 0.3


def shunning_the_first(means):
    rng, policy = np.random.default_rng(0), np.r_[0.003, [0.997 / 3] * 3]
    return [drawn(np.tile(policy, (ROWS, 1)), np.tile(means, (ROWS, 1)), rng) for _ in range(40)]


@pytest.mark.parametrize("learner", [UCB, RANDOMISED], ids=["UCB", "randomised"])
@pytest.mark.slow
def test_the_wait_for_a_shunned_arm_does_not_count_as_play(learner):
    means = np.array([0, 0.5, 0.55, 0.6])
    bias, covered, _ = bias_and_coverage(learner, shunning_the_first(means), means)
    assert abs(bias) < 0.01  # With a fresh draw in each row, the randomised one's would be −0.04.
    assert covered >= 0.93


def test_the_interval_holds_where_the_best_arm_is_shunned():
    means = np.array([0.6, 0, 0.3, 0.4])
    bias, covered, _ = bias_and_coverage(UCB, shunning_the_first(means), means)
    assert abs(bias) < 0.05
    assert covered >= 0.93


def test_an_arm_that_is_rare_only_in_some_contexts_keeps_its_weight():
    class Loyal(Leader):
        def act(self, key, state, actions):
            return actions.row(0), state

    rng = np.random.default_rng(0)
    is_shunned = rng.random((ROWS, 1)) < 0.5
    policies = np.where(is_shunned, np.r_[0.01, [0.33] * 3], np.full(4, 0.25))
    logs = drawn(policies, np.where(is_shunned, 0, np.ones(4)), rng)
    exact = np.average(logs.rewards, weights=(logs.arms == 0) / logs.propensities)
    assert logs.floor > 0.015
    assert nsb.data.replay(Loyal(), logs, seeds=8).reward == pytest.approx(exact, abs=0.01)


def test_the_interval_holds_where_a_policy_misjudges_a_context():
    means, rng = np.array([0.8, 0.2, 0.3, 0.4]), np.random.default_rng(0)
    is_shunned = np.arange(ROWS)[:, None] % 2 == 0
    policies = np.where(is_shunned, np.r_[0.004, [0.332] * 3], np.r_[0.5, [0.5 / 3] * 3])
    rewards = means + np.where(is_shunned, -0.2, 0.2) * np.eye(4)[0]
    bias, covered, _ = bias_and_coverage(
        UCB, [drawn(policies, rewards, rng) for _ in range(40)], means
    )
    assert 0 < bias < 0.1  # The learner itself learns mostly from the arm's better half.
    assert covered >= 0.93


@pytest.mark.parametrize("hidden", [0.0, 0.5])
def test_an_arm_that_is_all_but_never_logged_is_allowed_for(hidden):
    rng, policy = np.random.default_rng(0), np.r_[0.0004, np.full(3, 0.9996 / 3)]
    means, covered, within_errors = np.r_[hidden, 0.1, 0.1, 0.1], [], []
    for _ in range(40):
        arms = rng.choice(4, ROWS, p=policy)
        rewards = rng.random(ROWS) < means[arms]
        logs = nsb.data.logs_from_arrays(arms, rewards, policy[arms], np.eye(4), floor=0.001)
        found = nsb.data.replay(nsb.UniformRandom(), logs, seeds=8)
        covered.append(found.low < means.mean() < found.high)
        within_errors.append(abs(found.reward - means.mean()) < 2 * found.standard_error)
        assert found.supported == pytest.approx(1 if 0 in arms else 0.75, abs=0.03)
    print(f"coverage {np.mean(covered)}, and of two standard errors {np.mean(within_errors)}")
    assert np.mean(covered) >= 0.9
    assert np.mean(within_errors) < 0.9  # Which is why the interval is so much wider.


def test_ranges_of_seeds_join_into_the_whole(histories):
    grid = nsb.grid(UCB, radius_scale=[0.2, 1.0])
    learner, logs, walk = prepared(grid, histories[0])
    launch = Launch(learner, logs, walk, 4, "auto")
    parts = [launch.run(np.arange(i, i + 4, dtype=np.uint32)).kept for i in (0, 4)]
    joined = jax.tree.map(lambda *each: np.concatenate(each, axis=1), *parts)
    whole = nsb.data.replay(grid, histories[0], seeds=8)
    np.testing.assert_equal(vars(estimated(joined, histories[0], walk, 0.95)), vars(whole))
    assert whole.low[1] == pytest.approx(nsb.data.replay(UCB, histories[0], seeds=8).low)


def test_a_failure_names_its_row():
    class Brittle(Leader):
        def update(self, state, actions, x, reward):
            return state[0], state[1] + 0 * jnp.log(1 - reward)

    logs = nsb.data.logs_from_arrays(
        np.full(200, 3), np.arange(200) // 150, 0.25, np.eye(4), floor=0.05
    )
    logs = dataclasses.replace(logs, floor=0.25)
    with pytest.raises(nsb.SimulationError, match="round 150 "):
        nsb.data.replay(Brittle(), logs, seeds=1)
