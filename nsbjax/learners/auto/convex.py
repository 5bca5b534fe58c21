"""AutoConvex: a convex bandit learner that is told nothing but its domain."""

import functools
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np

from nsbjax.core.domains import Ball, Box
from nsbjax.core.draws import normal
from nsbjax.core.vectors import dot, squared_norm
from nsbjax.learners.auto.bank import MEND_EVERY, Bank, Hypotheses, Motion
from nsbjax.learners.auto.kalman import TINY, Belief
from nsbjax.learners.auto.likelihoods import miss_of_number
from nsbjax.learners.auto.rewards import RewardRange
from nsbjax.learners.published import Published
from nsbjax.numerics.trees import change_if

_HYPOTHESES = Hypotheses(
    trends=(600.0, 140.0, 32.0),  # Without the first, a slow drift passes for none.
    walks=(1e6,),
    friction=0.28,
    lives=(1.6, 16.0, 190.0),
    hazard=2.0,  # Above 1, because a bowl that fits badly, as at a kink, is best started afresh.
    least_noise=2e-5,
)
_PRIOR = 100.0  # Each coefficient's first variance, in noises. From 20 to 200 does about as well.
_BLUR = 0.68  # h², over the variance of the bottom's place. Near 1, errors and probes cost alike.
# A bottom is half believed once its squared distance from the domain's middle is so many variances.
_CHANCE = 1.45
_IDLE = 0.38  # The share of h² that is kept while it is not believed, to notice if that changes.
_WIDEST = 0.33  # The largest h. A wider probe would see little of the loss near the centre.
_UNEVEN = 0.9  # A probe's squared length is (1 ± this)·h². One length could not tell κ from a.
_AIM = 3.0  # How strongly probes favour the directions in which g is in doubt.
_OUTWARD = 0.6  # Probes are pushed so far towards a bottom outside, and so stay on the boundary.
# Over √t, about the chance of a wide probe with no push. In a corner, no other would see g turn.
_SCOUTING = 1.5
_FLATTEST = 1.0  # κ is taken as at least this times ‖g‖, so that a flat loss has a finite bottom.
_MISFIT = 0.03  # The share of κ that a step of length h puts in doubt.
_MOST_MISFIT = 0.04  # The limit of that share. With none, a large κ and a small h feed each other.
# The drift of h·g, which is what a probe sees, over a's. So narrow probes can follow a valley.
_SLOPE_DRIFT = 2.0
_NARROWEST = 1e-5  # The least h in that drift. A step so short is near float32's rounding.
_JUMP = (0.04, 1.1, 2.8)  # The variances that a jump adds to a, g and κ, in squared ranges.
_REACH = 1000.0  # In jumps, how far the bowl wanders unwatched. It only keeps variances finite.
_TINY = 1e-18  # Added to divisors. Its square still fits in float32.


class AutoConvexState(NamedTuple):
    losses: RewardRange
    bank: Bank  # About (a, g, κ).
    centre: jax.Array  # [d], in the unit ball or the cube [−1, 1]ᵈ.


