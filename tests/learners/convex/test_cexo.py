import functools
import math

import equinox as eqx
import jax
import numpy as np
import pytest

import nsbjax as nsb
from benchmarks.convex_regret import COVER_INSTANCES, cover_instance
from nsbjax.learners.convex import cexo
from tests.learners.convex.driving import mean_regret

ENV = nsb.scenarios.switching_quadratic(10_000, noise_std=0, low=0)
SHORT = nsb.scenarios.switching_quadratic(400, noise_std=0.3)


def simulate(learner, env, seeds=2):
    """On scan, which compiles cExO far sooner."""
    record = ["diagnostics", "actions", "losses", "states"]
    return nsb.simulate(learner, env, seeds=seeds, engine="scan", record=record)


def first_state(run):
    return jax.tree.map(lambda leaf: leaf[0], run.states)


@pytest.fixture(scope="module")
def run():
    return simulate(nsb.CExO.tuned(ENV), ENV)


@pytest.mark.slow
def test_regret_on_the_switching_quadratic(run):
    assert run.regret[:, -1].mean() < 500


def test_the_certificate_bounds_the_regret_of_each_segment(run):
    learner, report = nsb.CExO.tuned(ENV), run.diagnostics
    assert np.all(report["lower"] <= report["upper"])
    assert not report["clipped"].any()
    steps = report["upper"].mean(axis=0).reshape(4, -1).sum(axis=1)
    bound = 2 * (math.log(1 / learner.floor) / learner.rate + steps + 17 * learner.floor * 2500)
    assert np.all(run.mean_losses.reshape(4, -1).sum(axis=1) <= bound)
    assert np.all(bound < 2500 / 3)


@pytest.mark.slow
def test_about_two_iterations_mostly_meet_the_tolerance_and_more_meet_it_more_often():
    usual, more = (
        simulate(nsb.CExO.tuned(SHORT, 9, iterations=count), SHORT).diagnostics
        for count in (None, 8)
    )
    assert 0.5 < usual["converged"].mean() < more["converged"].mean()
    assert 2 <= usual["iterations"].mean() < 2.5
    assert np.all(more["iterations"] >= 8)


def test_a_seed_does_not_iterate_on_with_the_slowest_of_its_group():
    learner = nsb.CExO.tuned(SHORT, points=6, converge=True)
    together, apart = (
        nsb.simulate(learner, SHORT, seeds=seeds, engine="fused", record="diagnostics").diagnostics
        for seeds in (list(range(8)), [3, *range(20, 27)])
    )
    assert np.ptp(together["iterations"], axis=0).any()
    np.testing.assert_array_equal(together["upper"][3], apart["upper"][0])


def test_actions_are_drawn_from_the_solved_distribution(run):
    counts = np.bincount(np.rint(8 * run.actions.ravel() + 8).astype(int), minlength=17)
    means = np.asarray(run.diagnostics["sampling"]).sum(axis=(0, 1))
    assert np.all(abs(counts - means) < 4 * np.sqrt(means))


@pytest.mark.slow
def test_on_a_line_the_certificate_covers_every_convex_loss():
    learner = nsb.CExO.tuned(SHORT, cover=[0.9, -1, -0.5, 0.5, 0.4, 0.0])
    run = simulate(learner, SHORT)
    assert set(np.unique(run.actions)) == set(np.float32(learner.cover).ravel())
    audit = learner.audit(first_state(run), SHORT.domain)
    assert audit.lower <= audit.upper == pytest.approx(audit.exact, abs=1e-5)


@pytest.mark.slow
def test_in_the_plane_it_learns_and_the_audit_sees_past_the_dictionary():
    env = cover_instance("quadratic", horizon=600, dim=2)
    learner = nsb.CExO.tuned(env)
    run = simulate(learner, env, seeds=1)
    assert run.regret[0, -1] < 0.8 * mean_regret(nsb.Exp3S.tuned(env), env)
    audit = learner.audit(first_state(run), env.domain)
    assert audit.lower <= audit.upper < audit.exact


@pytest.mark.parametrize("domain", [nsb.Ball(2, 2.0), nsb.Box([1, -3], [2, 5]), nsb.Ball(3)])
def test_the_default_cover_is_inside_the_domain_and_near_all_of_it(domain):
    cover = np.asarray(
        nsb.CExO(0.1, 1e-3, feedback_bound=1, points=9 - 2 * domain.dim).cover_of(domain)
    )
    assert jax.vmap(domain.contains)(cover).all()
    assert len(np.unique(cover, axis=0)) == len(cover)
    points = domain.project(
        domain.centre + 2 * np.random.default_rng(0).normal(size=(500, domain.dim))
    )
    half_cell = np.linalg.norm(np.ptp(cover, axis=0)) / (8 - 2 * domain.dim) / 2
    assert np.linalg.norm(points[:, None] - cover, axis=-1).min(axis=1).max() <= half_cell + 1e-6


