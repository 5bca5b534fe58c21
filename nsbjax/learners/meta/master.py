"""MASTER: copies of a learner on random intervals of every scale."""

import math
from typing import Any, ClassVar, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np

from nsbjax.core.declared import Declared
from nsbjax.core.draws import uniform
from nsbjax.core.learner import first_state, restarted
from nsbjax.core.ranges import HORIZON, POSITIVE, PROBABILITY, require
from nsbjax.core.settings import Scalar, modules_in, setting
from nsbjax.learners.meta.wrapper import Wrapper
from nsbjax.learners.published import Formulas
from nsbjax.numerics.compensated import Kahan
from nsbjax.numerics.trees import change_if, select


class MasterBlock(NamedTuple):
    """Bit m of `live` says that a copy covers the current interval of 2^m rounds."""

    order: jax.Array  # n: the block has 2ⁿ rounds.
    rounds: jax.Array  # Played in it so far.
    live: jax.Array
    fresh: jax.Array  # Of the live copies, those that have not yet played.
    least_optimism: jax.Array  # U
    excess: Kahan  # Σ (g − r)

    @classmethod
    def of(cls, order: jax.Array) -> "MasterBlock":
        zero = jnp.int32(0)
        return cls(order, zero, zero, zero, jnp.full((), jnp.inf, float), Kahan.of(jnp.zeros(())))


class MasterState(NamedTuple):
    copies: Any  # The learner's state, with an axis of levels in front.
    acting: Any  # The state of the copy at `level`.
    level: jax.Array
    block: MasterBlock
    earned: Kahan  # [levels]: the total reward in each level's current interval.
    alarms: jax.Array


