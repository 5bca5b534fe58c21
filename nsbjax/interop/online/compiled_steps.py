"""Everything that a learner knows between two calls, and the compiled steps that rewrite it."""

import functools
from collections.abc import Callable
from typing import Any, Literal, NamedTuple

import equinox as eqx
import jax
import jax.numpy as jnp
import numpy as np

from nsbjax.core import chosen_rows
from nsbjax.core.actions import ActionSet, Arms
from nsbjax.core.block_arms import BlockArms
from nsbjax.core.learner import Learner, first_state
from nsbjax.core.memo import blank_play, needs_own_action, update_reads
from nsbjax.core.tracing import Trace, has_overflowed, traced
from nsbjax.data.rows import draw_row, rows_at
from nsbjax.interop.online.dense_state import dense_state
from nsbjax.interop.online.native import Bound, compile_on_words
from nsbjax.interop.online.packing import Packing, restored
from nsbjax.simulation.faults import Fault, holds_nan
from nsbjax.simulation.job import in_working_precision
from nsbjax.simulation.keys import KeyStream, random_start_key, round_key
from nsbjax.simulation.round import choose, in_jax_arrays, is_feasible, learn

Step = Literal["init", "act", "update"]


class Contents(NamedTuple):
    fault: Any  # First, so that it is word 0.
    seed: Any
    asks: Any
    rounds: Any
    x: Any
    arm: Any
    reward: Any
    state: Any
    learner: Any  # Only the numbers, here and in `actions`.
    actions: Any


class LateNeeds(NamedTuple):
    """What the learner needs of the round in which it chose an action, to learn from it later."""

    memo: list[np.ndarray]  # Views of those parts of the state.
    own_action: bool  # Whether it can learn only from an action that it drew.
    actions: bool  # Whether it looks at what was on offer.


class CompiledSteps:
    """`contents` are NumPy arrays that the host reads and writes in place."""

    def __init__(self, learner: Learner, actions: ActionSet, x64: bool) -> None:
        with jax.enable_x64(x64):
            modules = in_working_precision((learner, actions))
            numbers, code = eqx.partition(modules, eqx.is_array)
            key = random_start_key(jnp.uint32(0))
            state = jax.eval_shape(lambda n: first_state(*eqx.combine(n, code), key=key), numbers)
            x, reward = jax.eval_shape(lambda: blank_play(learner, actions))
        seed, whole = np.zeros((), np.uint32), np.zeros((), np.int32)
        arm = np.zeros(reward.shape, np.int32)
        layout = Packing.of(Contents(whole, seed, whole, whole, x, arm, reward, state, *numbers))
        self._learner, self._x64, self._state_types = learner, x64, state
        self._action_code = code[1]
        self._words, self._results = (np.zeros(layout.size, np.uint32) for _ in range(2))
        self.contents: Contents = layout.views(self._words)
        jax.tree.map(np.copyto, (self.contents.learner, self.contents.actions), numbers)
        held = self.contents.actions
        self.arms = held if isinstance(held, Arms) else None
        # Apart, since each look at a module's attribute takes a good share of a round.
        self.changing = (
            (held.features, held.mask) if type(held) is Arms and not held.fixed else None
        )
        with jax.enable_x64(x64):  # All now, so that a later edit cannot reach only some steps.
            self._traces = {
                name: traced(_on_words, step, code, layout, self._words)
                for name, step in _STEPS.items()
            }
        self._steps: dict[Step, Bound] = {}

    def __reduce__(self) -> tuple[Any, ...]:
        """A copy of the views, or of the bound addresses, would not follow a copy of the words."""
        return CompiledSteps, (self._learner, self.actions(), self._x64), self.snapshot()

    def run(self, step: Step) -> Fault:
        """Take the step, unless it goes wrong: then nothing changes."""
        if step not in self._steps:
            self._steps[step] = _compiled(self._traces[step], self._x64)(self._words, self._results)
        self._steps[step]()
        if self._results[0]:
            return Fault(int(self._results[0]))
        self._words[:] = self._results
        return Fault.NONE

    def snapshot(self) -> np.ndarray:
        return self._words.copy()

    def restore(self, snapshot: np.ndarray) -> None:
        self._words[:] = snapshot

    __setstate__ = restore

    def actions(self) -> ActionSet:
        actions = eqx.combine(jax.tree.map(np.copy, self.contents.actions), self._action_code)
        return actions._with(mask=actions.mask != 0) if isinstance(actions, Arms) else actions

    def state(self) -> Any:
        return jax.tree.map(restored, self.contents.state, self._state_types)

    @functools.cached_property
    def late_needs(self) -> LateNeeds:
        """Worked out only once feedback is late, since few loops need it."""
        with jax.enable_x64(self._x64):
            learner, actions = in_working_precision((self._learner, self.actions()))
            state, actions = jax.tree.map(jnp.asarray, self.state()), in_jax_arrays(actions)
            mask = jax.tree.broadcast(learner.memo_mask(state, actions), state)
            return LateNeeds(
                memo=jax.tree.leaves(eqx.filter(self.contents.state, mask)),
                own_action=needs_own_action(learner, state, actions, mask),
                actions=update_reads(learner, state, actions, False, of_actions=True),
            )

    def memory(self) -> dict[str, np.ndarray]:
        """All but the learner's settings and the actions, by name. These are views."""
        return _by_name(self.contents)

    def remember(self, memory: dict[str, np.ndarray]) -> None:
        """Take over another's `memory`."""
        mine = self.memory()
        for name in sorted(mine.keys() | memory.keys()):
            given, needed = (_type_in(arrays, name) for arrays in (memory, mine))
            if given != needed:
                raise ValueError(
                    f"{self._learner.label} has {given} as its {name}, but on these actions it "
                    f"needs {needed}"
                )
            mine[name][...] = memory[name]

    def moved_to(self, actions: ActionSet) -> "CompiledSteps":
        """The same memory, before other actions."""
        moved = CompiledSteps(self._learner, actions, self._x64)
        memory = self.memory()
        if _structure(self.arms) not in (None, _structure(actions)) and jax.tree.leaves(
            self.contents.state
        ):
            with jax.enable_x64(self._x64):
                state = dense_state(self.state(), self.actions())
                packing = Packing.of(state)
                state = packing.views(np.array(packing.pack(state)))
            dense = _by_name(self.contents._replace(state=state))
            memory = {name: dense[name] for name in dense.keys() & moved.memory()}
        moved.remember(memory)
        return moved


