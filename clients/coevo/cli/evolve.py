"""`coevo evolve`, and `coevo teach`, which is the same loop with remote learners."""

import json
import sys
from concurrent.futures import Executor
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

from typer import Option

from coevo.api.connection import open_client
from coevo.cli.box2d import Box2d, on_box2d, print_box2d
from coevo.cli.cluster import Dask, open_executor
from coevo.cli.options import Db, Device, Json, Seed, Server, Threads, given, takes_space
from coevo.cli.output import note, print_json, printable, progress, short_id
from coevo.core.errors import InvalidArgument, quote
from coevo.dynamics.equations import format_equation
from coevo.dynamics.task import DynamicsTask
from coevo.families.catalog import family_of
from coevo.families.dynamics import equations
from coevo.learners.elitist.settings import ElitistSettings
from coevo.learners.remote import RemoteSettings
from coevo.loop.defaults import DEFAULT_NOVELTY, DEFAULT_ROUNDS, OPTIONS, chosen_values, usual_learner
from coevo.loop.settings import RunSettings
from coevo.records.content import JsonObject, field_values
from coevo.report.wording import counted
from coevo.teachers.catalog import TEACHERS
from coevo.teachers.criteria import CRITERIA

if TYPE_CHECKING:
    from coevo.loop.summary import RunSummary

BOX2D_EPISODES = 100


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
    teacher: Teacher = "neat",
    learner: Annotated[str | None, _option("elitist, ppo or remote.", "elitist; on terrain, ppo")] = None,
    criterion: Criterion = None,
    tasks: Tasks = None,
    generations: Annotated[
        int | None,
        _option("Elitist: generations for a task's agents in a round.", ElitistSettings.agents.generations),
    ] = None,
    probes: Annotated[
        int | None,
        _option("Elitist: fresh searches on each task, for the tic criterion.", ElitistSettings.probes),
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
    steps: Annotated[int | None, _option("PPO: the budget.", "3 million; bike 10; walker 30")] = None,
    budget: Budget = None,
    random_policies: RandomPolicies = None,
    assignments: Assignments = None,
    box2d: Box2d = False,
    seed: Seed = 0,
    device: Device = "cpu",
    dask: Dask = None,
    threads: Threads = None,
    db: Db = None,
    server: Server = None,
    as_json: Json = False,
) -> None:
    """Co-evolve tasks and a learner, and list the hardest tasks."""
    options = given(criterion=criterion, tasks=tasks, steps=steps, novelty=novelty, generations=generations)
    options |= given(probes=probes, probe_generations=probe_generations, probe_population=probe_population)
    options |= given(gain_floor=gain_floor, budget=budget, random_policies=random_policies)
    settings = _settings(space, teacher, learner, seed, options, assignments)
    if box2d and (settings.space.family, settings.learner.name) != ("walker", "ppo"):
        raise InvalidArgument("--box2d does not apply, since it is for a walker that the learner ppo trains")
    with open_executor(dask, device) as executor:
        _play(settings, run, rounds or settings.usual_rounds, db, server, as_json, device, executor, box2d)


@takes_space
def teach(
    space: JsonObject,
    run: Annotated[str, Option(metavar="NAME", help="What learners ask for. The same name resumes.")],
    rounds: Annotated[int | None, _option("Rounds in all, with those done.", "until Ctrl-C", min=1)] = None,
    teacher: Teacher = "neat",
    criterion: Criterion = None,
    tasks: Tasks = None,
    budget: Budget = None,
    random_policies: RandomPolicies = None,
    assignments: Assignments = None,
    seed: Seed = 0,
    threads: Threads = None,
    db: Db = None,
    server: Server = None,
    as_json: Json = False,
) -> None:
    """Evolve tasks for remote learners, from their evaluations."""
    options = given(criterion=criterion, tasks=tasks, budget=budget, random_policies=random_policies)
    _play(_settings(space, teacher, "remote", seed, options, assignments), run, rounds, db, server, as_json)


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
    for name in (each for each in options if OPTIONS.get(each, each) not in known):
        raise InvalidArgument(
            f"--{name.replace('_', '-')} does not apply to the learner {learner} on {family}"
        )
    return RunSettings.of(family, teacher, learner, seed, **space | _parse(assignments) | options)


