"""One thread at a time on the GPU: numba's CUDA host code is not safe for several, and one can fill it."""

import threading
from collections.abc import Iterator
from contextlib import contextmanager

from coevo.core import pool

_lock = threading.Lock()


@contextmanager
def gpu_turn() -> Iterator[None]:
    """Wait for the GPU. As a decorator it also covers the freeing of the function's device arrays."""
    with _lock:
        pool.check_cancelled()
        yield
