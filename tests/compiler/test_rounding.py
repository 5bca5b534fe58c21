"""A product is rounded in the same way wherever the compiler chooses to compute it."""

import jax
import jax.numpy as jnp
import numpy as np
import pytest
from jax import lax

import nsbjax as nsb
from nsbjax.core.ranges import POSITIVE
from nsbjax.core.settings import setting
from tests.compiler.harness import fused, normals


@pytest.mark.parametrize("size", [3, 40])
def test_moving_a_product_out_of_a_loop_changes_no_bit(size):
    def both(a, b, ys):
        def step(y):
            return jnp.exp(a) * b + y

        return lax.map(step, ys), jnp.stack([step(y) for y in ys])

    looped, written_out = fused(both, normals(size), normals(size, seed=1), normals(3, size))
    np.testing.assert_array_equal(looped, written_out)


class Offset(nsb.Learner):
    """Its state holds a product and a constant that no round changes."""

    scale: float = setting(POSITIVE)

    def init(self, actions):
        return self.scale * actions.features[:, 0], jnp.ones(()), actions.features[:, 1] * 1.1

    def act(self, key, state, actions):
        return actions.row(0), state

    def update(self, state, actions, x, reward):
        offset, gain, total = state
        return offset, gain, (total * self.scale + gain * jnp.sin(total)) + offset


@pytest.mark.parametrize(("arms", "records"), [(5, ["states"]), (40, ["states", "actions"])])
@pytest.mark.slow
def test_a_resumed_run_has_the_bits_of_an_unbroken_one(arms, records):
    env = nsb.environments.LinearBandit(4, nsb.environments.Piecewise([[1, 0]], []), 0.1, arms)

    def run(**more):
        return nsb.simulate(Offset(0.7), env, seeds=8, engine="fused", record=records, **more)

    resumed = run(resume=run(until=1))
    jax.tree.map(np.testing.assert_array_equal, resumed.states, run().states)
