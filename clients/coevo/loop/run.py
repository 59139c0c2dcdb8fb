"""The one loop: a teacher proposes tasks, a learner attempts them, and a criterion judges how it went."""

import itertools
from collections.abc import Iterator, Sequence
from concurrent.futures import Executor
from dataclasses import dataclass
from statistics import fmean
from typing import Self

from coevo.client import Client, MemberReport, Round, RoundReport
from coevo.core import pool
from coevo.core.checkpoint import write_checkpoint
from coevo.core.errors import check_count
from coevo.core.forecast import forecast
from coevo.core.policy import Population
from coevo.families.base import Task
from coevo.families.catalog import calibrated
from coevo.learners.base import Lesson, RunContext
from coevo.loop.archive import Archive
from coevo.loop.lineage import RECORDED_MEMBERS, Lineage
from coevo.loop.settings import RunSettings
from coevo.loop.upgrades import LOOP_FORMAT, read_loop_checkpoint
from coevo.records.candidates import Candidate, Outcome
from coevo.records.content import JsonObject
from coevo.records.reports import MAX_INTEGER, MAX_MEMBERS
from coevo.teachers.criteria import CRITERIA


@dataclass(frozen=True)
class Played:
    """A round that is ready to be recorded, with its members' tasks and what else the server evaluates."""

    report: RoundReport
    tasks: list[Task]
    examinations: list[tuple[Task, Population]]

    def record(self, client: Client) -> Round:
        client.create_tasks(self.tasks)
        for task, policy in self.examinations:
            client.evaluate(task, policy, self.report.learner, run=self.report.run, round=self.report.number)
        return client.record_round(self.report)


class Evolution:
    """A run of the loop through a server. It ends after `rounds` in all, or never.

    Making one checks every setting, and stores nothing. The other arguments are those of `RunContext`.
    """

    def __init__(
        self,
        settings: RunSettings,
        rounds: int | None = None,
        device: str = "cpu",
        executor: Executor | None = None,
    ) -> None:
        if rounds is not None:
            check_count("rounds", rounds, 1, MAX_INTEGER)
        self.context = RunContext(device=device, executor=executor, last_round=rounds)
        self.loop = Loop(settings, self.context)

    def open(self, client: Client, name: str | None = None) -> Self:
        """Start or resume a stored run. Without a `name`, one follows from the settings.

        Raises:
            Conflict: The name belongs to a run with other settings.
        """
        settings = self.loop.settings
        family, kind = settings.space.family, settings.learner.run_kind
        prefix = kind if family == "dynamics" else f"{kind}-{family}"
        stored = list(client.list_runs(kind=kind))
        earlier = settings.with_earlier_defaults()
        begun_earlier = (run for run in stored if "learner" not in run.settings)
        if earlier != settings and earlier.request().find(prefix, name, begun_earlier):
            self.loop = Loop(earlier, self.context)
        request = self.loop.settings.request()
        name = request.usual_name(prefix, stored) if name is None else name
        request.open(client, name, self.context.last_round or MAX_INTEGER)
        self.context.client, self.context.run = client, name
        self.loop.restore(client.get_checkpoint(name))
        return self

    def __iter__(self) -> Iterator[Round]:
        """Play the remaining rounds, and yield each once it is recorded."""
        while self.loop.round < (self.context.last_round or MAX_INTEGER):
            yield self.loop.play_round().record(self.context.connected)


def play_round(name: str, settings: RunSettings, checkpoint: bytes | None) -> Played:
    """The round after a checkpoint, or the first, of a run that needs no server. Any worker may play it."""
    loop = Loop(settings, RunContext(name))
    loop.restore(checkpoint)
    return loop.play_round()


