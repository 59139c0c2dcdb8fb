"""Innovation: the part of a search's gain that came with behaviour unlike any earlier champion's."""

from collections.abc import Sequence
from dataclasses import dataclass
from statistics import median

import numpy as np
from numpy.typing import ArrayLike, NDArray

from coevo.core.arrays import finite_array
from coevo.core.errors import InvalidArgument, check_number

RADIUS = 0.5


@dataclass(frozen=True)
class Innovation:
    """One search's gain in its two parts, and the generations that innovated, counted from 0.

    `effort` is the gain-weighted mean of those generations, as a share of the search.
    """

    innovation_gain: float
    tuning_gain: float
    generations: tuple[int, ...]
    effort: float | None

    @property
    def share(self) -> float | None:
        """Innovation's share of the gain, or None where there was no gain."""
        gain = self.innovation_gain + self.tuning_gain
        return self.innovation_gain / gain if gain else None


def champion_generations(curve: ArrayLike) -> NDArray[np.intp]:
    """The generations with a new champion: the first, and each that beats all before it."""
    values = finite_array("a curve's values", curve, np.float64)
    if values.ndim != 1 or not values.size:
        raise InvalidArgument(f"a curve must have the shape (generations,), not {values.shape}")
    return np.flatnonzero(np.append(True, values[1:] > np.maximum.accumulate(values)[:-1]))


def split_gain(curve: ArrayLike, behaviours: ArrayLike, radius: float = RADIUS) -> Innovation:
    """Split a curve's gain, given a vector of behaviour for each of its `champion_generations`.

    A champion innovates if it is farther than `radius` from every earlier champion.
    """
    check_number("the radius", radius, 0, 1e30)
    generations = champion_generations(curve)
    points = finite_array("behaviours", behaviours, np.float64)
    if points.ndim != 2 or len(points) != len(generations):
        raise InvalidArgument(
            f"this curve has {len(generations):,} champions, so behaviours must have the shape "
            f"({len(generations)}, features), not {points.shape}"
        )
    # Most champions are near the one before, and need no comparison with the rest.
    novel = np.linalg.norm(np.diff(points, axis=0), axis=1) > radius
    for index in np.flatnonzero(novel) + 1:
        novel[index - 1] = np.linalg.norm(points[:index] - points[index], axis=1).min() > radius
    values = np.asarray(curve, np.float64)
    gains, innovating = np.diff(values[generations]), generations[1:][novel]
    gained = float(gains[novel].sum())
    effort = float((gains[novel] * (innovating / (len(values) - 1))).sum()) / gained if gained else None
    return Innovation(gained, float(gains[~novel].sum()), tuple(innovating.tolist()), effort)


def innovation_metrics(runs: Sequence[Innovation]) -> dict[str, float | None]:
    """An assessment's figures: each is the median over the runs in which it is defined."""
    figures: dict[str, list[float | None]] = {
        "innovation_share": [run.share for run in runs],
        "innovation_effort": [run.effort for run in runs],
        "innovations": [len(run.generations) for run in runs],
    }
    defined = {name: [value for value in values if value is not None] for name, values in figures.items()}
    return {name: float(median(values)) if values else None for name, values in defined.items()}
