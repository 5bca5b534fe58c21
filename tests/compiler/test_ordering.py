"""Whatever compares numbers treats NaN, the two zeros, infinities and ties as XLA does."""

import jax
import jax.numpy as jnp
import numpy as np
import pytest
from jax import lax

import nsbjax as nsb
from tests.compiler.harness import assert_same, fused, reference

NUMBERS = [0.0, -0.0, 1, -1, 2, np.inf, -np.inf]


@pytest.fixture(params=["f4", "f8"])
def dtype(request):
    with jax.enable_x64(request.param == "f8"):
        yield request.param


def awkward(length, dtype, seed):
    """Rows of zeros alone, of numbers, and of numbers with NaN of both signs."""
    pools = [NUMBERS[:2], NUMBERS, [*NUMBERS, np.nan, -np.nan]]
    rng = np.random.default_rng(seed)
    return np.concatenate([rng.choice(pool, (12, length)) for pool in pools]).astype(dtype)


def assert_same_with_signs(function, *arguments):
    """Zeros must have the same sign too."""
    got, expected = fused(function, *arguments), reference(function, *arguments)
    assert_same(got, expected, tolerance=1e-6)
    signs = jax.tree.map(lambda x: np.signbit(x) & ~np.isnan(x), (got, expected))
    assert_same(*signs)


@pytest.mark.parametrize("length", [5, 40])
@pytest.mark.slow
def test_sorting(length, dtype):
    def function(x, y):
        return {
            "top_k": [lax.top_k(x, k) for k in (1, 3, length)],
            "top_k of integers": lax.top_k(jnp.sign(x).astype("i4"), 3),
            "sort": [jnp.sort(x), jnp.sort(x, descending=True)],
            "argsort": [jnp.argsort(x), jnp.argsort(x, descending=True)],
            "keys": [lax.sort((x, y), num_keys=1), lax.sort((x, y), num_keys=2)],
            "lexsort": jnp.lexsort((x, y)),
            "partition": jnp.partition(x, 2),
        }

    assert_same_with_signs(function, awkward(length, dtype, 0), awkward(length, dtype, 1))


@pytest.mark.parametrize("length", [5, 40])
@pytest.mark.slow
def test_searching_and_reducing(length, dtype):
    def function(x, y):
        return {
            "positions": [f(x) for f in (jnp.argmax, jnp.argmin, jnp.nanargmax, jnp.nanargmin)],
            "extremes": [f(x) for f in (jnp.max, jnp.min, jnp.nanmax, jnp.nanmin)],
            "middle": [jnp.median(x), jnp.nanmedian(x), jnp.quantile(x, 0.25, method="lower")],
            "searchsorted": [
                jnp.searchsorted(jnp.sort(x), y[:4], side, method=method)
                for side in ("left", "right")
                for method in ("scan", "compare_all", "sort")
            ],
        }

    # XLA's own reductions give either zero when both are there, according to the array's size.
    x, y = awkward(length, dtype, 2), awkward(length, dtype, 3)
    assert_same(fused(function, x, y), reference(function, x, y), tolerance=0)


@pytest.mark.parametrize("length", [5, 40])
def test_the_greater_of_two(length, dtype):
    def function(x, y):
        return {
            "pairs": [jnp.maximum(x, y), jnp.minimum(x, y), jnp.fmax(x, y), jnp.fmin(x, y)],
            "constants": [f(x, c) for f in (jnp.maximum, jnp.minimum) for c in (0.0, -0.0, 1.0)],
            "clamp": [lax.clamp(y, x, y + 1), jnp.clip(x, 0, 1), jnp.clip(x, -1, 0)],
            "running": [f(x, reverse=r) for f in (lax.cummax, lax.cummin) for r in (False, True)],
        }

    assert_same_with_signs(function, awkward(length, dtype, 4), awkward(length, dtype, 5))


def test_odd_functions_keep_the_sign_of_zero(dtype):
    names = ["sin", "tan", "asin", "atan", "sinh", "tanh", "asinh", "atanh", "expm1", "log1p"]
    zeros = np.array([0.0, -0.0], dtype)
    for name, got in fused(lambda x: {n: getattr(jnp, n)(x) for n in names}, zeros).items():
        assert got.tobytes() == zeros.tobytes(), name


@pytest.mark.parametrize("length", [5, 40])
def test_top_k_of_a_nan_that_arithmetic_made(length, dtype):
    def function(sums, counts):
        means = sums / counts
        scores = {
            "means": means,
            "losses": -means,
            "upper": means + 2 * jnp.sqrt(1 / counts),
            "lower": means - 2 * jnp.sqrt(1 / counts),
            # The sign of a NaN from a function such as log varies with XLA's release.
            "root": jnp.sqrt(sums),
            "by hand": jnp.where(counts > 0, means, jnp.nan),
        }
        return {name: lax.top_k(score, 3)[1] for name, score in scores.items()}

    rng = np.random.default_rng(6)
    counts = rng.integers(0, 3, (11, length)).astype(dtype)
    sums = counts * rng.standard_normal(counts.shape).astype(dtype)
    assert_same(fused(function, sums, counts), reference(function, sums, counts))


class Leader(nsb.Learner):
    """An arm that it has not tried has the mean 0/0."""

    def init(self, actions):
        return jnp.zeros(20), jnp.zeros(20), jnp.int32(0)

    def act(self, key, state, actions):
        arm = lax.top_k(state[0] / state[1], 2)[1][0]
        return actions.features[arm], (*state[:2], arm)

    def update(self, state, actions, x, reward):
        sums, counts, arm = state
        return sums.at[arm].add(reward), counts.at[arm].add(1), arm


@pytest.mark.slow
def test_the_engines_agree_on_untried_arms():
    env = nsb.scenarios.stationary(50)
    runs = [nsb.simulate(Leader(), env, seeds=8, engine=e) for e in ("fused", "scan")]
    np.testing.assert_allclose(runs[0].regret, runs[1].regret, rtol=1e-4, atol=1e-5)
