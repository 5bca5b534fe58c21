"""Delayed and batched feedback, and two queries, against short float64 versions."""

import jax
import jax.numpy as jnp
import numpy as np
import pytest

import nsbjax as nsb
from nsbjax.measures import Each
from tests.interop.testing.test_battery import LEARNERS, slow_but_for, suited
from tests.learners import replay
from tests.learners.convex import driving

H, STEP, T = 0.2, 0.02, 90
CONVEX = nsb.scenarios.switching_quadratic(T, dim=2)
LATE = {
    "delayed": (lambda learner: nsb.Delayed(learner, delay=4), lambda t: max(t - 4, 0)),
    "batched": (lambda learner: nsb.Batched(learner, size=7), lambda t: t - t % 7),
}
PROMPT = {"prompt": (lambda learner: learner, lambda t: t)}


def played(learner, env=CONVEX, engine="fused"):
    """One seed's actions and rewards, in float64."""
    measure = {"x": Each(lambda r: r.x), "reward": Each(lambda r: r.reward)}
    with jax.enable_x64(True):
        run = nsb.simulate(learner, env, seeds=[3], measure=measure, engine=engine)
    return (np.asarray(run.measures[name])[0] for name in measure)


@pytest.mark.parametrize("how", LATE)
def test_late_least_squares(how):
    (wrapped, known), rounds = LATE[how], replay.drifting_rounds(3)
    run = replay.replay(wrapped(nsb.StaticUCB(**replay.SETTINGS)), rounds)
    for t, arm in enumerate(run.arms):
        scores = replay.oful_scores(rounds.features[t], run.x[: known(t)], run.rewards[: known(t)])
        assert arm == replay.best(rounds, t, scores)


@pytest.mark.parametrize("engine", ["fused", "scan"])
@pytest.mark.parametrize("how", LATE)
def test_late_descent_uses_each_rewards_own_direction(how, engine):
    wrapped, known = LATE[how]
    xs, rewards = played(wrapped(nsb.BGD(STEP, perturbation=H)), engine=engine)
    points, directions = [np.zeros(2)], []  # After each number of rewards; of each round.
    for t, x in enumerate(xs):
        for s in range(len(points) - 1, known(t)):
            stepped = points[-1] + STEP * 2 / H * rewards[s] * directions[s]
            points.append(driving.shrunk(CONVEX.domain, H, stepped))
        directions.append((x - points[-1]) / H)
    np.testing.assert_allclose(np.linalg.norm(directions, axis=1), 1, rtol=1e-6)
    assert np.ptp(points, axis=0).min() > 0.1


@pytest.mark.parametrize("how", PROMPT | LATE)
def test_two_point_descent(how):
    wrapped, known = (PROMPT | LATE)[how]
    xs, rewards = played(wrapped(nsb.BGD(STEP, perturbation=H, queries=2)))
    directions, points = (xs[:, 0] - xs[:, 1]) / (2 * H), [np.zeros(2)]
    for (plus, minus), u in zip(-rewards, directions, strict=True):
        gradient = 2 * (plus - minus) * u / (2 * H)
        points.append(driving.shrunk(CONVEX.domain, H, points[-1] - STEP * gradient))
    np.testing.assert_allclose(np.linalg.norm(directions, axis=1), 1, rtol=1e-6)
    np.testing.assert_allclose(xs.mean(1), [points[known(t)] for t in range(T)], atol=1e-9)


def test_two_point_pbgd():
    xs, rewards = played(nsb.PBGD(STEP, 4, feedback_bound=0.3, perturbation=H, queries=2))
    experts, totals, diameter = np.zeros((4, 2)), np.zeros(4), CONVEX.domain.diameter
    for t, (x, (plus, minus)) in enumerate(zip(xs, -rewards, strict=True), start=1):
        weights = np.exp(-totals) / [2, 6, 12, 20]
        point = np.average(experts, axis=0, weights=weights)
        np.testing.assert_allclose(x.mean(0), point, atol=1e-9)
        gradient = 2 * (plus - minus) * (x[0] - point) / H / (2 * H)
        totals += 2 / (2 * 0.3 / H * diameter * t**0.5) * (experts - point) @ gradient
        stepped = experts - STEP * 2.0 ** np.arange(4)[:, None] * gradient
        experts = np.array([driving.shrunk(CONVEX.domain, H, each) for each in stepped])


def test_two_point_pbgd_has_the_regret_of_an_independent_version():
    """That one gave 16.7 ± 0.1."""
    centres = [[0.5, 0], [-0.5, 0]] * 2
    path = nsb.environments.Piecewise(centres, [2500, 5000, 7500])
    env = nsb.environments.ConvexBandit(
        10_000, path, 0.0, nsb.Ball(2), lambda x, c: ((x - c) ** 2).sum() / 3, minimiser=lambda c: c
    )
    learner = nsb.PBGD.tuned(env, queries=2, lipschitz=1.0)
    assert driving.mean_regret(learner, env, seeds=100) == pytest.approx(16.7, abs=0.4)


