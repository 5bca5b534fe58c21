"""A refusal names the user's line, however deep in a library the operation is."""

import equinox as eqx
import jax
import jax.numpy as jnp
import optax
import pytest

from nsbjax import CannotFuseError
from tests.compiler.harness import normals, plan_of

pinv, simplex = jnp.linalg.pinv, optax.projections.projection_simplex
jitted_simplex = jax.jit(simplex)

# The same library function comes on several lines, since JAX reuses its trace.
CALLS = {
    "pinv": ("svd", lambda x: pinv(x)),
    "pinv again": ("svd", lambda x: pinv(x)),
    "lstsq": ("svd", lambda x: jnp.linalg.lstsq(x, x)),
    "grad": ("svd", lambda x: jax.grad(lambda x: pinv(x).sum())(x)),
    "vmap": ("svd", lambda x: jax.vmap(pinv)(x[None])),
    "cond": ("svd", lambda x: jax.lax.cond(x[0, 0] > 0, pinv, jnp.negative, x)),
    "map": ("svd", lambda x: jax.lax.map(pinv, x[None])),
    "checkpoint": ("svd", lambda x: jax.checkpoint(pinv)(x)),
    "filter_jit": ("svd", lambda x: eqx.filter_jit(pinv)(x)),
    "optax": ("sort", lambda x: simplex(jnp.tile(x[0], 40))),
    "jitted optax": ("sort", lambda x: jitted_simplex(jnp.tile(x[0], 40))),
    "jitted optax again": ("sort", lambda x: jitted_simplex(jnp.tile(x[0], 40))),
    "equinox": ("unvmap_any", lambda x: eqx.error_if(x, x[0, 0] > 0, "positive")),
}


def assert_blames(function, primitive, line):
    with pytest.raises(CannotFuseError) as refusal:
        plan_of(function, normals(33, 33))  # Too large for `svd`.
    assert str(refusal.value).startswith(f"`{primitive}` at {__file__}:{line}:")


@pytest.mark.parametrize(("primitive", "call"), CALLS.values(), ids=CALLS)
def test_the_line_that_calls_a_library(primitive, call):
    assert_blames(call, primitive, call.__code__.co_firstlineno)


def test_the_innermost_of_the_users_lines():
    def step(_, x):
        return pinv(x)

    looped = jax.jit(lambda x: jax.lax.fori_loop(0, 3, step, x))
    assert_blames(lambda x: looped(x), "svd", step.__code__.co_firstlineno + 1)
