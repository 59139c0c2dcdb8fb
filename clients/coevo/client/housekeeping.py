"""The client's calls for looking after a shared server: its tokens, its runs and its file."""

from collections.abc import Iterable
from datetime import datetime

from coevo.client.history import zoned
from coevo.client.trials import Trials
from coevo.records.checks import check_type, checked_items
from coevo.records.results import Run
from coevo.records.sharing import Identity, Presence, Removal
from coevo.v1 import housekeeping_pb2, identities_pb2
from coevo.wire import codec
from coevo.wire.codec import build
from coevo.wire.secrets import new_named_token, token_hash


class Housekeeping(Trials):
    def create_token(self, name: str, role: str = "learner") -> str:
        """A new token for a "learner" or a "teacher". The server keeps only its hash, so it is given once."""
        check_type("a token's name", name, str)
        check_type("the role", role, str)
        token = new_named_token()
        request = build(identities_pb2.CreateTokenRequest, name=name, role=role, token_hash=token_hash(token))
        self._call(lambda api: api.identities.CreateToken, request)
        return token

    def revoke_token(self, name: str) -> Identity:
        """End a name's token. Its records and runs stay, and a new token for the name gets them."""
        check_type("a token's name", name, str)
        request = build(identities_pb2.RevokeTokenRequest, name=name)
        return codec.IDENTITY.decode(self._call(lambda api: api.identities.RevokeToken, request))

    def list_tokens(self) -> list[Identity]:
        """The names that were given tokens."""
        answer = self._call(lambda api: api.identities.ListTokens, identities_pb2.ListTokensRequest())
        return list(map(codec.IDENTITY.decode, answer.identities))

    def list_learners(self) -> list[Presence]:
        """The learners that have an open stream on this server, or that called it in the last ten minutes."""
        answer = self._call(lambda api: api.identities.ListLearners, identities_pb2.ListLearnersRequest())
        return list(map(codec.PRESENCE.decode, answer.learners))

    def update_run(
        self,
        name: str,
        *,
        new_name: str | None = None,
        note: str | None = None,
        steered_by: Iterable[str] | None = None,
    ) -> Run:
        """Rename a run, annotate it, or say whose results steer it (no names mean everyone's)."""
        check_type("a run's name", name, str)
        request = build(housekeeping_pb2.UpdateRunRequest, name=name, new_name=new_name, note=note)
        if steered_by is not None:
            codec.encode(request, {"steered_by": {"names": _names("steered_by", steered_by)}})
        return codec.RUN.decode(self._call(lambda api: api.housekeeping.UpdateRun, request))

    def undo_round(self, name: str, round: int) -> Run:
        """Take back a run's latest `round`, so that it resumes from the checkpoint before."""
        check_type("a run's name", name, str)
        check_type("the round", round, int)
        request = build(housekeeping_pb2.UndoRoundRequest, name=name, round=round)
        return codec.RUN.decode(self._call(lambda api: api.housekeeping.UndoRound, request))

    def delete_runs(self, names: str | Iterable[str], *, preview: bool = False) -> Removal:
        """Delete runs, with the tasks and policies that nothing else uses. A `preview` only counts."""
        check_type("preview", preview, bool)
        request = build(housekeeping_pb2.DeleteRunsRequest, names=_names("the runs", names), preview=preview)
        return codec.REMOVAL.decode(self._call(lambda api: api.housekeeping.DeleteRuns, request))

    def prune(self, before: datetime, run: str | None = None, *, preview: bool = False) -> Removal:
        """Delete older episode logs, and the older policies that no report needs. Every score stays."""
        check_type("before", before, datetime)
        check_type("preview", preview, bool)
        request = build(housekeeping_pb2.PruneRequest, run=run, preview=preview)
        codec.encode(request, {"before": zoned("before", before)})
        return codec.REMOVAL.decode(self._call(lambda api: api.housekeeping.Prune, request))

    def compact(self) -> int:
        """Give the database's free space back, and say how many bytes that was."""
        return self._call(lambda api: api.housekeeping.Compact, housekeeping_pb2.CompactRequest()).freed_bytes


def _names(what: str, names: str | Iterable[str]) -> list[str]:
    return [names] if isinstance(names, str) else list(checked_items(what, names, str))
