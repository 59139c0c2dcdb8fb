"""The audit: fresh, full searches on a run's best tasks and on sampled ones."""

from collections.abc import Callable, Sequence
from concurrent.futures import Executor
from dataclasses import asdict, dataclass, replace
from typing import Any

import numpy as np

from coevo.client import Assessment, AssessmentReport, Client, RoundReport
from coevo.core.devices import device_name
from coevo.core.errors import Conflict, check_count, quote
from coevo.core.scale import SCALE_VERSION
from coevo.core.seeds import derive_seed, generator
from coevo.dynamics.distance import diversity
from coevo.dynamics.polynomial import Shape
from coevo.dynamics.sampling import Distribution
from coevo.dynamics.scoring import score
from coevo.dynamics.simulator import Simulator
from coevo.dynamics.starts import search_starts
from coevo.dynamics.task import MAX_STEPS, DynamicsTask, HitmapSettings
from coevo.families.catalog import DYNAMICS
from coevo.loop.selection import best_tasks
from coevo.records.content import JsonObject, content_id
from coevo.spaces.equations import EquationSpace
from coevo.spaces.systems import SystemSpace
from coevo.studies.assessing import Protocol, assess_tasks, newest_scale, search_scale
from coevo.studies.statistics import bootstrap_interval

MAX_SAMPLES_PER_TASK = 100
_INNOVATION = ("innovation_share", "innovation_effort")


@dataclass(frozen=True)
class AuditSettings:
    """`tasks` on each side, each assessed by `protocol`."""

    tasks: int = 10
    protocol: Protocol = Protocol()  # noqa: RUF009 (frozen)

    def __post_init__(self) -> None:
        check_count("tasks", self.tasks, 1, 1000)


def audit(
    client: Client,
    name: str,
    settings: AuditSettings,
    device: str = "cpu",
    advance: Callable[[int], None] = lambda generations: None,
    executor: Executor | None = None,
) -> JsonObject:
    """Audit the run `name`, and store the result as a run of its own. Stored work is not done again."""
    device_name(device)
    run = client.get_run(name)
    if not run.settings.keys() & {"distribution", "system"}:
        raise Conflict(f"the run {quote(name)} is of the kind {run.kind}, and has evolved no tasks to audit")
    evolved = [
        DYNAMICS.check(each.task, "the audit")
        for each in best_tasks(client, name, settings.tasks, run.rounds)
    ]
    if not evolved:
        raise Conflict(f"the run {quote(name)} has kept no task yet; evolve it for more rounds")
    seed = derive_seed(settings.protocol.seed, "audit", run.settings["seed"])
    stored = run.settings
    space: EquationSpace | SystemSpace
    if "system" in stored:
        space = SystemSpace(stored["system"], stored["vary_terms"])
    else:
        space = EquationSpace(_distribution(stored["distribution"]), stored.get("start"))
    sampled = sample_nontrivial(client, space, seed, settings.tasks)
    identity = {"audited": name, "rounds": run.rounds, **asdict(settings)}
    record = client.open_run(f"{name[:150]}-audit-{content_id(identity)[:6]}", "audit", identity)
    summary: JsonObject = {"run": name, "audit": record.name}
    for group, tasks in (("evolved", evolved), ("sampled", sampled)):
        if record.rounds:
            # A later release may choose other tasks, and has another scale.
            assessments = newest_scale(client.list_assessments(record.name, group=group))
            tasks = [DYNAMICS.check(client.get_task(each.task_id), "the audit") for each in assessments]
        else:
            assessments = assess_group(
                client, record.name, group, tasks, settings.protocol, device, advance, executor
            )
        summary[group] = summarise(tasks, assessments)
    if not record.rounds:
        steps = sum(each.steps for each in client.list_assessments(record.name))
        figures = {
            group: {**summary[group], "tasks": len(summary[group]["tasks"])}
            for group in ("evolved", "sampled")
        }
        client.record_round(RoundReport(run=record.name, number=1, steps=steps, statistics=figures))
    return summary


