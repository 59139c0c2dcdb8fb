"""`coevo teach`."""

from typing import Annotated

from typer import Option

from coevo.cli.connection import open_client
from coevo.cli.curriculum import TERRAIN_CRITERIA, Tasks, Teacher
from coevo.cli.options import (
    Courses,
    Db,
    Json,
    Seed,
    Server,
    Threads,
    given,
    refuse_options,
    takes_teachers_distribution,
)
from coevo.cli.output import note, print_json, printable, progress
from coevo.dynamics.sampling import Distribution
from coevo.experiments.teach_settings import TEACHING_CRITERIA, TeachSettings
from coevo.records.reports import MAX_INTEGER


@takes_teachers_distribution
def teach(
    distribution: Distribution | Courses,
    run: Annotated[str, Option(metavar="NAME", help="What learners ask for. The same name resumes.")],
    rounds: Annotated[
        int | None, Option(min=1, help="Rounds in all, with those already done.", show_default="until Ctrl-C")
    ] = None,
    tasks: Tasks = None,
    budget: Annotated[int, Option(help="Steps of training in each assignment.")] = TeachSettings.budget,
    teacher: Teacher = TeachSettings.teacher,
    criterion: Annotated[
        str | None,
        Option(
            help=f"{' or '.join(TEACHING_CRITERIA)}. {TERRAIN_CRITERIA}",
            show_default="difficulty; by teacher",
        ),
    ] = None,
    random_policies: Annotated[
        int, Option(help="Fresh policies that each task is checked against.")
    ] = TeachSettings.random_policies,
    seed: Seed = 0,
    threads: Threads = None,
    db: Db = None,
    server: Server = None,
    as_json: Json = False,
) -> None:
    """Evolve tasks for remote learners, from their evaluations."""
    from coevo.experiments import teaching
    from coevo.experiments.course_teaching import CourseTeachSettings

    settings: TeachSettings | CourseTeachSettings
    changes = given(tasks=tasks, criterion=criterion)
    if isinstance(distribution, Courses):
        refuse_options(distribution.body, random_policies=random_policies != TeachSettings.random_policies)
        settings = CourseTeachSettings.of(
            distribution.body, teacher, budget, seed, **distribution.changes | changes
        )
    else:
        settings = TeachSettings(
            distribution, teacher, budget=budget, random_policies=random_policies, seed=seed, **changes
        )
    with open_client(db, server) as client:
        done = client.open_run(run, "teach", settings.to_json(), rounds=rounds or MAX_INTEGER).rounds
        going_on = rounds is None or done < rounds
        if going_on:
            note(f"Run {run}: from round {done + 1}. Learners ask {client.address} for its assignments.")
        with progress(run, rounds, done) as advance:  # type: ignore[arg-type]

            def waiting(number: int, count: int) -> None:
                advance(0, f"round {number}: {count} tasks wait for a learner")

            for played in teaching.teach(client, run, settings, rounds, waiting) if going_on else ():
                advance(1)
                if not as_json:
                    figures = played.statistics
                    score = "none" if figures["mean_score"] is None else f"{figures['mean_score']:.2f}"
                    print(
                        f"Round {played.number}: {figures['learners']} learners, "
                        f"{figures['kept']} tasks kept, their mean score {score}",
                        flush=True,
                    )
        history = list(client.list_rounds(run))
    if as_json:
        print_json({"run": run, "rounds": len(history), **history[-1].statistics})
    else:
        print(f"Run {printable(run)}: {len(history)} rounds.")
