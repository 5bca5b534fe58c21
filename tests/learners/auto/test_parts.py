"""The Kalman steps, the frame and the range, against textbook float64 versions."""

import functools

import jax
import jax.numpy as jnp
import numpy as np
import pytest
from scipy import integrate, linalg, signal, special, stats

import nsbjax as nsb
from nsbjax.learners.auto import drift, frames
from nsbjax.learners.auto.bank import Bank, Hypotheses, Motion
from nsbjax.learners.auto.convex import _about, _Bowl, _first_bank
from nsbjax.learners.auto.kalman import Belief, mixture
from nsbjax.learners.auto.likelihoods import miss_of_click, miss_of_number
from nsbjax.learners.auto.rewards import RewardRange
from nsbjax.learners.auto.suspect import Suspect
from nsbjax.learners.auto.tide import Tide
from nsbjax.learners.auto.trends import Trends


@pytest.fixture(autouse=True)
def float64():
    with jax.enable_x64(True):
        yield


def beliefs(rng, filters, n):
    roots = rng.normal(size=(filters, 1, n, n))
    return Belief(jnp.array(rng.normal(size=(filters, 1, n))), jnp.array(roots @ roots.mT))


def test_corrections_give_the_posterior_of_a_regression():
    rng = np.random.default_rng(0)
    prior = belief = beliefs(rng, 2, 3)
    xs, ys = rng.normal(size=(6, 3)), rng.normal(size=6)
    for x, y in zip(xs, ys, strict=True):
        mean, variance, link = belief.forecast(jnp.array(x[None]))
        belief = belief.corrected(link, 1 + variance, y - mean)
    for i in range(2):
        precision = np.linalg.inv(prior.cov[i, 0])
        cov = np.linalg.inv(precision + xs.T @ xs)
        np.testing.assert_allclose(belief.cov[i, 0], cov, atol=1e-9)
        mean = cov @ (precision @ prior.mean[i, 0] + xs.T @ ys)
        np.testing.assert_allclose(belief.mean[i, 0], mean, atol=1e-9)


def test_blends_and_mixtures_have_the_moments_of_the_mixture():
    pair, share, noise = beliefs(np.random.default_rng(1), 2, 3), 0.3, 2.5
    weights, means = np.array([1 - share, share]), np.array(pair.mean[:, 0])
    mean = weights @ means
    second = np.tensordot(weights, noise * pair.cov[:, 0] + means[:, None] * means[..., None], 1)
    blend = pair.part(slice(1)).blended(pair.part(1), jnp.array([share]), noise).part(0)
    for found in blend, mixture([(jnp.array(weights), pair)], noise):
        np.testing.assert_allclose(found.mean[0], mean)
        np.testing.assert_allclose(noise * found.cov[0], second - np.outer(mean, mean))


def random_trends(rng, n):
    whole = beliefs(rng, 1, 2 * n)
    mean, cov = whole
    place, velocity = (Belief(mean[..., s], cov[..., s, s]) for s in (slice(n), slice(n, None)))
    return Trends(place, velocity, cov[..., :n, n:]), *map(np.array, whole.part((0, 0)))


def assert_is(trends, mean, cov):
    place, velocity, cross = jax.tree.map(lambda part: np.array(part[0, 0]), trends)
    np.testing.assert_allclose(np.r_[place.mean, velocity.mean], mean)
    np.testing.assert_allclose(np.block([[place.cov, cross], [cross.T, velocity.cov]]), cov)


def test_trends_are_one_filter_on_the_place_and_the_velocity():
    rng, eye = np.random.default_rng(6), np.eye(3)
    trends, mean, cov = random_trends(rng, 3)
    home, x, matrix = rng.normal(size=3), rng.normal(size=3), rng.normal(size=(3, 3))

    trends = trends.coasted(0.3 * eye).pulled(home, jnp.array([0.9]), jnp.array([0.8]))
    step = np.kron([[0.9, 0.9], [0, 0.8]], eye)
    mean = step @ mean + np.r_[0.1 * home, 0 * home]
    cov = step @ cov @ step.T + np.kron([[0, 0], [0, 0.3 * 0.8**2]], eye)
    assert_is(trends, mean, cov)

    forecast, variance, links = trends.forecast(jnp.array(x[None]))
    trends = trends.corrected(links, 1 + variance, 2 - forecast)
    z = np.r_[x, 0 * x]
    posterior = np.linalg.inv(np.linalg.inv(cov) + np.outer(z, z))
    mean, cov = posterior @ (np.linalg.solve(cov, mean) + 2 * z), posterior
    assert_is(trends, mean, cov)

    step = np.block([[matrix, 0 * eye], [0 * eye, eye]])
    assert_is(trends.mapped(lambda theta: theta @ matrix.T), step @ mean, step @ cov @ step.T)


