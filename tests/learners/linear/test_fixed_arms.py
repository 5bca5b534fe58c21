"""The fits on fixed arms against the normal equations in float64, between their refreshes."""

import jax
import jax.numpy as jnp
import numpy as np
import pytest

from nsbjax.core import chosen_rows
from nsbjax.core.actions import Arms
from nsbjax.learners.linear.few_arms import FewArmFit
from nsbjax.learners.linear.fixed_arms import FixedArmFit
from tests.compiler.harness import fused

RNG = np.random.default_rng(0)
UNIT = (lambda rows: rows / np.linalg.norm(rows, axis=1, keepdims=True))(RNG.normal(size=(9, 5)))


KINDS = pytest.mark.parametrize("kind", [FixedArmFit, FewArmFit])


def fitted(kind, features, plays, rewards, reg, stretch=None):
    """With a `stretch`, each action is so many times an arm, and is not known to be one."""
    arms = Arms(features, fixed=True)

    def step(fit, observed):
        arm, reward = observed
        with chosen_rows.within_round():
            x = arms.argmax(jax.random.key(0), 1.0 * (jnp.arange(arms.count) == arm))
            return fit.observe(arms, x if stretch is None else stretch * x, reward), None

    return jax.lax.scan(step, kind.prior(arms, reg), (plays, rewards))[0]


def history(features, rounds):
    rng = np.random.default_rng(1)
    plays = np.where(rng.random(rounds) < 0.9, 0, rng.integers(len(features), size=rounds))
    rewards = (features / abs(features).max(axis=0))[plays].sum(axis=1) + rng.normal(size=rounds)
    return features.astype("f4"), plays.astype("i4"), rewards.astype("f4")


def exact(features, plays, rewards, reg, stretch=None):
    xs = features[plays].astype(float) * (stretch or 1)
    inverse = np.linalg.inv(reg * np.eye(xs.shape[1]) + xs.T @ xs)
    return inverse @ xs.T @ rewards, inverse


@pytest.mark.parametrize(
    ("features", "rounds", "reg", "stretch"),
    [
        (UNIT, 700, 1.0, None),
        pytest.param(UNIT, 250, 1.0, 20.0, marks=pytest.mark.slow),
        pytest.param(UNIT, 1000, 1e-5, 1.0, marks=pytest.mark.slow),
        pytest.param(UNIT * [1e3, 1, 0.01, 30, 1], 5000, 1.0, None, marks=pytest.mark.slow),
        pytest.param(UNIT[:, :3] @ UNIT[:3], 3_000_100, 1.0, None, marks=pytest.mark.slow),
        pytest.param(RNG.normal(size=(30, 27)) / 5, 1000, 1.0, None, marks=pytest.mark.slow),
        pytest.param(RNG.normal(size=(30, 60)) / 8, 100_500, 1.0, None, marks=pytest.mark.slow),
    ],
)
@KINDS
def test_all_that_it_reports_includes_what_is_pending(kind, features, rounds, reg, stretch):
    def reported(features, *rest):
        fit = fitted(kind, features, *rest, reg, stretch)
        own = fit.estimator
        thetas = own.estimate(), fit.dense().ridge.estimate()
        mirrored, squares = own.predict(-features)  # These are no arms.
        forecasts = (own.means, own.widths**2), own.predict(features), (-mirrored, squares)
        return thetas, *forecasts, own.width_matrix()

    given = history(features, rounds)
    results = fused(reported, *(each[None] for each in given))
    thetas, *forecasts, matrix = jax.tree.map(lambda leaf: leaf[0], results)
    (theta, inverse), rows = exact(*given, reg, stretch), given[0].astype(float)
    for estimate in thetas:
        np.testing.assert_allclose(estimate, theta, atol=1e-4 * abs(theta).max())
    for means, squares in forecasts:
        np.testing.assert_allclose(means, rows @ theta, atol=1e-4)
        np.testing.assert_allclose(squares, np.vecdot(rows @ inverse, rows), rtol=5e-4)
    np.testing.assert_allclose(matrix, inverse, atol=1e-4 * abs(inverse).max())


@pytest.mark.slow
@pytest.mark.parametrize("derivative", [jax.jacfwd, jax.jacrev])
@KINDS
def test_the_estimate_has_its_derivative_across_a_refresh(kind, derivative):
    given, regs = history(UNIT, 300), np.float32([0.5, 2.0])
    slopes = jax.vmap(derivative(lambda reg: fitted(kind, *given, reg).estimator.estimate()))(regs)
    for slope, reg in zip(slopes, regs, strict=True):
        theta, inverse = exact(*given, reg)
        np.testing.assert_allclose(slope, -inverse @ theta, atol=1e-5)


@pytest.mark.slow
@KINDS
def test_the_gradient_of_a_batch_whose_refreshes_differ(kind):
    """As the scan engine has it, with `vmap` inside `grad`."""
    given, regs = history(UNIT, 300), np.float32([0.1, 2.0])
    totals = jax.vmap(lambda reg: fitted(kind, *given, reg).estimator.estimate().sum())
    for slope, reg in zip(jax.grad(lambda regs: totals(regs).sum())(regs), regs, strict=True):
        theta, inverse = exact(*given, reg)
        np.testing.assert_allclose(slope, -(inverse @ theta).sum(), rtol=1e-4)


@pytest.mark.slow
@KINDS
def test_the_derivative_compiles(kind):
    def estimate(reg):
        return fitted(kind, *given, reg).estimator.estimate()

    given, regs = history(UNIT, 300), np.float32([0.1, 2.0])
    slopes = fused(lambda reg: jax.jvp(estimate, (reg,), (jnp.ones_like(reg),))[1], regs)
    for slope, reg in zip(slopes, regs, strict=True):
        theta, inverse = exact(*given, reg)
        np.testing.assert_allclose(slope, -inverse @ theta, atol=1e-4)
