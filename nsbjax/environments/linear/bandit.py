"""Linear and generalised-linear rewards."""

import dataclasses
from collections.abc import Callable
from typing import Any, NamedTuple, Self, cast

import equinox as eqx
import jax
import jax.numpy as jnp
import numpy as np

from nsbjax.core.actions import ActionSet, Arms
from nsbjax.core.environment import has_fixed_rows
from nsbjax.core.host import on_host
from nsbjax.core.links import LinkLike, link_of
from nsbjax.core.ranges import HORIZON, NON_NEGATIVE, as_array, is_traced, whole
from nsbjax.core.settings import Scalar, bookkeeping, setting
from nsbjax.core.sweeps import is_known
from nsbjax.core.tracing import in_package, is_ours
from nsbjax.core.vectors import dot
from nsbjax.environments.drifting import Drifting
from nsbjax.environments.linear.arms import RandomArms, largest_norm, source_of
from nsbjax.environments.linear.standings import Leader, Standings, best_score, rounding_of
from nsbjax.environments.noise import Gaussian, Noise, noise_of
from nsbjax.environments.paths.base import Path
from nsbjax.environments.paths.per_seed import PerSeedPath
from nsbjax.numerics.trees import change_if, entry

_BLOCK = 4096  # The rounds of a traced path that are held at once.
_NO_PIECE = -1
_REVIEW = 64  # A `Leader` is found in one round of so many. A power of two.


class LinearWorld(NamedTuple):
    drawn: Any  # The arm source's. For random arms, their features [K, d].
    theta: jax.Array  # [d]
    hidden: Any = ()  # The path's.
    standings: Standings | Leader | None = None


class _Redraws:
    """Reads `redraw` back from the arms, which store it, or `dataclasses.replace` would lose it."""

    def __get__(self, env: Any, owner: type) -> bool | None:
        return None if env is None else getattr(env.arms, "redraw", None) or None


