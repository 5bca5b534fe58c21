"""Each wrapper against a plain NumPy version that keeps its whole history."""

import jax
import numpy as np
import pytest

import nsbjax as nsb
from nsbjax.core.draws import key_apart
from tests.learners.replay import SETTINGS, best, drifting_rounds, keys_of, oful_scores, replay

OFUL = nsb.StaticUCB(**SETTINGS)


def uniform(key, *folds):
    """The wrapper's own draw."""
    key = key_apart(key, stream=1)
    return float(jax.random.uniform(jax.random.fold_in(key, *folds) if folds else key))


def require_oful(rounds, played, t, remembered):
    """That round t's arm is OFUL's after the remembered rounds. Returns its bound."""
    remembered = np.array(remembered, int)
    scores = oful_scores(rounds.features[t], played.x[remembered], played.rewards[remembered])
    assert played.arms[t] == best(rounds, t, scores), f"round {t}"
    return scores[played.arms[t]]


@pytest.mark.parametrize("dim", [2, 7])
def test_bandit_over_bandit(dim):
    epochs, rounds, keys = [1, 4, 9], drifting_rounds(dim), keys_of(120)
    inner = nsb.RestartUCB(epoch=1000, **SETTINGS)
    played = replay(nsb.BanditOverBandit(inner, {"epoch": epochs}, 9, 5.0, 0.4), rounds)
    weights = np.ones(3)
    for start in range(0, 120, 9):
        chances = 0.6 * weights / weights.sum() + 0.4 / 3
        np.testing.assert_allclose(played.diagnostics["probabilities"][start], chances)
        j = np.searchsorted(np.cumsum(chances), uniform(keys[start]))
        for t in range(start, min(start + 9, 120)):
            require_oful(rounds, played, t, range(t - (t - start) % epochs[j], t))
        weights[j] *= np.exp(0.4 / (3 * chances[j]) * (0.5 + played.rewards[start:][:9].sum() / 5))
    assert set(played.diagnostics["choice"]) == {0, 1, 2}


@pytest.mark.parametrize("dim", [2, 7])
def test_master(dim):
    rounds, keys, threshold = drifting_rounds(dim, 240), keys_of(240), 1.3
    rounds.rewards[[50, 100, 170]] += 60  # Only such a windfall passes the first test.
    played = replay(nsb.Master(OFUL, horizon=240, threshold=threshold), rounds)
    order, start, copies, bounds, fired, levels = 0, 0, {}, [], [], set()
    for t in range(240):
        for m in range(order + 1):
            if (t - start) % 2**m == 0:
                copies.pop(m, None)
                if uniform(keys[t], m) < 2 ** ((m - order) / 2):
                    copies[m] = []
        levels.add(min(copies))
        bounds.append(require_oful(rounds, played, t, copies[min(copies)]))
        copies[min(copies)].append(t)

        earned = played.rewards[start : t + 1]
        too_good = any(
            earned[-(2**m) :].mean() >= min(bounds) + 9 * threshold / np.sqrt(2**m)
            for m in copies
            if len(earned) % 2**m == 0
        )
        too_bad = np.mean(bounds - earned) >= 3 * threshold / np.sqrt(len(earned))
        if too_good or too_bad:
            fired.append(too_good)
        if too_good or too_bad or len(earned) == 2**order:
            order = 0 if too_good or too_bad else order + 1
            start, copies, bounds = t + 1, {}, []
        assert played.diagnostics["alarms"][t] == len(fired)
    assert set(fired) == {True, False}
    assert len(levels) > 3


def recursive_residual(x, rewards):
    """The last reward's, by least squares on (x, 1) with a nearly flat prior."""
    design = np.c_[x, np.ones(len(x))]
    factor = np.linalg.qr(np.r_[1e-5 * np.eye(design.shape[1]), design[:-1]], mode="r")
    whitened = np.linalg.solve(factor.T, design.T)
    forecast = whitened[:, -1] @ (whitened[:, :-1] @ rewards[:-1])
    return (rewards[-1] - forecast) / np.sqrt(1 + whitened[:, -1] @ whitened[:, -1])


@pytest.mark.parametrize("dim", [2, 7])
def test_restart_on_change(dim):
    rounds = drifting_rounds(dim, 300)
    rounds.rewards[130:] -= 1.5
    played = replay(nsb.RestartOnChange(OFUL, 300, noise_std=0.4, threshold_scale=0.6), rounds)
    start, residuals, alarms = 0, [], 0
    for t in range(300):
        require_oful(rounds, played, t, range(start, t))
        residuals.append(recursive_residual(played.x[start : t + 1], played.rewards[start : t + 1]))
        n = len(residuals)
        variance = max(0.4**2, np.mean(np.square(residuals)))
        windows = [2**k + n % 2**k for k in range(8) if 2**k <= n]
        statistic = max(sum(residuals[-m:]) ** 2 / (2 * variance * m) for m in windows)
        if statistic > 0.6 * np.log(n**1.5 * np.sqrt(300)):
            start, residuals, alarms = t + 1, [], alarms + 1
        assert played.diagnostics["alarms"][t] == alarms
    assert alarms > 0
