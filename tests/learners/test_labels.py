"""A label says how a learner departs from its paper."""

import dataclasses

import equinox as eqx
import jax
import pytest

import nsbjax as nsb
from nsbjax.core.precision import in_working_precision

ENV, CLICKS = nsb.scenarios.abrupt(1000), nsb.scenarios.abrupt(1000, link="probit")
CONVEX = nsb.scenarios.switching_quadratic(1000)
CORRECTED = nsb.RestartUCB.tuned(ENV, rule="corrected")


class Tweaked(nsb.TewaSE):
    pass


LABELS = {
    "RestartUCB": nsb.RestartUCB.tuned(ENV, radius_scale=1),
    "StaticUCB": nsb.StaticUCB.tuned(ENV, rule="corrected"),
    "WeightGLB": nsb.WeightGLB.tuned(CLICKS),
    "BestFixedAction": nsb.BestFixedAction.tuned(CLICKS),
    "RestartUCB (rule=corrected)": CORRECTED,
    "RestartUCB (reg=2, rule=corrected)": dataclasses.replace(CORRECTED, reg=2),
    "RestartUCB (epoch=5)": eqx.tree_at(lambda x: x.epoch, CORRECTED, 5),
    "RestartUCB (epoch=[5, 9])": nsb.grid(CORRECTED, epoch=[5, 9]),
    "WindowUCB (radius_scale=0.1)": nsb.WindowUCB(9, noise_std=0.1, radius_scale=0.1),
    "WeightUCB (discount=0.99999)": nsb.WeightUCB.tuned(ENV, discount=0.99999),
    "WeightUCB (discount=0.9)": nsb.WeightUCB.tuned(ENV, forgetting=0.1),
    "Delayed(WeightUCB (discount=0.9)) (delay=1)": nsb.Delayed.tuned(
        ENV, nsb.WeightUCB, delay=1, forgetting=0.1
    ),
    "BGD": nsb.BGD.tuned(CONVEX, segments=50, path_length=9.0, lipschitz=3.0),
    "BGD (queries=2, path_length=9)": nsb.BGD.tuned(CONVEX, queries=2, segments=5, path_length=9.0),
    "DRandLinUCB (spread=1)": nsb.DRandLinUCB(0.9, noise_std=0.1, spread=1),
    "RestartGLB (link=logistic)": nsb.RestartGLB.tuned(CLICKS, link="logistic"),
    "TEWA-SE (centred, segments=8)": nsb.TewaSE.tuned(CONVEX, centred=True, segments=8),
    "BGD (perturbation=0.1)": nsb.BGD.tuned(CONVEX, perturbation=0.1),
    "cExO (lazy, points=5)": nsb.CExO.tuned(CONVEX, points=5, lazy=True),
    "Exp3.S (own cover)": nsb.Exp3S.tuned(CONVEX, cover=[-1, -0.5, 0, 0.5, 1]),
    "Tweaked": Tweaked.tuned(CONVEX),
    "BanditOverBandit(WeightUCB)": nsb.BanditOverBandit.tuned(ENV, nsb.WeightUCB),
    "BanditOverBandit(TEWA-SE) (block=50)": nsb.BanditOverBandit.tuned(CONVEX, block=50),
    "BanditOverBandit(RestartUCB (delta=0.1))": nsb.BanditOverBandit.tuned(ENV, delta=0.1),
    "Master(RestartUCB (rule=corrected)) (threshold=3)": nsb.Master.tuned(
        ENV, CORRECTED, threshold=3
    ),
    "RestartOnChange(RestartGLB)": nsb.RestartOnChange.tuned(CLICKS),
}


@pytest.mark.parametrize("label", LABELS)
def test_a_label_has_the_departures_and_nothing_else(label):
    assert LABELS[label].label == label
    assert in_working_precision(LABELS[label]).label == label


HINTS = {"interval": 7, "segments": 90, "variation": 70.0, "path_length": 60.0, "lipschitz": 9.0}
ARMS = nsb.scenarios.besson_2022(1000)
HINTED = {
    **dict.fromkeys((nsb.BGD, nsb.RestartBGD, nsb.PBGD, nsb.TewaSE, nsb.CExO, nsb.Exp3S), CONVEX),
    **dict.fromkeys((nsb.KLUCB, nsb.OracleKLUCB, nsb.GLRKLUCB, nsb.Rexp3, nsb.WindowUCB1), ARMS),
}


@pytest.mark.parametrize("kind", HINTED, ids=lambda kind: kind.__name__)
def test_a_hint_is_in_the_label_only_if_it_changes_a_setting(kind):
    plain = kind.tuned(env := HINTED[kind])
    for name in HINTS.keys() & set(kind.tuning_keywords()):
        told = kind.tuned(env, **{name: HINTS[name]})
        assert (name in told.label) == (not eqx.tree_equal(told, plain)), name


def test_a_save_holds_the_settings_and_not_how_they_were_found(tmp_path):
    nsb.AskTell(CORRECTED, nsb.Ball(2)).save(tmp_path / "saved.npz")
    by_hand = nsb.RestartUCB(CORRECTED.epoch, noise_std=ENV.noise_std)
    assert nsb.AskTell.load(tmp_path / "saved.npz", by_hand).ask().shape == (2,)


def test_a_label_costs_no_compilation():
    by_hand = nsb.RestartUCB(5, noise_std=0.1, theta_norm=1, arm_norm=1)
    assert jax.tree.structure(CORRECTED) == jax.tree.structure(by_hand)