def test_blended_trends_have_the_moments_of_the_mixture():
    rng, share, noise = np.random.default_rng(7), 0.3, 2.5
    (trends, mean, cov), (other, other_mean, other_cov) = (random_trends(rng, 3) for _ in range(2))
    other_cov *= np.kron(np.eye(2), np.ones((3, 3)))
    gap = other_mean - mean
    cov = (1 - share) * cov + share * other_cov + share * (1 - share) * np.outer(gap, gap) / noise
    blend = trends.blended(other.place, other.velocity, jnp.array([share]), noise)
    assert_is(blend, mean + share * gap, cov)


@pytest.mark.parametrize(("reward", "proven"), [(0.0, False), (5.0, True)])
def test_a_trial_ends_as_the_suspects_rewards_say(reward, proven):
    known, z = Belief(jnp.zeros((2, 1)), jnp.zeros((2, 1, 1))), jnp.array([[0.0], [1.0]])
    suspect = Suspect.nobody(known)._replace(neglect=jnp.full((2, 1, 1), 3.0))
    suspect = suspect.accused(known, z, 25.0)
    np.testing.assert_allclose(suspect.belief.cov.ravel(), [0, 25])
    np.testing.assert_allclose(suspect.neglect.ravel(), [3, 0], atol=0.01)
    judge = functools.partial(miss_of_number, reward)
    suspect = suspect.heard(z, judge, 1.0, judge(0.0, 0.0, 1.0).likelihood)
    assert (suspect.is_proven, suspect.is_on_trial) == (proven, proven)


def test_numbers_are_weighed_by_students_density():
    means, doubts, noise = np.array([0.0, 1.0, 4.0]), np.array([0.1, 3.0, 0.5]), 0.7
    found = miss_of_number(0.8, means, doubts, noise).likelihood
    expected = stats.t.pdf(0.8, 13, means, np.sqrt(noise * (1 + doubts)))
    np.testing.assert_allclose(found / found.sum(), expected / expected.sum())


@pytest.mark.parametrize(("click", "mean"), [(1, -3.0), (0, -3.0), (1, 0.5), (0, 2.0)])
def test_a_click_gives_nearly_the_exact_posterior(click, mean):
    doubt, unit = 0.1, 1.5
    grid = np.linspace(-10, 10, 4001)
    joint = stats.norm.pdf(grid, mean, np.sqrt(doubt * unit)) * special.expit(
        (2 * click - 1) * grid
    )
    chance = integrate.trapezoid(joint, grid)
    shift = integrate.trapezoid(grid * joint, grid) / chance - mean
    miss = miss_of_click(jnp.array(click, float), jnp.array(mean), jnp.array(doubt), unit)
    assert miss.likelihood == pytest.approx(chance, rel=0.03)
    assert doubt * miss.error / miss.variance == pytest.approx(shift, rel=0.05)


