"""Returns that a learner measured itself, with which it completes an assignment in place of a policy."""

from collections.abc import Mapping
from dataclasses import dataclass

import numpy as np
from numpy.typing import ArrayLike

from coevo.core.arrays import finite_array
from coevo.core.errors import InvalidArgument, quote
from coevo.records.checks import check_type
from coevo.records.reports import MAX_CURVES, AssessmentReport
from coevo.records.results import Assignment

_GROUP = "returns of round "


def returns_group(round: int) -> str:
    """The group of the assessments that hold a round's reported returns."""
    return f"{_GROUP}{round}"


def is_returns_group(group: str | None) -> bool:
    return group is not None and group.startswith(_GROUP)


def check_covered(assignment: Assignment, what: str, by_task: Mapping[str, object]) -> None:
    """Refuse a mapping whose keys are not the assignment's tasks."""
    check_type(what, by_task, Mapping)
    for task_id in assignment.task_ids:
        if task_id not in by_task:
            raise InvalidArgument(f"{what} lack the assignment's task {task_id}")
    for task_id in by_task.keys() - set(assignment.task_ids):
        raise InvalidArgument(f"{what} name {quote(task_id)}, which is no task of the assignment")


@dataclass(frozen=True)
class Returns:
    """The returns of some episodes on each task of an assignment, by task id. No leaderboard counts them."""

    by_task: Mapping[str, ArrayLike]

    def reports(self, assignment: Assignment) -> list[AssessmentReport]:
        """Each episode is a curve of one value. The first report carries the steps of all."""
        check_covered(assignment, "the returns", self.by_task)
        reports = []
        for task_id in assignment.task_ids:
            returns = finite_array(f"the returns on task {task_id}", self.by_task[task_id], np.float64)
            if returns.ndim > 1 or not 1 <= returns.size <= MAX_CURVES:
                raise InvalidArgument(
                    f"task {task_id} needs 1 to {MAX_CURVES:,} returns, not the shape {returns.shape}"
                )
            report = AssessmentReport(
                task_id=task_id,
                learner=assignment.learner,
                seeds=[0] * returns.size,
                steps=assignment.steps if task_id == assignment.task_id else 0,
                curves=returns.reshape(-1, 1),
                run=assignment.run,
                group=returns_group(assignment.round),
            )
            reports.append(report)
        return reports
