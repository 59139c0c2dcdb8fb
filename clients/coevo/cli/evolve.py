"""`coevo evolve`, and `coevo teach`, which is the same loop with remote learners."""

import json
from pathlib import Path
from typing import Annotated, Any

from typer import Option

from coevo.api.connection import load_task
from coevo.cli.box2d import Box2d
from coevo.cli.cluster import Dask, open_executor
from coevo.cli.options import Db, Device, Json, Seed, Server, given, takes_space
from coevo.cli.playing import play
from coevo.core.errors import InvalidArgument, quote
from coevo.learners.elitist.settings import ElitistSettings
from coevo.learners.remote import RemoteSettings
from coevo.loop.defaults import (
    DEFAULT_NOVELTY,
    DEFAULT_ROUNDS,
    LISTED_TASKS,
    OPTIONS,
    chosen_values,
    starting_from,
    usual_learner,
)
from coevo.loop.settings import RunSettings
from coevo.records.content import JsonObject
from coevo.teachers.catalog import TEACHERS
from coevo.teachers.criteria import CRITERIA


def _option(help: str, default: object, *names: str, **more: Any) -> Any:
    """An option whose default follows from the family, the teacher and the learner."""
    return Option(*names, help=help, show_default=str(default), **more)


Tasks = Annotated[int | None, _option("Tasks in each generation.", "16; on terrain, by teacher")]
Teacher = Annotated[str, Option(help=f"{', '.join(TEACHERS)}.")]
Criterion = Annotated[str | None, _option(f"{', '.join(CRITERIA)}.", "by teacher and learner")]
Budget = Annotated[int | None, _option("Remote: steps of training in an assignment.", RemoteSettings.budget)]
RandomPolicies = Annotated[
    int | None, _option("Remote: fresh policies that check each task.", RemoteSettings.random_policies)
]
Assignments = Annotated[
    list[str] | None, Option("--set", metavar="NAME=VALUE", help="Any other setting, such as reach=1.2.")
]


@takes_space
def evolve(
    space: JsonObject,
    run: Annotated[str | None, _option("The same name resumes.", "from the settings", metavar="NAME")] = None,
    rounds: Annotated[
        int | None, _option("Rounds in all, with those done.", f"{DEFAULT_ROUNDS}, or PPO's budget", min=1)
    ] = None,
    start: Annotated[
        str | None, Option("--from", metavar="TASK", help="Vary this task, and keep its shape and reward.")
    ] = None,
    measure: Annotated[
        int | None,
        _option("The best tasks whose TIC is measured at the end.", f"{LISTED_TASKS} for the criterion tic"),
    ] = None,
    teacher: Teacher = "neat",
    learner: Annotated[
        str | None, _option("elitist, ppo, generalist or remote.", "elitist; on terrain, ppo")
    ] = None,
    criterion: Criterion = None,
    tasks: Tasks = None,
    generations: Annotated[
        int | None,
        _option("Elitist: generations for a task's agents in a round.", ElitistSettings.agents.generations),
    ] = None,
    probes: Annotated[
        int | None,
        _option("Elitist: the most fresh searches on a task, for the tic criterion.", ElitistSettings.probes),
    ] = None,
    probe_generations: Annotated[
        int | None, _option("The length of each.", ElitistSettings.probe.generations)
    ] = None,
    probe_population: Annotated[
        int | None, _option("Policies in its generations.", ElitistSettings.probe.population)
    ] = None,
    gain_floor: Annotated[
        float | None, _option("The gain in score that the tic criterion wants.", ElitistSettings.gain_floor)
    ] = None,
    novelty: Annotated[
        float | None, _option("The most by which novelty raises fitness, as a share.", DEFAULT_NOVELTY)
    ] = None,
    steps: Annotated[
        int | None,
        _option("The budget of PPO or the generalist.", "3 million; bike 10; walker 30; generalist 3,000"),
    ] = None,
    budget: Budget = None,
    random_policies: RandomPolicies = None,
    assignments: Assignments = None,
    box2d: Box2d = False,
    seed: Seed = 0,
    device: Device = "cpu",
    dask: Dask = None,
    db: Db = None,
    server: Server = None,
    as_json: Json = False,
) -> None:
    """Co-evolve tasks and a learner, and list the hardest tasks."""
    from coevo.loop import Evolution

    options = given(criterion=criterion, tasks=tasks, steps=steps, novelty=novelty, generations=generations)
    options |= given(probes=probes, probe_generations=probe_generations, probe_population=probe_population)
    options |= given(gain_floor=gain_floor, budget=budget, random_policies=random_policies)
    origin = None if start is None else load_task(start, db, server)
    settings = _settings(starting_from(origin, space), teacher, learner, seed, options, assignments)
    if box2d and (settings.space.family, settings.learner.name) != ("walker", "ppo"):
        raise InvalidArgument("--box2d does not apply, since it is for a walker that the learner ppo trains")
    measure = settings.measured_tasks(measure)
    with open_executor(dask, device) as executor:
        evolution = Evolution(settings, rounds or settings.usual_rounds, device, executor)
        play(evolution, run, db, server, as_json, measure, box2d)