def test_each_hypothesis_wins_on_the_motion_that_it_describes():
    hypotheses = Hypotheses(
        trends=(40.0,),
        walks=(1e5, 10.0),
        friction=0.08,
        lives=(2.5, 15.0, 70.0),
        hazard=1.0,
        least_noise=1e-5,
    )
    one = jnp.ones((1, 1, 1))

    def step(state, reward):
        bank, rewards = state[0], state[1].with_reward(reward)
        bank, seen = bank.scaled_to(hypotheses, rewards, reward)
        motion = Motion(one, one, bank.belief.mean, 1e9, bank.belief.widened(25))
        judge = functools.partial(miss_of_number, seen)
        return (bank.learnt(hypotheses, motion, one[0], judge)[0], rewards), None

    first = Bank.first(hypotheses, Belief(0 * one[0], 10 * one)), RewardRange.empty()
    run = jax.jit(lambda rewards: jax.lax.scan(step, first, rewards)[0][0])
    rng, t = np.random.default_rng(2), np.arange(4000)
    velocity = signal.lfilter([1], [1, 0.05 / 40 - 1], rng.normal(size=len(t)) / 40**2)
    paths = [np.cumsum(velocity), 0 * t, np.cumsum(0.1 * rng.normal(size=len(t)))]
    for hypothesis, path in enumerate(paths):
        bank = run(50 + 3 * (path + rng.normal(size=len(t))))
        assert bank.usual.argmax() == hypothesis
        assert np.sqrt(bank.noise) == pytest.approx(3, rel=0.1)
        assert bank.origin + bank.belief.mean[0, 0] == pytest.approx(50 + 3 * path[-1], abs=3)
    noise = rng.normal(size=len(t))
    assert run(noise).jumps < 0.5
    assert 3 < run(6 * (t // 500 % 2) + noise).jumps < 8  # Of 7. The quick walk takes some.


@pytest.mark.parametrize("step_std", [0.0, 0.5])
def test_a_tide_is_forecast_nearly_as_well_as_by_the_exact_filter(step_std):
    rng, keep, scale = np.random.default_rng(3), 0.9, 20.0
    levels = signal.lfilter([1], [1, -keep], step_std * rng.normal(size=5000))
    best = linalg.solve_discrete_are([[keep]], [[1.0]], [[step_std**2]], [[1.0]]).item()
    noise = scale**2 * (1 + best)

    def step(tide, reward):
        level = tide.forecast(noise)
        return tide.after(miss_of_number(reward, level, 0.0, noise), level, noise), level

    rewards = scale * (levels + rng.normal(size=len(levels)))
    forecasts = jax.lax.scan(step, Tide.calm(), rewards)[1] / scale
    assert np.mean((forecasts - levels) ** 2) < 1.25 * best + 0.005


def test_the_frame_gives_the_same_geometry_in_any_basis():
    rng = np.random.default_rng(3)
    arms = rng.normal(size=(30, 4))
    arms[0] *= 10  # It is taken in first in any basis, and that settles the order.
    lengths = []
    for basis in np.eye(4), np.diag([1e-5, 1, 7, 1e6]), rng.normal(size=(4, 4)) * [1, 30, 1, 0.1]:
        z = arms @ basis @ np.array(frames.first_frame(nsb.Arms(arms @ basis))).T
        assert np.linalg.norm(z, axis=1).max() < 1.1
        assert np.linalg.svd(z, compute_uv=False).min() > 0.8
        lengths.append(np.linalg.norm(z, axis=1))
    np.testing.assert_allclose(lengths[1:], [lengths[0]] * 2, rtol=0.35)


def test_the_range_is_between_the_second_extremes():
    rewards, seen = np.random.default_rng(4).normal(size=40), RewardRange.empty()
    for count, reward in enumerate(rewards, 1):
        seen = seen.with_reward(reward)
        if count >= 4:
            assert (seen.low, seen.high) == tuple(np.sort(rewards[:count])[[1, -2]])


def test_the_range_grows_by_steps_to_hold_rewards_that_recur():
    seen, highs = RewardRange.empty(), []
    for reward in [0.0, 1.0, 0.5] * 3 + [100.0] * 15:
        seen = seen.with_reward(reward)
        highs.append(seen.high)
    assert highs[9:] == [1, 2, 2, 4, 4, 8, 8, 16, 16, 32, 32, 64, 64, 100, 100]


@pytest.mark.parametrize(
    ("rewards", "expected"),
    [
        ([0, 0, 1, 0, 0, 0, 1, 0], True),
        ([5, -2, -2, 5, 5, 5, 900, 5, -2], True),
        ([0, 0, 1, 0, 0, 0, 0, 0], False),
        ([0, 2, 2, 0, 0, 0, 0, 1], False),
        ([0, 1, 1, 0, 0, 0, 0, 2, 2], False),
    ],
)
def test_clicks_are_two_values_and_at_most_one_wild_one(rewards, expected):
    seen = RewardRange.empty()
    for reward in rewards:
        seen = seen.with_reward(float(reward))
    assert seen.has_two_values == expected


def test_a_recentred_bowl_is_the_same_function():
    rng = np.random.default_rng(5)
    bowl, step, u = rng.normal(size=5), rng.normal(size=3), rng.normal(size=3)
    moved = np.array(_about(jnp.array(step), jnp.array(bowl)))
    assert moved @ [1, *(u - step), (u - step) @ (u - step)] == pytest.approx(bowl @ [1, *u, u @ u])


@pytest.mark.parametrize(
    ("rewards", "chance"),
    [([0] * 30 + [1] + [0] * 68 + [1], 0.02), ([3] * 18 + [-1, -1], 0.9), ([0, 1] * 4, 0.5)],
)
def test_clicks_start_from_their_rate_so_far(rewards, chance):
    seen = RewardRange.empty()
    for reward in rewards:
        assert not seen.has_two_values
        seen = seen.with_reward(float(reward))
    assert seen.has_two_values
    assert special.expit(seen.first_logit(rewards[-1])) == pytest.approx(chance)


@pytest.mark.parametrize(("doubt", "followed"), [(0.0, 1), (1e-4, 1), (100.0, 0)])
def test_a_bottom_is_followed_only_if_noise_cannot_explain_it(doubt, followed):
    centre, bottom, bend = jnp.array([0.1, -0.2]), np.array([0.3, 0.2]), 2.0
    mean = jnp.hstack([0, 2 * bend * (centre - bottom), bend])
    bank = _first_bank(2)._replace(noise=1.0, belief=Belief(mean[None], doubt * jnp.eye(4)[None]))
    np.testing.assert_allclose(centre + _Bowl.of(bank, centre).bottom, followed * bottom, atol=1e-3)


def test_a_jump_is_expected_to_be_as_large_as_the_rewards_range_recalls():
    """The arms look alike now. A range of 7 deviations is only noise."""
    bank = nsb.AutoLinear().init(nsb.Arms(np.eye(2)[[0, 1, 0]])).bank._replace(noise=0.25)
    z = jnp.array([[1.0, 0.6, 0.8]])
    none, noisy, wide = (drift.motion(bank, z, w).jumped.cov[0, 1, 1] for w in (0.0, 3.5, 8.5))
    assert none == noisy
    np.testing.assert_allclose(wide - none, (1.2 * 0.3 * 10**2 - 0.8) / 2, rtol=1e-4)
