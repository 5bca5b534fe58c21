"""Bandits-over-Bandits: EXP3 chooses a learner's settings, a block of rounds at a time."""

import math
from collections.abc import Collection
from typing import Any, ClassVar, NamedTuple, Self

import jax
import jax.numpy as jnp
import numpy as np

from nsbjax.core.declared import Declared
from nsbjax.core.draws import categorical
from nsbjax.core.environment import Environment
from nsbjax.core.errors import SettingError, must
from nsbjax.core.learner import Learner, restarted, started
from nsbjax.core.ranges import COUNT, FRACTION, POSITIVE, as_numbers_or_traced
from nsbjax.core.settings import Scalar, run_own_checks, setting
from nsbjax.core.sweeps import greatest
from nsbjax.core.varying import with_alternatives
from nsbjax.learners.linear import RestartUCB
from nsbjax.learners.linear.tuning import block_length, block_reward_scale
from nsbjax.learners.meta.wrapper import Wrapper
from nsbjax.learners.published import Formulas
from nsbjax.numerics.compensated import Kahan
from nsbjax.numerics.trees import change_if


class OverBanditState(NamedTuple):
    inner: Any
    log_weights: jax.Array  # ℓ, [candidates]
    choice: jax.Array  # j
    settings: dict[str, jax.Array]  # Candidate j's.
    earned: Kahan  # The block's total reward so far.
    rounds: jax.Array  # Played in this block.


