"""The learners that are kept in `saved/`. Run this file to store those that have no files yet.

NAME.npz is a saved `AskTell`, and NAME.json has the rounds that followed. Never write either
again: they stand for what users have stored. Those of format 1 were made by nsbjax 0.1.0.
"""

import json
from collections.abc import Callable
from pathlib import Path
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
import optax

import nsbjax as nsb

FOLDER = Path(__file__).with_name("saved")
FOLLOWING = 24  # Rounds: past the next restart, block or full window of every learner here.

ARMS = np.array([[0.9, 0.1], [-0.3, 0.8], [-0.7, -0.6], [0.2, -0.95], [0.5, 0.55]])
WIDE = np.c_[ARMS, ARMS[::-1] * [0.5, -0.3]]  # Enough columns for the form of fixed arms.
FEW = np.cos(np.outer([1, 2, 3, 5, 7], np.arange(16))) * [[0.3], [0.25], [0.2], [0.35], [0.27]]
MANY = np.cos(np.outer(np.arange(1, 27), np.arange(18)) ** 1.1) * np.linspace(0.2, 0.3, 26)[:, None]
ONE_HOT, BLOCKS = np.eye(5), nsb.BlockArms(5, [0.6, -0.8])
BALL, LINE, BOX = nsb.Ball(2), nsb.Box([-1.0], [1.0]), nsb.Box([-1.0, 0.0], [1.0, 2.0])
LINEAR = {"noise_std": 0.1, "radius_scale": 0.5}
CLICKS = {"noise_std": 0.5, "radius_scale": 0.1}
RANGE = {"low": -2.0, "high": 2.0}
COVER = {"feedback_bound": 5.0, "points": 5}


class Case(NamedTuple):
    make: Callable[[], nsb.Learner]
    actions: Any = ARMS
    waiting: bool = False  # Saved between ask and tell.
    set_aside: bool = False  # And after a later ask, which was then forgotten.
    masked: bool = False
    float64: bool = False
    clicks: bool = False  # Its rewards are 0 or 1.
    holds_code: bool = False  # So that `load` must be given the learner.


def restart():
    return nsb.RestartUCB(7, **LINEAR)


def tewa(**options):
    return nsb.TewaSE(64, 5.0, perturbation=0.2, **options)


def over_bandit(learner, **candidates):
    return nsb.BanditOverBandit(learner, candidates, 8, 16.0, 0.3)


