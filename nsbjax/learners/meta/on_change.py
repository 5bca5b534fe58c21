"""Restart a learner when a test says that the rewards have changed."""

from typing import Any, ClassVar, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np

from nsbjax.core.actions import Arms
from nsbjax.core.block_arms import BlockArms
from nsbjax.core.domains import ConvexSet
from nsbjax.core.learner import restarted, started
from nsbjax.core.ranges import HORIZON, NON_NEGATIVE, POSITIVE
from nsbjax.core.settings import Scalar, setting
from nsbjax.core.vectors import squared_norm
from nsbjax.learners.linear.fits import BlockFit
from nsbjax.learners.meta.wrapper import Wrapper
from nsbjax.numerics.compensated import Kahan
from nsbjax.numerics.ridge import RecursiveRidge
from nsbjax.numerics.trees import change_if

_FLAT_PRIOR = 1e-10
_ROUNDING = 1e-4  # Residuals this small, relative to the rewards, are never evidence.


class Detector(NamedTuple):
    fit: RecursiveRidge | BlockFit
    rounds: jax.Array  # n
    squares: Kahan  # Σ e², with what rounding could add to it.
    current: jax.Array  # [levels]: Σ e since n was last a multiple of 2ᵏ,
    previous: jax.Array  # and over the 2ᵏ rounds before that.

    def without_structure(self, arms: Any) -> "Detector":
        """Regressions for each arm cannot be joined, so it starts a new one."""
        fresh = RecursiveRidge.prior(arms.dim + 1, jnp.asarray(_FLAT_PRIOR))
        return self._replace(fit=fresh) if isinstance(arms, BlockArms) else self


class OnChangeState(NamedTuple):
    inner: Any
    detector: Detector
    alarms: jax.Array
    restart_key: Any  # None, unless the learner draws its start.


class RestartOnChange(Wrapper):
    """Restarts any learner when a generalised likelihood ratio (GLR) test finds a change.

    This is change detection (change-point detection) by regression. Since the last restart, it
    regresses the reward on (x, 1), with ‖x‖² too on any set but arms. On `BlockArms` each arm has
    a regression of its own.

    While nothing changes, the recursive residuals e (each reward less its forecast, over that
    forecast's spread) are independent noise, whichever actions were played. After n rounds, it
    restarts if the last m of them have

        (Σ e)² / (2σ²m) > `threshold_scale`·ln(n^(3/2)·√T),

    for one m between each two powers of 2, which takes O(log T) memory. σ is the larger of
    `noise_std` and the root mean square of e, so a reward that is fitted badly counts as noise.

    The threshold is that of DAL (Gerogiannis et al. 2025). DAL tests each arm's own rewards,
    which needs arms that recur, and forces a little exploration. We force none: a change that
    leaves the rewards of the played actions as they were goes unseen.

    Attributes:
        horizon: T, the number of rounds. It may be played past that, with windows of at most T.
        noise_std: the noise's standard deviation. `.tuned` gives it to the learner too.
        threshold_scale: above 1, alarms are later and rarer.

    >>> import nsbjax as nsb
    >>> env = nsb.scenarios.abrupt(4000)
    >>> run = nsb.simulate(nsb.RestartOnChange.tuned(env), env, seeds=5, record="states")
    >>> int(jnp.median(run.states.alarms))
    4
    """

    horizon: int = setting(HORIZON, static=True)
    noise_std: Scalar = setting(NON_NEGATIVE)
    threshold_scale: Scalar = setting(POSITIVE, default=1.0)

    _as_declared: ClassVar[tuple[str, ...]] = ("horizon", "noise_std")

    def diagnostics(self, state: OnChangeState) -> dict[str, jax.Array]:
        return super().diagnostics(state) | {"alarms": state.alarms}

    def init(self, actions: Any, key: jax.Array | None = None) -> OnChangeState:
        inner, key = started(self.learner, actions, key), key if self.has_random_start else None
        return OnChangeState(inner, self._detector(actions), jnp.int32(0), key)

    def reset(self, state: OnChangeState, actions: Any) -> OnChangeState:
        inner = restarted(self.learner, state.inner, actions, state.restart_key)
        return state._replace(inner=inner, detector=self._detector(actions), alarms=jnp.int32(0))

    def act(
        self, key: jax.Array, state: OnChangeState, actions: Any
    ) -> tuple[jax.Array, OnChangeState]:
        x, inner = self.learner.act(key, state.inner, actions)
        return x, state._replace(inner=inner, restart_key=self._restart_key(key))

    def update(
        self, state: OnChangeState, actions: Any, x: jax.Array, reward: jax.Array
    ) -> OnChangeState:
        def restart(state: OnChangeState) -> OnChangeState:
            return self.reset(state, actions)._replace(alarms=state.alarms + 1)

        detector, alarm = state.detector, jnp.bool(False)
        for point, paid in zip(jnp.atleast_2d(x), jnp.atleast_1d(reward), strict=True):
            detector, fired = self._observe(detector, actions, point, paid)
            alarm |= fired
        inner = self.learner.update(state.inner, actions, x, reward)
        return change_if(alarm, restart, state._replace(inner=inner, detector=detector))

    def _detector(self, actions: Any) -> Detector:
        width, flat = len(_regressors(actions, jnp.zeros(actions.dim))), jnp.asarray(_FLAT_PRIOR)
        sums = jnp.zeros(max(self.horizon.bit_length() - 1, 1))
        if isinstance(actions, BlockArms):
            fit: Any = BlockFit.prior(actions.count, width, flat)
        else:
            fit = RecursiveRidge.prior(width, flat)
        return Detector(fit, jnp.int32(0), Kahan.of(jnp.zeros(())), sums, sums)

    def _observe(
        self, detector: Detector, actions: Any, x: jax.Array, reward: jax.Array
    ) -> tuple[Detector, jax.Array]:
        regressors, fit = _regressors(actions, x), detector.fit
        if isinstance(fit, BlockFit):
            fit, step = fit.add(actions.parts_of(x)[0], regressors, reward)
        else:
            fit = (step := fit.add(regressors, reward)).fit
        residual, rounds = step.error * jnp.sqrt(step.weight), detector.rounds + 1
        squares = detector.squares.add(residual**2 + (_ROUNDING * reward) ** 2)

        lengths = 2 ** np.arange(len(detector.current), dtype=np.int32)
        under_way, current = rounds & (lengths - 1), detector.current + residual
        previous = jnp.where(under_way == 0, current, detector.previous)
        current = jnp.where(under_way == 0, 0, current)

        n = rounds.astype(float)
        variance = jnp.maximum(self.noise_std**2, squares.total / n)
        threshold = self.threshold_scale * (1.5 * jnp.log(n) + 0.5 * np.log(self.horizon).item())
        windows = jnp.minimum(lengths + under_way, rounds)
        alarm = jnp.any((previous + current) ** 2 > 2 * variance * threshold * windows)
        return Detector(fit, rounds, squares, current, previous), alarm


def _regressors(actions: Any, x: jax.Array) -> jax.Array:
    if isinstance(actions, BlockArms):
        context = actions.parts_of(x)[1]
        return context if actions.context is None else jnp.append(context, 1)
    if isinstance(actions, Arms):
        return jnp.append(x, 1)
    offset = (x - actions.centre) / actions.diameter if isinstance(actions, ConvexSet) else x
    return jnp.append(offset, jnp.stack([1, squared_norm(offset)]))