class BanditOverBandit(Wrapper):
    """Bandits-over-Bandits (Cheung, Simchi-Levi and Zhu 2019), around any learner.

    It is the parameter-free method known as BOB. With N candidates, each block of rounds goes:

        draw j ~ p = (1 − g)·softmax(ℓ) + g/N, and restart the learner with candidate j's settings;
        play the block;
        ℓ_j ← ℓ_j + g/(N·p_j)·(1/2 + (the block's total reward)/Q).

    It has few blocks to learn from, so at practical horizons it is far behind a tuned learner.

    `tuned` reads no budget. Its default learner is `RestartUCB` with δ = 1/T, `RestartGLB` under
    another link, or `TewaSE` on a convex problem. The learner's `pool` gives the candidates, the
    block and Q; if it has none, pass `candidates`. With E blocks, g = min(1, √(N ln N/((e − 1)E))).

    Attributes:
        learner: it supplies the settings that the candidates share.
        candidates: a list of N values for each setting that differs. Candidate j takes the j-th
            of every list. A window's capacity is raised to fit.
        block: the number of rounds in a block.
        reward_scale: Q, twice a bound on the size of a block's total reward.
        exploration: g, the share of the probability that is spread evenly over the candidates.

    >>> import nsbjax as nsb
    >>> learner = nsb.BanditOverBandit.tuned(nsb.scenarios.abrupt())
    >>> learner.block, learner.candidates["epoch"].tolist()
    (447, [1, 2, 5, 13, 32, 78, 186, 447])
    """

    candidates: dict[str, Any]
    block: Scalar = setting(COUNT)
    reward_scale: Scalar = setting(POSITIVE)
    exploration: Scalar = setting(FRACTION)

    _default_linear: ClassVar[type[Learner]] = RestartUCB

    def __post_init__(self) -> None:
        self.check()
        self.learner, self.candidates = with_alternatives(self.learner, self.candidates)
        for j in range(_count(self.candidates)):
            run_own_checks(self._candidate(j))

    def check(self) -> None:
        super().check()
        _count(self.candidates)
        with_alternatives(self.learner, self.candidates)

    @classmethod
    def _tuned(cls, env: Environment, keywords: dict[str, Any]) -> Self:
        learner = super()._tuned(env, keywords)
        learner._refuse_chosen(keywords)
        return learner

    @classmethod
    def _inner_defaults(cls, env: Environment, keywords: dict[str, Any]) -> dict[str, Any]:
        return {"delta": 1 / max(env.horizon, 2)}

    @classmethod
    def _formulas(cls, problem: Declared, told: Any, chosen: Any) -> Formulas:
        pool = chosen["learner"].pool(problem.env, chosen.get("block"))
        if "candidates" not in chosen:
            if pool is None:
                raise ValueError(
                    f"BanditOverBandit.tuned: {chosen['learner'].label} does not say which of its "
                    "settings to choose among; pass candidates={name: [values]}"
                )
            chosen["learner"] = pool.learner

        def exploration() -> float:
            count = _count(chosen["candidates"])
            blocks = math.ceil(problem.horizon / chosen["block"])
            return min(1.0, math.sqrt(count * math.log(max(count, 2)) / ((math.e - 1) * blocks)))

        return {
            "candidates": lambda: pool.candidates,
            "block": lambda: pool.block if pool else block_length(problem),
            "reward_scale": lambda: (
                pool.reward_scale if pool else block_reward_scale(problem, chosen["block"])
            ),
            "exploration": exploration,
        }

    def _overridden(self) -> Collection[str]:
        names = [name.rpartition(".")[2] for name in self.candidates]
        return [*names, *["discount"] * ("forgetting" in names)]

    def _field_for(self, name: str, values: Any) -> tuple[str, Any]:
        if name not in self._field_names():
            self._refuse_chosen([name.rpartition(".")[2]])
        return super()._field_for(name, values)

    def _refuse_chosen(self, names: Collection[str]) -> None:
        for name in sorted(set(names) & set(self._overridden())):
            raise SettingError(
                f"BanditOverBandit chooses {name} itself, in each block; to say among which "
                "values, pass candidates={name: [values]}",
                name,
            )

    def check_problem(self, actions: Any, horizon: int) -> None:
        horizon = int(np.fmin(horizon, greatest(self.block)))
        if horizon > (longest := getattr(self.learner, "horizon", horizon)):
            demand = f"be at most the horizon of its {self.learner.label}, {longest}"
            advice = "For a grid, tune it with the longest block"
            raise self._must("block", demand, f"{horizon}. {advice}")
        for j in range(_count(self.candidates)):
            self._candidate(j).check_problem(actions, horizon)

    def pool(self, env: Environment, block: int | None = None) -> None:
        """It has made that choice its own."""

    def probabilities(self, state: OverBanditState) -> jax.Array:
        """p, the chance of each candidate in the block under way."""
        floor = self.exploration / len(state.log_weights)
        return (1 - self.exploration) * jax.nn.softmax(state.log_weights) + floor

    def diagnostics(self, state: OverBanditState) -> dict[str, jax.Array]:
        own = {"choice": state.choice, "probabilities": self.probabilities(state)}
        return super().diagnostics(state) | own

    def memo_mask(self, state: OverBanditState, actions: Any) -> OverBanditState:
        mask = super().memo_mask(state, actions)
        # A draw makes sense only with the settings under which it was made.
        drawn = any(jax.tree.leaves(mask))
        return mask._replace(settings=dict.fromkeys(state.settings, drawn))

    def init(self, actions: Any, key: jax.Array | None = None) -> OverBanditState:
        return self._first(started(self.learner, actions, key))

    def reset(self, state: OverBanditState, actions: Any) -> OverBanditState:
        return self._first(state.inner)  # The first block's start resets the learner.

    def act(
        self, key: jax.Array, state: OverBanditState, actions: Any
    ) -> tuple[jax.Array, OverBanditState]:
        def start_block(state: OverBanditState) -> OverBanditState:
            choice = categorical(self._own_key(key), self.probabilities(state))
            state = state._replace(choice=choice, settings=self._settings_of(choice))
            inner = restarted(self._playing(state), state.inner, actions, self._restart_key(key))
            return state._replace(inner=inner)

        state = change_if(state.rounds == 0, start_block, state)
        x, inner = self._playing(state).act(key, state.inner, actions)
        return x, state._replace(inner=inner)

    def update(
        self, state: OverBanditState, actions: Any, x: jax.Array, reward: jax.Array
    ) -> OverBanditState:
        def end_block(state: OverBanditState) -> OverBanditState:
            count = len(state.log_weights)
            gain = self.exploration / count * (0.5 + state.earned.total / self.reward_scale)
            chosen = jnp.arange(count) == state.choice
            log_weights = state.log_weights + jnp.where(chosen, gain / self.probabilities(state), 0)
            return state._replace(
                log_weights=log_weights - log_weights.max(),
                earned=Kahan.of(jnp.zeros(())),
                rounds=jnp.int32(0),
            )

        state = state._replace(
            inner=self._playing(state).update(state.inner, actions, x, reward),
            earned=state.earned.add(jnp.mean(reward)),
            rounds=state.rounds + 1,
        )
        return change_if(state.rounds >= self.block, end_block, state)

    def _first(self, inner: Any) -> OverBanditState:
        zero, log_weights = jnp.int32(0), jnp.zeros(_count(self.candidates))
        nothing = Kahan.of(jnp.zeros(()))
        return OverBanditState(inner, log_weights, zero, self._settings_of(zero), nothing, zero)

    def _settings_of(self, choice: jax.Array) -> dict[str, jax.Array]:
        return {name: jnp.asarray(values)[choice] for name, values in self.candidates.items()}

    def _candidate(self, j: int) -> Learner:
        return self.learner._with(**{name: values[j] for name, values in self.candidates.items()})

    def _playing(self, state: OverBanditState) -> Learner:
        return self.learner._with(**state.settings)


def _count(candidates: Any) -> int:
    """N, once `candidates` is known to be well formed."""
    lists = list(candidates.values()) if isinstance(candidates, dict) else []
    arrays = map(as_numbers_or_traced, lists)
    counts = {0 if array is None or not array.ndim else len(array) for array in arrays}
    if len(counts) != 1 or 0 in counts:
        demand = "map settings to lists of numbers of one length, such as {'epoch': [10, 100]}"
        raise must("candidates", demand, repr(candidates), owner="BanditOverBandit")
    return counts.pop()
