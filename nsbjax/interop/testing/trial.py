"""A short simulation, on both engines."""

from typing import Any

import equinox as eqx
import jax
import jax.numpy as jnp
import numpy as np

from nsbjax.compiler import CannotFuseError
from nsbjax.core.actions import ActionSet, Arms
from nsbjax.core.environment import Environment
from nsbjax.core.learner import Learner
from nsbjax.core.tracing import ImpureError
from nsbjax.interop.testing.tracing import CheckError
from nsbjax.numerics.draws import key_apart, uniform
from nsbjax.simulation.faults import SimulationError
from nsbjax.simulation.run import Run
from nsbjax.simulation.simulate import simulate

SEEDS = 64


class Trial(Environment):
    """The first rounds of `env`. If `masked`, each withholds about half of its finite arms."""

    env: Environment
    masked: bool = eqx.field(static=True, default=False)

    def init(self, key: jax.Array) -> Any:
        return self._with_mask(key, self.env.init(key))

    def advance(self, key: jax.Array, world: Any, t: jax.Array) -> Any:
        return self._with_mask(key, self.env.advance(key, world[0], t))

    def actions(self, world: Any) -> ActionSet:
        actions: Any = self.env.actions(world[0])
        return actions if world[1] is None else Arms(actions.features, world[1])

    def mean_reward(self, world: Any, x: jax.Array) -> jax.Array:
        return self.env.mean_reward(world[0], x)

    def reward(self, key: jax.Array, world: Any, x: jax.Array) -> jax.Array:
        return self.env.reward(key, world[0], x)

    def regret(self, world: Any, x: jax.Array) -> jax.Array:
        return self.env.regret(world[0], x)

    def _with_mask(self, key: jax.Array, world: Any) -> tuple[Any, jax.Array | None]:
        actions = self.env.actions(world)
        if not self.masked or not isinstance(actions, Arms):
            return world, None
        draws = actions.on_offer(uniform(key_apart(key), actions.features.shape[:1]), jnp.inf)
        return world, draws <= jnp.maximum(draws.min(), 0.5)


def run_on_scan(learner: Learner, trial: Trial, advice: str, **options: Any) -> Run:
    """This is the test of `jit` and `vmap` too, which the scan engine is made of."""
    try:
        return simulate(learner, trial, seeds=SEEDS, engine="scan", **options)
    except SimulationError as error:
        raise CheckError(f"{error} {advice}") from None
    except ImpureError as error:
        raise CheckError(str(error)) from None


def compare_engines(learner: Learner, trial: Trial, scanned: Run, required: bool) -> str:
    """The engine that "auto" would choose, once it is seen to agree with the scan engine."""
    try:
        fused = simulate(learner, trial, seeds=SEEDS, engine="fused")
    except CannotFuseError as refusal:
        if required:
            raise CheckError(str(refusal)) from None
        return "scan"
    except SimulationError as error:
        raise CheckError(f'On the fused engine only: {error} Use engine="scan".') from None
    # Rounding can tip a near-tie, after which a seed's two runs differ by chance.
    reference = np.asarray(scanned.regret[:, -1], np.float64)
    differences = np.asarray(fused.regret[:, -1]) - reference
    allowed = 5 * differences.std(ddof=1) / SEEDS**0.5 + 1e-3 * abs(reference).mean() + 1e-6
    if abs(differences.mean()) > allowed:
        raise CheckError(
            f"The engines disagree: after {trial.horizon} rounds, mean regret is "
            f"{reference.mean():.6g} on scan and {fused.regret[:, -1].mean():.6g} on fused. Look "
            "for a choice that rests on rounding, such as jnp.argmax among equal scores "
            "(Arms.argmax breaks ties at random). If there is none, report it, and use scan."
        )
    return "fused"
