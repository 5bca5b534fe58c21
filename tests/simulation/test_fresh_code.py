"""Every entry point runs the user's code as it is at that call."""

import functools
import itertools
import random

import jax
import jax.numpy as jnp
import numpy as np
import pytest

import nsbjax as nsb
from nsbjax.core.tracing import traces
from nsbjax.environments import Formula, LinearBandit, Piecewise
from tests.simulation.learners import Descent, Fixed

GAPS = np.array([0.0, 0.25, 0.75])
ENV = LinearBandit(8, Piecewise([1 - GAPS]), 0.0, arms="one-hot")
both_engines = pytest.mark.parametrize("engine", ["fused", "scan"])
NOTEBOOK = {}  # Stands for a notebook's globals.


def plain():
    return jnp.int32(NOTEBOOK["arm"])


def body(carry, _):
    return carry + NOTEBOOK["arm"], None


READERS = {
    "a helper": plain,
    "an array": lambda: jnp.argmax(jnp.asarray(NOTEBOOK["scores"])),
    "a jitted helper": jax.jit(plain),
    "a branch": lambda: jax.lax.cond(jnp.bool(True), plain, plain),
    "a loop's body": lambda: jax.lax.scan(body, 0, length=1)[0],
}


class Reading(Fixed):
    def act(self, key, state, actions):
        return actions.features[READERS[NOTEBOOK["reader"]]()], state


def edit(arm, reader="a helper"):
    NOTEBOOK.update(arm=arm, reader=reader)
    NOTEBOOK.setdefault("scores", np.zeros(3, "f4"))[:] = np.eye(3)[arm]  # In place.


def regret(learner, env=ENV, seeds=2, **options):
    return float(nsb.simulate(learner, env, seeds=seeds, **options).regret[0, -1])


@both_engines
@pytest.mark.parametrize("reader", READERS)
def test_simulate_follows_an_edit(reader, engine):
    for arm in (1, 2, 1):
        edit(arm, reader)
        assert regret(Reading(), engine=engine) == 8 * GAPS[arm]


def test_a_helper_that_jax_inlines_is_followed_too():
    def helper(t):
        return jnp.stack([speed * t, 0])

    inlined = jax.jit(helper, inline=True)
    for speed in (0.125, 0.25):
        path = nsb.environments.Formula(lambda t: inlined(t))
        assert path.length(9) == 8 * speed


def test_a_kept_trace_does_not_follow_an_array_that_it_once_read():
    edit(0, "an array")
    regret(Reading(), engine="scan")
    old, NOTEBOOK["scores"] = NOTEBOOK["scores"], NOTEBOOK["scores"].copy()
    old[:] = [0, 0, 1]
    assert regret(Reading(), seeds=3, engine="scan") == 0


def test_a_wrapper_follows_an_edit_inside_it():
    for arm in (1, 2):
        edit(arm)
        assert regret(nsb.RestartOnChange(Reading(), 8, 0.1)) == 8 * GAPS[arm]


def test_a_callback_follows_its_closure():
    def playing(arm):
        class Calling(Fixed):
            def act(self, key, state, actions):
                chosen = jax.pure_callback(lambda: np.int32(arm), jnp.int32(0))
                return actions.features[chosen], state

        return Calling()

    assert [regret(playing(arm), engine="scan") for arm in (1, 2)] == [2, 6]


def test_a_gradient_follows_an_edit_to_its_rule():
    @jax.custom_jvp
    def same(step):
        return step

    same.defjvp(lambda primals, tangents: (primals[0], NOTEBOOK["arm"] * tangents[0]))

    class Ruled(Descent):
        def update(self, state, actions, x, reward):
            return Descent(same(self.step)).update(state, actions, x, reward)

    def slope(arm):
        edit(arm)
        env = nsb.scenarios.switching_quadratic(8)
        return float(jax.grad(lambda s: nsb.simulate(Ruled(s), env, seeds=1).regret[0, -1])(0.1))

    assert slope(2) == pytest.approx(2 * slope(1), rel=1e-5)
    assert slope(1) != 0


def means(t):
    return jnp.array([NOTEBOOK["arm"], 0.0, 3.0])


@pytest.mark.slow
def test_every_entry_point_follows_an_edit_to_a_formula():
    edit(0)  # The formula is read as soon as the environment is made.
    env = LinearBandit(8, Formula(means), 0.0, arms="one-hot")
    game = nsb.to_gymnasium(env)
    for mean in (1, 2):
        edit(mean)
        assert regret(Fixed(0), env) == 8 * (3 - mean)
        game.reset(seed=0)
        assert game.step(0)[1] == mean
    for mean in (4, 5):
        NOTEBOOK["arm"] = mean
        assert nsb.metrics.dynamic_regret(env, np.zeros(8)).lower == 8 * mean


def test_ask_tell_runs_the_code_as_it_was_when_made():
    agents = []
    for arm in (1, 2):
        edit(arm)
        agents.append(nsb.AskTell(Reading(), np.eye(3)))
    assert [agent.ask().argmax() for agent in agents] == [1, 2]


def test_the_same_computation_is_compiled_once(compilations):
    def learner():
        return type("Again", (Fixed,), {"update": lambda self, state, *_: state})(1)

    regret(learner())
    compilations.clear()
    assert regret(learner()) == 2
    assert not compilations


@pytest.mark.slow
def test_our_own_classes_are_not_traced_again(monkeypatch):
    regret(nsb.Master.tuned(ENV), engine="scan")
    monkeypatch.setattr(traces, "_trace", lambda *_: pytest.fail("traced again"))
    regret(nsb.Master.tuned(ENV, threshold=2.0), engine="scan")


generator = functools.cache(np.random.default_rng)  # Made once the heap is frozen, or it is unseen.
IMPURE = {
    "NumPy's global generator": lambda: np.random.rand() < 1e-9,  # noqa: NPY002
    "a generator of its own": lambda: generator(0).random() < 1e-9,
    "a new generator": lambda: np.random.default_rng().random(),
    "Python's generator": lambda: random.random() < 1e-9,
    "a counter": iter(range(100)).__next__,
}


@pytest.mark.parametrize("source", IMPURE)
@pytest.mark.parametrize("enter", [regret, lambda learner: nsb.AskTell(learner, np.eye(3))])
def test_impure_code_is_refused(source, enter):
    class Impure(Fixed):
        def act(self, key, state, actions):
            arm = jnp.float32(IMPURE[source]()) > len(source)
            return actions.features[arm.astype(int)], state

    generator(0)
    with pytest.raises(ValueError, match="not pure"):
        enter(Impure())


@pytest.mark.parametrize("within", ["init", "act"])
def test_a_trace_does_not_depend_on_how_long_an_unread_constant_lives(within):
    held, holds = [], itertools.cycle([True, False])  # As a profiler holds the frames it samples.

    def litter(step):
        if step == within and next(holds):
            held.append(jnp.asarray([1.0, 2.0]))

    class Sampled(Fixed):
        def init(self, actions):
            litter("init")
            return super().init(actions)

        def act(self, key, state, actions):
            litter("act")
            return actions.features[1], state

    assert regret(Sampled()) == 8 * GAPS[1]


def test_a_seeded_numpy_draw_is_pure():
    class Seeded(Fixed):
        def act(self, key, state, actions):
            return actions.features[np.random.default_rng(5).integers(3)], state

    assert regret(Seeded()) == 8 * GAPS[np.random.default_rng(5).integers(3)]
