"""Action sets."""

import math

import jax
import jax.numpy as jnp
import numpy as np
import pytest
from scipy import stats

import nsbjax as nsb
from nsbjax.core import chosen_rows

KEY = jax.random.key(0)


@pytest.mark.parametrize("top", [2.0, math.inf])
def test_ties_are_uniform_among_the_arms_on_offer(top):
    arms = nsb.Arms(np.eye(6), mask=[1, 0, 1, 1, 0, 1])
    scores = jnp.array([top, top, 1.0, top, top + 1, top])
    picks = jax.jit(jax.vmap(arms.argmax, (0, None)))(jax.random.split(KEY, 3000), scores)
    counts = np.asarray(picks.sum(axis=0))
    assert counts[[1, 2, 4]].tolist() == [0, 0, 0]
    assert stats.chisquare(counts[[0, 3, 5]]).pvalue > 1e-3


def test_a_nan_score_spoils_the_choice_only_if_its_arm_is_on_offer():
    argmax = jax.jit(lambda *given: nsb.Arms(np.eye(3), mask=[0, 1, 1]).argmax(*given))
    assert argmax(KEY, jnp.array([math.nan, 1, 2])).tolist() == [0, 0, 1]
    assert np.isnan(argmax(KEY, jnp.array([0, math.nan, 2]))).all()
    assert argmax(KEY, jnp.full(3, -math.inf))[0] == 0
    for mask in np.eye(3):
        assert np.isnan(nsb.Arms(np.eye(3), mask).argmax(KEY, np.where(mask, np.nan, 0))).all()


@pytest.mark.parametrize(
    ("actions", "inside", "outside"),
    [
        (
            nsb.Arms([[0, 0], [1e-6, 0], [1, 2]], [1, 1, 0]),
            [[0, 0], [1e-6, 0]],
            [[1, 2], [5e-7, 0]],
        ),
        (nsb.Ball(2, 5.0), [[3, 4], [0, 0]], [[3, 4.01]]),
        (nsb.Box([0, -1], [2, 1]), [[0, -1], [2, 0]], [[-0.01, 0], [1, 1.01]]),
    ],
)
def test_contains(actions, inside, outside):
    points = jnp.array([*inside, *outside, [math.nan, 0], [math.inf, 0]], float)
    expected = [True] * len(inside) + [False] * (len(outside) + 2)
    assert jax.jit(jax.vmap(actions.contains))(points).tolist() == expected


def test_projection_is_sound_at_the_origin():
    ball = nsb.Ball(2, 0.3)
    np.testing.assert_allclose(jax.jacobian(ball.project)(jnp.zeros(2)), np.eye(2), rtol=1e-6)
    assert not ball.project(jnp.array([[0.0, 0.0], [1.0, 2.0]]), margin=0.3).any()


def test_projection_keeps_a_margin():
    np.testing.assert_allclose(nsb.Ball(2, 2.0).project(jnp.array([3.0, 4.0]), 1), [0.6, 0.8])
    assert nsb.Box(0, 2).project(jnp.array([[-1.0], [1.25]]), 0.5).tolist() == [[0.5], [1.25]]


@pytest.mark.parametrize(
    ("build", "message"),
    [
        (lambda: nsb.Arms([1, 2]), r"features must be a \[K, d\] array"),
        (lambda: nsb.Arms([[1, math.inf]]), "finite numbers; got inf"),
        (lambda: nsb.Arms(np.zeros((0, 2))), "an empty one"),
        (lambda: nsb.Arms(np.eye(2), [1]), "mask must have shape"),
        (lambda: nsb.Arms(np.eye(2), [0, 0]), "at least one arm"),
        (lambda: nsb.Arms(np.eye(2), [1, math.nan]), "mask must hold True and False"),
        (lambda: nsb.Arms(np.eye(3), [0, 1, 2]), "mask must hold True and False"),
        (lambda: nsb.Arms(np.eye(2), ["yes", "no"]), "mask must hold True and False"),
        (lambda: nsb.Ball(0), "dim must be"),
        (lambda: nsb.Ball(2, radius=0), "radius must be"),
        (lambda: nsb.Box([0, 0], [1]), "the same dimension"),
        (lambda: nsb.Box([0, 1], [1, 1]), "low must be below high"),
        (lambda: nsb.Box(math.nan, 1), "low must be"),
    ],
)
def test_bad_input(build, message):
    with pytest.raises(ValueError, match=message):
        build()


@pytest.mark.parametrize("count", [7, 64, 65, 1000])
def test_a_tie_goes_to_the_arm_whose_rank_was_drawn(count):
    scores = np.float32(np.random.default_rng(count).random(count) < 0.4)
    scores[[0, -1]] = 1
    arms, keys = nsb.Arms(np.arange(count)[:, None]), jax.random.split(jax.random.key(0), 500)
    tied, draws = np.flatnonzero(scores), jax.vmap(jax.random.uniform)(keys)
    chosen = jax.vmap(lambda key: arms.argmax(key, scores)[0])(keys)
    np.testing.assert_array_equal(chosen, tied[np.int32(draws * len(tied))])
    for place in 0, count // 2, count - 1:
        spoilt = np.where(np.arange(count) == place, np.nan, np.arange(count))
        assert np.isnan(arms.argmax(keys[0], spoilt))


def test_argmax_says_what_it_takes():
    arms, key = nsb.Arms(np.eye(3)), jax.random.key(0)
    for arguments in ((np.zeros(3), key), (key, np.zeros(2))):
        with pytest.raises(ValueError, match="key first, and then one score for each arm"):
            arms.argmax(*arguments)


@pytest.mark.parametrize("fixed", [False, True])
def test_a_chosen_arm_is_finite_only_if_its_row_is(fixed):
    @jax.jit
    def verdicts(features, scores):
        arms = nsb.Arms(features, fixed=fixed)
        with chosen_rows.within_round():
            x = arms.argmax(jax.random.key(0), scores)
            return jnp.stack([arms.is_finite(x), arms.contains(x)])

    sound, spoilt = np.eye(2), np.array([[1, 0], [0, np.inf]])
    assert verdicts(sound, np.array([0.0, 1])).all()
    assert verdicts(spoilt, np.array([1.0, 0])).tolist() == [not fixed] * 2
    assert not verdicts(spoilt, np.array([0.0, 1])).any()
    assert not verdicts(sound, np.array([np.nan, 1])).any()