CASES = {
    "static": Case(lambda: nsb.StaticUCB(**LINEAR)),
    "static-ball": Case(lambda: nsb.StaticUCB(**LINEAR), BALL, waiting=True),
    "restart": Case(restart),
    "few-format-4": Case(lambda: nsb.StaticUCB(**LINEAR), FEW),
    "few-format-5": Case(lambda: nsb.RestartUCB(30, **LINEAR), FEW, waiting=True, masked=True),
    "few-master-format-5": Case(
        lambda: nsb.Master(nsb.StaticUCB(**LINEAR), 64, 5.0), FEW, float64=True
    ),
    "few": Case(lambda: nsb.RestartUCB(30, **LINEAR), FEW, waiting=True),
    "square-format-7": Case(lambda: nsb.StaticUCB(**LINEAR), FEW[:, :6]),
    "many-format-7": Case(lambda: nsb.RestartUCB(40, **LINEAR), MANY, waiting=True),
    "square-delayed-format-7": Case(
        lambda: nsb.Delayed(nsb.RestartUCB(30, **LINEAR), 3), FEW[:, :6], masked=True
    ),
    "few-format-8": Case(lambda: nsb.StaticUCB(**LINEAR), FEW[:, :6], waiting=True),
    "many-format-8": Case(lambda: nsb.RestartUCB(40, **LINEAR), MANY),
    "restart-masked": Case(restart, waiting=True, masked=True),
    "restart-float64": Case(restart, BALL, float64=True),
    "restart-bounds": Case(lambda: nsb.RestartUCB(19, theta_norm=2.0, arm_norm=3.0, **LINEAR)),
    "restart-fixed": Case(restart, WIDE, waiting=True, masked=True),
    "restart-pending": Case(lambda: nsb.RestartUCB(30, **LINEAR), WIDE, waiting=True),
    "restart-one-hot": Case(restart, ONE_HOT, masked=True),
    "restart-blocks": Case(restart, BLOCKS),
    "window-one-hot": Case(lambda: nsb.WindowUCB(6, **LINEAR), ONE_HOT),
    "weight-blocks": Case(lambda: nsb.WeightUCB(0.9, **LINEAR), BLOCKS),
    "on-change-one-hot": Case(lambda: nsb.RestartOnChange(restart(), 64, 0.1), ONE_HOT),
    "oracle": Case(lambda: nsb.OracleRestartUCB([10, 30], **LINEAR)),
    "window": Case(lambda: nsb.WindowUCB(6, **LINEAR), masked=True),
    "window-filling": Case(lambda: nsb.WindowUCB(25, 30, **LINEAR), BALL, waiting=True),
    "weight": Case(lambda: nsb.WeightUCB(0.9, **LINEAR)),
    "weight-ball": Case(lambda: nsb.WeightUCB(0.9, **LINEAR), BALL),
    "lb-weight": Case(lambda: nsb.LBWeightUCB(0.9, **LINEAR), waiting=True),
    "thompson": Case(lambda: nsb.DLinTS(0.9, perturbation=0.7, **LINEAR), masked=True),
    "thompson-ball": Case(lambda: nsb.DLinTS(0.9, **LINEAR), BALL),
    "randomised": Case(lambda: nsb.DRandLinUCB(0.9, spread=2.0, **LINEAR), waiting=True),
    "restart-glb": Case(lambda: nsb.RestartGLB(7, **CLICKS)),
    "restart-glb-function": Case(
        lambda: nsb.RestartGLB(7, link=jnp.tanh, **CLICKS), holds_code=True
    ),
    "window-glb": Case(lambda: nsb.WindowGLB(6, link="probit", **CLICKS), masked=True),
    "window-glb-one-hot": Case(lambda: nsb.WindowGLB(6, **CLICKS), ONE_HOT, waiting=True),
    "weight-glb": Case(lambda: nsb.WeightGLB(0.7, link="poisson", **CLICKS), waiting=True),
    "bgd": Case(lambda: nsb.BGD(0.02, perturbation=0.2), BALL),
    "bgd-set-aside": Case(
        lambda: nsb.BGD(0.02, perturbation=0.2), BALL, waiting=True, set_aside=True
    ),
    "bgd-centred": Case(lambda: nsb.BGD(0.02, perturbation=0.2, centred=True), BOX, waiting=True),
    "restart-bgd": Case(lambda: nsb.RestartBGD(0.02, 7, perturbation=0.2), BOX, waiting=True),
    "pbgd": Case(lambda: nsb.PBGD(0.005, 3, 5.0, perturbation=0.2), BALL, waiting=True),
    "pbgd-centred": Case(lambda: nsb.PBGD(0.005, 3, 5.0, perturbation=0.2, centred=True), LINE),
    "pbgd-greedy": Case(lambda: nsb.PBGD(0.005, 3, 5.0, perturbation=0.2), BOX, waiting=True),
    "tewa": Case(tewa, BALL),
    "tewa-centred": Case(lambda: tewa(centred=True, warm_start=True), BOX, waiting=True),
    "optax": Case(lambda: nsb.OptaxLearner("adam", 0.05, perturbation=0.2), BALL, waiting=True),
    "optax-transformation": Case(
        lambda: nsb.OptaxLearner(optax.sgd(0.01, momentum=0.5), perturbation=0.2, centred=True),
        BOX,
        holds_code=True,
    ),
    "exp3s": Case(lambda: nsb.Exp3S(0.5, 0.01, **COVER), LINE, waiting=True),
    "exp3s-centred": Case(
        lambda: nsb.Exp3S(0.5, 0.01, feedback_bound=5.0, cover=ARMS, centred=True), BALL
    ),
    "cexo": Case(lambda: nsb.CExO(0.5, 0.01, **COVER), LINE, waiting=True),
    "cexo-lazy": Case(lambda: nsb.CExO(0.5, 0.01, lazy=True, **COVER), LINE),
    "cexo-coins": Case(lambda: nsb.CExO(0.3, 0.01, **COVER), LINE, waiting=True),
    "cexo-scaled": Case(lambda: nsb.CExO(0.3, 0.01, **COVER), LINE, waiting=True),
    "master": Case(lambda: nsb.Master(nsb.StaticUCB(noise_std=1.0), 64, 0.3), waiting=True),
    "master-ball": Case(lambda: nsb.Master(nsb.StaticUCB(**LINEAR), 64, 5.0), BALL),
    "master-convex": Case(lambda: nsb.Master(tewa(), 64, 1.0), BALL),
    "on-change": Case(lambda: nsb.RestartOnChange(nsb.StaticUCB(**LINEAR), 64, 0.1), masked=True),
    "on-change-convex": Case(
        lambda: nsb.RestartOnChange(tewa(centred=True), 64, 0.1, 0.3), BALL, waiting=True
    ),
    "over-bandit": Case(lambda: over_bandit(restart(), epoch=[2, 4, 8]), waiting=True),
    "over-bandit-weight": Case(
        lambda: over_bandit(nsb.WeightUCB(0.9, **LINEAR), discount=[0.5, 0.9])
    ),
    "over-bandit-convex": Case(lambda: over_bandit(tewa(), perturbation=[0.1, 0.3]), BALL),
    "delayed": Case(lambda: nsb.Delayed(restart(), 3), masked=True),
    "delayed-convex": Case(lambda: nsb.Delayed(tewa(), 2), BALL, waiting=True),
    "batched": Case(lambda: nsb.Batched(nsb.Exp3S(0.5, 0.01, **COVER), 4), LINE),
    "ucb1": Case(lambda: nsb.UCB1(**RANGE), masked=True),
    "kl-ucb": Case(nsb.KLUCB, ONE_HOT, clicks=True),
    "beta": Case(lambda: nsb.ThompsonSampling(**RANGE), waiting=True),
    "window-ucb1": Case(lambda: nsb.WindowUCB1(12, **RANGE)),
    "window-kl-ucb": Case(lambda: nsb.WindowKLUCB(12, **RANGE), ONE_HOT, masked=True),
    "window-beta": Case(lambda: nsb.WindowThompson(12), clicks=True),
    "discounted-ucb1": Case(lambda: nsb.DiscountedUCB1(0.9, **RANGE), ONE_HOT),
    "discounted-kl-ucb": Case(lambda: nsb.DiscountedKLUCB(0.95, **RANGE), waiting=True),
    "discounted-beta": Case(lambda: nsb.DiscountedThompson(0.9), ONE_HOT, clicks=True),
    "oracle-kl-ucb": Case(lambda: nsb.OracleKLUCB([10, 30], **RANGE)),
    "m-ucb": Case(lambda: nsb.MUCB(0.3, 0.5, 4, **RANGE), masked=True),
    "m-kl-ucb": Case(lambda: nsb.MKLUCB(0.3, 0.2, 4, **RANGE), ONE_HOT),
    "glr-kl-ucb": Case(lambda: nsb.GLRKLUCB(64, 0.3, local=True), clicks=True, waiting=True),
    "rexp3": Case(lambda: nsb.Rexp3(13, 0.5, **RANGE), masked=True, waiting=True),
    "exp3s-arms": Case(lambda: nsb.Exp3S(0.5, 0.01, **RANGE), ONE_HOT, masked=True, waiting=True),
    "predictive": Case(lambda: nsb.PredictiveSampling([0.5, 0.6, 0.7, 0.8, 0.9], 1.0, 0.1)),
    "dal": Case(lambda: nsb.DAL(nsb.StaticUCB(**LINEAR), 64, 0.1, 20.0), waiting=True),
    "glm-ucb": Case(lambda: nsb.GLMUCB(**CLICKS), clicks=True),
    "scb": Case(lambda: nsb.SCBWeightUCB(0.8, radius_scale=0.01), clicks=True),
    "domd": Case(lambda: nsb.DOMDGLB(0.9, radius_scale=0.1), clicks=True, masked=True),
    "auto-linear": Case(nsb.AutoLinear, masked=True, waiting=True),
    "auto-clicks": Case(nsb.AutoLinear, ONE_HOT, clicks=True),
    "auto-tide": Case(nsb.AutoLinear, masked=True),
    "auto-tide-clicks": Case(nsb.AutoLinear, ONE_HOT, clicks=True, waiting=True),
    "auto-master": Case(lambda: nsb.Master(nsb.AutoLinear(), 64, 5.0), BLOCKS),
    "auto-five-trends": Case(nsb.AutoLinear, masked=True),
    "auto-hopeful-clicks": Case(nsb.AutoLinear, ONE_HOT, clicks=True, waiting=True),
    "auto-convex": Case(nsb.AutoConvex, BOX, waiting=True),
    "auto-convex-master": Case(lambda: nsb.Master(nsb.AutoConvex(), 64, 5.0), BALL, waiting=True),
    "auto-three-trends": Case(nsb.AutoConvex, BOX),
    "uniform": Case(nsb.UniformRandom, masked=True),
    "uniform-box": Case(nsb.UniformRandom, BOX, waiting=True),
    "best-fixed": Case(
        lambda: nsb.BestFixedAction([[1.0, 0.0], [-1.0, 2.0]], [0.6, 0.4], "logistic"), masked=True
    ),
    "best-fixed-ball": Case(lambda: nsb.BestFixedAction([[0.3, 0.4]], is_action=True), BALL),
}


