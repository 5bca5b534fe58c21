import dataclasses
import math

import jax
import jax.numpy as jnp
import numpy as np
import pytest

import nsbjax as nsb
from tests.learners.convex import driving
from tests.learners.convex.driving import DOMAINS, mean_regret, points_played


@dataclasses.dataclass
class Expert:
    first: int
    last: int
    halvings: int
    x: np.ndarray
    loss: float = 0.0


def by_the_paper(domain, h, bounds, directions, losses, warm_start):
    """The algorithm box, with experts that are born and die. `bounds` is each round's M."""
    (centre, diameter), d = driving.geometry(domain), domain.dim
    experts, played = [], [centre]
    for t, (zeta, y, bound) in enumerate(zip(directions, losses, bounds, strict=True), start=1):
        experts = [e for e in experts if e.last >= t]
        for k in range(t.bit_length()):
            if t % 2**k == 0:
                start = played[-1] if warm_start else centre
                rates = range(math.ceil(k / 2) + 1)
                experts += [Expert(t, t + 2**k - 1, i, start) for i in rates]
        big_g = d * bound / h
        etas = [2.0**-e.halvings / (5 * big_g * diameter) for e in experts]
        weights = [eta * math.exp(-e.loss) for e, eta in zip(experts, etas, strict=True)]
        x = np.average([e.x for e in experts], axis=0, weights=weights)
        g = d / h * y * zeta
        for e, eta in zip(experts, etas, strict=True):
            e.loss += -eta * g @ (x - e.x) + eta**2 * big_g**2 * np.sum((x - e.x) ** 2)
            slope = eta * g + 2 * eta**2 * big_g**2 * (e.x - x)
            e.x = driving.shrunk(
                domain, h, e.x - slope / (2 * eta**2 * big_g**2 * (t - e.first + 1))
            )
        played.append(x)
    return np.array(played[1:])


@pytest.mark.parametrize("domain", DOMAINS)
@pytest.mark.parametrize("warm_start", [False, True])
def test_it_plays_the_papers_algorithm(domain, warm_start):
    directions, losses = driving.feedback(domain)
    learner = nsb.TewaSE(200, perturbation=0.2, feedback_bound=1.4, warm_start=warm_start)
    expected = by_the_paper(domain, 0.2, [1.4] * len(losses), directions, losses, warm_start)
    played = points_played(learner, domain, directions, losses)
    np.testing.assert_allclose(played[:-1], expected, atol=1e-10)
    assert np.ptp(expected[:, 0]) > 0.2


def test_the_centred_variant_changes_only_the_loss_and_its_bound():
    domain = DOMAINS[1]
    directions, losses = driving.feedback(domain)
    surprises, variance, spreads = driving.centred(losses), 0.0, []
    for t, surprise in enumerate(surprises, start=1):
        variance += max(0.01, 1 / t) * (surprise**2 - variance)
        spreads.append(variance**0.5)
    learner = nsb.TewaSE(200, perturbation=0.2, feedback_bound=1.4, centred=True)
    expected = by_the_paper(domain, 0.2, spreads, directions, surprises, warm_start=False)
    played = points_played(learner, domain, directions, losses)
    np.testing.assert_allclose(played[:-1], expected, atol=1e-8)


def test_a_simulated_run_in_float32_is_the_papers_algorithm():
    env = nsb.scenarios.switching_quadratic(100, dim=2, noise_std=0)
    learner = nsb.TewaSE.tuned(env)
    run = nsb.simulate(learner, env, seeds=1, record=["actions", "losses", "diagnostics"])
    points, h = np.asarray(run.diagnostics["point"][0]), learner.perturbation
    directions = (np.asarray(run.actions[0]) - points) / h
    np.testing.assert_allclose(np.linalg.norm(directions, axis=1), 1, atol=1e-5)
    expected = by_the_paper(
        env.domain, h, [1.0] * 100, directions, np.asarray(run.losses[0]), False
    )
    np.testing.assert_allclose(points, expected, atol=1e-4)


def test_the_schedule_of_experts():
    learner = nsb.TewaSE(10**6, perturbation=0.1, feedback_bound=1)
    domain, level = nsb.Ball(1), learner.schedule()[0]

    def step(state, _):
        after = learner.update(
            state._replace(direction=jnp.ones(1)), domain, state.point + 0.1, -1.0
        )
        return after, (jnp.sum(state.inner.logits > -jnp.inf), after.inner.points[:5, 0] == 0)

    _, (awake, restarted) = jax.lax.scan(step, learner.init(domain), length=10**4)
    assert awake[np.array([1, 2, 4, 8, 10**4]) - 1].tolist() == [1, 3, 5, 8, 63]
    assert len(level) == 120
    ends = {k: 1 + np.flatnonzero(restarted[:8, i]) for i, k in enumerate(level[:5])}
    live = {(end[end < 6].max() + 1, end[end >= 6].min()) for end in ends.values()}
    assert live == {(6, 6), (6, 7), (4, 7)}


def test_the_papers_constants():
    learner = nsb.TewaSE.tuned(nsb.scenarios.switching_quadratic(10_000))
    big_g = learner.feedback_bound / learner.perturbation
    first_rate = learner.schedule()[1][0] / (5 * big_g * 2)
    found = learner.perturbation, learner.feedback_bound, big_g, first_rate
    assert found == pytest.approx((0.141421, 1.60697, 11.3630, 0.0088005), rel=1e-5)
    capped = nsb.TewaSE.tuned(nsb.scenarios.switching_quadratic(64, dim=5))
    assert capped.perturbation == 0.5


@pytest.mark.parametrize(
    ("warm_start", "expected"),
    [
        (False, [0, 0, 0.16, 0, -0.15, 0.00937085, 0.27824815]),
        (True, [0, 0, 0.16, 0.16, 0.01, 0.07561492, 0.34350009]),
    ],
)
def test_a_worked_trace(warm_start, expected):
    learner = nsb.TewaSE(7, perturbation=0.5, feedback_bound=1, warm_start=warm_start)
    directions = np.array([[1.0, -1, 1, 1, -1, 1]]).T
    played = points_played(learner, nsb.Box(-1, 1), directions, [0.5, 0.04, -0.2, 0.03, 0.06, -0.1])
    np.testing.assert_allclose(played[:, 0], expected, atol=1e-8)


def test_centring_makes_it_blind_to_the_units_of_the_loss():
    domain = DOMAINS[0]
    directions, losses = driving.feedback(domain)
    usual, tiny = (
        points_played(
            nsb.TewaSE(200, perturbation=0.2, feedback_bound=unit, centred=True),
            domain,
            directions,
            unit * losses,
        )
        for unit in (1, 1e-9)
    )
    np.testing.assert_allclose(tiny, usual, atol=1e-8)


def test_regret_on_the_switching_quadratic():
    env = nsb.scenarios.switching_quadratic(100_000)
    assert mean_regret(nsb.TewaSE.tuned(env), env) == pytest.approx(13_234, rel=0.15)
    assert mean_regret(nsb.TewaSE.tuned(env, centred=True), env) <= 2000


@pytest.mark.slow
@pytest.mark.parametrize("dim", [1, 2, 5])
def test_centred_regret_grows_like_the_square_root_of_the_horizon(dim):
    envs = [nsb.scenarios.switching_quadratic(horizon, dim) for horizon in (10**4, 10**6)]
    short, long = (mean_regret(nsb.TewaSE.tuned(env, centred=True), env, seeds=8) for env in envs)
    assert math.log(long / short, 100) <= 0.55
