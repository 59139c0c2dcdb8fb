"""`coevo evolve` on terrain, and the options that name a teacher."""

import sys
from pathlib import Path
from typing import Annotated

from typer import Option

from coevo.cli.box2d import on_box2d, print_box2d
from coevo.cli.connection import open_client
from coevo.cli.options import Courses
from coevo.cli.output import note, print_json, printable, progress
from coevo.records.content import content_id

BOX2D_EPISODES = 100
TERRAIN_CRITERIA = "On terrain: spread, learnability, difficulty or advantage."

Tasks = Annotated[int | None, Option(help="Tasks in each round.", show_default="16; on terrain, by teacher")]
Teacher = Annotated[
    str,
    Option(
        help="neat, plr, accel or random. On dynamics also mutation; "
        "on terrain also neat-paper, cnn, gan, labelling, alp-gmm or base."
    ),
]


def evolve_courses(
    courses: Courses,
    teacher: str,
    seed: int,
    steps: int | None,
    rounds: int | None,
    run: str | None,
    box2d: bool,
    db: Path | None,
    server: str | None,
    as_json: bool,
) -> None:
    from coevo.experiments import curriculum
    from coevo.experiments.curriculum_settings import CurriculumSettings

    settings = CurriculumSettings.from_changes(courses.body, teacher, seed, steps, courses.changes)
    name = f"evolve-{courses.body}-{content_id(settings.to_json())[:6]}" if run is None else run
    rounds = rounds or settings.rounds
    with open_client(db, server) as client:
        done = client.open_run(name, "evolve", settings.to_json()).rounds
        if done < rounds:
            note(f"Run {name}: rounds {done + 1} to {rounds}. If it is stopped, the same command resumes it.")
        with progress(name, rounds, min(done, rounds)) as advance:
            for played in curriculum.evolve(client, name, settings, rounds):
                status = f"round {played.number}: {played.statistics['validation']['progress']:.1%} reached"
                advance(1, status)
                if not sys.stderr.isatty():
                    note(status)
        *_, last = client.list_rounds(name)
        policy_id = next(client.list_evaluations(name, round=last.number)).policy_id
        elsewhere = on_box2d(client.get_policy(policy_id), BOX2D_EPISODES) if box2d else None
    figures, reached = last.statistics, last.statistics["validation"]
    if as_json:
        about = {"run": name, "rounds": last.number, "steps": figures["spent"], "policy_id": policy_id}
        print_json(about | figures | {"box2d": elsewhere})
        return
    print(f"Run {printable(name)}: {last.number} rounds, {figures['spent']:,} steps, policy {policy_id}.")
    print(
        f"Distance: {reached['progress']:.1%} on validation levels, {reached['base']:.1%} on the base course."
    )
    print("By level: " + "  ".join(f"{each:.0%}" for each in reached["levels"]))
    print_box2d(elsewhere)
