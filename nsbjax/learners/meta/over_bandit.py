"""Bandits-over-Bandits: EXP3 chooses a learner's settings, a block of rounds at a time."""

import math
from collections.abc import Collection
from typing import Any, NamedTuple, Self

import jax
import jax.numpy as jnp
import numpy as np

from nsbjax.core.environment import Environment
from nsbjax.core.learner import Learner
from nsbjax.core.ranges import COUNT, FRACTION, POSITIVE, as_numbers, is_traced, require
from nsbjax.core.settings import (
    Scalar,
    Sweep,
    as_array,
    is_sweep,
    run_own_checks,
    setting,
    validate,
    values_of,
)
from nsbjax.learners.linear import RestartUCB
from nsbjax.learners.linear.tuning import block_length, block_reward_scale
from nsbjax.learners.meta.wrapper import Wrapper, suited_to
from nsbjax.learners.pool import Pool
from nsbjax.numerics.compensated import Kahan
from nsbjax.numerics.draws import categorical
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

    With N candidates, each block of rounds goes:

        draw j ~ p = (1 − g)·softmax(ℓ) + g/N, and restart the learner with candidate j's settings;
        play the block;
        ℓ_j ← ℓ_j + g/(N·p_j)·(1/2 + (the block's total reward)/Q).

    It has few blocks to learn from, so at practical horizons it is far behind a tuned learner.

    Attributes:
        learner: it supplies the settings that the candidates share.
        candidates: a list of N values for each setting that differs. Candidate j takes the j-th
            of every list. A window's capacity is raised to fit.
        block: the number of rounds in a block.
        reward_scale: Q, twice a bound on the size of a block's total reward.
        exploration: g.

    >>> import nsbjax as nsb
    >>> learner = nsb.BanditOverBandit.tuned(nsb.scenarios.abrupt())
    >>> learner.block, learner.candidates["epoch"].tolist()
    (447, [1, 2, 5, 13, 32, 78, 186, 447])
    """

    candidates: dict[str, Any]
    block: Scalar = setting(COUNT)
    reward_scale: Scalar = setting(POSITIVE)
    exploration: Scalar = setting(FRACTION)

    def __post_init__(self) -> None:
        super().check()
        self.learner, self.candidates = _fitted(self.learner, self.candidates)
        for j in range(_count(self.candidates)):
            chosen = {name: values[j] for name, values in self.candidates.items()}
            run_own_checks(self.learner._with(**chosen))

    def check(self) -> None:
        super().check()
        _fitted(self.learner, self.candidates)

    @classmethod
    def tuned(cls, env: Environment, learner: Any = None, **overrides: Any) -> Self:
        """The parameter-free form of `learner`. It reads no budget from `env`.

        `learner` is an instance or a class: by default `RestartUCB` with δ = 1/T, `RestartGLB`
        under another link, or `TewaSE` on a convex problem. Its `pool` method gives the
        candidates, the block and Q; for a learner that has none, pass `candidates`.
        With E blocks, g = min(1, √(N ln N / ((e − 1)·E))).
        Keywords that are not the wrapper's go to the class's `.tuned`.
        """
        if learner is None:
            learner = suited_to(env, RestartUCB)
        learner, own = cls._split(env, learner, overrides, delta=1 / max(env.horizon, 2))
        if "block" in own:
            require("BanditOverBandit: block", own["block"], COUNT)
        if hasattr(learner, "pool") and (pool := learner.pool(env, own.get("block"))):
            settings = pool._asdict() | own
            if "candidates" in own:
                settings["learner"] = learner
        elif "candidates" in own:
            block = own.get("block") or block_length(env)
            scale = own.get("reward_scale") or block_reward_scale(env, block)
            settings = Pool(learner, own["candidates"], block, scale)._asdict() | own
        else:
            raise ValueError(
                f"BanditOverBandit.tuned: {learner.label} does not say which of its settings to "
                "choose among; pass candidates={name: [values]}"
            )
        count, blocks = _count(settings["candidates"]), math.ceil(env.horizon / settings["block"])
        _refuse_chosen(overrides.keys() & settings["candidates"].keys())
        rate = math.sqrt(count * math.log(max(count, 2)) / ((math.e - 1) * blocks))
        return cls(**{"exploration": min(1.0, rate)} | settings)._recorded(overrides)

    def _overridden(self) -> Collection[str]:
        return ["discount" if name == "forgetting" else name for name in self.candidates]

    def swept(self, name: str, sweep: Sweep) -> Self:
        _refuse_chosen({"forgetting" if name == "discount" else name} & self.candidates.keys())
        return super().swept(name, sweep)

    def check_problem(self, actions: Any, horizon: int) -> None:
        if not is_traced(self.block):
            horizon = min(horizon, int(np.max(values_of(self.block))))
        if horizon > (longest := getattr(self.learner, "horizon", horizon)):
            raise ValueError(
                f"BanditOverBandit: block must be at most the horizon of its {self.learner.label}, "
                f"{longest}; got {horizon}. For a grid, tune it with the longest block"
            )
        swept = {name: Sweep(values, 0) for name, values in self.candidates.items()}
        self.learner._with(**swept).check_problem(actions, horizon)

    def probabilities(self, state: OverBanditState) -> jax.Array:
        """p, the chance of each candidate in the block under way."""
        floor = self.exploration / len(state.log_weights)
        return (1 - self.exploration) * jax.nn.softmax(state.log_weights) + floor

    def diagnostics(self, state: OverBanditState) -> dict[str, jax.Array]:
        own = {"choice": state.choice, "probabilities": self.probabilities(state)}
        return self._current(state).diagnostics(state.inner) | own

    def init(self, actions: Any) -> OverBanditState:
        return self._first(self.learner.init(actions))

    def reset(self, state: OverBanditState, actions: Any) -> OverBanditState:
        return self._first(state.inner)  # The first block's start resets the learner.

    def act(
        self, key: jax.Array, state: OverBanditState, actions: Any
    ) -> tuple[jax.Array, OverBanditState]:
        def start_block(state: OverBanditState) -> OverBanditState:
            choice = categorical(self._own_key(key), self.probabilities(state))
            state = state._replace(choice=choice, settings=self._settings_of(choice))
            return state._replace(inner=self._current(state).reset(state.inner, actions))

        state = change_if(state.rounds == 0, start_block, state)
        x, inner = self._current(state).act(key, state.inner, actions)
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
            inner=self._current(state).update(state.inner, actions, x, reward),
            earned=state.earned.add(reward),
            rounds=state.rounds + 1,
        )
        return change_if(state.rounds >= self.block, end_block, state)

    def _first(self, inner: Any) -> OverBanditState:
        zero, log_weights = jnp.int32(0), jnp.zeros(_count(self.candidates))
        nothing = Kahan.of(jnp.zeros(()))
        return OverBanditState(inner, log_weights, zero, self._settings_of(zero), nothing, zero)

    def _settings_of(self, choice: jax.Array) -> dict[str, jax.Array]:
        return {name: jnp.asarray(values)[choice] for name, values in self.candidates.items()}

    def _current(self, state: OverBanditState) -> Learner:
        return self.learner._with(**state.settings)


def _count(candidates: Any) -> int:
    """N, once `candidates` is known to be well formed."""
    lists = list(candidates.values()) if isinstance(candidates, dict) else []
    arrays = [as_array(values) if is_traced(values) else as_numbers(values) for values in lists]
    counts = {0 if array is None or not array.ndim else len(array) for array in arrays}
    if len(counts) != 1 or 0 in counts:
        raise ValueError(
            "BanditOverBandit: candidates must map settings to lists of numbers of one length, "
            f"such as {{'epoch': [10, 100]}}; got {candidates!r}"
        )
    return counts.pop()


def _refuse_chosen(names: set[str]) -> None:
    if names:
        raise ValueError(
            f"BanditOverBandit chooses {', '.join(sorted(names))} itself, in each block; to say "
            "among which values, pass candidates={name: [values]}"
        )


def _fitted(learner: Learner, candidates: Any) -> tuple[Learner, dict[str, Any]]:
    """The learner with room for every candidate, and their values as its fields store them."""
    _count(candidates)
    marker = -1  # Not the axis of any grid that the learner is part of.
    for name, values in candidates.items():
        if isinstance(learner, Wrapper) and name not in learner._field_names():
            raise ValueError(
                f"BanditOverBandit: candidates must be settings of {type(learner).__name__} "
                f"itself, not of the learner inside it; got {name!r}"
            )
        learner = learner.swept(name, Sweep(as_array(values), marker))
    validate(learner)
    stored = {
        name: field.values
        for name, field in vars(learner).items()
        if is_sweep(field) and field.axis == marker
    }
    return learner._with(**{name: values[0] for name, values in stored.items()}), stored
