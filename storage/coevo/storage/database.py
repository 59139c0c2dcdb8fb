"""Opening the file safely, and transactions on it."""

import os
import sqlite3
import stat
import threading
import time
from collections.abc import Iterator
from contextlib import closing, contextmanager, nullcontext, suppress
from functools import partial
from pathlib import Path

from sqlalchemy import Connection, Engine, QueuePool, create_engine
from sqlalchemy.exc import DBAPIError

from coevo.core.errors import CoevoError, Conflict, Exhausted, InvalidArgument, NotFound, Unavailable
from coevo.records.files import OWNER_ONLY, remove_abandoned_drafts
from coevo.storage.schema import APPLICATION_ID, REVISION

BUSY_SECONDS = 30.0
READERS = 8
# Checking every page of a larger file would slow each command. Its damage is reported when it is met.
MAX_CHECKED_BYTES = 32 * 2**20
# A longer write-ahead log is folded into the file, and then cut back to this.
MAX_LOG_BYTES = 4 * 2**20


class Database:
    """One writing connection and a few reading ones, on a file that is ours and up to date.

    Without `upgrade`, the file is left as it is, and is fit only to be copied.
    """

    def __init__(self, path: str | Path, upgrade: bool = True) -> None:
        self.path = Path(os.path.realpath(os.path.expanduser(path)))
        if self.path.exists() and not self.path.is_file():
            raise InvalidArgument(f"{self.path} is not a file, so it cannot hold a database")
        self._log = Path(f"{self.path}-wal")
        self._lock = threading.Lock()
        self._writer = self._engine(
            1, "synchronous=FULL", "foreign_keys=ON", f"journal_size_limit={MAX_LOG_BYTES}"
        )
        self._readers = self._engine(READERS, "query_only=ON")
        with self._explained():
            revision = self._revision()
            if upgrade:
                if revision != REVISION:
                    self._make_private()
                    self._migrate()
                self._use_wal()
                remove_abandoned_drafts(self.path.parent)
            elif revision is None:
                raise NotFound(f"there is no database at {self.path}")

    def close(self) -> None:
        """Close the connections. The last process to do so folds the write-ahead log into the file."""
        with self._lock:
            self._readers.dispose()
            self._writer.dispose()

    @contextmanager
    def read(self) -> Iterator[Connection]:
        """One snapshot. Keep it short: the write-ahead log grows while a snapshot is open."""
        with self._explained(), _transaction(self._readers, "BEGIN") as connection:
            yield connection

    @contextmanager
    def write(self) -> Iterator[Connection]:
        """A transaction that holds the write lock from its start, so that what it reads stays true."""
        with self._lock, self._explained():
            if _size_of(self._log) > MAX_LOG_BYTES:
                self._fold_log()
            with _transaction(self._writer, "BEGIN IMMEDIATE") as connection:
                yield connection

    @contextmanager
    def rewrite(self, preview: bool = False) -> Iterator[Connection]:
        """A write with foreign keys off, for changes to rows that others refer to. It must keep them whole.

        Temporary tables go with it. A `preview` writes only those, and so holds up no other writer.
        """
        lock, begin = (nullcontext(), "BEGIN") if preview else (self._lock, "BEGIN IMMEDIATE")
        engine = self._engine(1, "synchronous=FULL", "foreign_keys=OFF")
        try:
            with lock, self._explained(), _transaction(engine, begin) as connection:
                yield connection
        finally:
            engine.dispose()

    def compact(self, least_share: float = 0) -> int:
        """Empty the log, and rebuild the file if that share of it is free. Gives the bytes saved."""
        with self._lock, self._explained(), closing(self._connect("synchronous=FULL")) as connection:
            before = self._size()
            counts = "SELECT * FROM pragma_freelist_count, pragma_page_count"
            free, pages = connection.execute(counts).fetchone()
            if free >= least_share * pages:
                connection.execute("VACUUM")
            self._fold_log()
            # The next write cuts a folded log back. A truncating checkpoint would wait for every reader.
            connection.execute("PRAGMA journal_size_limit=0")
            connection.execute(f"PRAGMA application_id={APPLICATION_ID}")
            return max(before - self._size(), 0)

    def copy_to(self, path: Path) -> None:
        """Write one snapshot to a new file that needs no log beside it, and check every page of that."""
        with self._explained(), closing(self._connect("query_only=ON", mode="rw")) as source:
            try:
                with closing(sqlite3.connect(path)) as copy:
                    source.backup(copy)
                    copy.execute("PRAGMA journal_mode=DELETE")
                    if not _sound(copy):
                        raise self._damaged()
            except sqlite3.OperationalError as error:
                raise Unavailable(f"cannot copy {self.path}: {error}; the copy's folder needs room") from None

    def _size(self) -> int:
        return _size_of(self.path) + _size_of(self._log)

    def _fold_log(self) -> None:
        """Run a checkpoint while holding the write lock, which SQLite's automatic ones do not.

        Up to SQLite 3.51.2, a checkpoint that starts while another process commits can damage the file:
        https://sqlite.org/wal.html#walresetbug
        """
        with (
            _transaction(self._writer, "BEGIN IMMEDIATE"),
            closing(self._connect("synchronous=FULL")) as other,
        ):
            other.execute("PRAGMA wal_checkpoint(PASSIVE)")

    def _connect(self, *pragmas: str, mode: str = "rwc") -> sqlite3.Connection:
        uri = f"{self.path.as_uri()}?mode={mode}"
        connection = sqlite3.connect(
            uri, timeout=BUSY_SECONDS, isolation_level=None, check_same_thread=False, uri=True
        )
        for pragma in ("wal_autocheckpoint=0", *pragmas):
            connection.execute(f"PRAGMA {pragma}")
        return connection

    def _engine(self, size: int, *pragmas: str) -> Engine:
        connect = partial(self._connect, *pragmas)
        return create_engine(
            "sqlite://", creator=connect, poolclass=QueuePool, pool_size=size, max_overflow=-1
        )

    def _revision(self) -> str | None:
        """The file's revision, or None if it is empty. Any other file is refused, unchanged."""
        if not self.path.exists():
            return None
        # On closing, a writable connection would fold a leftover log into the file; a read-only one
        # would leave a new log behind.
        mode = "ro" if self._log.exists() else "rw"
        with closing(self._connect(mode=mode)) as connection:
            connection.execute("BEGIN")
            (application,) = connection.execute("PRAGMA application_id").fetchone()
            size = self.path.stat().st_size
            if not size:
                return None
            if application != APPLICATION_ID:
                raise self._foreign()
            (revision,) = connection.execute("SELECT max(version_num) FROM alembic_version").fetchone()
            if str(revision) > REVISION:
                raise InvalidArgument(
                    f"{self.path} comes from a newer coevo (format {revision}, and this one reads "
                    f"{REVISION}); upgrade coevo to open it"
                )
            if size <= MAX_CHECKED_BYTES and not _sound(connection):
                raise self._damaged()
            return str(revision)

    def _make_private(self) -> None:
        """Close a new or older file to other users, but for a group that may write. Its logs follow it."""
        # A folder that cannot be written is explained when SQLite meets it.
        with suppress(OSError):
            self.path.touch(OWNER_ONLY, exist_ok=False)
        for path in (self.path, self._log, Path(f"{self.path}-shm")):
            with suppress(OSError):
                mode = path.stat().st_mode
                path.chmod(mode & (stat.S_IRWXU | (stat.S_IRWXG if mode & stat.S_IWGRP else 0)))

    def _migrate(self) -> None:
        from coevo.storage.migrations import upgrade

        # With foreign keys on, rebuilding a table would delete or refuse the rows that refer to it.
        with self.rewrite() as connection:
            connection.exec_driver_sql(f"PRAGMA application_id={APPLICATION_ID}")
            upgrade(connection)
            if connection.exec_driver_sql("PRAGMA foreign_key_check").first():
                raise self._damaged()

    def _use_wal(self) -> None:
        # SQLite does not wait for the lock that a change of journal mode needs.
        deadline = time.monotonic() + BUSY_SECONDS
        with closing(self._connect()) as connection:
            while True:
                try:
                    connection.execute("PRAGMA journal_mode=WAL")
                    return
                except sqlite3.OperationalError as error:
                    if not error.sqlite_errorname.startswith("SQLITE_BUSY") or time.monotonic() > deadline:
                        raise
                time.sleep(0.01)

    @contextmanager
    def _explained(self) -> Iterator[None]:
        """Turn the failures that a user can mend into errors that say how."""
        try:
            yield
        except (sqlite3.Error, DBAPIError) as error:
            cause = error.orig if isinstance(error, DBAPIError) else error
            match getattr(cause, "sqlite_errorcode", 0) & 0xFF:
                case sqlite3.SQLITE_NOTADB:
                    raise self._foreign() from None
                case sqlite3.SQLITE_CORRUPT:
                    raise self._damaged() from None
                case sqlite3.SQLITE_ERROR if str(cause).startswith("no such"):
                    raise self._damaged() from None
                case sqlite3.SQLITE_CONSTRAINT if str(cause).startswith("FOREIGN KEY"):
                    raise Conflict("the call's run or task has just been renamed or deleted") from None
                case sqlite3.SQLITE_FULL:
                    raise Exhausted(
                        f"the disk that holds {self.path} is full; what was recorded before is kept, "
                        "so make room and try again"
                    ) from None
                case sqlite3.SQLITE_BUSY:
                    raise Unavailable(f"another process keeps {self.path} locked") from None
                case sqlite3.SQLITE_CANTOPEN | sqlite3.SQLITE_READONLY | sqlite3.SQLITE_IOERR:
                    raise Unavailable(
                        f"cannot use {self.path}: {cause}; its folder must exist, be writable and have room"
                    ) from None
            raise

    def _foreign(self) -> CoevoError:
        return InvalidArgument(f"{self.path} is not a coevo database; choose another file")

    def _damaged(self) -> CoevoError:
        return CoevoError(f"{self.path} is damaged; restore it from a backup, or choose another file")


def _size_of(path: Path) -> int:
    try:
        return path.stat().st_size
    except FileNotFoundError:
        return 0


def _sound(connection: sqlite3.Connection) -> bool:
    return bool(connection.execute("PRAGMA quick_check(1)").fetchone() == ("ok",))


@contextmanager
def _transaction(engine: Engine, begin: str) -> Iterator[Connection]:
    # The driver's own BEGIN comes too late: not before a read, and not before a change of schema.
    with engine.begin() as connection:
        connection.exec_driver_sql(begin)
        yield connection
