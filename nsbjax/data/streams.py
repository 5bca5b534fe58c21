"""An ordered regression or classification stream, as a convex problem."""

from typing import Any, ClassVar, Literal, Unpack, get_args

import equinox as eqx
import jax
import jax.numpy as jnp
import numpy as np

from nsbjax.core.domains import Ball
from nsbjax.core.errors import SettingError, must, require_choice
from nsbjax.core.ranges import POSITIVE, require
from nsbjax.core.vectors import dot, length_along
from nsbjax.data import arrays
from nsbjax.data.estimates import fit_in_pieces, largest_norm
from nsbjax.data.tables import Columns, DataTable, Spelling, open_table
from nsbjax.environments.convex import ConvexBandit
from nsbjax.environments.paths import Trajectory

Task = Literal["regression", "classification"]


class Stream(ConvexBandit):
    """An action is a linear model's weights, and round t's loss is their loss on example t.

    One example is fitted by weights of its own, which leap about even if nothing drifts. So
    `segments` and `path_length`, which `.tuned` reads, are those of `fitted`: the weights
    [pieces, d] of a piecewise-constant least-squares fit.
    """

    fitted: Any = eqx.field(kw_only=True)

    regret_label: ClassVar[str] = "regret against each example's best weights"

    @property
    def segments(self) -> int:
        return len(self.fitted)

    @property
    def path_length(self) -> float:
        return length_along(self.fitted)


def _squared(x: jax.Array, example: jax.Array) -> jax.Array:
    return (dot(x, example[:-1]) - example[-1]) ** 2


def _logistic(x: jax.Array, example: jax.Array) -> jax.Array:
    return jnp.logaddexp(0, -example[-1] * dot(x, example[:-1]))


def stream_from_arrays(
    features: Any,
    targets: Any,
    task: Task = "regression",
    *,
    horizon: int | None = None,
    radius: float | None = None,
    noise_std: float = 0.0,
    rescale: bool = True,
) -> Stream:
    """Learn a linear model's weights x from the loss alone, one example (a, y) a round.

    The loss is (aᵀx − y)² for regression, and ln(1 + exp(−y·aᵀx)) for classification. The regret
    is against each example's own best weights; `nsbjax.metrics` has the other comparators.

    Args:
        features: [T, d].
        targets: [T]. For classification, two distinct numbers: the larger is y = 1, the other −1.
        task: "regression" or "classification".
        horizon: play only the first so many rounds.
        radius: of the ball of weights. By default, twice the norm of the fitted ones.
        noise_std: of Gaussian noise on the loss that the learner sees.
        rescale: standardise the features and a regression's targets, and append a feature 1.

    >>> env = stream_from_arrays([[1], [2], [3], [4]], [0, 0, 1, 1], "classification")
    >>> env.dim, env.segments
    (2, 1)
    """
    require_choice("task", task, get_args(Task))
    features = arrays.finite("features", features, ("T", "d"))
    targets = arrays.finite("targets", targets, (len(features),))
    classifying = task == "classification"
    if classifying:
        if (classes := len(np.unique(targets))) != 2:
            raise SettingError(
                f"classification needs targets of two classes; got {classes:,}", "targets"
            )
        targets = np.where(targets == targets.max(), 1.0, -1.0)
    horizon = arrays.first_rounds(horizon, len(features))
    features, targets = features[:horizon], targets[:horizon]
    if rescale:
        features = np.column_stack([arrays.standardised(features), np.ones(horizon)])
        targets = targets if classifying else arrays.standardised(targets)

    rounds = np.arange(horizon)
    # Twice the least-squares weights are the logistic loss's first Newton step.
    fitted = fit_in_pieces(features, rounds, targets, rounds).thetas * (2 if classifying else 1)
    radius = 2 * largest_norm(fitted) if radius is None else radius
    require("radius", radius, POSITIVE)

    # The loss depends on x only through aᵀx, which lies within ±reach.
    norms = np.linalg.norm(features, axis=1)
    reach = radius * norms
    best = targets * reach if classifying else np.clip(targets, -reach, reach)
    worst = np.logaddexp(0, reach) if classifying else (reach + abs(targets)) ** 2
    return Stream(
        horizon,
        Trajectory(np.column_stack([features, targets])),
        noise_std,
        Ball(features.shape[1], radius),
        loss=_logistic if classifying else _squared,
        minimiser=Trajectory(features * (best / np.where(norms, norms, 1) ** 2)[:, None]),
        loss_bound=worst.max(),
        fitted=fitted,
    )


def read_stream(
    path: Any,
    *,
    features: Columns = (),
    categorical: Columns = (),
    target: str,
    task: Task = "regression",
    time: Columns | None = None,
    horizon: int | None = None,
    radius: float | None = None,
    noise_std: float = 0.0,
    rescale: bool = True,
    **spelling: Unpack[Spelling],
) -> Stream:
    """`stream_from_arrays` on a table, read as by `read_bandit`.

    Each row is a round, in order of `time` if that is given. A classification's `target`
    may be text: the label that sorts last is y = 1.
    """
    require_choice("task", task, get_args(Task))
    if not (names := arrays.column_names(features, categorical)):
        raise must("features", "name at least one column")
    with open_table(path, arrays.column_names(time, [target], names), **spelling) as table:
        order = table.in_time(time)
        if task == "classification":
            targets, columns = _classes(table, target), table.features([], features, categorical)
        else:
            targets, *columns = table.features([target], features, categorical)
    options: dict[str, Any] = {"radius": radius, "noise_std": noise_std, "rescale": rescale}
    examples = np.column_stack(columns)[order], targets[order]
    return stream_from_arrays(*examples, task, horizon=horizon, **options)


def _classes(table: DataTable, name: str) -> np.ndarray:
    classes, labels = table.labels(name)
    common = np.argsort(np.bincount(classes))[-2:]
    expected = " or ".join(repr(labels[i]) for i in sorted(common))
    table.refuse(name, ~np.isin(classes, common), f"one of two classes, such as {expected}")
    return classes
