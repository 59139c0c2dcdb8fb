"""A round's members and their statistics, for runs with local agents and with remote learners."""

from collections.abc import Sequence
from statistics import fmean

from coevo.client import MemberReport
from coevo.core.policy import Population
from coevo.families.base import Task
from coevo.records.content import JsonObject
from coevo.teachers.base import Candidate


def member_report(
    candidate: Candidate[Task],
    fitness: float | None = None,
    score: float | None = None,
    judged_score: float | None = None,
    champion: Population | None = None,
) -> MemberReport:
    """Without a score the task was trivial, and without a fitness its criterion pruned it."""
    return MemberReport(
        key=candidate.key,
        task_id=candidate.task.id,
        parent_keys=candidate.parents,
        species=candidate.species,
        status="trivial" if score is None else "below-floor" if fitness is None else "kept",
        fitness=fitness or 0.0,
        difficulty=None if judged_score is None else 1 - judged_score,
        score=score,
        champion=champion,
    )


def round_statistics(members: Sequence[MemberReport]) -> JsonObject:
    kept = [member for member in members if member.status == "kept"]
    return {
        "kept": len(kept),
        "species": len({member.species for member in members}),
        "best_fitness": max((member.fitness for member in kept), default=None),
        "mean_score": fmean(member.score or 0 for member in kept) if kept else None,
    }
