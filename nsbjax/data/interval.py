"""A confidence interval for a mean, which holds however rare the values that decide it are."""

import numpy as np


def bounded_mean_interval(
    count: np.ndarray, sums: np.ndarray, least: float, greatest: float, confidence: float
) -> tuple[np.ndarray, np.ndarray]:
    """For the mean of values from `least` to `greatest`, given `sums` [3, ...] of their first three
    powers over a sample of `count`.

    A sample that missed a rare value looks precise, so each end supposes one more observation at
    its own extreme. It is then a quantile of the mean under uniformly random weights, which is
    Gaffke's bound. With two values that is Clopper and Pearson's interval, and in a large sample
    it tends to Student's.

    >>> low, high = bounded_mean_interval(np.array(1000), np.zeros(3), 0, 20, 0.95)
    >>> float(low), round(float(high), 2)
    (0.0, 0.07)
    """
    tail, mean = (1 - confidence) / 2, sums[0] / count
    low = _weighted_mean_quantile(count, sums, least, tail)
    high = _weighted_mean_quantile(count, sums, greatest, 1 - tail)
    return np.maximum(np.minimum(low, mean), least), np.minimum(np.maximum(high, mean), greatest)


def _weighted_mean_quantile(
    count: np.ndarray, sums: np.ndarray, extra: float, level: float
) -> np.ndarray:
    """That of the gamma distribution with the same first three moments, which are exact."""
    from scipy import stats

    size = count + 1.0
    mean, square, cube = ((total + extra**k) / size for k, total in enumerate(sums, start=1))
    variance = np.maximum(square - mean**2, 1e-30) / (size + 1)
    third = 2 * (cube - 3 * mean * square + 2 * mean**3) / ((size + 1) * (size + 2))
    skewness = np.clip(third / variance**1.5, -2, 2)  # Only rounding can take it further.
    return mean + np.sqrt(variance) * stats.pearson3.ppf(level, skewness)
