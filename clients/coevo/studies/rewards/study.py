"""Leite and Izquierdo's experiment: several searches on each sampled task under each reward treatment."""

from collections.abc import Callable, Sequence
from concurrent.futures import Executor
from dataclasses import asdict, dataclass, replace
from typing import NamedTuple

import numpy as np

from coevo.client import Assessment, AssessmentReport, Client
from coevo.core.arrays import Doubles
from coevo.core.errors import InvalidArgument, check_count
from coevo.core.scale import SCALE_VERSION
from coevo.dynamics.sampling import Distribution
from coevo.dynamics.simulator import Simulator
from coevo.dynamics.task import (
    EMPIRICAL,
    TREATMENTS,
    DynamicsTask,
    HitmapSettings,
    check_treatment,
    treatment_order,
)
from coevo.learners.elitist.settings import SearchSettings
from coevo.records.content import content_id
from coevo.studies.assessing import Protocol, assess_tasks, newest_scale

MAX_TASKS = 1000


@dataclass(frozen=True)
class Study:
    """The defaults are the paper's. The protocol's seed also draws the tasks."""

    tasks: int = 25
    treatments: tuple[str, ...] = TREATMENTS
    protocol: Protocol = Protocol()  # noqa: RUF009 (frozen)
    hitmap: HitmapSettings = HitmapSettings()  # noqa: RUF009 (frozen)

    def __post_init__(self) -> None:
        check_count("the number of tasks", self.tasks, 1, MAX_TASKS)
        for treatment in self.treatments:
            check_treatment(treatment, TREATMENTS)
        if not self.treatments:
            raise InvalidArgument(f"a study needs at least one treatment of {', '.join(TREATMENTS)}")
        object.__setattr__(self, "treatments", tuple(sorted(set(self.treatments), key=treatment_order)))

    @property
    def name(self) -> str:
        """The default name of its run, which differs wherever the settings do."""
        size = f"{self.tasks}x{len(self.treatments)}x{self.protocol.runs}"
        return f"rewards-{size}-{content_id(self)[:6]}"


QUICK = Study(
    tasks=6,
    protocol=Protocol(SearchSettings(population=50, elites=5, generations=30), runs=4),
    hitmap=HitmapSettings(resolution=0.4),
)


class Condition(NamedTuple):
    """One task's dynamics under one treatment. `number` counts the sampled dynamics from 1."""

    number: int
    task: DynamicsTask


class Assessed(NamedTuple):
    """A condition with its assessment."""

    number: int
    task: DynamicsTask
    assessment: Assessment

    @property
    def curves(self) -> Doubles:
        """Each run's best mean return by generation."""
        return np.asarray(self.assessment.curves)


class StudyRun:
    """A study's run in the record. Opening it again finds the conditions that are already stored."""

    def __init__(self, client: Client, study: Study, name: str | None = None) -> None:
        self.study = study
        self.name = client.open_run(study.name if name is None else name, "study", asdict(study)).name
        self._client = client
        # Treatment by treatment, so that threads seldom wait for the same hitmap or fill it twice.
        self.conditions = [
            Condition(number, task)
            for treatment in study.treatments
            for number, task in enumerate(self._sample(treatment), 1)
        ]
        client.create_tasks(condition.task for condition in self.conditions)

    def pending(self) -> list[DynamicsTask]:
        """The tasks that have no assessment in this run yet. A study ends on one version of the scale."""
        stored = self._stored()
        is_current = any(each.scale_version == SCALE_VERSION for each in stored.values())
        if not is_current and any(each.task.id not in stored for each in self.conditions):
            stored = {}
        return [condition.task for condition in self.conditions if condition.task.id not in stored]

    def complete(
        self,
        device: str = "cpu",
        advance: Callable[[int], None] = lambda generations: None,
        recorded: Callable[[int], None] = lambda conditions: None,
        executor: Executor | None = None,
    ) -> None:
        """Search and record the pending conditions in order. Any thread may call `advance` and `recorded`."""

        def record(_: Sequence[Simulator], reports: Sequence[AssessmentReport]) -> None:
            self._client.record_assessments(replace(report, run=self.name) for report in reports)
            recorded(len(reports))

        assess_tasks(self._client, self.pending(), self.study.protocol, record, device, advance, executor)

    def assessed(self) -> list[Assessed]:
        """The stored conditions, in the study's order."""
        stored = self._stored(curves=True)
        return [
            Assessed(number, task, stored[task.id]) for number, task in self.conditions if task.id in stored
        ]

    def _stored(self, curves: bool = False) -> dict[str, Assessment]:
        listed = self._client.list_assessments(self.name, curves=curves)
        return {each.task_id: each for each in newest_scale(listed)}

    def _sample(self, treatment: str) -> list[DynamicsTask]:
        hitmap = self.study.hitmap if treatment in EMPIRICAL else None
        distribution = Distribution(treatment=treatment, hitmap=hitmap)
        return self._client.generate_tasks(distribution, self.study.protocol.seed, self.study.tasks)
