"""How kernels are compiled and cached."""

import hashlib
import os
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any, TypeVar, cast

import numba
import numba.extending
import platformdirs

Function = TypeVar("Function", bound=Callable[..., Any])


def _cache_folder() -> Path | None:
    """A folder named for all kernel sources: numba itself misses changes to a callee in another file."""
    digest = hashlib.sha256()
    for source in sorted(Path(__file__).parent.parent.rglob("*.py")):
        text = source.read_bytes()
        if b"coevo.core.jit" in text or b"coevo.core.tiles" in text:
            digest.update(text)
    try:
        # A user without a home is a RuntimeError: from platformdirs, or else from expanduser.
        root = Path(os.environ.get("COEVO_CACHE") or platformdirs.user_cache_dir("coevo")).expanduser()
        folder = root / digest.hexdigest()[:16]
        folder.mkdir(parents=True, exist_ok=True)
    except (OSError, RuntimeError):
        return None
    return folder if os.access(folder, os.W_OK) else None


CACHE = _cache_folder()


@contextmanager
def _own_cache(config: Any) -> Iterator[bool]:
    """numba reads its cache folder when a function is decorated, so the user's can be put back after."""
    users_folder, config.CACHE_DIR = config.CACHE_DIR, str(CACHE)
    try:
        yield CACHE is not None
    finally:
        config.CACHE_DIR = users_folder


def kernel(function: Function) -> Function:
    """Compile an entry point: serial, without the GIL, and cached on disk where that is possible."""
    with _own_cache(numba.config) as cache:
        return cast(Function, numba.njit(nogil=True, error_model="numpy", cache=cache)(function))


def cuda_kernel(function: Callable[..., None]) -> Any:
    """Compile a CUDA entry point, cached likewise."""
    from numba import cuda

    # Small launches are expected, and this warning would repeat for each.
    cuda.config.CUDA_LOW_OCCUPANCY_WARNINGS = False
    with _own_cache(cuda.config) as cache:
        return cuda.jit(cache=cache)(function)


def inlined(function: Function) -> Function:
    """Let CPU and CUDA kernels inline a function, which stays plain Python for other callers."""
    return cast(Function, numba.extending.register_jitable(forceinline=True, error_model="numpy")(function))
