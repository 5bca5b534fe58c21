import copy
import json
import os
import subprocess
import sys
from pathlib import Path
from typing import NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
import optax
import pytest

import nsbjax as nsb

ARMS = np.random.default_rng(0).normal(size=(5, 3))
RESTART = nsb.RestartUCB(epoch=15, noise_std=0.1)
STORED = Path(__file__).with_name("saved_v1.npz")


class Odd(NamedTuple):
    key: jax.Array
    flag: jax.Array
    small: jax.Array
    x: jax.Array
    optimiser: optax.OptState


class Descent(nsb.Learner):
    """A user's class, with an optimiser among its settings and unusual types in its state."""

    optimiser: optax.GradientTransformation
    step: float = 0.1

    def init(self, actions):
        x = jnp.zeros(actions.dim)
        return Odd(jax.random.key(3), jnp.bool(True), jnp.float16(1), x, self.optimiser.init(x))

    def act(self, key, state, actions):
        own, direction = jax.random.split(state.key)
        x = state.x + self.step * state.small * jax.random.normal(direction, state.x.shape)
        return actions.project(x), state._replace(key=own, flag=~state.flag)

    def update(self, state, actions, x, reward):
        change, optimiser = self.optimiser.update(reward * (state.x - x), state.optimiser)
        return state._replace(x=state.x + change, optimiser=optimiser, small=state.small * 0.99)


ADAM = optax.adam(0.05)
CASES = {
    "weight": (nsb.WeightUCB(discount=0.9, noise_std=0.1), ARMS),
    "wrapper": (
        nsb.BanditOverBandit(nsb.WindowUCB(3, noise_std=0.1), {"window": [2, 6]}, 7, 10.0, 0.5),
        ARMS,
    ),
    "convex": (
        nsb.TewaSE(horizon=40, perturbation=0.1, feedback_bound=2.0),
        nsb.Box([0, 0], [1, 2]),
    ),
}


def play(agent, rounds):
    """The actions, under a reward that depends only on the action and the round."""
    actions = []
    for _ in range(rounds):
        x = agent.ask() if agent.pending is None else agent.pending
        agent.tell(np.cos(agent.rounds / 5 + np.arange(len(x))) @ x)
        actions.append(x.tolist())
    return actions


def test_it_plays_as_numpy_does_on_arms_that_change():
    agent, rng = nsb.AskTell(RESTART, ARMS), np.random.default_rng(1)
    for t in range(40):
        if t % 15 == 0:
            gram, total = np.eye(3), np.zeros(3)
        arms = rng.normal(size=(6 if t == 20 else 5, 3))
        mask = rng.permutation(len(arms)) > 0 if t % 2 else np.ones(len(arms), bool)
        radius = 1 + 0.1 * np.sqrt(2 * np.log(100) + 3 * np.log1p(t % 15 / 3))
        widths = np.sqrt(np.sum(arms @ np.linalg.inv(gram) * arms, axis=1))
        best = np.where(mask, arms @ np.linalg.solve(gram, total) + radius * widths, -np.inf)

        given = [(arms,), (arms, mask), (arms.tolist(),), (nsb.Arms(arms, mask),)][t % 4]
        x = agent.ask(*given)
        assert type(x) is np.ndarray
        assert agent.arm == best.argmax()
        np.testing.assert_allclose(x, arms[agent.arm], rtol=1e-6)
        reward = x.sum() + rng.normal()
        agent.tell(reward)
        gram, total = gram + np.outer(x, x), total + reward * x
    estimate = RESTART.diagnostics(agent.state)["estimate"]
    np.testing.assert_allclose(estimate, np.linalg.solve(gram, total), rtol=1e-4)


