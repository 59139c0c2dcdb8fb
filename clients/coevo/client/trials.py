"""The client's calls for curricula. `Curriculum` builds on them, and is what learners use."""

import json
import math
from collections.abc import Iterator, Sequence
from itertools import islice

import numpy as np
from numpy.typing import ArrayLike

from coevo.client.history import History, Records
from coevo.core.arrays import finite_array
from coevo.core.errors import InvalidArgument, check_count
from coevo.records.checks import check_type
from coevo.records.reports import MAX_INTEGER
from coevo.records.trials import MAX_ROUNDS, MAX_TRIALS, Report, Told, Trial, TrialLog, TrialResult
from coevo.spaces.parameters import ParameterSpace
from coevo.v1 import trials_pb2 as pb
from coevo.wire import codec
from coevo.wire.codec import build


class Trials(History):
    def ask_trials(self, run: str, count: int, held_out: bool = False) -> list[Trial]:
        """From one to `count` new trials, or else one at each held-out point."""
        check_type("a run's name", run, str)
        check_type("the number of trials", count, int)
        check_type("held_out", held_out, bool)
        request = build(pb.AskTrialsRequest, run=run, count=count, held_out=held_out)
        given = self._call(lambda api: api.trials.AskTrials, request).trials
        return [Trial(run, each.id, each.seed, json.loads(each.parameters)) for each in given]

    def tell_trials(self, run: str, reports: Sequence[Report]) -> Told:
        """Store up to 10,000 results, each as an id, a return or None for a rejected trial, and steps."""
        check_type("a run's name", run, str)
        request = build(pb.TellTrialsRequest, run=run)
        check_type("the reports", reports, list | tuple)
        try:
            for id, episode_return, steps in reports:
                request.reports.add(
                    id=id, episode_return=episode_return, rejected=episode_return is None or None, steps=steps
                )
        except TypeError, ValueError:
            raise InvalidArgument(
                "each report must be an id, a return or None, and a number of steps"
            ) from None
        answer = self._call(lambda api: api.trials.TellTrials, request)
        return Told(answer.recorded, answer.total, answer.round)

    def offer_points(self, run: str, round: int, points: ArrayLike) -> None:
        """Offer the points of a curriculum's next round, unless it has some."""
        check_type("a run's name", run, str)
        check_type("the points", points, Sequence | np.ndarray)
        check_count("a round's number", round, 1, MAX_ROUNDS)
        request = codec.encode(
            pb.OfferPointsRequest(),
            {"run": run, "round": round, "points": finite_array("points", points, np.float32)},
        )
        self._call(lambda api: api.trials.OfferPoints, request)

    def trial_log(self, run: str, skip: int = 0, count: int = MAX_TRIALS) -> TrialLog:
        """The next results after the first `skip`, as arrays."""
        check_type("a run's name", run, str)
        request = build(pb.ListTrialsRequest, run=run, skip=skip, count=count)
        return codec.TRIAL_LOG.decode(self._call(lambda api: api.trials.ListTrials, request))

    def list_trials(self, run: str, *, limit: int | None = None, skip: int = 0) -> Records[TrialResult]:
        """A curriculum's results after the first `skip`, in the order in which they were told."""
        check_type("a run's name", run, str)
        if limit is not None:
            check_count("the limit", limit, 0, MAX_INTEGER)
        check_count("skip", skip, 0, MAX_INTEGER)
        first = self.trial_log(run, skip, count=min(limit or MAX_TRIALS, MAX_TRIALS))
        return Records(TrialResult, islice(self._results(run, first, skip), limit))

    def _results(self, run: str, log: TrialLog, read: int) -> Iterator[TrialResult]:
        space = ParameterSpace.from_table(self.get_run(run).settings["space"])
        while len(log.ids):
            columns = (each.tolist() for each in (log.ids, log.rounds, log.returns, log.steps))
            for values, id, round, reported, steps in zip(space.values(log.points), *columns, strict=True):
                yield TrialResult(
                    run=run,
                    id=id,
                    round=round,
                    held_out=not round,
                    parameters=values,
                    episode_return=None if math.isnan(reported) else reported,
                    steps=steps,
                )
            log = self.trial_log(run, read := read + len(log.ids))
