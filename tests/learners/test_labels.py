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


def test_a_save_holds_the_settings_and_not_how_they_were_found(tmp_path):
    nsb.AskTell(CORRECTED, nsb.Ball(2)).save(tmp_path / "saved.npz")
    by_hand = nsb.RestartUCB(CORRECTED.epoch, noise_std=ENV.noise_std)
    assert nsb.AskTell.load(tmp_path / "saved.npz", by_hand).ask().shape == (2,)


def test_a_label_costs_no_compilation():
    by_hand = nsb.RestartUCB(5, noise_std=0.1, theta_norm=1, arm_norm=1)
    assert jax.tree.structure(CORRECTED) == jax.tree.structure(by_hand)
