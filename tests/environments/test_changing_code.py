"""An environment reports on the user's code as it is at that call."""

import jax
import jax.numpy as jnp
import numpy as np
import pytest

import nsbjax as nsb
from nsbjax.environments import ConvexBandit, Formula, LinearBandit, Piecewise, Poisson
from nsbjax.environments.paths import base
from nsbjax.numerics.batches import map_rows

STEP = Piecewise([[0.1], [0.2]], [5])


@pytest.mark.parametrize("wrap", [lambda f: f, jax.jit], ids=["plain", "jitted"])
@pytest.mark.parametrize("long", [10, 10**7])
def test_a_formula_follows_what_it_reads(wrap, long, monkeypatch):
    monkeypatch.setattr(base, "_LONG", long)
    speed = 1.0
    env = LinearBandit(101, Formula(wrap(lambda t: speed * t)), 0.1, arms="one-hot")
    for speed in (1.0, 3.0, 1.0):
        assert env.path_length == env.theta_norm == env.reward_bound == 100 * speed


def test_a_long_formula_follows_an_array_that_is_changed_in_place(monkeypatch):
    monkeypatch.setattr(base, "_LONG", 10)
    speed = np.ones(1)
    path = Formula(lambda t: speed * t)
    for speed[0] in (1, 3):
        assert path.length(101) == 100 * speed[0]


def test_mapped_rows_follow_what_the_function_reads():
    def scaled(shared, row):
        return scale * row

    for scale in (2.0, 5.0):
        assert map_rows(scaled, None, np.arange(3.0)).tolist() == [0, scale, 2 * scale]


@pytest.mark.slow
def test_a_loss_and_its_minimiser_follow_what_they_read():
    def loss(x, theta):
        return jnp.sum((x - scale * theta) ** 2)

    def minimiser(theta):
        return scale * theta

    scale = 1.0
    given = ConvexBandit(10, STEP, 0.1, nsb.Box(-1, 1), loss, minimiser, loss_bound=4.0)
    for scale in (1.0, 3.0):
        found = ConvexBandit(10, STEP, 0.1, nsb.Box(-1, 1), loss)
        assert found.loss_bound == pytest.approx((1 + 0.2 * scale) ** 2)
        for env in (given, found):
            assert env.path_length == pytest.approx(0.1 * scale, rel=1e-5)
            assert env.variation == pytest.approx(0.1 * scale * (2 + 0.3 * scale))


def test_minimisers_of_a_loss_that_has_changed_are_not_used():
    scale = 1.0
    env = ConvexBandit(10, STEP, 0.1, nsb.Box(-1, 1), lambda x, c: jnp.sum((x - scale * c) ** 2))

    def regret(env):
        return nsb.simulate(nsb.UniformRandom(), env, seeds=2, engine="scan").regret

    same = regret(jax.device_put(env)), jax.jit(regret)(env)
    np.testing.assert_allclose(same, [regret(env)] * 2, rtol=1e-5)
    scale = 1.01
    for use in (regret, nsb.PBGD.tuned):
        with pytest.raises(ValueError, match="make the environment again"):
            use(env)


def test_poisson_noise_of_a_link_that_has_changed_is_not_used():
    rate = 1.0
    env = LinearBandit(10, STEP, noise=Poisson(), link=lambda z: rate * jnp.exp(z))
    rate = 4.0
    with pytest.raises(ValueError, match="make it again"):
        nsb.simulate(nsb.UniformRandom(), env, seeds=1)
    with pytest.raises(ValueError, match="make it again"):
        nsb.RestartGLB.tuned(env)
