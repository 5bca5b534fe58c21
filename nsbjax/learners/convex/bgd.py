"""Bandit gradient descent, without and with restarts."""

import functools
import math
from typing import Any, ClassVar

import jax
import jax.numpy as jnp

from nsbjax.core.declared import Declared
from nsbjax.core.domains import ConvexSet
from nsbjax.core.draws import unit_vectors
from nsbjax.core.ranges import COUNT, POSITIVE, whole_numbers
from nsbjax.core.settings import Scalar, setting
from nsbjax.learners.convex.one_point import OnePointLearner, OnePointState
from nsbjax.learners.convex.tuning import (
    INTERVAL_HINTS,
    Knowledge,
    difference_bound,
    feedback_bound,
)
from nsbjax.learners.published import Formulas


def _step(problem: Declared, told: Knowledge, chosen: Any, rounds: int, path: float = 0) -> float:
    diameter, dim, h = float(problem.domain.diameter), problem.domain.dim, chosen["perturbation"]
    if chosen.get("queries", 1) == 1:
        return diameter / (dim * feedback_bound(problem) / h * math.sqrt(rounds))
    outer, bound = diameter / 2, dim * difference_bound(problem, told.slope(problem), h) / h
    return math.sqrt((7 * outer**2 + outer * path) / (2 * bound**2 * rounds))


class BGD(OnePointLearner):
    """Bandit gradient descent (Flaxman, Kalai and McMahan, 2005).

    It starts from the centre, and in each round:

        play x + hζ, with ζ uniform on the sphere, and see the loss y;
        g = (d/h)·y·ζ,   x ← Π(x − s·g),

    where Π projects onto the points at least h from the boundary.

    It is made for losses that do not drift, so with one query `tuned` ignores what is known of the
    drift. It sets h = min(√d·T^(−1/4), r/2) and s = Dh/(dM√T), which have the paper's orders in T;
    the constants are those of `TewaSE`, so that the two compare fairly. Here r is the domain's
    inradius, D is its diameter, and M bounds the size of a noisy loss.

    With two queries, `tuned` follows Zhao, Wang, Zhang and Zhou (2021). For L-Lipschitz losses,
    R = D/2 and the path length P, it sets h = dR/((3 + R/r)·√T) and s = √((7R² + RP)/(2d²L²T)).
    Under noise it widens h, and adds σ/(√2·h) to L.

    Attributes:
        step: s, the step size. `OnePointLearner` lists the other settings.

    >>> import nsbjax as nsb
    >>> nsb.BGD.tuned(nsb.scenarios.switching_quadratic(10_000)).perturbation
    0.1
    """

    name: ClassVar[str] = "BGD"
    step: Scalar = setting(POSITIVE)
    queries: int = setting(whole_numbers(1, 2), static=True, default=1, kw_only=True)

    _ignored: ClassVar[tuple[str, ...]] = INTERVAL_HINTS
    _for_two_queries: ClassVar[tuple[str, ...]] = ("lipschitz", "path_length")

    @classmethod
    def _formulas(cls, problem: Declared, told: Knowledge, chosen: Any) -> Formulas:
        def step() -> float:
            path = told.path_length
            if path is None and chosen.get("queries") == 2:
                path = problem.get("path_length")
            return _step(problem, told, chosen, problem.horizon, path or 0)

        return {
            "perturbation": lambda: told.radius(problem, chosen, problem.horizon),
            "step": step,
        }

    def init(self, actions: ConvexSet) -> OnePointState:
        return OnePointState.first(actions, jnp.asarray(actions.centre, float))

    def act(self, key: jax.Array, state: OnePointState, actions: Any) -> tuple[jax.Array, Any]:
        point, direction = state.inner, unit_vectors(key, (actions.dim,))
        return self._around(point, direction), state._replace(point=point, direction=direction)

    def update(self, state: OnePointState, actions: Any, x: jax.Array, reward: jax.Array) -> Any:
        loss, level = self._observed(state, x, reward)
        gradient = self.gradient(state, loss)
        return state.following(level, self.project(actions, state.inner - self.step * gradient))


class RestartBGD(BGD):
    """`BGD`, sent back to the centre every `epoch` rounds (Besbes, Gur and Zeevi, 2015).

    It starts each epoch from the centre, and in each round:

        play x + hζ, with ζ uniform on the sphere, and see the loss y;
        g = (d/h)·y·ζ,   x ← Π(x − s·g),

    where Π projects onto the points at least h from the boundary.

    `tuned` takes the interval length B for the epoch, and sets h = min(√d·B^(−1/4), r/2) and
    s = Dh/(dM√B). Here r is the domain's inradius, D is its diameter, and M bounds the size of a
    noisy loss. With two queries, h and s are those of `BGD` for B rounds without drift.

    On equal segments that epoch restarts exactly at the switches, as only an oracle could: compare
    learners on irregular segments, or give another epoch.

    Attributes:
        epoch: the number of rounds between restarts.

    >>> import nsbjax as nsb
    >>> nsb.RestartBGD.tuned(nsb.scenarios.switching_quadratic(10_000), segments=8).epoch
    1250
    """

    name: ClassVar[str] = "RestartBGD"
    epoch: Scalar = setting(COUNT)

    _ignored: ClassVar[tuple[str, ...]] = ()
    _for_two_queries: ClassVar[tuple[str, ...]] = ("lipschitz",)

    @classmethod
    def _formulas(cls, problem: Declared, told: Knowledge, chosen: Any) -> Formulas:
        interval = functools.partial(told.interval_length, problem)
        return {
            "epoch": interval,
            "perturbation": lambda: told.radius(problem, chosen, interval()),
            "step": lambda: _step(problem, told, chosen, chosen["epoch"]),
        }

    def update(self, state: OnePointState, actions: Any, x: jax.Array, reward: jax.Array) -> Any:
        after, restarts = super().update(state, actions, x, reward), state.t % self.epoch == 0
        return after._replace(inner=jnp.where(restarts, actions.centre, after.inner))
