"""Intervals and analysis of variance for the summaries of experiments."""

from collections.abc import Callable, Hashable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from coevo.core.arrays import Doubles, finite_array
from coevo.core.seeds import generator

RESAMPLES = 10_000
_BATCH = 1000


def bootstrap_interval(
    values: ArrayLike, statistic: Callable[..., Any] = np.mean, seed: int = 0
) -> tuple[float, float] | None:
    """The 95% percentile interval of a statistic of independent values, or None with fewer than two."""
    sample = np.sort(finite_array("values", values, np.float64))
    if len(sample) < 2:
        return None
    from scipy.stats import bootstrap

    low, high = bootstrap(
        (sample,),
        statistic,
        n_resamples=RESAMPLES,
        batch=_BATCH,
        method="percentile",
        rng=generator(seed, "bootstrap"),
    ).confidence_interval
    return float(low), float(high)


@dataclass(frozen=True)
class Effect:
    """A row of an ANOVA table. `f` and `p` are None for the residual, and where no test is possible."""

    sum_of_squares: float
    degrees_of_freedom: int
    f: float | None = None
    p: float | None = None


def anova(values: ArrayLike, factors: Mapping[str, Sequence[Hashable]]) -> dict[str, Effect]:
    """Each factor's main effect, and then "residual". A factor gives the level of every value.

    Sums of squares are of type II: what a factor explains beyond all the others. So cells may be empty.
    """
    from scipy.special import fdtrc

    observed = finite_array("values", values, np.float64)
    columns = {name: _indicators(levels) for name, levels in factors.items()}
    residual = _residual(observed, list(columns.values()))
    # A perfect fit leaves only rounding to test against.
    testable = residual.degrees_of_freedom and residual.sum_of_squares > 1e-20 * (observed @ observed)
    table = {}
    for name in factors:
        without = _residual(observed, [each for other, each in columns.items() if other != name])
        freedom = without.degrees_of_freedom - residual.degrees_of_freedom
        squares = max(without.sum_of_squares - residual.sum_of_squares, 0.0) if freedom else 0.0
        table[name] = Effect(squares, freedom)
        if testable and freedom:
            f = squares / freedom * residual.degrees_of_freedom / residual.sum_of_squares
            table[name] = Effect(squares, freedom, f, float(fdtrc(freedom, residual.degrees_of_freedom, f)))
    return table | {"residual": residual}


def _indicators(levels: Sequence[Hashable]) -> Doubles:
    codes = {level: code for code, level in enumerate(dict.fromkeys(levels))}
    return np.eye(len(codes))[[codes[level] for level in levels]]


def _residual(observed: Doubles, columns: list[Doubles]) -> Effect:
    design = np.column_stack([np.ones(len(observed)), *columns])
    fit, _, rank, _ = np.linalg.lstsq(design, observed, rcond=1e-10)
    return Effect(float(np.square(observed - design @ fit).sum()), len(observed) - int(rank))
