import equinox as eqx
import jax
import jax.numpy as jnp
import numpy as np
import pytest

import nsbjax as nsb
from tests.simulation.learners import Descent

LINEAR = nsb.scenarios.gradual(300, arms=5)
CONVEX = nsb.scenarios.switching_quadratic(40)


def test_jit_over_the_learner_the_environment_and_the_seeds():
    learner = nsb.RestartUCB.tuned(LINEAR)
    eager = nsb.simulate(learner, LINEAR, seeds=[4, 1])
    for jit in (jax.jit, eqx.filter_jit):
        run = jit(lambda *both, seeds: nsb.simulate(*both, seeds=seeds))(
            learner, LINEAR, seeds=jnp.array([4, 1])
        )
        assert run.engine == eager.engine == "fused"
        np.testing.assert_array_equal(run.regret, eager.regret)


@pytest.mark.parametrize("engine", ["auto", "scan"])
@pytest.mark.slow
def test_vmap_and_a_traced_grid_are_a_grid(engine):
    steps = jnp.array([0.01, 0.1, 0.3])

    def regret(learner):
        return nsb.simulate(learner, CONVEX, seeds=3, engine=engine).regret

    expected = regret(nsb.grid(Descent(0.1), step=steps))
    one = jax.jit(lambda step: regret(Descent(step)))
    np.testing.assert_allclose(jax.vmap(one)(steps), expected, rtol=1e-5)
    traced = jax.jit(lambda steps: regret(nsb.grid(Descent(0.1), step=steps)))
    np.testing.assert_allclose(traced(steps), expected, rtol=1e-5)


@pytest.mark.parametrize("engine", ["auto", "scan"])
@pytest.mark.slow
def test_gradients_match_finite_differences(engine):
    def regret(step):
        return nsb.simulate(Descent(step), CONVEX, seeds=3, engine=engine).regret[:, -1].mean()

    with jax.enable_x64(True):
        slope = float(regret(0.1 + 1e-6) - regret(0.1 - 1e-6)) / 2e-6
        assert abs(slope) > 1
        assert float(jax.grad(regret)(0.1)) == pytest.approx(slope, rel=1e-6)
        assert float(jax.jit(jax.grad(jax.jit(regret)))(0.1)) == pytest.approx(slope, rel=1e-6)


def test_a_learner_may_close_over_a_traced_value():
    class Scaled(Descent):
        scale: object = None

        def update(self, state, actions, x, reward):
            return super().update(state, actions, x, self.scale(reward))

    def regret(factor):
        return nsb.simulate(Scaled(0.1, lambda r: factor * r), CONVEX, seeds=2).regret

    np.testing.assert_allclose(jax.jit(regret)(2.0), regret(2.0), rtol=1e-4)
