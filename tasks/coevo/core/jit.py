"""How kernels are compiled and cached."""

import hashlib
import os
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path
from typing import Any, cast

import llvmlite
import numba
import numba.extending
import numpy as np
import platformdirs

from coevo.core.kernel_files import KernelFiles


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
    except OSError, RuntimeError:
        return None
    return folder if os.access(folder, os.W_OK) else None


CACHE = _cache_folder()


def _cached(decorator: Callable[..., Any], config: Any, function: Callable[..., Any], **options: Any) -> Any:
    """Apply one of numba's decorators, and have it keep the compiled code in `KernelFiles`."""
    # numba wants a folder that it can write when it decorates, so the user's can be put back after.
    users_folder, config.CACHE_DIR = config.CACHE_DIR, str(CACHE)
    try:
        dispatcher = decorator(cache=CACHE is not None, **options)(function)
    finally:
        config.CACHE_DIR = users_folder
    # Nothing is compiled under NUMBA_DISABLE_JIT, or in the CUDA simulator.
    if CACHE and (own := getattr(dispatcher, "_cache", None)):
        replaced = own._cache_file
        version = replaced._source_stamp, replaced._version, llvmlite.__version__, np.__version__
        own._cache_file = KernelFiles(CACHE, own._impl.filename_base, version, replaced._dump)
        # A full disk or a lost folder costs only the next command's time.
        own._guard_against_spurious_io_errors = lambda: suppress(OSError)
    return dispatcher


def kernel[Function: Callable[..., Any]](function: Function) -> Function:
    """Compile an entry point: serial, without the GIL, and cached on disk where that is possible."""
    return cast(Function, _cached(numba.njit, numba.config, function, nogil=True, error_model="numpy"))


def cuda_kernel(function: Callable[..., None]) -> Any:
    """Compile a CUDA entry point, cached likewise."""
    from numba import cuda

    # Small launches are expected, and this warning would repeat for each.
    cuda.config.CUDA_LOW_OCCUPANCY_WARNINGS = False
    return _cached(cuda.jit, cuda.config, function)


def shared[Function: Callable[..., Any]](function: Function) -> Function:
    """Like `inlined`, for a long function: the compiler may call it, and is spared many copies."""
    return cast(Function, numba.extending.register_jitable(error_model="numpy")(function))


def inlined[Function: Callable[..., Any]](function: Function) -> Function:
    """Let CPU and CUDA kernels inline a function, which stays plain Python for other callers."""
    return cast(Function, numba.extending.register_jitable(forceinline=True, error_model="numpy")(function))