@pytest.mark.slow
def test_converge_meets_the_papers_tolerance_or_says_that_it_did_not():
    for cap, always in ((2000, True), (2, False)):
        learner = nsb.CExO.tuned(SHORT, points=9, converge=True, max_iterations=cap, rate=0.1)
        report = simulate(learner, SHORT).diagnostics
        met = report["upper"] - report["lower"] <= np.float32(0.1) / 4
        assert np.array_equal(met, report["converged"])
        assert bool(met.all()) == always
        assert 1 < report["iterations"].max() <= cap
        assert np.all(report["iterations"][~met] == cap)


def test_a_diverging_solve_stops_the_run(monkeypatch):
    unstable = cexo.Steps(loss_step=-5.0, sampling_step=-5.0, least_sampling=1e-12)
    monkeypatch.setattr(cexo, "Steps", lambda: unstable)
    learner = nsb.CExO.tuned(SHORT, points=6, rate=0.05, max_iterations=24)
    with pytest.raises(nsb.SimulationError, match=r"cExO .*, seed \d, round \d+"):
        simulate(learner, SHORT)


def test_a_tiny_rate_is_not_taken_for_divergence_and_the_run_has_a_derivative():
    env = nsb.scenarios.switching_quadratic(20, low=0)
    learner = nsb.CExO.tuned(env, points=5, rate=0.002)

    def regret(curvature):
        scaled = eqx.tree_at(lambda env: env.curvature, env, curvature)
        return nsb.simulate(learner, scaled, seeds=1, engine="scan").regret[0, -1]

    value, slope = jax.jit(jax.value_and_grad(regret))(0.25)
    assert float(slope) == pytest.approx(4 * float(value), rel=1e-5)
    assert value > 0


def test_feedback_beyond_the_bound_is_clipped_and_reported():
    learner, domain = nsb.CExO.tuned(SHORT, points=5, feedback_bound=1), SHORT.domain
    x, state = jax.jit(lambda key: learner.act(key, learner.init(domain), domain))(
        jax.random.key(0)
    )
    rewards = np.array([-9, -1, 0, 1, 9], "f4")
    after = jax.jit(jax.vmap(lambda reward: learner.update(state, domain, x, reward)))(rewards)
    assert after.report["clipped"].tolist() == [True, False, False, False, True]
    np.testing.assert_array_equal(after.log_q[np.array([0, 4])], after.log_q[np.array([1, 3])])
    stepped = np.exp(state.log_q - learner.rate * state.estimates.mean(axis=0))
    np.testing.assert_allclose(np.exp(after.log_q[2]), stepped / stepped.sum(), rtol=1e-5)


@pytest.mark.slow
def test_on_faint_feedback_two_iterations_have_the_regret_of_a_thorough_solve():
    env = cover_instance("coin")  # Its default bound is five times its feedback.
    usual, thorough = (
        mean_regret(nsb.CExO.tuned(env, 9, iterations=count), env, 256) for count in (None, 12)
    )
    assert usual == pytest.approx(thorough, rel=0.03)
    assert usual < 1120  # Release 0.1.0 has 1,084 ± 5.


@pytest.mark.slow
def test_at_the_small_rate_of_a_long_horizon_the_solver_does_not_oscillate():
    env = cover_instance("raised", 10**5)
    assert mean_regret(nsb.CExO.tuned(env, 9, feedback_bound=1), env, 16) < 1630  # 0.1.0: 1,572.


@pytest.mark.slow
def test_the_lazy_form_fails_to_track():
    env = cover_instance("absolute")
    mirror, lazy = (nsb.CExO.tuned(env, 9, floor=0.01, lazy=flag) for flag in (False, True))
    assert ("lazy" in mirror.label, "lazy" in lazy.label) == (False, True)
    assert mean_regret(lazy, env, 1, engine="scan") > 3 * mean_regret(mirror, env, 1, engine="scan")


@functools.cache
def regret_on(kind, horizon, dim, points):
    env = cover_instance(kind, horizon, dim)
    return mean_regret(nsb.CExO.tuned(env, points, feedback_bound=1), env, 2, engine="scan")


@pytest.mark.slow
@pytest.mark.parametrize(("kind", "horizon", "dim", "points"), COVER_INSTANCES)
def test_it_has_at_most_half_the_regret_of_exp3s(kind, horizon, dim, points):
    env = cover_instance(kind, horizon, dim)
    exp3s = nsb.Exp3S.tuned(env, points=points, feedback_bound=1)
    assert regret_on(kind, horizon, dim, points) <= mean_regret(exp3s, env) / 2


@pytest.mark.slow
def test_regret_does_not_grow_with_the_cover():
    assert regret_on("raised", 10**4, 1, 33) <= 1.2 * regret_on("raised", 10**4, 1, 9)


@pytest.mark.slow
def test_the_engines_agree_on_the_parameter_free_form():
    learner = nsb.BanditOverBandit.tuned(SHORT, nsb.CExO, points=5)
    scan, fused = (
        nsb.simulate(learner, SHORT, seeds=16, engine=engine).regret for engine in ("scan", "fused")
    )
    np.testing.assert_allclose(np.median(abs(fused - scan)[:, :5]), 0, atol=1e-4)
    np.testing.assert_allclose(fused[:, -1].mean(), scan[:, -1].mean(), rtol=0.15)
