"""Writing a file that appears whole or not at all, and never in place of another."""

import os
import shutil
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import TYPE_CHECKING

from coevo.core.errors import Conflict, InvalidArgument, Unavailable, quote

if TYPE_CHECKING:
    from filelock import BaseFileLock

OWNER_ONLY = 0o600

_PREFIX = "coevo-unfinished-"
_DRAFT, _LOCK = "draft", "writer.lock"


@contextmanager
def new_file(path: str | Path, private: bool = False) -> Iterator[Path]:
    """Give a draft's path. If the block succeeds, the draft is synced to disk and moved to `path`.

    Only its owner may read a `private` file.
    """
    target = checked_path(path)
    _check_free(target)
    try:
        with draft_in(target.parent, target.suffix) as draft:
            yield draft
            if private:
                draft.chmod(OWNER_ONLY)
            with draft.open("r+b") as file:
                os.fsync(file.fileno())
            _check_free(target)
            draft.rename(target)
    except OSError as error:
        raise Unavailable(f"cannot write {target}: {error.strerror}") from None


def checked_path(path: str | Path) -> Path:
    """A user's path, with `~` expanded."""
    if not isinstance(path, str | os.PathLike) or "\0" in str(path):
        raise InvalidArgument(f"a file's path is needed, not {quote(path)}")
    return Path(os.path.expanduser(path))


@contextmanager
def draft_in(folder: Path, suffix: str = "") -> Iterator[Path]:
    """A path for a passing file, which no other user can reach. A lock shows that its writer is alive."""
    remove_abandoned_drafts(folder)
    with tempfile.TemporaryDirectory(prefix=_PREFIX, dir=folder) as own, _lock(Path(own)):
        draft = Path(own) / f"{_DRAFT}{suffix}"
        try:
            yield draft
        finally:
            draft.unlink(missing_ok=True)


def remove_abandoned_drafts(folder: Path) -> None:
    """Remove what killed processes left in a folder. The system has released their locks."""
    with suppress(OSError):
        for own in folder.glob(f"{_PREFIX}*"):
            # A writer takes its lock before it begins its draft.
            with suppress(OSError):
                if (own / _LOCK).exists() and any(own.glob(f"{_DRAFT}*")):
                    with _lock(own):
                        shutil.rmtree(own)


def _lock(own: Path) -> BaseFileLock:
    """A lock that raises an `OSError` at once if another holds it."""
    from filelock import FileLock

    return FileLock(own / _LOCK, timeout=0)


def _check_free(path: Path) -> None:
    # SQLite would apply a leftover log to a database that takes its name.
    for taken in (path, f"{path}-wal"):
        if os.path.lexists(taken):
            raise Conflict(f"{taken} already exists; choose another name, or remove it first")
