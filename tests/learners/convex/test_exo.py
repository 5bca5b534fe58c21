import functools
import itertools

import cvxpy as cp
import jax
import jax.numpy as jnp
import numpy as np
import pytest
from scipy.special import logsumexp

from nsbjax import Box
from nsbjax.learners.convex import exo, exo_losses
from nsbjax.learners.convex.exo_steps import Steps
from nsbjax.numerics.convex_sets import unit_grid

ACCURATE = Steps(patience=1000, least_weight=1e-5, least_sampling=1e-4)


def line(n):
    return np.linspace([-1], [1], n)


@functools.cache
def _solver_on(cover, steps):
    def solved(q, rate, iterations):
        problem = exo.Problem.on(np.array(cover), jnp.log(q), rate)
        cold = exo.cold(problem)._replace(warm_up=jnp.int32(0))
        return exo.solve(cold, problem, steps, 1, lambda _, done: done >= iterations)

    return jax.jit(solved)


def solve(cover, q, rate, iterations=3000, steps=ACCURATE):
    solution = _solver_on(tuple(map(tuple, cover)), steps)(q, rate, iterations)
    return solution, exo.Problem.on(cover, jnp.log(q), rate)


def optimum(q, rate, dictionary=None):
    """The step as a conic program. Without a dictionary, convexity is by second differences."""
    n = len(q)
    p, value = cp.Variable(n, nonneg=True), cp.Variable()
    rows, brackets = cp.vstack([p] * n), [cp.Variable((n, n)) for _ in range(2)]
    constraints = [cp.sum(p) == 1]
    for bracket in brackets:
        posterior = cp.Variable((n, n))
        constraints += [q @ posterior == p, cp.rel_entr(rows, posterior) <= rate * bracket]
    slopes = rows - np.eye(n) + brackets[1] - brackets[0]
    if dictionary is None:
        bends = cp.Variable((n, n - 2), nonneg=True) @ np.diff(np.eye(n), 2, axis=0)
        worst = cp.sum(cp.pos(slopes + bends), axis=1)
    else:
        worst = cp.max(slopes @ dictionary.T, axis=1)
    constraints.append(cp.sum(brackets[0], axis=1) + worst <= value)
    return cp.Problem(cp.Minimize(value), constraints).solve(solver="CLARABEL")


def test_the_stability_term():
    q, u = np.array([0.5, 0.3, 0.2]), np.array([1.0, 0.0, -1.0])
    found = q @ u + exo.log_mean_exp(np.log(q), u[:, None])[0]
    assert found == pytest.approx(0.32722218, abs=1e-6)
    other = cp.Variable(3)
    gain = (q - other) @ u - cp.sum(cp.rel_entr(other, q))
    by_definition = cp.Problem(cp.Maximize(gain), [cp.sum(other) == 1]).solve()
    assert found == pytest.approx(by_definition, abs=1e-6)
    assert found < q @ (np.exp(-u) - 1 + u) == pytest.approx(0.32759609)


@pytest.mark.parametrize(
    ("n", "value", "sampling"),
    [
        (2, 0.0124947, [0.5, 0.5]),
        (3, 0.0227340, [0.268, 0.464, 0.268]),
        (5, 0.0354828, None),
        (9, 0.04547, None),
        (17, 0.05150, None),
    ],
)
@pytest.mark.slow
def test_worked_values(n, value, sampling):
    solution, _ = solve(line(n), np.full(n, 1 / n), 0.1, iterations=20_000)
    assert value - 5e-4 < solution.lower <= value + 1e-5
    assert value - 1e-5 <= solution.upper < value + 5e-4
    if sampling:
        np.testing.assert_allclose(solution.sampling, sampling, atol=0.005)


@pytest.mark.parametrize("n", [5, 9])
@pytest.mark.parametrize(("seed", "rate"), [(0, 0.02), (1, 0.1), (2, 0.4)])
def test_the_bounds_bracket_cvxpys_optimum_at_any_number_of_iterations(n, seed, rate):
    q = np.random.default_rng(seed).dirichlet(np.ones(n))
    value = optimum(q, rate)
    for iterations, steps in itertools.product((5, 3000), (Steps(), ACCURATE)):
        solution, _ = solve(line(n), q, rate, iterations, steps)
        assert solution.lower - 2e-5 <= value <= solution.upper + 2e-5
    assert solution.upper - solution.lower < 0.05 * rate