class Loop:
    """Owns the budget, the record of a round and the checkpoint."""

    def __init__(self, settings: RunSettings, context: RunContext) -> None:
        self.settings, self._context = settings, context
        self.teacher = settings.make_teacher()
        self.learner = settings.learner.make(settings.space, settings.tasks, settings.seed, context)
        self.round = self.spent = 0
        self._criterion = CRITERIA[settings.criterion]
        self._lineage = None if settings.steps is None else Lineage()
        self._archive = (
            None if settings.novelty is None else Archive(settings.novelty, self._criterion.notable)
        )

    def restore(self, checkpoint: bytes | None) -> None:
        """Continue from a round's checkpoint, if there is one."""
        if checkpoint:
            state, arrays = read_loop_checkpoint(checkpoint, self.settings.to_json())
            self.round, self.spent = state["round"], state["spent"]
            self.teacher.restore(state["teacher"])
            self.learner.restore(state["learner"], arrays)
            if self._lineage and state.get("lineage"):
                self._lineage.restore(state["lineage"])
            else:
                # Its earlier rounds recorded every genome, and so do the rest.
                self._lineage = None
            if self._archive:
                self._archive.restore(state["archive"], self._context.connected.get_task)

    def play_round(self) -> Played:
        """One generation, or as many as spend the round's share of a budget. A member has its last result."""
        self.round += 1
        before = self.spent
        members: dict[int, MemberReport] = {}
        tasks: dict[str, Task] = {}
        generations: list[list[int]] = []
        for _ in self._generations():
            candidates = sorted(self.teacher.ask(), key=lambda candidate: candidate.key)
            judged = self._play_generation(candidates)
            if self._lineage or len(members) + len(judged) <= MAX_MEMBERS:
                generations.append([each.key for each in judged])
                members |= {each.key: each for each in judged}
                tasks |= {each.task.id: each.task for each in candidates}
        listed = [members[key] for key in sorted(members)]
        statistics = _statistics(listed) | self.learner.end_round() | {"spent": self.spent}
        if self._lineage:
            listed = self._lineage.thin(listed, self._latest(generations))
        report = RoundReport(
            run=self._context.run,
            number=self.round,
            steps=self.spent - before,
            statistics=statistics | (self._archive.statistics() if self._archive else {}),
            members=listed,
            learner=self.settings.learner.name,
            checkpoint=self._save(),
        )
        return Played(
            report,
            [tasks[id] for id in dict.fromkeys(each.task_id for each in listed)],
            self.learner.examinations(),
        )

    def _latest(self, generations: list[list[int]]) -> set[int]:
        """The keys of a round's last generation, and of as many before it as fit the round's part."""
        keys: set[int] = set()
        for generation in reversed(generations):
            if keys and len(keys.union(generation)) > RECORDED_MEMBERS // self.settings.usual_rounds:
                break
            keys.update(generation)
        return keys

    def _generations(self) -> Iterator[int]:
        budget, rounds = self.settings.steps, self.settings.rounds
        if budget is None or rounds is None:
            return iter([0])
        return itertools.takewhile(lambda _: self.spent < budget * self.round // rounds, itertools.count())

    def _play_generation(self, candidates: Sequence[Candidate]) -> list[MemberReport]:
        pool.check_cancelled()
        scaled = [] if self.settings.learner.plans else calibrated([each.task for each in candidates])
        found = self._context.connected.baselines(scaled) if scaled else []
        baselines = {task.id: each for task, each in zip(scaled, found, strict=True)}
        trivial = {task_id for task_id, each in baselines.items() if each.evaluation.trivial}
        lesson = Lesson(
            round=self.round,
            candidates=[each for each in candidates if each.task.id not in trivial],
            baselines=baselines,
            needs=self._criterion.needs,
            spent=self.spent,
            budget=self.settings.steps,
            fitness=self._criterion.fitness,
        )
        outcomes, steps = self.learner.attempt(lesson)
        self.spent += steps
        judged = {key: self._criterion.fitness(outcome) for key, outcome in outcomes.items()}
        fitness = {key: value for key, value in judged.items() if value is not None}
        self.teacher.tell(self._archive.observe(candidates, outcomes, fitness) if self._archive else fitness)
        return [
            member_report(each, outcomes.get(each.key), fitness.get(each.key), each.task.id in trivial)
            for each in candidates
        ]

    def _save(self) -> bytes:
        learner, arrays = self.learner.save()
        state = {"loop": LOOP_FORMAT, "round": self.round, "spent": self.spent, "learner": learner}
        parts = {"teacher": self.teacher.save(), "archive": self._archive and self._archive.save()}
        if self._lineage:
            parts["lineage"] = self._lineage.save()
        return write_checkpoint(state | parts, arrays)


def member_report(
    candidate: Candidate, outcome: Outcome | None, fitness: float | None, trivial: bool = False
) -> MemberReport:
    if outcome is None:
        status = "trivial" if trivial else "unfinished"
    else:
        status = "below-floor" if fitness is None else "kept" if outcome.trained else "played"
    return MemberReport(
        key=candidate.key,
        task_id=candidate.task.id,
        parent_keys=candidate.parents,
        species=candidate.species,
        status=status,
        fitness=fitness or 0.0,
        difficulty=1 - outcome.best_score if outcome else None,
        score=outcome.score if outcome else None,
        estimated_tic=forecast(outcome.curves).tic if outcome and outcome.curves.size else None,
        champion=outcome.policy if outcome else None,
    )


def _statistics(members: Sequence[MemberReport]) -> JsonObject:
    kept = [member for member in members if member.status == "kept"]
    return {
        "kept": len(kept),
        "species": len({member.species for member in members}),
        "best_fitness": max((member.fitness for member in kept), default=None),
        "mean_score": fmean(member.score or 0 for member in kept) if kept else None,
    }
