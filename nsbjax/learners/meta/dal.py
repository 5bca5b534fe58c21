"""DAL: restart any stationary learner when one arm's own rewards have changed."""

import math
from typing import Any, NamedTuple, Self

import jax
import jax.numpy as jnp

from nsbjax.core.actions import Arms
from nsbjax.core.block_arms import BlockArms
from nsbjax.core.declared import Declared
from nsbjax.core.domains import Ball
from nsbjax.core.environment import Environment
from nsbjax.core.learner import restarted, started
from nsbjax.core.ranges import HORIZON, NON_NEGATIVE
from nsbjax.core.settings import Scalar, flag, modules_in, setting
from nsbjax.learners.armed.base import ArmedLearner
from nsbjax.learners.armed.covering import covering_set
from nsbjax.learners.armed.forcing import Cycle
from nsbjax.learners.armed.offered import first_actions, require_lasting_arms
from nsbjax.learners.armed.rewards import declared_range, unit_reward
from nsbjax.learners.armed.roster import Roster, number_of
from nsbjax.learners.armed.splits import BlockSums
from nsbjax.learners.glm import GLMUCB
from nsbjax.learners.meta.wrapper import Wrapper
from nsbjax.learners.published import Formulas
from nsbjax.numerics.trees import change_if, entry, select, with_entry


class DALState(NamedTuple):
    inner: Any
    roster: Roster
    places: jax.Array  # [K]: each arm's place in the covering set, from 0; or −1.
    cycle: Cycle
    forced: jax.Array  # Whether the last action was.
    plays: jax.Array  # [K], since the last restart, as are the blocks.
    blocks: BlockSums
    alarms: jax.Array  # k − 1
    restart_key: Any  # None, unless the learner draws its start.