def test_each_query_has_its_own_noise_and_the_regret_is_their_mean():
    def regrets(r):
        return jax.vmap(r.env.regret, (None, 0))(r.world, r.x).mean() - r.regret

    def noise(r):
        return r.reward - jax.vmap(r.env.mean_reward, (None, 0))(r.world, r.x)

    measure = {"noise": Each(noise), "gap": regrets}
    run = nsb.simulate(nsb.BGD.tuned(CONVEX, queries=2), CONVEX, seeds=200, measure=measure)
    covariance = np.cov(np.reshape(run.measures["noise"], (-1, 2)).T) / CONVEX.noise_std**2
    np.testing.assert_allclose(covariance, np.eye(2), atol=0.04)
    np.testing.assert_allclose(run.measures["gap"], 0, atol=1e-6)


@pytest.mark.parametrize("name", slow_but_for(LEARNERS, "RestartUCB", "Exp3S"))
@pytest.mark.slow
def test_no_delay_is_the_learner_itself(name):
    learner, env = suited(LEARNERS[name])

    def regret(which):
        return nsb.simulate(which, env, seeds=8, engine="fused").regret

    alone = regret(learner)
    np.testing.assert_array_equal(regret(nsb.Delayed(learner, delay=0)), alone)
    np.testing.assert_array_equal(regret(nsb.Batched(learner, size=1)), alone)
    swept = regret(nsb.grid(nsb.Delayed(learner, delay=0), delay=[0, 5]))
    np.testing.assert_allclose(swept[0], alone, rtol=1e-4, atol=1e-5)


def test_a_delay_beyond_the_buffer_is_never_cut_short():
    def regret(delay):
        late = nsb.Delayed(nsb.BGD(STEP, perturbation=H), delay=delay, capacity=3)
        return nsb.simulate(late, CONVEX, seeds=1).regret[0, -1]

    assert np.isnan(jax.vmap(regret)(jnp.array([3, 4]))).tolist() == [False, True]
    with pytest.raises(nsb.SettingError, match="at most the capacity"):
        regret(4)


class OneRoundLate(nsb.Learner):
    """A user's delay, which leaves the learner's note of its draw behind."""

    learner: nsb.Learner

    def init(self, actions):
        return self.learner.init(actions), self.learner.act(
            jax.random.key(0), self.learner.init(actions), actions
        )[0]

    def act(self, key, state, actions):
        x, inner = self.learner.act(key, state[0], actions)
        return x, (inner, state[1])

    def update(self, state, actions, x, reward):
        return self.learner.update(state[0], actions, state[1], reward), x


@pytest.mark.parametrize("name", slow_but_for(["BGD", "PBGD", "TewaSE", "Exp3S", "CExO"], "BGD"))
def test_a_learner_notices_an_action_that_is_not_its_last(name):
    with pytest.raises(nsb.SimulationError):
        nsb.simulate(OneRoundLate(LEARNERS[name].tuned(CONVEX)), CONVEX, seeds=4)


class RoundRobin(nsb.Learner):
    """Its note of the arm is made from the one before, and it keeps a clock."""

    def init(self, actions):
        return {"arm": jnp.int32(-1), "t": jnp.int32(0), "totals": jnp.zeros(actions.count)}

    def act(self, key, state, actions):
        arm = (state["arm"] + 1) % actions.count
        return actions.features[arm], state | {"arm": arm, "t": state["t"] + 1}

    def update(self, state, actions, x, reward):
        return state | {"totals": state["totals"].at[state["arm"]].add(reward)}


class Clocked(RoundRobin):
    def act(self, key, state, actions):
        return actions.features[0], state | {"t": state["t"] + 1}

    def update(self, state, actions, x, reward):
        return state | {"totals": state["totals"] + x * state["t"]}


def test_a_note_that_is_made_from_the_last_one_travels_with_its_action():
    env = nsb.environments.LinearBandit(10, nsb.environments.Piecewise([[1, 2, 4]]), 0, "one-hot")
    run = nsb.simulate(nsb.Delayed(RoundRobin(), delay=1), env, seeds=1, record="states")
    assert run.states.inner["totals"].tolist() == [[3, 6, 12]]
    agent = nsb.AskTell(RoundRobin(), np.eye(3))
    for x in [agent.ask() for _ in range(3)]:
        agent.tell(x @ [1, 2, 4], x)
    assert agent.state["totals"].tolist() == [1, 2, 4]
    with pytest.raises(ValueError, match="drew itself"):
        agent.warm_start(np.eye(3), np.ones(3))


def test_a_clock_in_act_allows_a_warm_start():
    agent = nsb.AskTell(Clocked(), np.eye(3))
    agent.warm_start(np.eye(3), np.ones(3))
    assert agent.state["totals"].tolist() == [1, 2, 3]
