"""HousekeepingService: changing, deleting and pruning what is stored."""

from collections.abc import Callable
from functools import partial

from sqlalchemy import Connection

from coevo.core.errors import Conflict, PermissionDenied, check_count, quote
from coevo.records.content import check_name
from coevo.records.reports import MAX_BATCH, MAX_INTEGER
from coevo.records.sharing import MAX_NOTE, MAX_STEERING, Removal
from coevo.server.access import Access
from coevo.server.callers import caller
from coevo.storage import removal
from coevo.storage.editing import undo_round
from coevo.storage.store import Store
from coevo.v1 import housekeeping_pb2 as api
from coevo.v1 import runs_pb2
from coevo.v1.housekeeping_pb2_grpc import HousekeepingServiceServicer
from coevo.wire import codec

# Rebuilding takes as long as the file is large, so a removal does it only when it frees this share.
WORTH_REBUILDING = 0.05


class HousekeepingService(HousekeepingServiceServicer):
    """`forget` empties the caches of tasks."""

    def __init__(self, store: Store, access: Access, forget: Callable[[], None]) -> None:
        self._store, self._access, self._forget = store, access, forget

    def UpdateRun(self, request: api.UpdateRunRequest, _: object) -> runs_pb2.Run:
        run, fields = self._access.managed_run(request.name), dict[str, object]()
        new_name = request.new_name if request.HasField("new_name") else None
        if new_name is not None:
            check_name("a run's name", new_name)
        if request.HasField("note"):
            check_count("a note's length", len(request.note), 0, MAX_NOTE)
            fields["note"] = request.note
        if request.HasField("steered_by"):
            if run.kind not in ("teach", "curriculum"):
                raise Conflict(f"run {quote(run.name)} is of the kind {run.kind}, which no learner steers")
            check_count("the number of steering learners", len(request.steered_by.names), 0, MAX_STEERING)
            for learner in request.steered_by.names:
                check_name("a learner's name", learner)
            fields["steered_by"] = sorted(set(request.steered_by.names))
        return codec.RUN.encode(self._store.update_run(run.name, new_name, **fields))

    def UndoRound(self, request: api.UndoRoundRequest, _: object) -> runs_pb2.Run:
        self._access.managed_run(request.name)
        check_count("a round's number", request.round, 1, MAX_INTEGER)
        with self._store.database.write() as connection:
            undo_round(connection, request.name, request.round)
        return codec.RUN.encode(self._store.run(request.name))

    def DeleteRuns(self, request: api.DeleteRunsRequest, _: object) -> api.Removal:
        check_count("the number of runs in one call", len(request.names), 1, MAX_BATCH)
        names = [self._access.managed_run(name).name for name in request.names]
        return self._remove(
            partial(removal.delete_runs, names=names, preview=request.preview), request.preview
        )

    def Prune(self, request: api.PruneRequest, _: object) -> api.Removal:
        run = self._access.managed_run(request.run).name if request.HasField("run") else None
        if run is None and caller.get().name is not None:
            raise PermissionDenied("a teacher's token prunes only its own runs, so name one")
        before = codec.decode(request.before)
        return self._remove(
            partial(removal.prune, before=before, run=run, preview=request.preview), request.preview
        )

    def Compact(self, request: api.CompactRequest, _: object) -> api.CompactResponse:
        return api.CompactResponse(freed_bytes=self._store.database.compact())

    def _remove(self, remove: Callable[[Connection], Removal], preview: bool) -> api.Removal:
        with self._store.database.rewrite(preview) as connection:
            removed = remove(connection)
        if not preview:
            self._forget()
            self._store.database.compact(WORTH_REBUILDING)
        return codec.REMOVAL.encode(removed)
