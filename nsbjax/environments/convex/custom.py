"""A user's own convex loss."""

import functools
from collections.abc import Callable
from typing import Any, ClassVar, NamedTuple

import equinox as eqx
import jax
import jax.numpy as jnp
import numpy as np

from nsbjax.core.domains import ConvexSet
from nsbjax.core.errors import SettingError
from nsbjax.core.ranges import HORIZON, NON_NEGATIVE, whole
from nsbjax.core.settings import Scalar, setting
from nsbjax.core.sweeps import is_known
from nsbjax.core.tracing import is_ours, traced
from nsbjax.environments.convex.base import ConvexDrift
from nsbjax.environments.convex.extremes import greatest_value
from nsbjax.environments.paths import Path, Piecewise, Trajectory
from nsbjax.environments.paths.base import MAX_NUMBERS, Position
from nsbjax.environments.paths.mapped import Mapped
from nsbjax.numerics import minimum
from nsbjax.numerics.batches import map_rows

_TOLERANCE = 1e-14  # Of the loss, which places a smooth minimum to about 1e-7.
_MAX_WORK = 3 * 10**11  # Multiplications in the search for minimisers: a few minutes.
_SAMPLED = 256  # Rounds in which the loss and a given minimiser are checked.
_SLACK = 1e-4  # By this share of `loss_bound`, rounding may beat a minimiser.


class ConvexWorld(NamedTuple):
    theta: jax.Array
    best: jax.Array
    hidden: Any = ()  # The path's.


