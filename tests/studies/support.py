"""A learner and an environment that compile quickly, and helpers for studies of them."""

import os
import subprocess
import sys
from pathlib import Path

import pytest

import nsbjax as nsb

TOYS = '''
import equinox as eqx
import jax
import jax.numpy as jnp

import nsbjax as nsb
from helper import wobble


class Target(nsb.Environment):
    """The regret of x is (x − centre)², times a weight that the seed draws."""

    centre: float = 0.5

    def init(self, key):
        return 1 + jax.random.uniform(key, (), jnp.float32)

    def advance(self, key, world, t):
        return world

    def actions(self, world):
        return nsb.Box(-10, 10)

    def mean_reward(self, world, x):
        return -world * (x[0] - self.centre) ** 2

    def reward(self, key, world, x):
        return self.mean_reward(world, x)

    def regret(self, world, x):
        return -self.mean_reward(world, x)


class Fixed(nsb.Learner):
    at: float = 0.0
    shift: float = 0.0
    doubled: bool = eqx.field(default=False, static=True)

    def init(self, actions):
        return jnp.zeros(())

    def act(self, key, state, actions):
        return jnp.full(1, wobble(self.at * (1 + self.doubled) + self.shift)), state

    def update(self, state, actions, x, reward):
        return state + reward


class Risky(Fixed):
    """Plays `risk`. From 0.5 on, it leaves the box after a loss of over `limit`/4 at 0."""

    risk: float = 0.0
    limit: float = 1.8
    failure_hint = "Aim low."

    def act(self, key, state, actions):
        wild = (self.risk >= 0.5) & (-4 * state > self.limit)
        return jnp.full(1, jnp.where(wild, 99, jnp.where(state < 0, self.risk, 0))), state

    def update(self, state, actions, x, reward):
        return jnp.where(state < 0, state, reward)
'''
HELPER = "def wobble(x):\n    return x\n"
CALLBACK = """
import jax
wobble = lambda x: jax.pure_callback(lambda v: v + 0.00, x, x, vmap_method="expand_dims")
"""

# So small a budget cuts even these studies into chunks of a few seeds.
STUDY = """
seeds = 40
tuning_seeds = 12
horizon = 30
checkpoints = 5
memory_gb = 3e-6

[[scenarios]]
use = "toys.py:Target"

[[learners]]
use = "toys.py:Fixed"
at = 0.25
"""
TUNED = """
[[learners]]
use = "toys.py:Fixed"
name = "tuned"
grid.at = [0.0, 0.2, 0.4, 0.6, 0.9]
"""
# A risk of 0.5 is the best there is, but fails on the seeds whose weight is above 1.8.
FAILING = f"""{STUDY}name = "safe"
[[learners]]
use = "toys.py:Risky"
name = "reckless"
risk = 0.5
[[learners]]
use = "toys.py:Risky"
name = "tuned"
grid.risk = [0.0, 0.1, 0.5]
[[learners]]
use = "toys.py:Risky"
name = "hopeless"
grid.risk = [0.5, 0.6]
"""


def write_study(folder, text=STUDY, name="study.toml"):
    folder.mkdir(exist_ok=True)
    for file, content in (("toys.py", TOYS), ("helper.py", HELPER)):
        if not (folder / file).exists():
            (folder / file).write_text(content, encoding="utf-8")
    (folder / name).write_text(text, encoding="utf-8")
    return folder / name


def run(file, out="out", seeds=None, horizon=None, **options):
    study = nsb.Study.read(file).resized(seeds=seeds, horizon=horizon)
    return study.run(file.parent / out, quiet=True, **options)


def run_failing(file, **options):
    """The output folder, and the error's message."""
    with pytest.raises(nsb.SimulationError) as caught:
        run(file, **options)
    return file.parent / "out", str(caught.value)


def edit(file, old, new):
    text = file.read_text(encoding="utf-8")
    assert old in text
    file.write_text(text.replace(old, new), encoding="utf-8")


def assert_same_numbers(a, b):
    of_grids = [name for name in a.data_vars if name.startswith(("sweep_", "failures_"))]
    for name in ("regret", "final_regret", "chosen", "failure", *of_grids):
        assert a[name].equals(b[name]), name


def python(*arguments, cwd, **variables):
    """Another process, which finds this copy of nsbjax."""
    variables["PYTHONPATH"] = str(Path(nsb.__file__).parents[1])
    return subprocess.Popen(
        [sys.executable, *map(str, arguments)],
        cwd=cwd,
        env=os.environ | variables,
        stdout=subprocess.PIPE,
        stderr=subprocess.STDOUT,
        text=True,
    )
