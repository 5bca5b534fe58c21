"""A user's own action set is played or plainly refused, and is never taken for a ball or a box."""

import jax
import jax.numpy as jnp
import numpy as np
import pytest

import nsbjax as nsb


class Bare(nsb.bases.ActionSet):
    total: float = 1.0
    dim = 3

    def contains(self, x):
        return (x.min() >= 0) & (abs(x.sum() - self.total) < 1e-5)


class Simplex(Bare):
    def sample(self, key):
        weights = jax.random.exponential(key, (self.dim,))
        return self.total * weights / weights.sum()


class Allocation(nsb.Environment):
    offered: Bare = Simplex()

    def init(self, key):
        return jnp.array([0.7, 0.2, 0.1])

    def advance(self, key, best, t):
        return jnp.where(t == self.horizon // 2, jnp.array([0.0, 0.0, 3.0]), best)

    def actions(self, best):
        return self.offered

    def mean_reward(self, best, x):
        return x @ best

    def reward(self, key, best, x):
        return x @ best + 0.01 * jax.random.normal(key)

    def regret(self, best, x):
        return best.max() - x @ best


class Totals(nsb.Learner):
    """Adds up the totals of the sets that its rewards came from."""

    def init(self, actions):
        return jnp.zeros(())

    def act(self, key, state, actions):
        return actions.total * jnp.ones(3) / 3, state

    def update(self, state, actions, x, reward):
        return state + actions.total


class Diamond(nsb.bases.ConvexSet):
    dim, centre, inradius, diameter = 2, np.zeros(2), 0.5**0.5, 2.0
    project = reach = None

    def contains(self, x):
        return abs(x).sum() <= 1


@pytest.mark.slow
def test_a_set_that_can_be_sampled_is_played_at_random_checked_and_watched_for_changes():
    env = Allocation(horizon=400)
    assert nsb.testing.check_environment(env) == "fused"
    watched = nsb.RestartOnChange(nsb.UniformRandom(), horizon=400, noise_std=0.01)
    run = nsb.simulate(watched, env, seeds=16, record=("actions", "states"))
    np.testing.assert_allclose(run.actions.mean(axis=(0, 1)), 1 / 3, atol=0.02)
    assert np.median(run.states.alarms) == 1


def test_what_cannot_use_the_set_says_so():
    env = Allocation(horizon=10, offered=Bare())
    with pytest.raises(ValueError, match=r"sample\(key\), which Bare lacks"):
        nsb.simulate(nsb.UniformRandom(), env, seeds=2)
    with pytest.raises(nsb.testing.CheckError, match="Bare needs a method sample"):
        nsb.testing.check_environment(env)
    for call in (
        lambda: nsb.BestFixedAction.tuned(env),
        lambda: nsb.simulate(nsb.BestFixedAction([[1, 0, 0]], is_action=True), env, seeds=2),
        lambda: nsb.metrics.static_regret(env, np.zeros(10)),
        lambda: nsb.Exp3S(0.1, 0.1, feedback_bound=1.0).cover_of(Diamond()),
    ):
        with pytest.raises(ValueError, match=r"a Ball or a Box.*(Bare|Diamond)"):
            call()


def test_a_save_loads_with_the_sets_class_and_keeps_its_settings(tmp_path):
    agent, path = nsb.AskTell(Totals(), Simplex(total=2.0)), tmp_path / "saved.npz"
    agent.ask()
    agent.ask(Simplex(total=5.0))
    agent.save(path)
    for learner in (None, Totals()):
        with pytest.raises(ValueError, match=r"Simplex.*load\(path, learner, actions=actions\)"):
            nsb.AskTell.load(path, learner)
    with pytest.raises(ValueError, match="actions is a Bare, but a Simplex was saved"):
        nsb.AskTell.load(path, Totals(), actions=Bare())
    loaded = nsb.AskTell.load(path, Totals(), actions=Simplex())
    loaded.tell(0.0, ticket=0)
    assert loaded.state == 2
    loaded.tell(0.0)
    assert loaded.state == 7
