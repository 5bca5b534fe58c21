"""Logged bandit feedback: what a policy chose, what that paid, and how likely the choice was."""

from collections.abc import Sequence
from typing import Any, Unpack

import equinox as eqx
import numpy as np

from nsbjax.core.block_arms import is_identity
from nsbjax.core.ranges import Range, require
from nsbjax.data import arrays
from nsbjax.data.estimates import Estimated, estimate, largest_norm
from nsbjax.data.tables import Spelling, open_table

_PROPENSITY = "a probability above 0 and at most 1"
_UNLIKELY = (
    1e-6  # The chance that an arm on offer is never logged, below which it was not on offer.
)
ROUNDING = 0.05
"""How far, relatively, a logged propensity may be from the truth: 1/6 is often written 0.17."""


class Logs(Estimated):
    """Rows in order of time, for `replay`. `read_logs` and `logs_from_arrays` make them.

    They are no environment, since the other arms' rewards are unknown, but `.tuned` takes them.

    Attributes:
        arms, rewards, propensities: [N].
        described: the features, [K, d] or [N, K, d]; or None, if the arms are one-hot.
        contexts: [N, c] or None. An arm's action is then its features ⊗ the row's context.
        floor: the least probability that the logging policy gave to any arm. It is the share of
            the rows that a learner gets to see.
        horizon: N·floor, the expected number of those.
    """

    arms: Any
    rewards: Any
    propensities: Any
    described: Any
    contexts: Any
    floor: float = eqx.field(static=True)

    @property
    def horizon(self) -> int:
        return max(1, round(len(self.rewards) * self.floor))

    @property
    def dim(self) -> int:
        return len(self.mean_theta)

    @property
    def features(self) -> Any:
        """[K, d] or [N, K, d]."""
        return np.eye(self.count) if self.described is None else self.described

    @property
    def _has_fixed_rows(self) -> bool:
        return np.ndim(self.described) == 2 and self.contexts is None

    @property
    def count(self) -> int:
        """K."""
        if self.described is not None:
            return self.described.shape[-2]
        return self.dim // (1 if self.contexts is None else self.contexts.shape[1])


def logs_from_arrays(
    arms: Any,
    rewards: Any,
    propensities: Any,
    features: Any = None,
    contexts: Any = None,
    *,
    floor: float | None = None,
) -> Logs:
    """Logs from arrays in order of time.

    Args:
        arms: [N], each row's arm: its index in `features`, from 0. Without `features` the numbers
            may start at 1 or have gaps, and the arms are those that occur, in order.
        rewards: [N].
        propensities: [N], the probability with which the policy chose that arm.
        features: [K, d], or [N, K, d] if they change. By default the arms are one-hot.
        contexts: [N, c]. Each feature is multiplied by each of these; a column of ones keeps it.
        floor: the least probability that the policy ever gave to any arm, chosen or not. By
            default, the least in `propensities`.
    """
    arms = arrays.finite("arms", arms, ("N",))
    rows = len(arms)
    rewards = arrays.finite("rewards", rewards, (rows,))
    propensities = arrays.finite("propensities", propensities, (rows,))
    arrays.refuse("propensities", propensities, _impossible(propensities), _PROPENSITY)
    arrays.refuse("arms", arms, (arms < 0) | (arms % 1 != 0), "an index, 0 or more")
    least = float(propensities.min())
    if features is None:
        arms = _without_gaps(arms, _floor(floor, least, len(np.unique(arms))))
        count = int(arms.max()) + 1
    else:
        features = arrays.finite("features", features, ("K", "d"), (rows, "K", "d"))
        count = features.shape[-2]
        features = None if is_identity(features) else arrays.rescaled(features)
    expected = f"an index from 0 to {count - 1} (if arms are numbered from 1, subtract 1)"
    arrays.refuse("arms", arms, arms >= count, expected)
    arms, floor = arms.astype(np.int32), _floor(floor, least, count)
    _require_every_arm(arms, count, floor)

    pool = np.ones((1, 1)) if features is None else features.reshape(-1, features.shape[-1])
    owners = (arms.astype(int), count) if features is None else None
    chosen, norm = (np.arange(rows) * count + arms) % len(pool), largest_norm(pool)
    if contexts is not None:
        contexts = arrays.rescaled(arrays.finite("contexts", contexts, (rows, "c")))
        arrays.require_room("the rows' features", (*contexts.shape, pool.shape[1]))
        pool = (pool[chosen, :, None] * contexts[:, None]).reshape(rows, -1)
        chosen, norm = np.arange(rows), norm * largest_norm(contexts)
    fitted = estimate(pool, chosen, rewards, np.arange(rows), owners) | {"arm_norm": norm}
    return Logs(arms, rewards, propensities, features, contexts, floor, **fitted)


