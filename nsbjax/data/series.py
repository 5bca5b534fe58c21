"""A time series to track, as a convex problem."""

from typing import Any, Unpack

import numpy as np

from nsbjax.core.domains import Box
from nsbjax.data import arrays
from nsbjax.data.tables import Columns, Spelling, open_table
from nsbjax.environments.convex import QuadraticBandit
from nsbjax.environments.paths import Trajectory


def series_from_array(
    values: Any, *, horizon: int | None = None, noise_std: float = 0.0, rescale: bool = True
) -> QuadraticBandit:
    """Guess each value of a series, and see only the squared error: f_t(x) = ‖x − values[t]‖².

    The domain is the box that the series spans, so the regret is the total squared error.

    Args:
        values: [T], or [T, d] for several series at once.
        horizon: play only the first so many rounds.
        noise_std: of Gaussian noise on the loss that the learner sees.
        rescale: map each series' range onto [−1, 1], since the papers' tunings assume a domain of
            about that size. Actions and errors are then in those units.

    >>> env = series_from_array([10, 30, 20])
    >>> env.path.values.ravel().tolist(), env.path_length
    ([-1.0, 1.0, 0.0], 3.0)
    """
    values = arrays.finite("values", values, ("T",), ("T", "d"))
    horizon = arrays.first_rounds(horizon, len(values))
    values = values[:horizon].reshape(horizon, -1)
    low, high = values.min(axis=0), values.max(axis=0)
    flat = low == high
    low, high = low - flat, high + flat
    if rescale:
        values = 2 * (values - low) / (high - low) - 1
        low, high = -np.ones(len(low)), np.ones(len(low))
    return QuadraticBandit(horizon, Trajectory(values), noise_std, Box(low, high))


def read_series(
    path: Any,
    *,
    value: Columns,
    time: Columns | None = None,
    horizon: int | None = None,
    noise_std: float = 0.0,
    rescale: bool = True,
    **spelling: Unpack[Spelling],
) -> QuadraticBandit:
    """`series_from_array` on a table, read as by `read_bandit`.

    `value` names one column or several. Each row is a round: in order of `time`, in
    which none may repeat, or else as they stand.
    """
    with open_table(path, arrays.column_names(time, value), **spelling) as table:
        order = table.order_by(table.rounds(time), time)
        values = np.column_stack(table.numbers(arrays.column_names(value)))[order]
    return series_from_array(values, horizon=horizon, noise_std=noise_std, rescale=rescale)