@takes_space
def teach(
    space: JsonObject,
    run: Annotated[str, Option(metavar="NAME", help="What learners ask for. The same name resumes.")],
    rounds: Annotated[int | None, _option("Rounds in all, with those done.", "until Ctrl-C", min=1)] = None,
    parameters: Annotated[
        Path | None, Option("--space", metavar="FILE", help="Teach the parameters of your own environment.")
    ] = None,
    teacher: Annotated[str | None, _option(f"{', '.join(TEACHERS)}.", "neat; with --space, frontier")] = None,
    criterion: Criterion = None,
    tasks: Tasks = None,
    budget: Budget = None,
    random_policies: RandomPolicies = None,
    steered_by: Annotated[
        list[str] | None, _option("A learner whose results count. May be repeated.", "all", metavar="NAME")
    ] = None,
    assignments: Assignments = None,
    seed: Seed = 0,
    db: Db = None,
    server: Server = None,
    as_json: Json = False,
) -> None:
    """Evolve tasks for remote learners, from their evaluations or from the returns that they report."""
    from coevo.cli.teaching import teach_space
    from coevo.loop import Evolution

    options = given(criterion=criterion, tasks=tasks, budget=budget, random_policies=random_policies)
    if parameters is None:
        settings = _settings(space, teacher or "neat", "remote", seed, options, assignments)
        play(Evolution(settings, rounds), run, db, server, as_json, steered_by=steered_by)
    elif space:
        raise InvalidArgument("--space gives the tasks, so leave out the options of a task distribution")
    else:
        changes = _parse(assignments) | options | given(teacher=teacher)
        teach_space(parameters, run, rounds, seed, changes, steered_by, db, server, as_json)


def _settings(
    space: JsonObject,
    teacher: str,
    learner: str | None,
    seed: int,
    options: JsonObject,
    assignments: list[str] | None,
) -> RunSettings:
    family = space.pop("family", "dynamics")
    learner = usual_learner(family) if learner is None else learner
    known = chosen_values(family, teacher, learner, {})
    for name in options:
        if OPTIONS.get(name, name) not in known:
            option = name.replace("_", "-")
            raise InvalidArgument(f"--{option} does not apply to the learner {learner} on {family}")
    return RunSettings.of(family, teacher, learner, seed, **space | _parse(assignments) | options)


def _parse(assignments: list[str] | None) -> JsonObject:
    changes = {}
    for assignment in assignments or ():
        name, _, value = assignment.partition("=")
        try:
            changes[name.strip().lower().replace("-", "_")] = json.loads(value.lower())
        except ValueError, RecursionError:
            raise InvalidArgument(
                f"--set takes a number, true, false or a list, as in reach=1.2, not {quote(assignment)}"
            ) from None
    if taken := changes.keys() & {"family", "teacher", "learner", "seed"}:
        raise InvalidArgument(f"--set cannot change the {min(taken)}; use --{min(taken)}")
    return changes