class ConvexBandit(ConvexDrift):
    """A convex loss of your own, with a parameter θ that follows `path`.

        f_t(x) = `loss`(x, θ_t).

    θ_t can have any length: an optimum, a row of data, or with `Formula(lambda t: t)` the round.

    Attributes:
        loss: a function in `jax.numpy` that returns a number, and is convex in x.
        minimiser: a function from θ to a minimiser in the domain, or the `Path` of them. Left out,
            they are found here, once for all seeds, by the ellipsoid method. One that an action
            beats stops the run.
        loss_bound: a bound on the size of the loss, for `.tuned`. Left out, it is searched for.

    What was found here holds for the code as it was, so if the loss or the path later computes
    something else, the environment must be made again.

    >>> from nsbjax import Box
    >>> from nsbjax.environments import Piecewise
    >>> env = ConvexBandit(
    ...     horizon=100,
    ...     path=Piecewise([[1.0], [2.0]], change_points=[50]),
    ...     noise_std=0.1,
    ...     domain=Box(-1, 1),
    ...     loss=lambda x, theta: jnp.sum(jnp.exp(x) - theta * x),
    ... )
    >>> round(env.path_length, 5)  # From ln 1 to ln 2.
    0.69315
    """

    loss: Callable[[jax.Array, jax.Array], Any] = eqx.field(static=True)
    minimiser: Any = None
    loss_bound: Scalar = setting(NON_NEGATIVE, default=None)
    _searched_code: str | None = eqx.field(static=True, init=False, repr=False)
    _worked_out: ClassVar[tuple[str, ...]] = ("noise_std", "loss_bound")

    def __post_init__(self) -> None:
        self.horizon = whole("horizon", self.horizon, HORIZON, "ConvexBandit")
        self._searched_code = None
        self.check()
        if self.path.per_seed:
            if not callable(self.minimiser) or self.loss_bound is None:
                demand = "be a function of θ, and loss_bound must be given"
                raise self._must("minimiser", f"{demand}, where each seed has its own path")
        elif is_known((self.path, self.domain, self.minimiser)):
            self._examine()
        elif self.minimiser is None or self.loss_bound is None:
            advice = "with a traced or swept path or domain, give minimiser and loss_bound yourself"
            raise SettingError(f"ConvexBandit: {advice}", "minimiser")
        super().__post_init__()

    def _examine(self) -> None:
        """Find what was left out, and test what was given."""
        problem = _Problem(self.loss, self.domain)
        searches = self.minimiser is None or self.loss_bound is None
        if self.minimiser is None:
            self.minimiser = _minimisers(problem, self.path, self.horizon)
        optimum = self.optimum
        if self.loss_bound is None:
            self.loss_bound = _largest_size(problem, self.path, optimum, self.horizon)
        if searches and not is_ours((self.loss, self.path, self.minimiser)):
            self._searched_code = self._code()

        rounds = _some_rounds(self.path, self.horizon)
        thetas, best = self.path.points_in(rounds), optimum.points_in(rounds)
        inside, bulge, gain = map_rows(_examined, problem, thetas, best)
        slack = _SLACK * self.loss_bound
        _require_in_rounds(bulge <= slack, rounds, "loss must be finite and convex in x")
        _require_in_rounds(inside, rounds, "minimiser must lie in the domain")
        _require_in_rounds(gain <= slack, rounds, "minimiser must minimise the loss")

    def _code(self) -> str:
        """A digest of what the loss, the path and the minimiser compute, whatever their numbers."""
        parts = jax.tree.map(_wide_type, (self.path, self.minimiser, np.zeros(self.dim), 0))
        with jax.enable_x64(True):
            return traced(_one_round, self.loss, *parts).fingerprint.digest

    def _require_same_code(self) -> None:
        if self._searched_code and is_known(self.path) and self._code() != self._searched_code:
            raise ValueError(
                "ConvexBandit: the loss, the path or something that they read has changed since "
                "minimiser or loss_bound was found from them; make the environment again"
            )

    def check(self) -> None:
        super().check()
        x, theta = (jax.ShapeDtypeStruct((dim,), "f4") for dim in (self.dim, self.path.dim))
        self._require_part("loss", Callable, "a function")
        if (shape := jax.eval_shape(lambda *a: jnp.asarray(self.loss(*a)), x, theta).shape) != ():
            raise self._must("loss", "return one number", f"shape {shape}")
        if self.minimiser is None:
            return
        kinds = "a function of θ, or a Path such as Trajectory(points)"
        self._require_part("minimiser", Callable | Path, kinds)
        if isinstance(self.minimiser, Path):
            self.minimiser.check_horizon(self.horizon)
            shape = (self.minimiser.dim,)
        else:
            shape = jax.eval_shape(functools.partial(_called, self.minimiser), theta).shape
        if shape != x.shape:
            raise self._must("minimiser", f"give shape {x.shape}", shape)
        self._require_same_code()

    def _field_for(self, name: str, values: Any) -> tuple[str, Any]:
        if name.startswith(("path.", "domain.")) and not callable(self.minimiser):
            reason = "any other holds only for this path and domain"
            raise self._must("minimiser", f"be a function of θ for a grid to vary {name}: {reason}")
        return super()._field_for(name, values)

    def loss_at(self, x: jax.Array, theta: jax.Array) -> jax.Array:
        return jnp.asarray(self.loss(x, theta), float)

    def best(self, world: ConvexWorld) -> jax.Array:
        return world.best

    @property
    def optimum(self) -> Path:
        self._require_same_code()
        if isinstance(self.minimiser, Path):
            return self.minimiser
        return Mapped(self._listable_path, _called, self.minimiser, self.dim)

    def init(self, key: jax.Array) -> ConvexWorld:
        return self._world(self.path.first_position(key), jnp.int32(0))

    def advance(self, key: jax.Array, world: ConvexWorld, t: jax.Array) -> ConvexWorld:
        return self._world(self.path.next_position(key, world, t), t)

    def mean_reward(self, world: ConvexWorld, x: jax.Array) -> jax.Array:
        return -self.loss_at(x, world.theta)

    def regret(self, world: ConvexWorld, x: jax.Array) -> jax.Array:
        excess = self.loss_at(x, world.theta) - self.loss_at(world.best, world.theta)
        return jnp.where(excess < -_SLACK * self.loss_bound, jnp.nan, jnp.maximum(excess, 0))

    def _world(self, position: Position, t: jax.Array) -> ConvexWorld:
        (theta, hidden), minimiser = position, self.minimiser
        best = minimiser.at(t) if isinstance(minimiser, Path) else _called(minimiser, theta)
        return ConvexWorld(theta, best, hidden)


class _Problem(NamedTuple):
    loss: Callable[[jax.Array, jax.Array], Any]
    domain: ConvexSet

    def given(self, theta: jax.Array) -> Callable[[jax.Array], jax.Array]:
        return lambda x: jnp.asarray(self.loss(x, theta), float)


def _called(minimiser: Callable[[jax.Array], Any], theta: jax.Array) -> jax.Array:
    return jnp.atleast_1d(jnp.asarray(minimiser(theta), float))


