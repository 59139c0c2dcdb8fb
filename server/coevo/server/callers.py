"""Who is calling, and which calls each role may make."""

import hmac
import time
from contextvars import ContextVar
from dataclasses import dataclass, field

from coevo.core.errors import PermissionDenied, Unauthenticated, quote
from coevo.storage.tokens import TokenStore
from coevo.wire.secrets import NAMED_PREFIX, token_hash

# Another process may revoke a token, so one that was found is looked up again after so long.
TRUSTED_SECONDS = 0.5

_LEARNER_CALLS = {
    *("GenerateTasks", "CreateTasks", "GetTask", "ResolveRewards", "ResolveBaselines", "Advise"),
    *("ScorePopulation", "EvaluatePolicy", "EvaluateOnTasks", "GetPolicy", "RecordAssessments", "Play"),
    *("RequestAssignment", "Attend", "SendHeartbeat", "AskTrials", "TellTrials"),
    *("ReportEpisodes", "ReplayEvaluation", "GetRun"),
    *("ListRuns", "ListTasks", "ListRounds", "ListMembers", "ListEvaluations", "ListAssessments"),
    *("ListEpisodeLogs", "ListAncestors", "ListDescendants", "ListTrials", "ListLearners", "RankLearners"),
}
_TEACHER_CALLS = {
    *("OpenRun", "GetCheckpoint", "RecordRound", "OfferTasks", "OfferPoints"),
    *("UpdateRun", "UndoRound", "DeleteRuns", "Prune"),
}
# Any other call needs the server's own token.
_CALLS = {"learner": _LEARNER_CALLS, "teacher": _LEARNER_CALLS | _TEACHER_CALLS}


@dataclass(frozen=True)
class Caller:
    """The holder of a named token, or without a `name` of the server's own."""

    name: str | None = None
    role: str = ""
    token_hash: str = field(default="", repr=False)

    def check_call(self, method: str) -> None:
        if self.name is not None and method not in _CALLS[self.role]:
            needed = "a teacher's token" if method in _TEACHER_CALLS else "the server's own token"
            raise PermissionDenied(f"{method} needs {needed}, and {quote(self.name)} has a {self.role}'s")


caller: ContextVar[Caller] = ContextVar("caller")


class Callers:
    """Turns tokens into callers."""

    def __init__(self, tokens: TokenStore, own_token: str) -> None:
        self._tokens, self._own_token = tokens, own_token.encode()
        self._found: dict[str, tuple[Caller, float]] = {}

    def identify(self, authorization: str) -> Caller:
        scheme, _, token = authorization.partition(" ")
        token = token.strip() if scheme.lower() == "bearer" else ""
        if hmac.compare_digest(token.encode(), self._own_token):
            return Caller()
        if token.startswith(NAMED_PREFIX):
            return self._named(token_hash(token))
        advice = "set COEVO_TOKEN to it (on loopback, its owner can run coevo token show HOST:PORT)"
        raise Unauthenticated(f"this server needs its token; {advice}")

    def check_unrevoked(self, known: Caller) -> None:
        if known.name is not None:
            self._named(known.token_hash)

    def forget(self) -> None:
        self._found = {}

    def _named(self, hashed: str) -> Caller:
        now, found = time.monotonic(), self._found
        if hashed not in found or now - found[hashed][1] > TRUSTED_SECONDS:
            if not (identity := self._tokens.find(hashed)):
                raise Unauthenticated("this token was revoked, or is for another server")
            found[hashed] = Caller(identity.name, identity.role, hashed), now
        return found[hashed][0]
