"""The seeds that `reset` takes."""

import operator
from collections.abc import Iterable
from contextlib import suppress
from typing import Any

import numpy as np

from coevo.core.errors import InvalidArgument, quote


def checked_seed(seed: Any) -> int | None:
    """A whole number from Python, NumPy or torch as Python's own, which is all that Gymnasium takes."""
    if seed is None:
        return None
    with suppress(TypeError):
        if (number := operator.index(seed)) >= 0:
            return number
    raise InvalidArgument(f"a seed must be None or a whole number from 0, not {quote(seed)}")


def is_seed_list(seed: object) -> bool:
    return isinstance(seed, Iterable) and not isinstance(seed, str | bytes) and getattr(seed, "ndim", 1) > 0


def checked_seeds(seeds: Any, count: int) -> list[int | None]:
    """A seed or None for each of `count` environments."""
    checked = [checked_seed(each) for each in (seeds.tolist() if isinstance(seeds, np.ndarray) else seeds)]
    if len(checked) != count:
        raise InvalidArgument(
            f"a list of seeds needs one for each of the {count:,} environments, but has {len(checked):,}; "
            "a plain number S gives them S, S + 1 and so on"
        )
    return checked
