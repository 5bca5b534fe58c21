"""What an earlier release saved carries on with the same actions."""

import json

import jax
import numpy as np
import pytest
from scipy.special import softmax

import nsbjax as nsb
from nsbjax import learners
from nsbjax.learners.convex.exo_losses import dictionary
from nsbjax.learners.convex.exo_steps import Coins
from tests.interop.saved_learners import CASES, FOLDER, FOLLOWING


def test_every_shipped_learner_has_a_stored_file():
    shipped = {
        kind
        for kind in vars(learners).values()
        if isinstance(kind, type) and issubclass(kind, nsb.Learner)
    }
    stored = {type(CASES[path.stem].make()) for path in FOLDER.glob("*.npz")}
    assert stored == shipped, "add a case to saved_learners.py, and run that file"


LAZY_PBGD = ["pbgd", "pbgd-centred"]  # Saved when its weights followed another rule.


@pytest.mark.parametrize("name", LAZY_PBGD)
def test_an_older_pbgd_carries_on_from_the_same_weights(name):
    path = FOLDER / f"{name}.npz"
    agent, saved = nsb.AskTell.load(path), np.load(path)
    lazy = np.exp(-2 * saved["state.inner.losses"] / np.sqrt(saved["state.t"])) / [2, 6, 12]
    np.testing.assert_allclose(agent.learner.weights(agent.state), lazy / lazy.sum(), rtol=1e-6)
    for t, expected in enumerate(json.loads(path.with_suffix(".json").read_text())):
        x = agent.ask() if agent.pending is None else agent.pending
        np.testing.assert_allclose(x, expected["action"], atol=1e-2 if t else 2e-5)
        agent.tell(expected["reward"])


OTHER_SOLVER = ["cexo", "cexo-lazy", "cexo-scaled"]


@pytest.mark.parametrize("name", OTHER_SOLVER)
def test_an_older_cexo_carries_on_from_the_same_distribution_and_solution(name):
    path = FOLDER / f"{name}.npz"
    agent, saved = nsb.AskTell.load(path), dict(np.load(path))
    np.testing.assert_array_equal(agent.state.log_q, saved["state.log_q"])
    logits, solver = saved.get("state.solver.loss_logits"), agent.state.solver
    weights = softmax(2 * np.log(saved["state.solver.roots"]) if logits is None else logits, axis=1)
    np.testing.assert_allclose(solver.roots**2, weights, rtol=1e-5)
    losses = np.einsum("bfx,bfz->zx", weights, dictionary(np.linspace([-1], [1], 5)).losses)
    np.testing.assert_allclose(solver.coins, Coins.of(losses), atol=1e-3)
    rounds, same = json.loads(path.with_suffix(".json").read_text()), []
    for expected in rounds:
        x = agent.ask() if agent.pending is None else agent.pending
        same.append(np.allclose(x, expected["action"]))
        agent.tell(expected["reward"])
    # The draws are the same, and only a slightly different p can tip one to another point.
    assert same[0]
    assert np.mean(same) > 0.7


# Saved with other constants and a trend fewer. The first two had no tide either.
OLDER_AUTO = ["auto-linear", "auto-clicks", "auto-tide", "auto-tide-clicks", "auto-master"]
OLDER_AUTO += ["auto-convex", "auto-convex-master"]


@pytest.mark.parametrize("name", OLDER_AUTO)
@pytest.mark.slow
def test_an_older_auto_learner_carries_on_from_the_same_beliefs(name):
    path = FOLDER / f"{name}.npz"
    agent, saved = nsb.AskTell.load(path), np.load(path)
    for keys, leaf in jax.tree.leaves_with_path(agent.state):
        key = "state" + jax.tree_util.keystr(keys)
        old = saved[key] if key in saved or ".tide." not in key else np.zeros(leaf.shape)
        if leaf.shape != old.shape:  # One trend is now two, with half of its weight each.
            split = 0 if "convex" in name else 3
            (axis,) = np.flatnonzero(np.subtract(leaf.shape, old.shape))
            old = old.take([*range(split + 1), *range(split, old.shape[axis])], axis)
            if ".trends." not in key:
                old[..., split : split + 2] /= 2
        np.testing.assert_array_equal(leaf, old)
    rounds = json.loads(path.with_suffix(".json").read_text())
    for t, expected in enumerate(rounds):
        x = agent.ask(mask=expected["mask"]) if agent.pending is None else agent.pending
        if t == 0:
            np.testing.assert_allclose(x, expected["action"], atol=2e-5)
        agent.tell(expected["reward"])
    leaves = jax.tree.leaves_with_path(agent.state)
    means = [leaf for keys, leaf in leaves if ".bank.belief.mean" in jax.tree_util.keystr(keys)]
    assert means
    assert all(np.isfinite(mean).all() for mean in means)
    assert not any(np.isnan(leaf).any() for _, leaf in leaves)


CHANGED = LAZY_PBGD + OTHER_SOLVER + OLDER_AUTO


@pytest.mark.parametrize("name", [name for name in CASES if name not in CHANGED])
@pytest.mark.slow
def test_it_carries_on_with_the_same_actions(name):
    case, path = CASES[name], FOLDER / f"{name}.npz"
    agent = nsb.AskTell.load(path, case.make() if case.holds_code else None)
    assert (agent.pending is not None) == case.waiting
    rounds = json.loads(path.with_suffix(".json").read_text())
    assert len(rounds) == FOLLOWING
    for expected in rounds:
        x = agent.ask(mask=expected["mask"]) if agent.pending is None else agent.pending
        np.testing.assert_allclose(x, expected["action"], atol=2e-5)
        agent.tell(expected["reward"])


@pytest.mark.parametrize("name", [name for name, case in CASES.items() if not case.holds_code])
@pytest.mark.slow
def test_it_accepts_the_learner_that_was_saved(name):
    assert nsb.AskTell.load(FOLDER / f"{name}.npz", CASES[name].make()).rounds == 19
