"""Which names, runs and policies the caller may use."""

import secrets
from collections.abc import Sequence

from coevo.core.errors import InvalidArgument, PermissionDenied, check_count, quote
from coevo.core.seeds import MAX_SEED
from coevo.records.content import check_name
from coevo.records.reports import MAX_INTEGER, SHARED_KINDS
from coevo.server.callers import caller
from coevo.server.judge import Origin
from coevo.server.presence import Presences
from coevo.storage.runs import RunHead
from coevo.storage.store import Store
from coevo.storage.tokens import TokenStore
from coevo.v1.episodes_pb2 import Examination, ReportEpisodesRequest, Training
from coevo.v1.scores_pb2 import EvaluateOnTasksRequest, EvaluatePolicyRequest

TrainingRequest = Training | ReportEpisodesRequest
EvaluationRequest = EvaluatePolicyRequest | EvaluateOnTasksRequest


class Access:
    def __init__(self, store: Store, tokens: TokenStore, presences: Presences) -> None:
        self._store, self._tokens, self._presences = store, tokens, presences

    def check_learner(self, learner: str) -> None:
        """A learner's token has one name. A teacher's runs need others, so it may use any that is free."""
        check_name("a learner's name", learner)
        own = caller.get()
        if own.name not in (None, learner):
            if own.role == "learner":
                raise PermissionDenied(f"this token acts only as {quote(own.name)}, not as {quote(learner)}")
            if self._tokens.is_reserved(learner):
                raise PermissionDenied(f"the name {quote(learner)} belongs to another token")

    def written_run(self, name: str) -> RunHead:
        """A run of the caller's own."""
        run = self._store.run_head(name)
        if run.owner != caller.get().name:
            owner = "the server's own token" if run.owner is None else quote(run.owner)
            raise PermissionDenied(f"run {quote(name)} belongs to {owner}, and only its owner writes it")
        return run

    def managed_run(self, name: str) -> RunHead:
        """A run of the caller's own, or any for the server's own token."""
        return self._store.run_head(name) if caller.get().name is None else self.written_run(name)

    def joined_run(self, name: str) -> RunHead:
        """A run to which the caller may add a learner's results."""
        run = self._store.run_head(name)
        return run if run.kind in SHARED_KINDS else self.written_run(name)

    def check_policy(self, policy_id: str) -> None:
        name = caller.get().name
        if name is not None and not self._store.is_policy_of(policy_id, name):
            raise PermissionDenied(f"policy {policy_id} is another learner's")

    def origin(
        self, request: EvaluationRequest | Examination | TrainingRequest, task_ids: Sequence[str]
    ) -> Origin:
        """Whose a call's results are, if the caller may record them."""
        self.check_learner(request.learner)
        run = self.joined_run(request.run) if request.HasField("run") else None
        name, key = (run.name, run.key) if run else (None, None)
        self._presences.note(request.learner, name)
        if isinstance(request, TrainingRequest):
            return Origin(request.learner, name, run_key=key)
        round = request.round if request.HasField("round") else None
        if round is not None:
            check_count("a round's number", round, 1, MAX_INTEGER)
            if run is None:
                raise InvalidArgument("an evaluation with a round needs that round's run")
        steps = None
        if request.HasField("training_steps"):
            check_count("training_steps", request.training_steps, 0, MAX_INTEGER)
            steps = -(-request.training_steps // len(task_ids))
        if not run or run.kind != "contest":
            return Origin(request.learner, name, round, key, steps)
        self.check_held(run, task_ids)
        if round is not None:
            raise InvalidArgument(f"the contest {quote(name)} has no rounds")
        return Origin(request.learner, name, None, key, steps, secrets.randbelow(MAX_SEED))

    def check_held(self, run: RunHead, task_ids: Sequence[str]) -> None:
        for task_id in self._store.foreign_tasks(run.name, task_ids):
            raise InvalidArgument(f"{task_id} is no task of run {quote(run.name)}")