def test_a_refused_call_changes_nothing():
    agent = nsb.AskTell(RESTART, ARMS)
    with pytest.raises(RuntimeError, match="ask first"):
        agent.tell(1.0)
    actions = play(agent, 5)
    for given, message in [
        ((ARMS * np.nan,), "finite"),
        ((np.where(np.eye(5, 3), np.inf, ARMS), np.arange(5) > 2), "finite"),
        ((None, np.zeros(5, bool)), "at least one arm"),
        ((None, [True]), "mask must have shape"),
        ((np.eye(4),), "keep their dimension"),
        ((nsb.Box([0] * 3, [1] * 3),), "Arms"),
    ]:
        with pytest.raises(ValueError, match=message):
            agent.ask(*given)
    agent.ask()
    for reward in (np.nan, np.float32("inf"), 1e39, None, "1", [1.0, 2.0], 1j):
        with pytest.raises(ValueError, match="reward must be"):
            agent.tell(reward)
    assert actions + play(agent, 15) == play(nsb.AskTell(RESTART, ARMS), 20)


def test_a_reward_that_would_spoil_the_state_is_refused():
    class Logarithmic(nsb.Learner):
        failure_hint = "Rewards must be positive."

        def init(self, actions):
            return 0.0

        def act(self, key, state, actions):
            return actions.centre + state, state

        def update(self, state, actions, x, reward):
            return state + jnp.log(reward)

    agent = nsb.AskTell(Logarithmic(), nsb.Ball(1))
    agent.ask()
    with pytest.raises(ValueError, match=r"NaN.*must be positive"):
        agent.tell(-1)
    agent.tell(np.exp(2))
    assert agent.state == pytest.approx(2)
    with pytest.raises(nsb.SimulationError, match="round 1: its action is infeasible"):
        agent.ask()


def test_ties_and_identical_rows_are_drawn_at_random():
    arms = np.eye(3)[[0, 1, 2, 2, 2]]
    agents = [nsb.AskTell(RESTART, arms, seed) for seed in range(30)]
    assert {(agent.ask(), agent.arm)[1] for agent in agents} == set(range(5))


def test_a_learner_stops_at_its_horizon():
    agent = nsb.AskTell(*CASES["convex"])
    play(agent, 40)
    with pytest.raises(ValueError, match="horizon"):
        agent.ask()


@pytest.mark.slow
def test_a_run_resumed_in_a_new_process_equals_an_unbroken_one(tmp_path):
    expected = {}
    for name, case in (CASES | {"own": (Descent(ADAM), nsb.Ball(2))}).items():
        agent = nsb.AskTell(*case, seed=7)
        play(agent, 17)
        if name in ("convex", "wrapper"):
            agent.ask()
        agent.save(tmp_path / name)
        expected[name] = play(agent, 20)
        assert len(set(map(tuple, expected[name]))) > 1
    script = f"""
from {__name__} import *
given = dict.fromkeys(CASES) | dict(own=Descent(optax.adam(0.05)))
print(json.dumps({{name: play(nsb.AskTell.load(name, given[name]), 20) for name in given}}))
"""
    environment = os.environ | {"PYTHONPATH": str(Path(__file__).parents[2])}
    printed = subprocess.check_output([sys.executable, "-c", script], cwd=tmp_path, env=environment)
    assert json.loads(printed) == expected


def test_a_deep_copy_goes_its_own_way():
    agent = nsb.AskTell(RESTART, ARMS)
    play(agent, 4)
    twin = copy.deepcopy(agent)
    assert play(agent, 9) == play(twin, 9)


def test_what_the_compiler_lacks_still_runs():
    class Spectral(nsb.StaticUCB):
        def update(self, state, actions, x, reward):
            return super().update(state, actions, x, reward * abs(jnp.fft.fft(x)[0]))

    arms = np.eye(3)
    expected = play(nsb.AskTell(nsb.StaticUCB(noise_std=0.1), arms), 12)
    assert play(nsb.AskTell(Spectral(noise_std=0.1), arms), 12) == expected


def test_float64_survives_loading_in_float32(tmp_path):
    with jax.enable_x64(True):
        agent = nsb.AskTell(RESTART, ARMS)
    play(agent, 4)
    agent.save(tmp_path / "agent.npz")
    resumed = play(nsb.AskTell.load(tmp_path / "agent.npz"), 9)
    assert resumed == play(agent, 9)
    assert resumed[0] in ARMS.tolist()


