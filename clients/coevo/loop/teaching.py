"""The teacher's side of a curriculum. Results come in their own time, and a round ends with enough."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from coevo.client import Client, MemberReport, Round, RoundReport
from coevo.core.arrays import Doubles
from coevo.core.checkpoint import read_checkpoint, write_checkpoint
from coevo.core.errors import Conflict, check_choice, check_count
from coevo.core.seeds import MAX_SEED, generator
from coevo.loop.defaults import DEFAULT_TASKS, checked_changes
from coevo.loop.resuming import RunRequest
from coevo.loop.run import member_report
from coevo.loop.settings import MAX_COURSES, check_pairing
from coevo.parameters.task import FAMILY
from coevo.records.candidates import VARIETY, Candidate, Outcome
from coevo.records.content import JsonObject, dump_json
from coevo.records.trials import CURRICULUM, TrialLog, scores_of
from coevo.spaces.parameters import ParameterSpace
from coevo.teachers.base import Teacher
from coevo.teachers.catalog import TEACHERS
from coevo.teachers.criteria import CRITERIA
from coevo.teachers.sampling.base import SamplingTeacher

DEFAULT_TEACHER = "frontier"
# A round needs this share of all results so far, within these limits: learners change less as they age.
ROUND_SHARE, FEWEST_RESULTS, MOST_RESULTS = 1 / 16, 16, 1024
# A teacher of generations wants so many results for each candidate. It stops waiting for a candidate that
# has none when the round has so many times the results that it needs.
EPISODES, PATIENCE = 4, 4
# A sampling teacher offers so many points. In every so many rounds, so many of its points become tasks.
OFFERED, KEEPING_ROUNDS, KEPT = 256, 8, 4


@dataclass(frozen=True)
class CurriculumSettings:
    """A space, a teacher and a criterion. Make one with `CurriculumSettings.of`."""

    space: ParameterSpace
    teacher: str
    teacher_settings: Mapping[str, Any]
    seed: int
    criterion: str
    tasks: int

    @staticmethod
    def of(
        space: ParameterSpace, teacher: str = DEFAULT_TEACHER, seed: int = 0, **changes: Any
    ) -> CurriculumSettings:
        check_choice("teacher", teacher, TEACHERS)
        values: dict[str, Any] = {"criterion": "difficulty", "tasks": DEFAULT_TASKS}
        values |= TEACHERS[teacher].defaults_for(FAMILY)
        values |= checked_changes(changes, values, f"{teacher} on parameters")
        criterion, tasks = values.pop("criterion"), values.pop("tasks")
        return CurriculumSettings(space, teacher, values, seed, criterion, tasks)

    def __post_init__(self) -> None:
        check_count("tasks in a generation", self.tasks, 2, MAX_COURSES)
        check_count("the seed", self.seed, 0, MAX_SEED)
        check_pairing(self.space, self.teacher, self.criterion, "of a curriculum", {VARIETY})
        self.make_teacher()
        dump_json(self.to_json())

    def make_teacher(self) -> Teacher:
        return TEACHERS[self.teacher].factory(self.space, self.tasks, self.seed, **self.teacher_settings)

    def to_json(self) -> JsonObject:
        return vars(self) | {"family": FAMILY, "space": self.space.to_table()}


class Teaching:
    """Opens or resumes a stored curriculum, and puts its next round on offer.

    All that it knows is in the record, so any number of them may serve one run, and any may be killed.

    Raises:
        Conflict: The name belongs to a run with other settings.
    """

    round: int
    # The results that have been read, and those that the round needs.
    _read: int
    _needed: int

    def __init__(self, client: Client, settings: CurriculumSettings, name: str | None = None) -> None:
        request = RunRequest(CURRICULUM, settings.to_json())
        self.run = request.usual_name(CURRICULUM, ()) if name is None else name
        request.open(client, self.run)
        self._client, self._settings, self._space = client, settings, settings.space
        self._restore()

    @property
    def due(self) -> int:
        """The run's total of results at which the round may end."""
        return self._read + max(1, self._needed - int(self._own().sum()))

    def advance(self) -> Round | None:
        """Read the new results. If the round has enough, record it, and offer the next."""
        try:
            while self._read_more():
                pass
            return self._end_round() if self._has_enough() else None
        except Conflict:
            # Another teacher recorded the round first.
            self._restore()
            return None
        except BaseException:
            self._stale = True
            raise

    def _restore(self) -> None:
        self._teacher = self._settings.make_teacher()
        state: JsonObject = {"round": 0, "read": 0, "seen": 0, "range": self._space.score}
        if checkpoint := self._client.get_checkpoint(self.run):
            state, _ = read_checkpoint(checkpoint)
            self._teacher.restore(state["teacher"])
        self._read, self._seen, self._range = state["read"], state["seen"], state["range"]
        self._offer(state["round"] + 1)
        self._stale = False

    def _offer(self, round: int) -> None:
        self.round, self._log = round, TrialLog.empty(self._space.dimensions)
        self._needed = int(np.clip(ROUND_SHARE * self._seen, FEWEST_RESULTS, MOST_RESULTS))
        if isinstance(self._teacher, SamplingTeacher):
            self._candidates = []
            points = self._teacher.draw(generator(self._settings.seed, "pick", round), OFFERED)
        else:
            self._candidates = sorted(self._teacher.ask(), key=lambda each: each.key)
            self._needed = max(self._needed, EPISODES * len(self._candidates))
            points = np.array([self._space.point_of(each.task) for each in self._candidates])
        self._client.offer_points(self.run, round, points.clip(0, 1))

    def _read_more(self) -> bool:
        """Read a page, and say whether more results wait."""
        if self._stale:
            self._restore()
        page = self._client.trial_log(self.run, self._read)
        self._read += len(page.ids)
        self._log = self._log.extended(page.only(page.rounds > 0))
        if (self._log.rounds > self.round).any():
            raise Conflict("a later round is on offer")
        return self._read < page.total

    def _own(self) -> NDArray[np.bool_]:
        """Which results are of this round's trials. A sampling teacher counts the late ones too."""
        return self._log.rounds >= (self.round if self._candidates else 0)

    def _has_enough(self) -> bool:
        places = self._log.places[self._own()]
        if not self._candidates or len(places) >= PATIENCE * self._needed:
            return len(places) >= self._needed
        tried = set(places % len(self._candidates))
        return len(places) >= self._needed and len(tried) == len(self._candidates)

    def _end_round(self) -> Round:
        log = self._log
        built = log.returns[~np.isnan(log.returns)]
        if not self._space.score and len(built):
            known = [*(self._range or ()), float(built.min()), float(built.max())]
            self._range = min(known), max(known)
        scores = scores_of(log.returns, *(self._range or (0, 0)))
        if isinstance(self._teacher, SamplingTeacher):
            candidates, members = self._teach_sampler(self._teacher, scores)
        else:
            candidates, members = self._candidates, self._teach_generation(scores)
        self._seen += len(scores)
        state = {"round": self.round, "read": self._read, "seen": self._seen, "range": self._range}
        played = scores[~np.isnan(scores)]
        report = RoundReport(
            run=self.run,
            number=self.round,
            steps=int(log.steps.sum()),
            statistics={
                "trials": self._seen,
                "rejected": len(scores) - len(played),
                "mean_score": float(played.mean()) if len(played) else None,
                "solved": float((played >= self._space.solved_score).mean()) if len(played) else None,
            },
            members=members,
            learner=CURRICULUM,
            checkpoint=write_checkpoint(state | {"teacher": self._teacher.save()}, {}),
        )
        self._client.create_tasks(each.task for each in candidates)
        recorded = self._client.record_round(report)
        self._offer(self.round + 1)
        return recorded

    def _teach_generation(self, scores: Doubles) -> list[MemberReport]:
        """Late results are left out, since a generation's candidates are gone once it is told."""
        usable, slots = self._own() & ~np.isnan(scores), self._log.places % len(self._candidates)
        outcomes = {
            each.key: Outcome(float(own.mean()), own, self._space.solved_score)
            for slot, each in enumerate(self._candidates)
            if len(own := scores[usable & (slots == slot)])
        }
        judged = {key: CRITERIA[self._settings.criterion].fitness(each) for key, each in outcomes.items()}
        fitness = {key: value for key, value in judged.items() if value is not None}
        self._teacher.tell(fitness)
        return [
            member_report(each, outcomes.get(each.key), fitness.get(each.key)) for each in self._candidates
        ]

    def _teach_sampler(
        self, teacher: SamplingTeacher, scores: Doubles
    ) -> tuple[list[Candidate], list[MemberReport]]:
        """The solved points that lie farthest from the easy one are kept, with that distance as fitness."""
        points, stride = self._log.points.astype(np.float64), -(-len(scores) // (2 * MOST_RESULTS))
        teacher.observe(
            points[::stride], scores[::stride], generator(self._settings.seed, "learn", self.round)
        )
        if self.round % KEEPING_ROUNDS != 1:
            return [], []
        reach = np.linalg.norm(points - np.nan_to_num(self._space.easy, nan=0.5), axis=1)
        best = np.lexsort((-reach, -np.minimum(np.nan_to_num(scores, nan=-1), self._space.solved_score)))
        rows = [row for row in best[:KEPT].tolist() if not np.isnan(scores[row])]
        kept = [Candidate(int(self._log.ids[row]), self._space.task_at(points[row])) for row in rows]
        return kept, [
            member_report(each, Outcome(float(scores[row])), float(reach[row]))
            for each, row in zip(kept, rows, strict=True)
        ]
