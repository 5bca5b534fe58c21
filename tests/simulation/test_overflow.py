"""A user's integer arithmetic gives Python's answer, or an error."""

import jax
import jax.numpy as jnp
import numpy as np
import pytest

import nsbjax as nsb
from tests.simulation.learners import Fixed

ENV = nsb.scenarios.gradual(6)


def computing(formula):
    class Computing(Fixed):
        n: int = 0

        def init(self, actions):
            return jnp.int32(0), jnp.zeros(())

        def update(self, state, actions, x, reward):
            return state[0] + 1, jnp.asarray(formula(self.n, state[0]), float)

    return Computing


def squared_in_a_loop(n, t):
    return jax.lax.while_loop(lambda c: c[0] < 1, lambda c: (c[0] + 1, c[1] * n), (0, n))[1]


# The formula, the largest n at which it fits in int32, and its value there.
FORMULAS = {
    "square": (lambda n, t: n**2, 46_340, 46_340**2),
    "negative cube": (lambda n, t: (-n) ** 3, 1290, -(1290**3)),
    "power of two": (lambda n, t: 2**n, 30, 2**30),
    "shift": (lambda n, t: 1 << n, 30, 2**30),
    "sum": (lambda n, t: n + n + n, 715_827_882, 3 * 715_827_882),
    "with the clock": (lambda n, t: n * t, 429_496_729, 5 * 429_496_729),
    "product": (lambda n, t: jnp.stack([n, n]).prod(), 46_340, 46_340**2),
    "inner product": (lambda n, t: jnp.full(2, n) @ jnp.full(2, n), 32_767, 2 * 32_767**2),
    "total": (lambda n, t: jnp.full(3, n).sum(), 715_827_882, 3 * 715_827_882),
    "vectors": (lambda n, t: (jnp.full(2, n) + jnp.full(2, n))[0], 2**30 - 1, 2**31 - 2),
    "running product": (lambda n, t: jnp.cumprod(jnp.full(2, n))[-1], 46_340, 46_340**2),
    "running total": (lambda n, t: jnp.cumsum(jnp.full(2, n))[-1], 2**30 - 1, 2**31 - 2),
    "branch": (lambda n, t: jax.lax.cond(t > 2, lambda: n * n, lambda: n), 46_340, 46_340**2),
    "loop": (squared_in_a_loop, 46_340, 46_340**2),
}


@pytest.mark.parametrize("name", FORMULAS)
def test_right_up_to_the_limit_and_refused_past_it(name):
    formula, largest, value = FORMULAS[name]
    kind = computing(formula)
    run = nsb.simulate(kind(n=largest), ENV, seeds=1, record="states", engine="fused")
    assert run.states[1][0] == np.float32(value)
    with pytest.raises(nsb.SimulationError, match=r"overflowed.*test_overflow\.py:\d+"):
        nsb.simulate(kind(n=largest + 1), ENV, seeds=1, record="states", engine="fused")


@pytest.mark.parametrize("engine", ["fused", "scan"])
def test_only_the_grid_points_and_rounds_that_overflow_are_spoilt(engine):
    sweep = nsb.grid(computing(lambda n, t: n * t)(), n=[1000, 10**9])
    regret = jax.jit(lambda: nsb.simulate(sweep, ENV, seeds=1, engine=engine).regret)()
    assert np.isnan(regret[:, 0]).tolist() == [[False] * 6, [False] * 3 + [True] * 3]


def test_an_overflow_in_init_is_refused():
    class Early(computing(lambda n, t: t)):
        def init(self, actions):
            return self.n**2, jnp.zeros(())

    with pytest.raises(nsb.SimulationError, match=r"round 0 .*overflowed"):
        nsb.simulate(Early(n=10**5), ENV, seeds=1)
    with pytest.raises(nsb.SimulationError, match="overflowed"):
        nsb.AskTell(Early(n=10**5), np.eye(2))


def test_a_discarded_or_unsigned_overflow_is_no_fault():
    def formula(n, t):
        return jnp.where(n < 1000, n * n, 7) + n.astype("u4") * jnp.uint32(2**31) // 2**30

    run = nsb.simulate(computing(formula)(n=10**5 + 1), ENV, seeds=1, record="states")
    assert run.states[1][0] == 9


def test_ask_tell_refuses_it_and_keeps_its_state():
    agent = nsb.AskTell(computing(lambda n, t: n * t)(n=2**30), np.eye(2))
    for _ in range(2):
        agent.ask()
        agent.tell(0.0)
    agent.ask()
    with pytest.raises(nsb.SimulationError, match=r"round 2: .*overflowed"):
        agent.tell(0.0)
    assert agent.state == (2, 2**30)