class Master(Wrapper):
    """MASTER (Wei and Luo 2021), around any learner. It needs no budget.

    It is a parameter-free, black-box reduction.

    Blocks have 1, 2, 4, … rounds. In one of 2ⁿ, each aligned interval of 2^m rounds gets a fresh
    copy of the learner with probability 2^((m − n)/2), and only the shortest live copy plays and
    learns. With g its upper confidence bound on its action and U the block's least g, it returns
    to n = 0 when

        a copy's interval ends with a mean reward of at least U + 9ρ̂(2^m), or
        the block's mean of g − r over its t rounds reaches 3ρ̂(t),   where ρ̂(t) = threshold/√t.

    With the paper's constants neither test can fire at a practical horizon, so it is then only a
    random schedule of restarts, and weak. A learner without a method `optimism` has no g: the
    tests are then off, and the label says so.

    `tuned` sets ρ̂(t) = 6(log₂T + 1)·ln(T/δ)·ρ(t), with ρ(t) = 4d·ln(T/δ)/√t in units of the reward.
    That ρ is the Linear-Bandits-Lab code's, and δ is the learner's.

    Attributes:
        horizon: the most rounds that it will play. It sets the number of levels.
        threshold: ρ̂(1), which sets how large a gap the two tests allow.

    >>> import nsbjax as nsb
    >>> nsb.Master.tuned(nsb.scenarios.abrupt()).label
    'Master(StaticUCB)'
    """

    horizon: int = setting(HORIZON, static=True)
    threshold: Scalar = setting(POSITIVE)

    _inner: ClassVar[str] = "acting"

    @classmethod
    def _formulas(cls, problem: Declared, told: Any, chosen: Any) -> Formulas:
        def threshold() -> float:
            own = (getattr(part, "delta", None) for part in modules_in(chosen["learner"]))
            delta: Any = next((delta for delta in own if delta is not None), 0.01)
            require("delta", delta, PROBABILITY, owner="The learner inside Master")
            logarithm = math.log(problem.horizon / delta)
            rho = 4 * problem.dim * logarithm * (problem.reward_bound or 1.0)
            return 6 * (math.log2(problem.horizon) + 1) * logarithm * rho

        return {"horizon": lambda: problem.horizon, "threshold": threshold}

    def _departures(self) -> dict[str, Any]:
        return super()._departures() if self.has_optimism else {"no tests": True}

    def check_problem(self, actions: Any, horizon: int) -> None:
        super().check_problem(actions, horizon)
        self._require_horizon(self.horizon, horizon)

    def diagnostics(self, state: MasterState) -> dict[str, jax.Array]:
        own = {"level": state.level, "alarms": state.alarms}
        return super().diagnostics(state) | own

    def init(self, actions: Any, key: jax.Array | None = None) -> MasterState:
        levels, zero = len(self._lengths), jnp.int32(0)
        one = first_state(self.learner, actions, key=key)
        copies = jax.tree.map(lambda leaf: jnp.broadcast_to(leaf, (levels, *leaf.shape)), one)
        return MasterState(
            copies, one, zero, MasterBlock.of(zero), Kahan.of(jnp.zeros(levels)), zero
        )

    def reset(self, state: MasterState, actions: Any) -> MasterState:
        return state._replace(block=MasterBlock.of(jnp.int32(0)), alarms=jnp.int32(0))

    def act(
        self, key: jax.Array, state: MasterState, actions: Any
    ) -> tuple[jax.Array, MasterState]:
        block = self._scheduled(self._own_key(key), state.block)
        shortest = block.live & -block.live
        level = jnp.sum(shortest > self._lengths, dtype=jnp.int32)

        def hand_over(state: MasterState) -> MasterState:
            copies = jax.tree.map(
                lambda every, one: every.at[state.level].set(one), state.copies, state.acting
            )
            acting = jax.tree.map(lambda every: every[level], copies)
            return state._replace(copies=copies, acting=acting, level=level)

        state = change_if(level != state.level, hand_over, state)
        acting = change_if(
            block.fresh & shortest != 0,
            lambda old: restarted(self.learner, old, actions, self._restart_key(key)),
            state.acting,
        )
        x, acting = self.learner.act(key, acting, actions)
        return x, state._replace(acting=acting, block=block._replace(fresh=block.fresh & ~shortest))

    def update(
        self, state: MasterState, actions: Any, x: jax.Array, reward: jax.Array
    ) -> MasterState:
        state, alarm = self._tested(state, actions, x, jnp.mean(reward))
        block = state.block._replace(rounds=state.block.rounds + 1)
        following = MasterBlock.of(jnp.where(alarm, 0, block.order + 1))
        return state._replace(
            acting=self.learner.update(state.acting, actions, x, reward),
            block=select(alarm | (block.rounds == 1 << block.order), following, block),
            alarms=state.alarms + alarm,
        )

    @property
    def _lengths(self) -> np.ndarray:
        return 2 ** np.arange(self.horizon.bit_length(), dtype=np.int32)

    def _scheduled(self, key: jax.Array, block: MasterBlock) -> MasterBlock:
        """With a draw for each interval that starts in this round: two on average."""

        def starts(carry: Any) -> jax.Array:
            level = carry[0]
            return (level <= block.order) & (block.rounds & ((1 << level) - 1) == 0)

        def draw(carry: Any) -> Any:
            level, drawn = carry
            # u < 2^((m − n)/2), without a power.
            chosen = uniform(jax.random.fold_in(key, level)) ** 2 * (1 << block.order - level) < 1
            return level + 1, drawn | (chosen.astype(jnp.int32) << level)

        levels, drawn = jax.lax.while_loop(starts, draw, (jnp.int32(0), jnp.int32(0)))
        running = -1 << levels
        return block._replace(
            live=block.live & running | drawn, fresh=block.fresh & running | drawn
        )

    def _tested(
        self, state: MasterState, actions: Any, x: jax.Array, reward: jax.Array
    ) -> tuple[MasterState, jax.Array]:
        """The tests' sums after this round, and whether either test fires."""
        if not self.has_optimism:
            return state, jnp.bool(False)
        block, optimism = state.block, self.optimism(state, actions, x)
        least = jnp.minimum(block.least_optimism, optimism)
        excess, rounds = block.excess.add(optimism - reward), block.rounds + 1

        lengths = self._lengths
        starting = block.rounds & (lengths - 1) == 0
        earned = Kahan(*(jnp.where(starting, 0, part) for part in state.earned)).add(reward)
        ending = (rounds & (lengths - 1) == 0) & (block.live & lengths != 0)
        too_good = earned.total * (1 / lengths) >= least + self.threshold * (9 / np.sqrt(lengths))
        too_bad = excess.total >= 3 * self.threshold * jnp.sqrt(rounds.astype(float))
        block = block._replace(least_optimism=least, excess=excess)
        return state._replace(block=block, earned=earned), jnp.any(ending & too_good) | too_bad