def test_a_file_of_the_first_format_still_opens():
    agent, unbroken = nsb.AskTell.load(STORED), nsb.AskTell(RESTART, ARMS, seed=7)
    play(unbroken, 10)
    saved = nsb.RestartUCB(15, noise_std=0.1, theta_norm=1, arm_norm=1)
    assert (agent.learner, agent.rounds) == (saved, 10)
    assert play(agent, 20) == play(unbroken, 20)


def test_another_dimension_is_refused_by_name():
    agent = nsb.AskTell(RESTART, ARMS)
    with pytest.raises(ValueError, match="actions must keep their dimension, 3; got 4"):
        agent.ask(np.eye(4))
    assert agent.ask().shape == (3,)


def test_indices_are_not_taken_for_a_mask():
    agent, indices = nsb.AskTell(RESTART, ARMS), np.arange(len(ARMS))
    for wrong in (indices, np.where(indices, 0, np.nan)):
        with pytest.raises(ValueError, match="mask must hold"):
            agent.ask(mask=wrong)
    agent.ask(mask=(indices == 1).astype(np.int8))
    assert agent.arm == 1


def rewritten(path, header=None, **arrays):
    with np.load(STORED) as stored:
        text = json.dumps(json.loads(stored["header"].tobytes()) | (header or {}))
        np.savez(path, **dict(stored) | {"header": np.frombuffer(text.encode(), "u1")} | arrays)
    return path


def test_a_file_cannot_name_code(tmp_path):
    path = tmp_path / "agent.npz"
    for name in ("this.s", "Descent"):  # A module that is not imported, and a class that is.
        rewritten(path, {"learner": {"class": name, "shipped": True, "fields": {}}})
        with pytest.raises(ValueError, match=r"load\(path, learner\)"):
            nsb.AskTell.load(path)
    assert "this" not in sys.modules
    with pytest.raises(ValueError, match="allow_pickle"):
        nsb.AskTell.load(rewritten(path, x=np.array([print], object)))


def test_a_wrong_file_or_learner_is_refused(tmp_path):
    path = tmp_path / "agent.npz"
    with pytest.raises(ValueError, match="upgrade"):
        nsb.AskTell.load(rewritten(path, {"version": 99}))
    with pytest.raises(ValueError, match=r"float32\[4\] as its x"):
        nsb.AskTell.load(rewritten(path, x=np.zeros(4, "f4")))
    path.write_bytes(STORED.read_bytes()[:-40])
    with pytest.raises(ValueError, match="damaged"):
        nsb.AskTell.load(path)
    with pytest.raises(ValueError, match=r"learner\.epoch is 16, but 15 was saved"):
        nsb.AskTell.load(STORED, nsb.RestartUCB(epoch=16, noise_std=0.1))
    with pytest.raises(ValueError, match="not a grid"):
        nsb.AskTell(nsb.grid(RESTART, epoch=[1, 2]), ARMS)


def test_a_failed_save_leaves_the_last_file(tmp_path, monkeypatch):
    def full_disk(descriptor):
        raise OSError("no space left")

    agent, path = nsb.AskTell(RESTART, ARMS), tmp_path / "agent.npz"
    agent.save(path)
    play(agent, 3)
    monkeypatch.setattr(os, "fsync", full_disk)
    with pytest.raises(OSError, match="no space"):
        agent.save(path)
    assert list(tmp_path.iterdir()) == [path]
    assert nsb.AskTell.load(path).rounds == 0


def test_a_sum_begun_as_a_python_zero_keeps_its_fractions():
    class Thrifty(nsb.Learner):
        def init(self, actions):
            return 0

        def act(self, key, total, actions):
            return actions.features[(total > 1).astype(int)], total

        def update(self, total, actions, x, reward):
            return total + reward

    player, played = nsb.AskTell(Thrifty(), np.eye(2)), []
    for _ in range(4):
        played.append(player.ask().argmax())
        player.tell(0.4)
    assert played == [0, 0, 0, 1]


def test_a_tell_in_the_wrong_order_says_that_the_reward_comes_first():
    agent = nsb.AskTell(nsb.UniformRandom(), np.eye(3))
    with pytest.raises(ValueError, match="the reward first"):
        agent.tell(agent.ask(), 1.0)