def _store(name, case):
    rng, rounds = np.random.default_rng(0), []
    with jax.enable_x64(case.float64):
        agent = nsb.AskTell(case.make(), case.actions, seed=5)
    before, path = 19, FOLDER / f"{name}.npz"
    for t in range(before + FOLLOWING):
        if t == before and not case.waiting:
            agent.save(path)
        mask = (rng.permutation(len(ARMS)) < 3).tolist() if case.masked else None
        x = agent.ask(mask=mask)
        if t == before and case.set_aside:
            agent.ask()
            agent.forget(ticket=agent.ticket)
        if t == before and case.waiting:
            agent.save(path)
        theta = np.array([0.8, -0.4] if t < 28 else [-0.6, 0.7])
        theta = ARMS @ theta if case.actions is ONE_HOT else np.resize(theta, len(x))
        reward = round(float(x @ theta + 0.1 * rng.normal()), 3)
        reward = float(reward > 0.3) if case.clicks else reward
        agent.tell(reward)
        rounds.append({"mask": mask, "action": x.tolist(), "reward": reward})
    path.with_suffix(".json").write_text(json.dumps(rounds[before:]) + "\n")


if __name__ == "__main__":
    for name, case in CASES.items():
        if not (FOLDER / f"{name}.json").exists():
            _store(name, case)
