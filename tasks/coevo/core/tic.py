"""Time in convergence (TIC): the share of a search that its runs spend near the best result seen."""

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view
from numpy.typing import ArrayLike, NDArray

from coevo.core.arrays import finite_array
from coevo.core.errors import InvalidArgument, check_number

STREAK = 5
THRESHOLD = 0.95


def performance_range(curves: ArrayLike) -> tuple[float, float] | None:
    """Random and optimal performance of (runs, assessments) curves; None unless optimal is the higher."""
    values = finite_array("curves", curves, np.float64)
    if values.ndim != 2 or not values.size:
        raise InvalidArgument(f"curves must have the shape (runs, assessments), not {values.shape}")
    if values.shape[1] < STREAK:
        return None
    random = float(values[:, 0].mean())
    optimal = float(sliding_window_view(values, STREAK, axis=1).mean(axis=2).max())
    # Means of equal values can differ in their last bits, which must not pass for a gain.
    rounding = 16 * np.spacing(max(abs(random), abs(optimal)))
    return (random, optimal) if optimal - random > rounding else None


def converged(curves: ArrayLike, threshold: float = THRESHOLD) -> NDArray[np.bool_] | None:
    """Whether each run has converged by each assessment, or None where TIC is undefined."""
    check_number("the threshold", threshold, 0, 1)
    performance = performance_range(curves)
    if performance is None:
        return None
    random, optimal = performance
    above = (np.asarray(curves, np.float64) - random) / (optimal - random) > threshold
    return np.logical_or.accumulate(above, axis=1)


def time_in_convergence(curves: ArrayLike, threshold: float = THRESHOLD) -> float | None:
    """TIC of (runs, assessments) curves, or None where they show no gain or are shorter than a streak."""
    flags = converged(curves, threshold)
    return None if flags is None else float(flags.mean())