def _parse(assignments: list[str] | None) -> JsonObject:
    changes = {}
    for assignment in assignments or ():
        name, _, value = assignment.partition("=")
        try:
            changes[name.strip().lower().replace("-", "_")] = json.loads(value.lower())
        except (ValueError, RecursionError):
            raise InvalidArgument(
                f"--set takes a number, true, false or a list, as in reach=1.2, not {quote(assignment)}"
            ) from None
    if taken := changes.keys() & {"family", "teacher", "learner", "seed"}:
        raise InvalidArgument(f"--set cannot change the {min(taken)}; use --{min(taken)}")
    return changes


def _play(
    settings: RunSettings,
    name: str | None,
    rounds: int | None,
    db: Path | None,
    server: str | None,
    as_json: bool,
    device: str = "cpu",
    executor: Executor | None = None,
    box2d: bool = False,
) -> None:
    from coevo.loop import Evolution, summarise_run

    def waiting(number: int, tasks: int) -> None:
        advance(0, f"round {number}: {counted(tasks, 'task')} waiting for a learner")

    evolution, remote = (
        Evolution(settings, rounds, device, executor, waiting),
        settings.learner.name == "remote",
    )
    with open_client(db, server, device=device) as client:
        name, done = evolution.open(client, name).context.run, evolution.loop.round
        if rounds is None or done < rounds:
            span = f"from round {done + 1}" if rounds is None else f"rounds {done + 1} to {rounds}"
            learners = f" Learners ask {client.address} for its assignments." if remote else ""
            note(f"Run {name}: {span}.{learners} If it is stopped, the same command resumes it.")
        with progress(name, rounds, min(done, rounds or done)) as advance:
            for played in evolution:
                advance(1, status := f"round {played.number}: {_status(played.statistics)}")
                if remote and not as_json:
                    print(status.capitalize(), flush=True)
                elif not sys.stderr.isatty():
                    note(status)
        summary = summarise_run(client, name)
        elsewhere = on_box2d(client.get_policy(summary.policy_id), BOX2D_EPISODES) if box2d else None
    if as_json:
        fields = field_values(summary)
        print_json(fields.pop("statistics") | fields | {"box2d": elsewhere})
    else:
        _print_summary(summary)
        print_box2d(elsewhere)


def _status(figures: JsonObject) -> str:
    if "validation" in figures:
        return f"{figures['validation']['progress']:.1%} reached"
    kept = f"{counted(figures['kept'], 'task')} kept"
    if "learners" in figures:
        return (
            f"{counted(figures['learners'], 'learner')}, {kept}, mean score {figures['mean_score'] or 0:.2f}"
        )
    return f"{kept}, best fitness {figures['best_fitness'] or 0:.2f}"


def _print_summary(summary: "RunSummary") -> None:
    figures = summary.statistics
    totals = [counted(summary.rounds, "round"), counted(summary.steps, "step")]
    policy = [f"policy {summary.policy_id}"] if summary.policy_id else []
    print(f"Run {printable(summary.run)}: {', '.join(totals + policy)}.")
    if reached := figures.get("validation"):
        levels, base = reached["progress"], reached["base"]
        print(f"Distance: {levels:.1%} on validation levels, {base:.1%} on the base course.")
        print("By level: " + "  ".join(f"{each:.0%}" for each in reached["levels"]))
    if summary.policy_id:
        return
    if "novel" in figures:
        print(f"{counted(figures['novel'], 'novel task')}, {figures['novel_solved']:,} of them solved.")
    print(
        "\nThe fittest tasks, with scores on held-out starts:"
        if summary.hardest
        else "\nEvery task was pruned."
    )
    for each in summary.hardest:
        score = "none" if each.score is None else f"{each.score:.2f}"
        print(f"\n{short_id(each.id)}  fitness {each.fitness:.2f}  score {score}  round {each.round}")
        if not isinstance(task := each.task, DynamicsTask):
            print(f"  {family_of(task).summary(task)}")
            continue
        for variable, rate in equations(task).items():
            print(f"  d{variable}/dt = {rate}")
        if task.reward.rate:
            print(f"  dR/dt  = {format_equation(task.reward.rate, task.shape)}")
