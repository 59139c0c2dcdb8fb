"""Copies of the database: into a local file, or over a stream. No client names a path on the server."""

from contextlib import closing
from functools import partial
from pathlib import Path
from typing import BinaryIO

from coevo.records.files import draft_in, new_file
from coevo.server.calls import Context, refuse
from coevo.server.shares import share
from coevo.storage.database import Database
from coevo.v1.backups_pb2 import BackUpResponse

CHUNK_BYTES = 2**20


def back_up(db: str | Path, path: str | Path) -> None:
    """Copy a database, which may be in use, to a new file. An older format is copied as it is."""
    with closing(Database(db, upgrade=False)) as database, new_file(path, private=True) as draft:
        database.copy_to(draft)


class BackupService:
    def __init__(self, database: Database) -> None:
        self._database = database

    async def BackUp(self, request: bytes, context: Context) -> None:
        # The copy is sent from disk, because a snapshot held for a slow client would make the log grow.
        try:
            with await share.get().run("read", self._open_copy) as file:
                while data := await share.get().run("read", partial(file.read, CHUNK_BYTES)):
                    await context.write(BackUpResponse(data=data))
        except Exception as error:
            await refuse(context, "BackUp", error)

    def _open_copy(self) -> BinaryIO:
        """A copy that has lost its name, so that its room is freed however the server ends."""
        # On the database's own disk, because a temporary folder may be in memory.
        with draft_in(self._database.path.parent) as copy:
            self._database.copy_to(copy)
            return copy.open("rb")