def sample_nontrivial(
    client: Client, space: EquationSpace | SystemSpace, seed: int, count: int
) -> list[DynamicsTask]:
    """The first `count` tasks of a seed that pass the rule which evolved tasks must pass."""
    found: list[DynamicsTask] = []
    drawn = 0
    while len(found) < count and drawn < MAX_SAMPLES_PER_TASK * count:
        batch = [_sample(space, seed, drawn + index) for index in range(count - len(found))]
        found += [task for task, each in zip(batch, client.baselines(batch), strict=True) if not each.trivial]
        drawn += len(batch)
    return found


def summarise(tasks: Sequence[DynamicsTask], assessments: Sequence[Assessment]) -> JsonObject:
    """A group's figures with 95% bootstrap intervals over its tasks. Undefined TIC leaves a task out."""
    rows: list[dict[str, Any]] = [
        {
            "id": each.task_id,
            "tic": each.tic,
            "gain": each.gain,
            "final_score": each.final_score,
            **each.metrics,
        }
        for each in assessments
    ]
    usable = [row for row in rows if row["tic"] is not None]
    summary: JsonObject = {
        "left_out": 1 - len(usable) / len(rows) if rows else None,
        "diversity": diversity(tasks),
    }
    for figure in ("tic", "gain", "final_score", "gap", "best_run_lead", "half_step_change", *_INNOVATION):
        label, statistic = (f"mean_{figure}", np.mean) if figure == "tic" else (f"median_{figure}", np.median)
        values = [row[figure] for row in usable if row.get(figure) is not None]
        summary[label] = float(statistic(values)) if values else None
        summary[f"{label}_interval"] = bootstrap_interval(values, statistic, 0)
    return {**summary, "tasks": rows}


def assess_group(
    client: Client,
    run: str,
    group: str,
    tasks: list[DynamicsTask],
    protocol: Protocol,
    device: str = "cpu",
    advance: Callable[[int], None] = lambda generations: None,
    executor: Executor | None = None,
) -> list[Assessment]:
    """Each task's assessment under a run and a group, made now unless it is stored on today's scale."""
    listed = client.list_assessments(run, group=group, scale_version=SCALE_VERSION)
    stored = {each.task_id: each for each in listed}
    advance(sum(task.id in stored for task in tasks) * protocol.runs * protocol.search.generations)

    def record(simulators: Sequence[Simulator], reports: Sequence[AssessmentReport]) -> None:
        labelled = (
            replace(
                report, run=run, group=group, metrics=report.metrics | _degeneracy(client, simulator, report)
            )
            for simulator, report in zip(simulators, reports, strict=True)
        )
        stored.update({each.task_id: each for each in client.record_assessments(labelled)})

    missing = [task for task in tasks if task.id not in stored]
    assess_tasks(client, missing, protocol, record, device, advance, executor)
    return [stored[task.id] for task in tasks]


def _sample(space: EquationSpace | SystemSpace, seed: int, index: int) -> DynamicsTask:
    if isinstance(space, SystemSpace):
        return space.task(space.sample(generator(seed, "audit", index)))
    task = space.distribution.sample(seed, index)
    return replace(space.origin, rates=task.rates) if space.origin else task


def _distribution(stored: JsonObject) -> Distribution:
    hitmap = stored["hitmap"] and HitmapSettings(**stored["hitmap"])
    return Distribution(**{**stored, "shape": Shape(**stored["shape"]), "hitmap": hitmap})


def _degeneracy(client: Client, simulator: Simulator, report: AssessmentReport) -> JsonObject:
    """Signs that a low TIC is an accident: a tiny gap, one lucky run, or an artefact of the time step."""
    task = simulator.task
    assert report.champions
    assert report.episodes
    starts, ends = search_starts(task, report.episodes), report.curves[:, -1]
    scale = search_scale(client, simulator, report.episodes)
    gap = scale.gap
    if scale.trivial:
        return {"gap": gap}
    signs = {"gap": gap, "best_run_lead": float(ends.max() - np.median(ends)) / gap}
    if 2 * task.steps <= MAX_STEPS and task.dt >= 2e-6:
        finer = Simulator(replace(task, dt=task.dt / 2, steps=2 * task.steps), simulator.reward)
        signs["half_step_change"] = (
            float(np.median(np.abs(score(finer, report.champions, starts).mean_returns - ends))) / gap
        )
    return signs