def _one_round(loss: Callable, path: Path, minimiser: Any, x: jax.Array, t: jax.Array) -> Any:
    theta = path.at(t)
    return loss(x, theta), minimiser.at(t) if isinstance(minimiser, Path) else minimiser(theta)


def _wide_type(leaf: Any) -> Any:
    """The same for a Python number and for an array of any precision."""
    if not eqx.is_array_like(leaf):
        return leaf
    kinds = {"f": np.float64, "i": np.int32}
    dtype = leaf.dtype if eqx.is_array(leaf) else np.asarray(leaf).dtype
    return jax.ShapeDtypeStruct(np.shape(leaf), kinds.get(getattr(dtype, "kind", ""), dtype))


def _some_rounds(path: Path, horizon: int) -> np.ndarray:
    """Spread over the horizon and, since some may be brief, over the first block's pieces."""

    def spread(count: int) -> np.ndarray:
        return np.linspace(0, count - 1, _SAMPLED).astype(int)

    starts, _ = next(path.piece_blocks(horizon))
    return np.union1d(starts[spread(len(starts))], spread(horizon))


def _largest_size(problem: _Problem, path: Path, optimum: Path, horizon: int) -> float:
    bound = 0.0
    for starts, thetas in path.piece_blocks(horizon):
        sizes = map_rows(_size, problem, thetas, optimum.points_in(starts))
        _require_in_rounds(np.isfinite(sizes), starts, "loss must be finite on the domain")
        bound = max(bound, float(sizes.max()))
    return bound


def _minimisers(problem: _Problem, path: Path, horizon: int) -> Path:
    dim, count = problem.domain.dim, path.piece_count(horizon)
    work = count * minimum.steps_needed(dim, _TOLERANCE) * 3 * dim**2
    if work > _MAX_WORK:
        raise ValueError(
            f"ConvexBandit: finding {count:,} minimisers in {dim} dimensions would take "
            f"about {work:.0e} multiplications, and the limit is {_MAX_WORK:.0e}; give minimiser"
        )
    if count * dim > MAX_NUMBERS:
        raise ValueError(f"ConvexBandit: {count:,} minimisers are too many to keep; give minimiser")
    starts, thetas = path.pieces(horizon)
    found = map_rows(_minimum, problem, thetas)
    finite = np.isfinite(found.upper - found.lower)
    _require_in_rounds(finite, starts, "loss and its derivative must be finite on the domain")
    return Trajectory(found.point) if count == horizon else Piecewise(found.point, starts[1:])


def _minimum(problem: _Problem, theta: jax.Array) -> minimum.Minimum:
    return minimum.minimise(problem.given(theta), problem.domain, _TOLERANCE)


def _size(problem: _Problem, theta: jax.Array, best: jax.Array) -> jax.Array:
    loss, domain = problem.given(theta), problem.domain
    opposite = 2 * domain.centre - best
    return jnp.maximum(greatest_value(loss, domain, opposite[None]), -loss(best))


def _examined(problem: _Problem, theta: jax.Array, best: jax.Array) -> tuple[jax.Array, ...]:
    """Whether `best` is feasible, how far the loss rises above a chord, and by how much some
    other point beats `best`."""
    loss, domain = problem.given(theta), problem.domain
    spread = np.random.default_rng(0).normal(size=(2, 32, domain.dim)) / domain.dim**0.5
    one, other = domain.project(domain.centre + domain.diameter / 3 * spread)
    losses = jax.vmap(loss)
    bulge = losses((one + other) / 2) - (losses(one) + losses(other)) / 2

    slope = jnp.nan_to_num(jax.grad(loss)(best))
    descent = -slope * domain.diameter / (jnp.linalg.norm(slope) + 1e-300)
    moves = jnp.concatenate([descent[None], one[:4] - best])
    nearby = domain.project(best + 0.5 ** np.arange(16)[:, None, None] * moves)
    gain = loss(best) - jax.vmap(losses)(nearby).min()
    return domain.contains(best), bulge.max(), gain


def _require_in_rounds(holds: np.ndarray, rounds: np.ndarray, rule: str) -> None:
    if not holds.all():
        raise ValueError(f"ConvexBandit: {rule}; that fails in round {rounds[~holds][0]}")
