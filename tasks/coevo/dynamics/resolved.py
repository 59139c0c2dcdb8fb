"""A reward in the form that is stored, served and simulated."""

from dataclasses import dataclass

from coevo.core.arrays import Floats
from coevo.dynamics.polynomial import Polynomial


@dataclass(frozen=True, eq=False)
class ResolvedReward:
    """The reward rate is the sum of the parts that are present.

    `rate` is a polynomial. Each row of `bumps` is an observation (sin C, cos C, B) and then a score s; it
    adds s * exp(-d^2) at a distance d from that observation. `table` has an axis per state variable and is
    interpolated multilinearly: node i of n lies at 2 pi i / n on a cyclic axis, which wraps, and at
    -1 + 2 i / (n - 1) on a bounded one.
    """

    rate: Polynomial = ()
    bumps: Floats | None = None
    table: Floats | None = None
