"""A loop's temporary arrays take over its carried ones, but only where nothing is lost."""

import jax.numpy as jnp
import pytest
from jax import lax

from nsbjax.compiler.census import census
from tests.compiler.harness import assert_agrees, integers, normals, plan_of

N = 27


def centred(x):
    """Its operand has two readers, and so is stored."""
    return x - x.mean()


def looped(step):
    def function(x, y, passes):
        return lax.fori_loop(0, passes, lambda _, pair: step(*pair), (x, y))

    return function


ARGUMENTS = normals(N, N), normals(N, N, seed=1), integers(0, 4)


def test_a_state_that_is_updated_in_steps_is_held_once_and_never_copied():
    def step(x):
        x = jnp.tanh(centred(jnp.tanh(x)))
        return x, x.max()

    def function(x):
        return lax.scan(lambda x, _: step(x), x, length=100)[1]

    plan = plan_of(function, normals(N, N))
    assert plan.scratch.size < 1.1 * 4 * N * N
    assert census(plan)["store"] < 2.1 * 100 * N * N
    assert_agrees(function, normals(N, N))


STEPS = {
    "in steps": lambda x, y: (centred(jnp.tanh(centred(jnp.tanh(x + y)))), y),
    "from its transpose": lambda x, y: (centred(jnp.tanh(x + x.T)), y),
    "from its neighbours": lambda x, y: (centred(jnp.tanh(x + x[::-1])), y),
    "from its first row": lambda x, y: (centred(jnp.tanh(x + x[0])), y),
    "into its transpose": lambda x, y: (centred(jnp.tanh(x)).T, y),
    "with the old one": lambda x, y: (centred(jnp.tanh(x)) + x, y),
    "keeping the old one": lambda x, y: (centred(jnp.tanh(x)), x),
    "not at all": lambda x, y: (x, centred(jnp.tanh(x)) + y),
    "in one element": lambda x, y: (x.at[0, 1].set(centred(jnp.tanh(x)).max()), y),
    "crosswise": lambda x, y: (centred(jnp.tanh(y)), centred(jnp.tanh(x))),
    "twice over": lambda x, y: (new := centred(jnp.tanh(x + y)), new.T),
    "in some lanes": lambda x, y: lax.cond(
        x[0, 0] > 0, lambda: (centred(jnp.tanh(x)), y), lambda: (x, centred(jnp.tanh(x * y)))
    ),
}


@pytest.mark.parametrize("name", STEPS)
def test_a_state_is_updated(name):
    assert_agrees(looped(STEPS[name]), *ARGUMENTS, tolerance=1e-4)