def _by_name(contents: Contents) -> dict[str, np.ndarray]:
    kept = contents._replace(fault=None, reward=None, learner=None, actions=None)
    return {
        jax.tree_util.keystr(path).removeprefix("."): leaf
        for path, leaf in jax.tree.leaves_with_path(kept)
    }


def _structure(actions: Any) -> Any:
    """What a state may have been made for."""
    if isinstance(actions, BlockArms):
        return actions.count, actions.context is None
    return "fixed" if getattr(actions, "fixed", False) else None


def _type_in(arrays: dict[str, np.ndarray], name: str) -> str:
    return f"{arrays[name].dtype.name}{list(arrays[name].shape)}" if name in arrays else "nothing"


@functools.lru_cache(192)
def _compiled(step: Trace, x64: bool) -> Callable[[np.ndarray, np.ndarray], Bound]:
    with jax.enable_x64(x64):
        return compile_on_words(step, step.results.size)


def _on_words(step: Callable, code: Any, layout: Packing, words: jax.Array) -> jax.Array:
    now = layout.unpack(words)
    after = step(*eqx.combine((now.learner, now.actions), code), now)
    fault = jnp.where(has_overflowed(after), int(Fault.OVERFLOW), after.fault)
    return layout.pack(after._replace(fault=fault))


def _init(learner: Learner, actions: ActionSet, now: Contents) -> Contents:
    return now._replace(state=first_state(learner, actions, key=random_start_key(now.seed)))


def _act(learner: Learner, actions: ActionSet, now: Contents) -> Contents:
    with chosen_rows.within_round():
        key = round_key(now.seed, now.asks, KeyStream.LEARNER)
        x, state = choose(learner, key, now.state, actions)
        fault = jnp.where(is_feasible(actions, x), int(Fault.NONE), int(Fault.INFEASIBLE))
    fault = jnp.where(jnp.isfinite(x).all(), fault, int(Fault.ACTION))
    if isinstance(actions, Arms):
        # Here the caller's environment cannot choose among identical rows, so we do.
        key = round_key(now.seed, now.asks, KeyStream.NOISE)
        rows = [draw_row(key, rows_at(actions, query)) for query in jnp.atleast_2d(x)]
        now = now._replace(arm=jnp.stack(rows).reshape(now.arm.shape))
        if not actions.fixed:
            given = actions.context if isinstance(actions, BlockArms) else actions.features
            fault = jnp.where(jnp.isfinite(given).all(), fault, int(Fault.SETTINGS))
    return now._replace(fault=fault, asks=now.asks + 1, x=x, state=state)


def _update(learner: Learner, actions: ActionSet, now: Contents) -> Contents:
    state = learn(learner, now.state, now.state, actions, now.x, now.reward)
    fault = jnp.where(holds_nan(state), int(Fault.STATE), int(Fault.NONE))
    return now._replace(fault=fault, rounds=now.rounds + 1, state=state)


_STEPS: dict[Step, Callable] = {"init": _init, "act": _act, "update": _update}
