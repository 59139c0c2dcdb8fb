"""Teaching remote learners on terrain, where all that is known of a learner is its evaluations."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from coevo.client import Evaluation, MemberReport
from coevo.core.errors import InvalidArgument, check_count
from coevo.experiments.curriculum_settings import Tuition
from coevo.experiments.members import member_report
from coevo.experiments.teach_settings import TeachSettings
from coevo.records.content import JsonObject
from coevo.records.reports import MAX_INTEGER
from coevo.teachers.base import Candidate
from coevo.teachers.course_criteria import COURSE_CRITERIA, Rides
from coevo.terrain.task import TerrainTask

# A policy without noise repeats itself on fixed ground, where these criteria would always give 0.
_NEED_VARIETY = ("spread", "learnability")


@dataclass(frozen=True)
class CourseTeachSettings:
    """Each of the tuition's tasks comes with a training `budget` in steps."""

    tuition: Tuition
    budget: int = TeachSettings.budget

    @staticmethod
    def of(
        body: str, teacher: str = "neat", budget: int = TeachSettings.budget, seed: int = 0, /, **changes: Any
    ) -> "CourseTeachSettings":
        """A teacher's defaults, with fewer tasks, and with learnability in place of advantages."""
        usual = Tuition.of(body, teacher)
        criterion = changes.get("criterion", usual.criterion.replace("advantage", "learnability"))
        remote = {"tasks": min(usual.tasks, TeachSettings.tasks), "criterion": criterion}
        if criterion in _NEED_VARIETY and "fresh" in usual.options:
            remote["fresh"] = True
        return CourseTeachSettings(Tuition.of(body, teacher, seed, **remote | changes), budget)

    def __post_init__(self) -> None:
        check_count("the training budget", self.budget, 1, MAX_INTEGER)
        criterion = self.tuition.criterion
        if criterion == "advantage":
            raise InvalidArgument("the server cannot see a remote learner's advantages; use learnability")
        if criterion in _NEED_VARIETY and not self.tuition.options.get("fresh", True):
            raise InvalidArgument(f"{criterion} needs episodes that differ, so leave fresh true")

    def to_json(self) -> JsonObject:
        return self.tuition.to_json() | {"budget": self.budget}


class CourseJudge:
    """Offers every task, and pools the episodes of its evaluations."""

    def __init__(self, settings: CourseTeachSettings) -> None:
        self.teacher, self._criterion = settings.tuition.make(), COURSE_CRITERIA[settings.tuition.criterion]

    def offerable(self, tasks: list[TerrainTask]) -> list[TerrainTask]:
        return tasks

    def prepare(self, number: int) -> int:
        return 0

    def member(self, candidate: Candidate[TerrainTask], evaluations: list[Evaluation]) -> MemberReport:
        rides = Rides(np.concatenate([each.progress for each in evaluations if each.progress is not None]))
        return member_report(candidate, self._criterion(rides), rides.score, rides.score)
