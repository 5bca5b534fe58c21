"""Playing a one-point learner with given directions and losses."""

import jax
import jax.numpy as jnp
import numpy as np

import nsbjax as nsb

DOMAINS = [nsb.Ball(3, radius=1.5), nsb.Box([-1.0, 0.5], [2.0, 1.75]), nsb.Box(0, 1)]


def points_played(learner, domain, directions, losses):
    """x_1, …, x_{T+1}, in float64."""

    def proposed(state):
        return learner.act(jax.random.key(0), state, domain)[1]

    def step(state, given):
        state = proposed(state)._replace(direction=given[0])
        x = state.point + learner.perturbation * given[0]
        return learner.update(state, domain, x, -given[1]), state.point

    with jax.enable_x64(True):
        last, points = jax.lax.scan(step, learner.init(domain), (directions, jnp.asarray(losses)))
        return np.vstack([points, proposed(last).point])


def feedback(domain, rounds=150):
    """Directions, and losses that push steadily enough to reach the boundary."""
    rng = np.random.default_rng(domain.dim)
    directions = rng.normal(size=(rounds, domain.dim))
    directions /= np.linalg.norm(directions, axis=1, keepdims=True)
    return directions, 0.3 + 0.6 * directions[:, 0] + 0.2 * rng.normal(size=rounds)


def centred(losses):
    level, surprises = 0.0, []
    for t, loss in enumerate(losses, start=1):
        surprises.append(loss - level)
        level += max(0.1, 1 / t) * surprises[-1]
    return np.array(surprises)


def shrunk(domain, margin, x):
    if isinstance(domain, nsb.Box):
        return np.clip(x, domain.low + margin, domain.high - margin)
    return x * min(1, (domain.radius - margin) / (np.linalg.norm(x) or 1))


def geometry(domain):
    """The centre and the diameter, in float64."""
    if isinstance(domain, nsb.Box):
        return (domain.low + domain.high) / 2, np.linalg.norm(domain.high - domain.low)
    return np.zeros(domain.dim), 2 * domain.radius


def mean_regret(learner, env, seeds=16, **options):
    return float(nsb.simulate(learner, env, seeds=seeds, **options).regret[:, -1].mean())
