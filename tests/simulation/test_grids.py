import dataclasses

import numpy as np
import pytest

import nsbjax as nsb
from nsbjax.environments import LinearBandit, Rotation

LEARNER = nsb.RestartUCB(epoch=20, noise_std=0.3)


def rotating(speed=0.01, noise_std=0.3):
    return LinearBandit(80, Rotation(speed), noise_std, arms=4)


def regret(learner, env):
    return nsb.simulate(learner, env, seeds=3, checkpoints=2).regret


@pytest.mark.parametrize("axes", [{"path.speed": [0.01, 0.2]}, {"path": {"speed": [0.01, 0.2]}}])
def test_a_nested_setting(axes):
    each = [regret(LEARNER, rotating(speed)) for speed in (0.01, 0.2)]
    np.testing.assert_array_equal(regret(LEARNER, nsb.grid(rotating(), **axes)), each)
    assert not np.array_equal(*each)


def test_settings_that_move_together():
    learner = nsb.grid(LEARNER, {"epoch": [5, 40], "reg": [0.1, 2.0]}, radius_scale=[0.2, 0.5, 1])
    env = nsb.grid(rotating(), {"path.speed": [0.0, 0.1], "noise_std": [1.0, 0.1]})
    swept = regret(learner, env)
    assert swept.shape == (2, 3, 2, 3, 2)
    single = dataclasses.replace(LEARNER, epoch=40, reg=2.0, radius_scale=0.5)
    np.testing.assert_array_equal(swept[1, 1, 0], regret(single, rotating(0.0, 1.0)))


def test_a_setting_that_a_wrapper_has_too():
    wrapper = nsb.RestartOnChange.tuned(rotating(), LEARNER)
    swept = regret(nsb.grid(wrapper, learner={"noise_std": [0.3, 3.0]}), rotating())
    wider = dataclasses.replace(wrapper, learner=dataclasses.replace(LEARNER, noise_std=3.0))
    np.testing.assert_array_equal(swept[1], regret(wider, rotating()))


@pytest.mark.parametrize(
    ("make", "field", "message"),
    [
        (lambda: nsb.grid(rotating(), path={"sped": [1]}), "sped", "did you mean 'speed'"),
        (lambda: nsb.grid(rotating(), path={"dim": [2, 3]}), "dim", "dim"),
        (lambda: nsb.grid(LEARNER, {"epoch": [1, 2], "reg": [1]}), "epoch", "as many values"),
        (lambda: nsb.grid(LEARNER, reg=[1, -1]), "reg", "reg must be"),
        (lambda: nsb.RestartUCB(epoch=0, noise_std=1), "epoch", "epoch must be"),
        (lambda: nsb.RestartUCB(epoc=5, noise_std=1), "epoc", "did you mean 'epoch'"),
        (lambda: nsb.WeightUCB(0.9, noise_sd=1), "noise_sd", "did you mean 'noise_std'"),
        (lambda: nsb.RestartUCB.tuned(rotating(), rul="x"), "rul", "did you mean 'rule'"),
        (lambda: nsb.Master.tuned(rotating(), regg=2), "regg", "did you mean 'reg'"),
        (lambda: LinearBandit(9, Rotation(1), 0.1, arm=3), "arm", "did you mean 'arms'"),
        (lambda: nsb.scenarios.abrupt(horizn=9), "horizn", "did you mean 'horizon'"),
        (lambda: nsb.simulate(LEARNER, rotating(), seed=9), "seed", "did you mean 'seeds'"),
        (lambda: nsb.environments.random_walk(9, 1.0, dims=2), "dims", "did you mean 'dim'"),
    ],
)
def test_a_bad_setting_is_one_error_that_carries_its_field(make, field, message):
    with pytest.raises(nsb.SettingError, match=message) as caught:
        make()
    assert isinstance(caught.value, ValueError)
    assert caught.value.field.rpartition(".")[2] == field
