"""Each function against a wider float or SciPy, in units in the last place."""

import math

import jax
import jax.numpy as jnp
import numpy as np
import pytest
from jax import lax
from scipy import special

from nsbjax.compiler.census import census
from tests.compiler.harness import fused, plan_of

EXACT = {
    "acos": np.arccos,
    "acosh": np.arccosh,
    "asin": np.arcsin,
    "asinh": np.arcsinh,
    "atan": np.arctan,
    "atanh": np.arctanh,
    "cbrt": np.cbrt,
    "cos": np.cos,
    "cosh": np.cosh,
    "erf": special.erf,
    "erf_inv": special.erfinv,
    "erfc": np.vectorize(math.erfc),
    "exp": np.exp,
    "exp2": np.exp2,
    "expm1": np.expm1,
    "log": np.log,
    "log1p": np.log1p,
    "sin": np.sin,
    "sinh": np.sinh,
    "tan": np.tan,
    "tanh": np.tanh,
}


def samples(dtype):
    rng, info = np.random.default_rng(0), np.finfo(dtype)
    sizes = np.concatenate([
        2 ** rng.uniform(info.minexp + 2, info.maxexp - 0.01, 4000),
        *(rng.uniform(0, scale, 3000) for scale in (1, 4, 30, np.log(info.max) + 1, 1e4)),
        *(1 + sign * 2 ** -rng.uniform(0, info.nmant + 1, 1000) for sign in (-1, 1)),
        np.arange(0, 300) * np.pi / 2,
        [1, 2, info.max, np.inf, np.nan],
    ])  # fmt: skip
    return np.concatenate([sizes, -sizes]).astype(dtype)


def ulps(got, exact):
    """Results that underflow may be flushed to zero."""
    info, rounded = np.finfo(got.dtype), exact.astype(got.dtype)
    error = abs(got.astype("f8") - exact) / np.spacing(np.minimum(abs(rounded), info.max / 2))
    same = (got == rounded) | (np.isnan(got) & np.isnan(exact))
    flushed = np.maximum(abs(got), abs(exact)) < 8 * info.tiny
    return np.where(same | flushed, 0, np.nan_to_num(error, nan=np.inf))


@pytest.fixture(scope="module", params=["f4", "f8"])
def computed(request):
    x = samples(request.param)
    with jax.enable_x64(True):
        return x, fused(lambda x: {name: getattr(lax, name)(x) for name in [*EXACT, "lgamma"]}, x)


@pytest.mark.parametrize("name", EXACT)
@np.errstate(all="ignore")
def test_within_a_few_ulp(computed, name):
    x, results = computed
    errors = ulps(results[name], EXACT[name](x.astype("f8")))
    assert errors.max() <= 6, f"at {x[errors.argmax()]!r}"


@np.errstate(all="ignore")
def test_lgamma(computed):
    x, results = computed
    known = abs(x) < 1e30
    exact = special.gammaln(x[known].astype("f8"))
    precision = 4 * np.finfo(x.dtype).eps
    np.testing.assert_allclose(results["lgamma"][known], exact, rtol=precision, atol=3e-14)


@pytest.mark.parametrize("dtype", ["f4", "f8"])
@np.errstate(all="ignore")
def test_powers_and_angles(dtype):
    rng = np.random.default_rng(1)
    x = np.concatenate([rng.lognormal(0, 3, 3000), 1 - 10 ** rng.uniform(-6, 0, 3000)])
    y = rng.uniform(-60, 60, 6000) / np.log(x)
    x, y = x.astype(dtype), y.astype(dtype)
    with jax.enable_x64(True):
        power, angle, log2 = fused(lambda x, y: (x**y, lax.atan2(y, 1 - x), jnp.log2(x)), x, y)
    assert ulps(power, x.astype("f8") ** y).max() <= 4
    assert ulps(angle, np.arctan2(y.astype("f8"), 1 - x)).max() <= 4
    assert ulps(log2, np.log2(x.astype("f8"))).max() <= 4


BOUNDED = {
    "clipped": (lambda x: x.clip(1e-6, 3), True),
    "one less a clipped one": (lambda x: 1 - x.clip(max=1 - 1e-6), True),
    "a size and a little": (lambda x: abs(x) + 1e-9, True),
    "clipped to zero": (lambda x: x.clip(0), False),
    "only from above": (lambda x: x.clip(max=2), False),
    "one less one": (lambda x: 1 - x.clip(0.5, 1), False),
    "lost in rounding": (lambda x: (abs(x) + 1e-9) + 1 - 1, False),
}


@pytest.mark.parametrize("name", BOUNDED)
def test_a_logarithm_skips_its_special_cases_only_where_they_cannot_occur(name):
    bounded, is_positive = BOUNDED[name]
    x = np.append(samples("f4"), np.float32(0))
    found = fused(lambda x: jnp.log(bounded(x)), x)
    np.testing.assert_array_equal(found, fused(jnp.log, fused(bounded, x)))
    whole, parts = (
        sum(census(plan_of(function, x))["select"] for function in functions)
        for functions in ([lambda x: jnp.log(bounded(x))], [bounded, jnp.log])
    )
    assert (whole < parts) == is_positive
