"""A short simulation, on both engines."""

from typing import Any

import equinox as eqx
import jax
import jax.numpy as jnp
import numpy as np

from nsbjax.compiler import CannotFuseError
from nsbjax.core.actions import Arms
from nsbjax.core.draws import key_apart, uniform
from nsbjax.core.environment import Environment
from nsbjax.core.learner import Learner
from nsbjax.core.precision import in_working_precision
from nsbjax.core.tracing import ImpureError
from nsbjax.interop.testing.inspection import CheckError
from nsbjax.simulation.episode import Episode
from nsbjax.simulation.faults import SimulationError
from nsbjax.simulation.keys import KeyStream, round_key
from nsbjax.simulation.launch import Launch
from nsbjax.simulation.problem import matched
from nsbjax.simulation.seeds import seed_numbers

SEEDS = 64


class Trial(Episode):
    """The first rounds. If `masked`, each withholds about half of its finite arms."""

    masked: bool = eqx.field(static=True, default=False)

    @classmethod
    def of(cls, rounds: int, masked: bool = False) -> "Trial":
        return cls(rounds, np.array([rounds], "i4"), rounds, masked=masked)

    def _offer(self, env: Environment, seed: Any, t: jax.Array, world: Any) -> tuple[Any, Any]:
        world, actions = super()._offer(env, seed, t, world)
        return world, self.some(actions, seed, t)

    def some(self, actions: Any, seed: Any, t: Any) -> Any:
        if not self.masked or not isinstance(actions, Arms):
            return actions
        key = key_apart(round_key(seed, t, KeyStream.DRIFT))
        draws = actions.on_offer(uniform(key, (actions.count,)), jnp.inf)
        return actions._with(mask=draws <= jnp.maximum(draws.min(), 0.5))

    def regrets(self, learner: Learner, env: Environment, engine: str) -> np.ndarray:
        """Each seed's, at the end."""
        learner, env = in_working_precision((matched(learner, env), env))
        launch = Launch(learner, env, self, SEEDS, engine)
        return np.asarray(launch.run(seed_numbers(SEEDS)).regret[:, -1], np.float64)

    def on_scan(self, learner: Learner, env: Environment, advice: str) -> np.ndarray:
        """This is the test of `jit` and `vmap` too, which the scan engine is made of."""
        try:
            return self.regrets(learner, env, "scan")
        except SimulationError as error:
            raise CheckError(f"{error} {advice}") from None
        except ImpureError as error:
            raise CheckError(str(error)) from None

    def fastest_engine(self, learner: Any, env: Any, reference: np.ndarray, required: bool) -> str:
        """The engine that "auto" would choose, once it is seen to agree with the scan engine."""
        try:
            fused = self.regrets(learner, env, "fused")
        except CannotFuseError as refusal:
            if required:
                raise CheckError(str(refusal)) from None
            return "scan"
        except SimulationError as error:
            raise CheckError(f'On the fused engine only: {error} Use engine="scan".') from None
        # Rounding can tip a near-tie, after which a seed's two runs differ by chance.
        differences = fused - reference
        allowed = 5 * differences.std(ddof=1) / SEEDS**0.5 + 1e-3 * abs(reference).mean() + 1e-6
        if abs(differences.mean()) > allowed:
            raise CheckError(
                f"The engines disagree: after {self.length} rounds, mean regret is "
                f"{reference.mean():.6g} on scan and {fused.mean():.6g} on fused. Look for a "
                "choice that rests on rounding, such as jnp.argmax among equal scores (Arms.argmax "
                "breaks ties at random). If there is none, report it, and use scan."
            )
        return "fused"