class LinearBandit(Drifting):
    """A linear or generalised linear bandit, whose parameter θ follows `path`.

        the action x pays μ(xᵀθ_t) on average in round t,
        and its regret is max_a μ(aᵀθ_t) − μ(xᵀθ_t).

    Attributes:
        arms: a number of arms for each seed to draw on the unit sphere; "one-hot", for a bandit
            whose arms' means are θ's coordinates; "ball", for the whole unit ball; features
            [K, d] or [T, K, d]; `Arms`; a `Ball`; or an `ArmSource`, which is how it is stored.
        redraw: draw that number of arms in every round, and not once for the whole run.
        link: μ. "identity", "logistic", "probit", "poisson" (exp) or an increasing function.
        noise: left out, it is Gaussian if `noise_std` is given, and otherwise the link's own:
            Bernoulli for "logistic" and "probit", and Poisson for "poisson".

    `Drifting` lists the kinds of noise, and describes `noise_std`.

    >>> from nsbjax.environments import Piecewise
    >>> path = Piecewise([[1, 0, 0], [0, 0, -1]], change_points=[400])
    >>> env = LinearBandit(horizon=1000, path=path, noise_std=0.1, arms=7, redraw=True)
    >>> env.dim, round(env.path_length, 3)
    (3, 1.414)
    """

    noise_std: Scalar = setting(NON_NEGATIVE, default=None)
    noise: Noise = eqx.field(default=None, kw_only=True)
    arms: Any = 20
    redraw: dataclasses.InitVar[Any] = _Redraws()
    link: LinkLike = eqx.field(default="identity", static=True, kw_only=True)
    _keeps_standings: bool = bookkeeping(default=False, kw_only=True)
    _keeps_leader: bool = bookkeeping(default=False, kw_only=True)

    def __post_init__(self, redraw: bool | None) -> None:
        self.horizon = whole("horizon", self.horizon, HORIZON, "LinearBandit")
        if self.noise is None:
            self.noise = noise_of(self.link) if self.noise_std is None else Gaussian()
        self._check_parts()
        self.arms = source_of(self.arms, redraw, self.dim)
        self.check()
        checkable = self.noise.sets_own_std and is_known((self.path, self.arms))
        if checkable and (scores := self._score_range()):
            self.noise.check_means(*on_host(link_of(self.link).mean, scores))
        super().__post_init__()

    def check(self) -> None:
        super().check()
        link_of(self.link, "LinearBandit")
        self.arms.check_problem(self.dim, self.horizon)

    @property
    def theta_norm(self) -> Scalar:
        """S, the largest ‖θ_t‖."""
        if isinstance(self.path, PerSeedPath):
            return self.path.reach
        if self._path_is_traced:
            return self._of_traced_blocks(largest_norm).max()
        return largest_norm(self.path.extremes(self.horizon))

    @property
    def arm_norm(self) -> Scalar:
        """L, the largest ‖x‖."""
        return self.arms.arm_norm

    @property
    def fixed_arms(self) -> bool:
        return self.arms.fixed

    @property
    def reward_bound(self) -> Scalar:
        """A bound on the size of a mean reward."""
        scores, mean = self._score_range() or self._score_bounds(), link_of(self.link).mean
        if is_traced(scores):
            return abs(mean(jnp.asarray(scores))).max()
        return float(abs(on_host(mean, scores)).max())

    @property
    def _path_is_traced(self) -> bool:
        """In its settings, or in what a user's formula closes over."""
        if is_traced(self.path) or is_ours(self.path):
            return is_traced(self.path)
        return is_traced(jax.make_jaxpr(lambda t: self.path.at(t))(np.int32(0)).consts)

    def _of_traced_blocks(self, measure: Callable[[Any], Any]) -> Any:
        """A measure of points [n, d], for each block of the path's rounds."""
        offsets = jnp.arange(min(self.horizon, _BLOCK), dtype=jnp.int32)

        def of_block(start: jax.Array) -> Any:
            return measure(jax.vmap(self.path.at)(jnp.minimum(start + offsets, self.horizon - 1)))

        return jax.lax.map(of_block, jnp.arange(0, self.horizon, _BLOCK, dtype=jnp.int32))

    @property
    def theta_shares(self) -> tuple[np.ndarray, np.ndarray]:
        """The values [n, d] that θ takes, and the share [n] of the rounds that each lasts."""
        starts, thetas = self.path.pieces(self.horizon)
        return thetas, np.diff(starts, append=self.horizon) / self.horizon

    @property
    def mean_theta(self) -> np.ndarray:
        """θ_t averaged over the rounds."""
        return self.path.mean_point(self.horizon)

    def _score_range(self) -> tuple[Scalar, Scalar] | None:
        """The least and the greatest xᵀθ_t, if the arms can tell."""
        if self.path.per_seed:
            return self._score_bounds()
        if self._path_is_traced:
            ranges = [self._of_traced_blocks(self.arms.score_range)]
        else:
            ranges = list(map(self.arms.score_range, self.path.outline_blocks(self.horizon)))
        return None if None in ranges else (as_array(ranges).min(), as_array(ranges).max())

    def _score_bounds(self) -> tuple[Scalar, Scalar]:
        return -(reach := self.arm_norm * self.theta_norm), reach

    def init(self, key: jax.Array) -> LinearWorld:
        world = LinearWorld(self.arms.init(key, self.dim), *self.path.first_position(key))
        return self._resumed(world)

    def advance(self, key: jax.Array, world: LinearWorld, t: jax.Array) -> LinearWorld:
        theta, hidden = self.path.next_position(key, world, t)
        world = world._replace(drawn=self.arms.advance(key, world.drawn, t), hidden=hidden)
        if self._keeps_leader:
            due, arms = t & (_REVIEW - 1) == 0, self.actions(world)
            leader = change_if(due, lambda _: Leader.of(cast(Arms, arms), theta), world.standings)
            return world._replace(theta=theta, standings=leader)
        if (known := self._standings(world)) is None:
            return world._replace(theta=theta)

        piece = jnp.asarray(self.path.piece(t, hidden), jnp.int32)

        def moved(old: LinearWorld) -> LinearWorld:
            standings = Standings.of(self.actions(old), theta, piece)
            return old._replace(theta=theta, standings=standings)

        return change_if(piece != known.piece, moved, world)

    def _sealed(self) -> Self:
        """On fixed arms, the scores change only when the path moves, and the best arm seldom."""
        kind = type(self.path)  # A user's subclass may move within its parent's pieces.
        jumps = kind.piece is not Path.piece and in_package(kind)
        # Where the seeds share their arms and their path, they share the best score too.
        glides = not jumps and not self.path.per_seed and type(self.arms) is RandomArms
        fixed = has_fixed_rows(self)
        return self._with(_keeps_standings=jumps and fixed, _keeps_leader=glides and fixed)

    def _resumed(self, world: LinearWorld) -> LinearWorld:
        if self._keeps_leader:  # One that is known holds for any path, and decides the rounding.
            is_known = isinstance(world.standings, Leader)
            return world if is_known else world._replace(standings=Leader.unknown(world.theta))
        if not self._keeps_standings:
            return self._without_findings(world)
        unknown = Standings.of(self.actions(world), world.theta, jnp.int32(_NO_PIECE))
        return world._replace(standings=unknown)

    def _without_findings(self, world: Any) -> Any:
        return world._replace(standings=None) if isinstance(world, LinearWorld) else world

    @property
    def _has_fixed_rows(self) -> bool:
        return in_package(type(self.arms)) and self.arms.fixed

    def actions(self, world: LinearWorld) -> ActionSet:
        return self.arms.actions(world.drawn)

    def mean_reward(self, world: LinearWorld, x: jax.Array) -> jax.Array:
        return link_of(self.link).mean(self._score(world, x))

    def regret(self, world: LinearWorld, x: jax.Array) -> jax.Array:
        gap = self._gap(world, x)
        if self.link == "identity":
            return gap
        mean, score = link_of(self.link).mean, self._score(world, x)
        return jnp.where(gap == 0, 0, jnp.maximum(mean(score + gap) - mean(score), 0))

    def _score(self, world: LinearWorld, x: jax.Array) -> jax.Array:
        actions, known = self.actions(world), self._standings(world)
        if not isinstance(actions, Arms):
            return dot(x, world.theta)
        if known and known.scores is not None and actions.has_chosen(x):
            return entry(known.scores, actions.row_of(x))
        return actions.score(x, world.theta)

    def _standings(self, world: LinearWorld) -> Standings | None:
        """A measure or a wrapper, which sees the unsealed environment, may have changed θ."""
        return cast(Standings, world.standings) if self._keeps_standings else None

    def _gap(self, world: LinearWorld, x: jax.Array) -> jax.Array:
        """The best xᵀθ on offer, less that of `x`. It is exactly 0 for the best arm."""
        actions, known = self.actions(world), self._standings(world)
        if self._keeps_leader and isinstance(world.standings, Leader):
            best = world.standings.best(cast(Arms, actions), world.theta)
        else:
            best = known.best if known else best_score(actions, world.theta)
        gap = best - self._score(world, x)
        rounding = known.rounding if known else rounding_of(actions, x, world.theta)
        return jnp.where(gap <= rounding, 0, gap)
