"""`coevo evolve`."""

import sys
from dataclasses import replace
from typing import Annotated

from typer import Option

from coevo.cli.box2d import Box2d
from coevo.cli.cluster import Dask, open_executor
from coevo.cli.connection import open_client
from coevo.cli.curriculum import TERRAIN_CRITERIA, Tasks, Teacher, evolve_courses
from coevo.cli.options import (
    Courses,
    Db,
    Device,
    Json,
    Seed,
    Server,
    Threads,
    given,
    refuse_options,
    takes_teachers_distribution,
)
from coevo.cli.output import note, print_json, printable, progress, short_id
from coevo.dynamics.equations import format_equation
from coevo.dynamics.sampling import Distribution
from coevo.experiments.settings import DEFAULT_ROUNDS, EvolveSettings
from coevo.families.dynamics import equations
from coevo.learners.search import SearchSettings, usual_elites
from coevo.records.content import content_id

LISTED = 5


@takes_teachers_distribution
def evolve(
    distribution: Distribution | Courses,
    run: Annotated[
        str | None, Option(metavar="NAME", help="The same name resumes.", show_default="from the settings")
    ] = None,
    rounds: Annotated[
        int | None,
        Option(
            min=1,
            help="Rounds in all, with those done.",
            show_default=f"{DEFAULT_ROUNDS}; on terrain, the budget",
        ),
    ] = None,
    tasks: Tasks = None,
    teacher: Teacher = EvolveSettings.teacher,
    criterion: Annotated[
        str | None,
        Option(help=f"tic, difficulty or regret. {TERRAIN_CRITERIA}", show_default="tic; by teacher"),
    ] = None,
    generations: Annotated[
        int, Option(help="Generations of training for each task's agents in each round.")
    ] = EvolveSettings.agents.generations,
    probes: Annotated[
        int, Option(help="Fresh searches on each task, for the tic criterion.")
    ] = EvolveSettings.probes,
    probe_generations: Annotated[int, Option(help="The length of each.")] = EvolveSettings.probe.generations,
    probe_population: Annotated[
        int, Option(help="Policies in its generations.")
    ] = EvolveSettings.probe.population,
    gain_floor: Annotated[
        float, Option(help="The gain in score that the tic criterion wants.")
    ] = EvolveSettings.gain_floor,
    novelty: Annotated[
        float, Option(help="The most by which novelty raises fitness, as a share.")
    ] = EvolveSettings.novelty,
    steps: Annotated[
        int | None, Option(help="On terrain: the budget.", show_default="10 million; walker 30")
    ] = None,
    box2d: Box2d = False,
    seed: Seed = 0,
    device: Device = "cpu",
    dask: Dask = None,
    threads: Threads = None,
    db: Db = None,
    server: Server = None,
    as_json: Json = False,
) -> None:
    """Co-evolve tasks and agents, and list the hardest tasks."""
    if isinstance(distribution, Courses):
        refuse_options(
            distribution.body,
            generations=generations != EvolveSettings.agents.generations,
            probes=probes != EvolveSettings.probes,
            probe_generations=probe_generations != EvolveSettings.probe.generations,
            probe_population=probe_population != EvolveSettings.probe.population,
            gain_floor=gain_floor != EvolveSettings.gain_floor,
            novelty=novelty != EvolveSettings.novelty,
            device=device != "cpu",
            dask=dask is not None,
            box2d=box2d and distribution.body != "walker",
        )
        distribution.changes.update(given(tasks=tasks, criterion=criterion))
        return evolve_courses(distribution, teacher, seed, steps, rounds, run, box2d, db, server, as_json)
    refuse_options("dynamics", steps=steps is not None, box2d=box2d)
    rounds = rounds or DEFAULT_ROUNDS
    agents = replace(EvolveSettings.agents, generations=generations)
    probe = SearchSettings(probe_population, usual_elites(probe_population), probe_generations)
    settings = EvolveSettings(
        distribution,
        teacher,
        agents=agents,
        probe=probe,
        probes=probes,
        gain_floor=gain_floor,
        novelty=novelty,
        seed=seed,
        **given(tasks=tasks, criterion=criterion),
    )
    name = f"evolve-{content_id(settings.to_json())[:6]}" if run is None else run
    with open_executor(dask, device) as executor, open_client(db, server, device=device) as client:
        from coevo.experiments import coevolution
        from coevo.experiments.selection import best_tasks

        done = client.open_run(name, "evolve", settings.to_json()).rounds
        if done < rounds:
            note(f"Run {name}: rounds {done + 1} to {rounds}. If it is stopped, the same command resumes it.")
        with progress(name, rounds, min(done, rounds)) as advance:
            for played in coevolution.evolve(client, name, settings, rounds, device, executor):
                kept, best = played.statistics["kept"], played.statistics["best_fitness"] or 0
                status = f"round {played.number}: {kept} tasks kept, best fitness {best:.2f}"
                advance(1, status)
                if not sys.stderr.isatty():
                    note(status)
        history = list(client.list_rounds(name))
        hardest = best_tasks(client, name, LISTED)
        scores = [
            next(client.list_evaluations(name, round=each.member.round, task=each.task.id)).score
            for each in hardest
        ]
    steps, figures = sum(each.steps for each in history), history[-1].statistics
    if as_json:
        listed = [
            {
                "id": each.task.id,
                "task": each.task,
                "round": each.member.round,
                "fitness": each.fitness,
                "score": score,
            }
            for each, score in zip(hardest, scores, strict=True)
        ]
        print_json({"run": name, "rounds": len(history), "steps": steps, **figures, "hardest": listed})
        return
    print(f"Run {printable(name)}: {len(history)} rounds, {steps / 1e6:,.0f} million steps.")
    print(f"{figures['novel']} novel tasks, of which {figures['novel_solved']} were solved.")
    print(
        "\nThe hardest tasks, with their champions' scores on held-out starts (0 is random, 1 the reference):"
        if hardest
        else "\nEvery task was pruned."
    )
    for each, score in zip(hardest, scores, strict=True):
        label = short_id(each.task.id)
        shown = "none" if score is None else f"{score:.2f}"
        print(f"\n{label}  fitness {each.fitness:.2f}  score {shown}  round {each.member.round}")
        for variable, rate in equations(each.task).items():
            print(f"  d{variable}/dt = {rate}")
        if each.task.reward.rate:
            print(f"  dR/dt  = {format_equation(each.task.reward.rate, each.task.shape)}")