class AutoConvex(Published):
    """Newton's method on a bowl that Kalman filters track. It is ours, and has no regret guarantee.

    It has no settings, and is told no horizon, drift, noise or scale. With the domain scaled to the
    unit ball or the cube [−1, 1]ᵈ, and u the offset from a centre, each filter believes that

        loss = a + g·u + κ‖u‖² + noise,

    and has its own hypothesis on how (a, g, κ) moves: along a trend, at random, or by a recent
    jump. The centre steps towards the bottom, −g/2κ. It plays a random point at a distance h from
    the centre, where h is in proportion to the doubt about that bottom. So it probes widely after
    a change, and ever more narrowly while the loss stays. A bottom that the noise alone could have
    put so far from the domain's middle is not followed, as in James and Stein's estimator: it then
    stays near the middle, and probes less.

    It plays a `Ball` or a `Box`, and learns from any action, its own or not. A round costs O(d²).

    >>> import nsbjax as nsb
    >>> run = nsb.simulate(nsb.AutoConvex(), nsb.scenarios.switching_quadratic(2000), seeds=4)
    >>> bool(run.regret[:, -1].mean() < 60)
    True
    """

    def check_problem(self, actions: Any, horizon: int) -> None:
        self._require_actions(actions, Ball | Box, "a Ball or a Box")

    def init(self, actions: Ball | Box) -> AutoConvexState:
        return AutoConvexState(
            RewardRange.empty(), _first_bank(actions.dim), jnp.zeros(actions.dim)
        )

    def act(self, key: jax.Array, state: AutoConvexState, actions: Any) -> tuple[jax.Array, Any]:
        bowl, doubt = _Bowl.of(state.bank, state.centre), state.bank.belief.cov[0, 1:-1, 1:-1]
        draws = normal(key, (actions.dim + 2,))
        (length, luck), direction = draws[:2], draws[2:]
        aim = _AIM * actions.dim / (abs(jnp.trace(doubt)) + _TINY)
        direction += aim * dot(doubt, direction)
        direction *= jax.lax.rsqrt(squared_norm(direction) + _TINY)
        probe = bowl.radius * jnp.sqrt(1 + _UNEVEN * jnp.sign(length)) * direction

        bottom = state.centre + bowl.bottom
        outward = _OUTWARD * bowl.radius / bowl.blur * (bottom - _inside(actions, bottom))
        is_pinned = squared_norm(outward) > bowl.radius**2
        scouts = is_pinned & (abs(luck) * jnp.sqrt(state.bank.age) < _SCOUTING)
        offset = jnp.where(scouts, _WIDEST * direction, outward + probe)
        point = _inside(actions, state.centre + offset)
        return actions.project(actions.centre + _half_widths(actions) * point), state

    def update(
        self, state: AutoConvexState, actions: Any, x: jax.Array, reward: jax.Array
    ) -> AutoConvexState:
        u = (x - actions.centre) / _half_widths(actions) - state.centre
        losses, bank = state.losses.with_reward(-reward), state.bank
        bank = change_if(bank.was_misled(losses), lambda _: _first_bank(actions.dim), bank)
        bank = change_if(losses.rounds % MEND_EVERY == 0, Bank.mended, bank)
        bank, loss = bank.scaled_to(_HYPOTHESES, losses, -reward)
        features = jnp.hstack([1, u, squared_norm(u)])[None]
        judge = functools.partial(miss_of_number, loss)
        motion = _motion(bank, losses, _Bowl.of(bank, state.centre).radius)
        bank, _ = bank.learnt(_HYPOTHESES, motion, features, judge)

        bowl = _Bowl.of(bank, state.centre)
        step = _inside(actions, state.centre + bowl.bottom) - state.centre
        misfit = jnp.minimum(squared_norm(_MISFIT / bowl.radius * step), _MOST_MISFIT**2)
        misfit *= bowl.bend**2 / bank.noise

        def recentred(group: Any) -> Any:
            """Velocities stay as they are: they are those seen from a centre that keeps up."""
            of_bend = np.diag(np.arange(actions.dim + 2) > actions.dim)
            return group.mapped(functools.partial(_about, step)).widened(misfit * of_bend)

        bank = bank.each(recentred)._replace(belief=recentred(bank.belief))
        return AutoConvexState(losses, bank, state.centre + step)

    def diagnostics(self, state: AutoConvexState) -> dict[str, jax.Array]:
        return state.bank.diagnostics() | {"radius": _Bowl.of(state.bank, state.centre).radius}


class _Bowl(NamedTuple):
    bend: jax.Array  # κ
    bottom: jax.Array  # −g/2κ, drawn towards the domain's middle as far as it is in doubt.
    blur: jax.Array  # The probe that the doubt about the bottom calls for.

    @classmethod
    def of(cls, bank: Bank, centre: jax.Array) -> "_Bowl":
        mean, cov = bank.belief.part(0)
        slope, doubt = mean[1:-1], bank.noise * jnp.trace(cov[1:-1, 1:-1]).clip(0)
        bend = jnp.maximum(mean[-1], _FLATTEST * jnp.sqrt(squared_norm(slope))) + _TINY
        tilt = slope - 2 * bend * centre  # The slope at the domain's middle.
        trust = 1 / (1 + (_CHANCE * doubt / (squared_norm(tilt) + TINY)) ** 2)
        blur = jnp.sqrt(_BLUR * (_IDLE + (1 - _IDLE) * trust) * doubt) / (2 * bend)
        return cls(bend, -trust * tilt / (2 * bend) - centre, blur + _TINY)

    @property
    def radius(self) -> jax.Array:
        """h."""
        return jnp.minimum(self.blur, _WIDEST)


def _first_bank(dim: int) -> Bank:
    return Bank.first(_HYPOTHESES, Belief(jnp.zeros((1, dim + 2)), _PRIOR * jnp.eye(dim + 2)[None]))


def _motion(bank: Bank, losses: RewardRange, radius: jax.Array) -> Motion:
    mean, cov = bank.belief
    d = mean.shape[-1] - 2

    def diagonal(level: Any, slope: Any, bend: Any) -> jax.Array:
        return jnp.diag(jnp.hstack([level, jnp.full(d, slope), bend]))

    size = 1 + losses.width**2 / bank.noise
    jumped = Belief(mean, cov + size * diagonal(_JUMP[0], _JUMP[1] / d, _JUMP[2]))
    step = diagonal(1.0, _SLOPE_DRIFT / jnp.maximum(radius, _NARROWEST) ** 2, 0.0)[None]
    return Motion(step, step, mean, _REACH * size, jumped)


def _about(step: jax.Array, coefficients: jax.Array) -> jax.Array:
    """The same bowl about a centre that is `step` further on."""
    level, slope, bend = jnp.split(coefficients, [1, len(step) + 1], axis=-1)
    level += dot(slope, step)[..., None] + bend * squared_norm(step)
    return jnp.concatenate([level, slope + 2 * bend * step, bend], axis=-1)


def _half_widths(domain: Ball | Box) -> Any:
    return (domain.high - domain.low) / 2 if isinstance(domain, Box) else domain.radius


def _inside(domain: Ball | Box, point: jax.Array) -> jax.Array:
    """The nearest point of the domain, once that is scaled."""
    return point.clip(-1, 1) if isinstance(domain, Box) else Ball(domain.dim).project(point)
