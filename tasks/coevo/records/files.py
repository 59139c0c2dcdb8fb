"""Writing a file that appears whole or not at all, and never in place of another."""

import os
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from coevo.core.errors import Conflict, Unavailable


@contextmanager
def new_file(path: str | Path) -> Iterator[Path]:
    """Give a draft's path. If the block succeeds, the draft is synced to disk and moved to `path`."""
    target = Path(os.path.expanduser(path))
    _check_free(target)
    try:
        with tempfile.TemporaryDirectory(prefix=".coevo-", dir=target.parent) as folder:
            draft = Path(folder) / target.name
            yield draft
            with draft.open("r+b") as file:
                os.fsync(file.fileno())
            _check_free(target)
            draft.rename(target)
    except OSError as error:
        raise Unavailable(f"cannot write {target}: {error.strerror}") from None


def _check_free(path: Path) -> None:
    # SQLite would apply a leftover log to a database that takes its name.
    for taken in (path, f"{path}-wal"):
        if os.path.lexists(taken):
            raise Conflict(f"{taken} already exists; choose another name, or remove it first")