def read_logs(
    path: Any,
    *,
    arm: str = "arm",
    reward: str = "reward",
    propensity: str = "propensity",
    time: str | None = None,
    context: Sequence[str] = (),
    floor: float | None = None,
    **spelling: Unpack[Spelling],
) -> Logs:
    """Logs from a table with a row for each decision. The arms are one-hot.

    Args:
        path: a CSV, TSV or Parquet file; or a data frame.
        arm, reward, propensity: the columns of the chosen arm, its reward and its probability.
        time: a column to sort by. Without it, and within one time, rows keep their order.
        context: columns of numbers known before the choice. Each arm gets an intercept and a
            coefficient for each of them.
        floor: as in `logs_from_arrays`.
        **spelling: as in `read_bandit`.
    """
    context = arrays.column_names(context)
    names = [*arrays.optional_column(time), arm, reward, propensity, *context]
    with open_table(path, names, **spelling) as table:
        order = table.in_time(time)
        arms, _ = table.labels(arm)
        rewards, propensities, *known = table.numbers([reward, propensity, *context])
        table.refuse(propensity, _impossible(propensities), _PROPENSITY)
    contexts = np.column_stack([np.ones(len(arms)), *known])[order] if known else None
    return logs_from_arrays(
        arms[order], rewards[order], propensities[order], contexts=contexts, floor=floor
    )


def _impossible(propensities: np.ndarray) -> np.ndarray:
    return (propensities <= 0) | (propensities > 1)


def _without_gaps(numbers: np.ndarray, floor: float) -> np.ndarray:
    """Each row's index among the arms that occur, if no other can have been on offer."""
    logged, arms = np.unique(numbers, return_inverse=True)
    count = int(logged[-1]) + 1
    has_room = count * floor <= 1 + ROUNDING
    if len(logged) < count and has_room and _may_be_missed(len(arms), floor):
        raise ValueError(
            f"arm {np.argmax(logged != np.arange(len(logged)))} is never logged, and the rows are "
            "too few to tell whether it exists. If the arms are numbered from 1 or with gaps, pass "
            f"np.unique(arms, return_inverse=True)[1]; if it exists, pass features=np.eye({count})"
        )
    return arms


def _require_every_arm(arms: np.ndarray, count: int, floor: float) -> None:
    chosen = np.bincount(arms, minlength=count)
    if not chosen.all() and not _may_be_missed(len(arms), floor):
        raise ValueError(
            f"arm {chosen.argmin()} of features is never logged, though floor={floor:g} implies "
            f"{len(arms) * floor:,.0f} rows or more. Arms count from 0; leave out of features any "
            "that was not on offer, or pass its probability as floor="
        )


def _may_be_missed(rows: int, floor: float) -> bool:
    return (1 - floor) ** rows > _UNLIKELY


def _floor(given: float | None, least: float, arms: int) -> float:
    if given is not None:
        wording = f"above 0, and at most the least propensity and 1/{arms}"
        require("floor", given, Range(wording, lambda v: (v > 0) & (v <= min(least, 1 / arms))))
        return float(given)
    if least * arms > 1 + ROUNDING:
        raise ValueError(
            f"every propensity is at least {least:g}, so some of the {arms} arms had less than any "
            "that was logged. Pass floor=, the least probability that the policy gave to any arm. "
            "If that is 0, the logs cannot tell how another policy would do"
        )
    return min(least, 1 / arms)