class DAL(Wrapper):
    """Detection Augmented Learning, which restarts a learner when an arm's rewards change.

    It is from Gerogiannis, Huang, Bose and Veeravalli (2025), and needs no knowledge of the drift.

    The covering set is the N arms that are each linearly independent of those before them. In
    episode k, with α = α₀·√(kN)/(2√T·ln²T) and n rounds since the last restart:

        if i = n mod ⌈N/α⌉ is below N, play covering arm i, unseen by the learner;
        otherwise the learner plays, and learns;
        split the played arm's m rewards after s of them, with means m₁ and m₂;
        if some s(m − s)/m·(m₁ − m₂)²/(2σ²) > ln(m^(3/2)·√T), restart all, and add 1 to k.

    As in the paper's experiments, the learner's own plays are tested too. Its theorem tests only
    the forced ones, whose period exceeds most horizons. The splits are `GLRKLUCB`'s few.

    The arms must keep their rows. Under a K-armed learner, all of them are in the covering set. On
    a ball it is the axes, and since the learner's actions do not recur only those are tested: raise
    `exploration` there, or use `RestartOnChange`. By default `.tuned` wraps `StaticUCB`, or
    `GLMUCB` under a link.

    Attributes:
        horizon: T, the number of rounds.
        noise_std: σ. `.tuned` gives it to the learner too.
        exploration: α₀, which scales the share of forced plays.
        clicks: test by the Bernoulli divergence, as `GLRKLUCB` does, and not by σ. The rewards must
            then lie in [0, 1]. `.tuned` sets it if they are 0 or 1.

    >>> import nsbjax as nsb
    >>> nsb.DAL.tuned(nsb.scenarios.abrupt(link="logistic")).label
    'DAL(GLMUCB)'
    """

    horizon: int = setting(HORIZON, static=True)
    noise_std: Scalar = setting(NON_NEGATIVE)
    exploration: Scalar = setting(NON_NEGATIVE, default=1.0)
    clicks: bool = flag(default=False, kw_only=True)

    failure_hint = "DAL needs arms that keep their rows, and with clicks, rewards from 0 to 1."
    _from_problem = ("clicks",)

    def check(self) -> None:
        super().check()
        if self.learner.queries != 1:
            raise self._must("learner", "make one query a round")

    def check_problem(self, actions: Any, horizon: int) -> None:
        self._require_actions(actions, Arms | Ball, "finitely many Arms or a Ball")
        if isinstance(actions, BlockArms) and not actions.fixed:
            raise ValueError(
                "DAL tests each arm's own rewards, so it needs arms that keep their rows, and "
                "these have a new context in each round: use RestartOnChange"
            )
        self._require_horizon(self.horizon, horizon)
        super().check_problem(actions, horizon)

    @classmethod
    def _tuned(cls, env: Environment, keywords: dict[str, Any]) -> Self:
        problem = Declared(env)
        if not isinstance(first_actions(problem), Ball):
            require_lasting_arms(cls.__name__, problem)
        if keywords.get("learner") is None and problem.link != "identity":
            keywords = keywords | {"learner": GLMUCB}
        return super()._tuned(env, keywords)

    @classmethod
    def _formulas(cls, problem: Declared, told: Any, chosen: Any) -> Formulas:
        return {
            "horizon": lambda: problem.horizon,
            "noise_std": lambda: problem.noise_std,
            "clicks": lambda: (
                [declared_range(problem.env, end) for end in ("low", "high")] == [0, 1]
            ),
        }

    def init(self, actions: Any, key: jax.Array | None = None) -> DALState:
        arms, zero = _tested(actions), jnp.int32(0)
        apart = any(isinstance(part, ArmedLearner) for part in modules_in(self.learner))
        places = jnp.arange(arms.count, dtype=jnp.int32) if apart else covering_set(arms)
        return DALState(
            inner=started(self.learner, actions, key),
            roster=Roster.of(arms),
            places=places,
            cycle=self._cycle(places, zero),
            forced=jnp.bool(False),
            plays=jnp.zeros(arms.count, jnp.int32),
            blocks=BlockSums.blank(arms.count, self.horizon),
            alarms=zero,
            restart_key=key if self.has_random_start else None,
        )

    def act(self, key: jax.Array, state: DALState, actions: Any) -> tuple[jax.Array, DALState]:
        arms = _tested(actions)
        due = arms.on_offer(state.places == state.cycle.phase, False)
        forced = due.any()
        if isinstance(actions, Ball):
            x, inner = self.learner.act(key, state.inner, actions)
            x = jnp.where(forced, actions.radius * due, x)
        else:  # With nothing else on offer it is played, and its number still travels with it.
            offered = actions._with(mask=jnp.where(forced, due, actions.offered))
            x, inner = self.learner.act(key, state.inner, offered)
        inner = select(forced, state.inner, inner)
        state = state._replace(inner=inner, cycle=state.cycle.advanced(), forced=forced)
        return x, state._replace(restart_key=self._restart_key(key))

    def update(self, state: DALState, actions: Any, x: jax.Array, reward: jax.Array) -> DALState:
        def learn(inner: Any) -> Any:
            return self.learner.update(inner, actions, x, reward)

        def restart(old: DALState) -> DALState:
            return self._episode(old, actions, old.alarms + 1)

        arms, inner = _tested(actions), change_if(~state.forced, learn, state.inner)
        if isinstance(actions, Ball):
            arm, tested, sound = jnp.argmax(x).astype(jnp.int32), state.forced, jnp.bool(True)
        else:
            (arm, sound), tested = number_of(arms, x, state.plays), jnp.bool(True)
        sound &= ~jnp.isnan(state.roster.vouching(arms, reward))
        if self.clicks:
            sound &= unit_reward(reward, 0, 1)[1]
        before = entry(state.plays, arm)
        blocks, splits = state.blocks.add(arm, before, reward)
        if self.clicks:
            alarm = splits.bernoulli_alarm(self.horizon)
        else:
            alarm = splits.gaussian_alarm(self.noise_std, self.horizon)
        state = state._replace(
            inner=inner,
            roster=state.roster.after(arms, sound),
            plays=with_entry(state.plays, arm, before + tested),
            blocks=select(tested, blocks, state.blocks) if isinstance(actions, Ball) else blocks,
        )
        return change_if(tested & alarm, restart, state)

    def reset(self, state: DALState, actions: Any) -> DALState:
        return self._episode(state, actions, jnp.int32(0))

    def memo_mask(self, state: DALState, actions: Any) -> Any:
        return super().memo_mask(state, actions)._replace(forced=True)

    def diagnostics(self, state: DALState) -> dict[str, jax.Array]:
        return super().diagnostics(state) | {"alarms": state.alarms}

    def _episode(self, state: DALState, actions: Any, alarms: jax.Array) -> DALState:
        return state._replace(
            inner=restarted(self.learner, state.inner, actions, state.restart_key),
            cycle=self._cycle(state.places, alarms),
            plays=jnp.zeros_like(state.plays),
            alarms=alarms,
        )

    def _cycle(self, places: jax.Array, alarms: jax.Array) -> Cycle:
        size = jnp.maximum(places.max() + 1, 1).astype(float)
        pace = 2 * math.sqrt(self.horizon) * math.log(max(self.horizon, 2)) ** 2
        share = self.exploration * jnp.sqrt((alarms + 1) * size) / pace
        return Cycle.lasting(jnp.maximum(jnp.ceil(size / share), size + 1))


def _tested(actions: Arms | Ball) -> Arms:
    """The arms that have histories."""
    return BlockArms(actions.dim) if isinstance(actions, Ball) else actions
