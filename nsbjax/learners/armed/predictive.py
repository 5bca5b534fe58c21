"""Predictive sampling: explore only as far as what is learnt will last."""

from typing import Any, NamedTuple

import equinox as eqx
import jax
import jax.numpy as jnp
import numpy as np

from nsbjax.core.actions import Arms
from nsbjax.core.block_arms import is_one_hot
from nsbjax.core.declared import Declared
from nsbjax.core.draws import key_apart, normal
from nsbjax.core.errors import must
from nsbjax.core.ranges import FINITE, NON_NEGATIVE, SHARE, as_array, as_numbers, is_traced, require
from nsbjax.core.settings import flag
from nsbjax.core.sweeps import is_sweep, values_of
from nsbjax.learners.armed.offered import first_actions
from nsbjax.learners.armed.roster import Roster, number_of
from nsbjax.learners.published import Formulas, Published
from nsbjax.numerics.compensated import Kahan

_RANGES = {
    "persistence": SHARE,
    "std": NON_NEGATIVE,
    "noise_std": NON_NEGATIVE,
    "centre": FINITE,
}


def _for_each_arm(value: Any) -> Any:
    if is_traced(value) or (numbers := as_numbers(value)) is None:
        return as_array(value) if is_traced(value) else value
    return numbers if numbers.ndim else numbers.item()


class Beliefs(NamedTuple):
    roster: Roster
    means: Kahan  # m, [K]
    variances: Kahan  # v, [K]


class PredictiveSampling(Published):
    """Predictive sampling on AR(1) arms: Proposition 3 of Liu, Van Roy and Xu (2023).

    Each arm's mean follows θ ← c + γ(θ − c) + N(0, δ²), and it pays θ + N(0, σ²). From m = c and
    v = s², where δ² = s²(1 − γ²):

        play the arm with the highest draw from N(m, γ²v²/(γ²v + x*)), and see r;
        for that arm:   G = v/(v + σ²),   m ← m + G(r − m),   v ← (1 − G)·v;
        for all arms:   m ← c + γ(m − c),   v ← γ²v + δ².

    Here x* = (A + √(A² + 4γ²δ²σ²))/2, with A = δ² + σ²(1 − γ²). Nothing is tuned: `.tuned` reads
    the constants of an `Autoregressive` path under one-hot arms.

    Attributes:
        persistence, std, noise_std, centre: γ, s, σ and c. Each is a number, or one for each arm.
        thompson: draw from N(m, v), which makes it Thompson sampling on the same filter.

    >>> import nsbjax as nsb
    >>> path = nsb.environments.Autoregressive(dim=3, persistence=0.9, std=1.0)
    >>> env = nsb.environments.LinearBandit(1000, path, noise_std=1.0, arms="one-hot")
    >>> nsb.PredictiveSampling.tuned(env).persistence
    0.9
    """

    persistence: Any = eqx.field(converter=_for_each_arm)
    std: Any = eqx.field(converter=_for_each_arm)
    noise_std: Any = eqx.field(converter=_for_each_arm)
    centre: Any = eqx.field(converter=_for_each_arm, default=0.0)
    thompson: bool = flag(default=False, kw_only=True)

    failure_hint = "PredictiveSampling needs arms that keep their rows."

    def check(self) -> None:
        for name, allowed in _RANGES.items():
            values = values_of(given := getattr(self, name))
            axes = min(np.ndim(values), 1 + is_sweep(given))
            require(name, values, allowed, axes=axes, owner="PredictiveSampling")

    def check_problem(self, actions: Any, horizon: int) -> None:
        self._require_actions(actions, Arms, "finitely many Arms")
        for name in _RANGES:
            shape = np.shape(values_of(given := getattr(self, name)))[is_sweep(given) :]
            if shape not in ((), (actions.count,)):
                demand = f"be a number, or one for each of the {actions.count} arms"
                raise must(name, demand, shape[0], owner=self.label)

    @classmethod
    def _formulas(cls, problem: Declared, told: Any, chosen: Any) -> Formulas:
        def of_path(name: str) -> Any:
            path = getattr(problem.env, "path", None)
            plain = problem.link == "identity" and is_one_hot(first_actions(problem))
            if not (plain and hasattr(path, "persistence")):
                raise ValueError(
                    "PredictiveSampling.tuned needs one-hot arms whose means follow an "
                    "Autoregressive path; on another problem, give persistence and std yourself"
                )
            return getattr(path, name)

        return {
            "persistence": lambda: of_path("persistence"),
            "std": lambda: of_path("std"),
            "noise_std": lambda: problem.noise_std,
        }

    def init(self, actions: Arms) -> Beliefs:
        first = (Kahan.of(jnp.full(actions.count, v, float)) for v in (self.centre, self.std**2))
        return Beliefs(Roster.of(actions), *first)

    def act(self, key: jax.Array, state: Beliefs, actions: Arms) -> tuple[jax.Array, Beliefs]:
        spread = jnp.sqrt(self.sampling_variance(jnp.maximum(state.variances.total, 0)))
        draws = state.means.total + spread * normal(key, (actions.count,))
        return actions.argmax(key_apart(key), state.roster.vouching(actions, draws)), state

    def update(self, state: Beliefs, actions: Any, x: jax.Array, reward: jax.Array) -> Beliefs:
        m, v = state.means.total, jnp.maximum(state.variances.total, 0)
        arm, is_arm = number_of(actions, x, -v)
        gain = jnp.where(jnp.arange(actions.count) == arm, _share(v, self.noise_std**2), 0)
        # As steps to be added, so that they still count when γ is 1 and G is tiny.
        step, fall = gain * (reward - m), gain * v
        return Beliefs(
            state.roster.after(actions, is_arm),
            state.means.add(step + (1 - self.persistence) * (self.centre - m - step)),
            state.variances.add(self._renewal * (self.std**2 - v + fall) - fall),
        )

    def reset(self, state: Beliefs, actions: Arms) -> Beliefs:
        return self.init(actions)._replace(roster=state.roster)

    def sampling_variance(self, variance: jax.Array) -> jax.Array:
        """That of an arm's draw, given v."""
        if self.thompson:
            return variance
        drift, noise, kept = self.std**2 * self._renewal, self.noise_std**2, self.persistence**2
        a = drift + noise * self._renewal
        settled = (a + jnp.sqrt(a**2 + 4 * kept * drift * noise)) / 2  # x*
        return variance * _share(kept * variance, settled)

    def diagnostics(self, state: Beliefs) -> dict[str, jax.Array]:
        return {"estimate": state.means.total, "variances": state.variances.total}

    @property
    def _renewal(self) -> Any:
        """1 − γ²."""
        return (1 - self.persistence) * (1 + self.persistence)


def _share(part: jax.Array, rest: Any) -> jax.Array:
    """part/(part + rest), and 0 if both are."""
    return part / jnp.where(part + rest > 0, part + rest, 1)