def test_in_the_plane_the_bounds_bracket_the_dictionarys_optimum():
    cover, q = unit_grid(Box([0, 0], [1, 1]), 3), np.random.default_rng(0).dirichlet(np.ones(9))
    solution, problem = solve(cover, q, 0.1)
    losses = problem.dictionary.losses
    assert solution.lower - 2e-5 <= optimum(q, 0.1, losses[0]) <= solution.upper + 2e-5
    assert solution.upper - solution.lower < 0.01
    assert exo.exact_upper(solution, problem, cover) >= solution.upper - 1e-6


@pytest.mark.parametrize("iterations", [1, 4, 40])
@pytest.mark.parametrize("dim", [1, 2])
def test_far_from_the_optimum_upper_is_still_the_worst_case_of_p_and_e(dim, iterations):
    rng, rate = np.random.default_rng(dim), 0.3
    cover, q = rng.normal(size=(7, dim)), rng.dirichlet(np.full(7, 0.3))
    solution, problem = solve(cover, q, rate, iterations, Steps())
    p, estimators = np.float64(solution.sampling), np.float64(exo.estimators(solution, problem))
    zero, one = (e + logsumexp(-rate * e, axis=0, b=q[:, None]) / rate for e in estimators)
    corners = [sum(functions) for functions in itertools.product(*problem.dictionary.losses)]
    worst = max(np.max(p @ f - f + ((1 - f) * zero + f * one) @ p) for f in corners)
    assert solution.upper == pytest.approx(worst, abs=1e-5)


def test_a_lines_running_sums_are_its_dictionarys_products():
    rng = np.random.default_rng(0)
    cover, mixture, slopes = rng.normal(size=(6, 1)), rng.random((2, 6)), rng.normal(size=6)
    sums = exo_losses.Line.of(cover)
    mixed, gains = np.einsum("bf,bfz->z", mixture, sums.losses), sums.losses @ slopes
    np.testing.assert_allclose(sums.mixed(jnp.asarray(mixture)), mixed, rtol=1e-5)
    np.testing.assert_allclose(sums.products(jnp.asarray(slopes)), gains, atol=1e-5)


def test_the_upper_bound_holds_for_the_papers_objective():
    """Λ from its definition, for noiseless convex losses, by an estimator linear in the loss."""
    rng, x, rate = np.random.default_rng(0), line(9)[:, 0], 0.1
    q = rng.dirichlet(np.ones(9))
    solution, problem = solve(line(9), q, rate)
    p, upper = np.float64(solution.sampling), float(solution.upper)
    if_zero, if_one = np.float64(exo.estimators(solution, problem))
    values = []
    for slopes, heights in rng.normal(size=(500, 2, 3, 1)):
        f = np.max(slopes * x + heights, axis=0)
        f = (f - f.min()) / np.ptp(f)
        e = (1 - f) * if_zero + f * if_one
        stability = rate * q @ e + logsumexp(-rate * e, axis=0, b=q[:, None])
        values.append(np.max(p @ f - f + (e - q @ e + stability / rate) @ p))
    assert 0.5 * upper < max(values) <= upper + 1e-5


@pytest.mark.parametrize(("points", "dim"), [(7, 1), (9, 2), (8, 3)])
def test_a_dictionary_holds_only_convex_losses_and_on_a_line_all_of_them(points, dim):
    rng = np.random.default_rng(dim)
    cover, slopes = rng.normal(size=(points, dim)), rng.normal(size=(12, points))
    losses = exo_losses.dictionary(cover).losses
    assert losses[..., 0].size <= exo_losses.dictionary_size(points, dim)
    on_dictionary = np.einsum("bfz,xz->bfx", losses, slopes).max(axis=1).sum(axis=0)
    exact = exo_losses.worst_convex(cover, slopes)
    assert np.all(on_dictionary <= exact + 1e-7)
    assert np.allclose(on_dictionary, exact) == (dim == 1)
