"""Seeds derived by name, so that no result depends on the order in which work is done."""

import hashlib

import numpy as np

MAX_SEED = 2**53 - 1  # The largest integer that JSON readers and SQLite both keep exactly.


def derive_seed(*labels: int | str) -> int:
    """A seed that depends on every label, as in `derive_seed(seed, "round", 3)`."""
    digest = hashlib.sha256("\0".join(map(str, labels)).encode()).digest()
    return int.from_bytes(digest[:8], "little") & MAX_SEED


def generator(*labels: int | str) -> np.random.Generator:
    """A NumPy generator for `derive_seed(*labels)`."""
    return np.random.default_rng(derive_seed(*labels))
