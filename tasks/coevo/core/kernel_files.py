"""Compiled kernels on disk, for any number of processes and machines at once."""

import hashlib
import pickle
import sys
import uuid
from collections.abc import Callable
from contextlib import suppress
from functools import cache
from pathlib import Path
from typing import Any

_CHECKSUM_BYTES = hashlib.sha256().digest_size


class KernelFiles:
    """Takes the place of numba's index and numbered files, which two writers can leave out of step.

    Each compiled form of a function is one file, named for its key and headed by a checksum of that name and
    the code. A file that is damaged, or holds another's code, counts as missing and is written again.
    """

    def __init__(self, folder: Path, name: str, version: object, dump: Callable[[Any], bytes]) -> None:
        self._folder, self._name, self._version, self._dump = folder, name, version, dump

    def load(self, key: object) -> Any:
        path = self._path(key)
        try:
            content = path.read_bytes()
        except OSError:
            _announce(self._folder)
            return None
        checksum, code = content[:_CHECKSUM_BYTES], content[_CHECKSUM_BYTES:]
        return pickle.loads(code) if checksum == _checksum(path, code) else None

    def save(self, key: object, compiled: object) -> None:
        path, code = self._path(key), self._dump(compiled)
        draft = path.with_suffix(f".{uuid.uuid4().hex}.tmp")
        try:
            draft.write_bytes(_checksum(path, code) + code)
            draft.replace(path)
        finally:
            with suppress(OSError):
                draft.unlink()

    def flush(self) -> None:
        for path in self._folder.glob(f"{self._name}.*.nbc"):
            path.unlink(missing_ok=True)

    def _path(self, key: object) -> Path:
        """numba's key holds the types of the arguments, and the CPU or GPU that the code is for."""
        digest = hashlib.sha256(repr((self._version, key)).encode()).hexdigest()
        return self._folder / f"{self._name}.{digest[:32]}.nbc"


@cache
def _announce(folder: Path) -> None:
    """Tell a person at a terminal, once, why nothing seems to happen."""
    if sys.stderr and sys.stderr.isatty():
        print(
            f"Compiling kernels for this machine, which takes some seconds. They are kept in {folder}.",
            file=sys.stderr,
        )


def _checksum(path: Path, code: bytes) -> bytes:
    return hashlib.sha256(path.name.encode() + code).digest()
