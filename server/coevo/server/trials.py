"""TrialService: asking and telling in a curriculum for a user's own environment."""

import json
from functools import lru_cache
from typing import NamedTuple

import numpy as np

from coevo.core.errors import Conflict, InvalidArgument, PermissionDenied, check_count, quote
from coevo.core.seeds import derive_seed
from coevo.records.reports import MAX_INTEGER
from coevo.records.trials import CURRICULUM, MAX_ROUNDS, MAX_TRIALS, Report, checked_report, trial_seeds
from coevo.server.access import Access
from coevo.server.callers import caller
from coevo.server.calls import Later
from coevo.server.commits import Committer
from coevo.server.presence import Presences
from coevo.spaces.parameters import HELD_OUT_POINTS, ParameterSpace
from coevo.storage.listing import PAGE_BYTES
from coevo.storage.runs import RunHead
from coevo.storage.store import Store
from coevo.storage.trials import TrialStore
from coevo.v1 import trials_pb2 as api
from coevo.v1.trials_pb2_grpc import TrialServiceServicer
from coevo.wire import codec

CACHED_RUNS = 64
# The most that a number takes in JSON, with the punctuation around it.
_NUMBER_BYTES = 30


class _Curriculum(NamedTuple):
    space: ParameterSpace
    seed: int
    # As many trials as fit in one response.
    most_trials: int


class TrialService(TrialServiceServicer):
    def __init__(self, store: Store, access: Access, presences: Presences) -> None:
        self._access, self._presences = access, presences
        self._store, self._trials = store, TrialStore(store.database)
        self._results = Committer(self._trials.tell)
        self._loaded = lru_cache(CACHED_RUNS)(self._load)

    def close(self) -> None:
        """Commit what is waiting."""
        self._results.close()

    def AskTrials(self, request: api.AskTrialsRequest, _: object) -> api.AskTrialsResponse:
        space, seed, most = self._curriculum(self._attended(request.run))
        if not request.held_out:
            check_count("the number of trials in one call", request.count, 1, MAX_TRIALS)
        count = HELD_OUT_POINTS if request.held_out else min(request.count, most)
        first, points = self._trials.ask(request.run, count, request.held_out, space.dimensions)
        ids = np.arange(first, first + count)
        # Held-out episodes are the same in every run, and at every time.
        seeds = trial_seeds(0, ids - first) if request.held_out else trial_seeds(seed, ids)
        response = api.AskTrialsResponse()
        for id, own, values in zip(ids.tolist(), seeds.tolist(), space.values(points), strict=True):
            response.trials.add(id=id, seed=own, parameters=json.dumps(values))
        return response

    def TellTrials(self, request: api.TellTrialsRequest, _: object) -> Later[api.TellTrialsResponse]:
        run, name = self._attended(request.run), caller.get().name
        self._curriculum(run)
        if name is not None and name != run.owner and not run.is_steered_by(name):
            raise PermissionDenied(
                f"run {quote(run.name)} takes the results of other learners than {quote(name)}"
            )
        check_count("the number of results in one call", len(request.reports), 0, MAX_TRIALS)
        reports = list(map(_checked, request.reports))
        self._trials.check_asked(request.run, [id for id, _, _ in reports])
        commit = self._results.submit((request.run, reports))
        return Later(commit, lambda told: api.TellTrialsResponse(**told._asdict()))

    def OfferPoints(self, request: api.OfferPointsRequest, _: object) -> api.OfferPointsResponse:
        space, points = (
            self._curriculum(self._access.written_run(request.run)).space,
            codec.decode(request.points),
        )
        check_count("a round's number", request.round, 1, MAX_ROUNDS)
        if points.shape[1:] != (space.dimensions,) or not ((points >= 0) & (points <= 1)).all():
            raise InvalidArgument(f"each point must have {space.dimensions} coordinates from 0 to 1")
        check_count("the number of points", len(points), 1, MAX_TRIALS)
        self._trials.offer(request.run, request.round, points, space.held_out.astype(np.float32))
        return api.OfferPointsResponse()

    def ListTrials(self, request: api.ListTrialsRequest, _: object) -> api.TrialLog:
        dimensions = self._curriculum(self._store.run_head(request.run)).space.dimensions
        for name in ("skip", "count"):
            check_count(name, getattr(request, name), 0, MAX_INTEGER)
        count = min(request.count or MAX_TRIALS, MAX_TRIALS, PAGE_BYTES // (4 * dimensions))
        return codec.TRIAL_LOG.encode(self._trials.log(request.run, request.skip, count, dimensions))

    def _attended(self, name: str) -> RunHead:
        """Trials name no learner, so only the holder of a named token is seen to work on them."""
        run = self._store.run_head(name)
        if learner := caller.get().name:
            self._presences.note(learner, name)
        return run

    def _curriculum(self, run: RunHead) -> _Curriculum:
        # A name may pass to another run.
        return self._loaded(run.name, run.opened)

    def _load(self, name: str, opened: str) -> _Curriculum:
        run = self._store.run(name)
        if run.kind != CURRICULUM:
            raise Conflict(f"run {quote(name)} is of the kind {run.kind}; only a curriculum has trials")
        space = ParameterSpace.from_table(run.settings.get("space"))
        size = sum(
            len(json.dumps(each.name)) + _NUMBER_BYTES + max(map(len, map(json.dumps, each.choices or [0])))
            for each in space.parameters
        )
        return _Curriculum(space, derive_seed(str(run.settings.get("seed")), "trials"), PAGE_BYTES // size)


def _checked(report: api.TrialReport) -> Report:
    if not report.rejected and not report.HasField("episode_return"):
        raise InvalidArgument(f"the result of trial {report.id} needs an episode_return, or to be rejected")
    id, episode_return, steps = checked_report(report.id, report.episode_return, report.steps)
    return id, None if report.rejected else episode_return, steps
