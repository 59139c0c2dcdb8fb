"""`coevo train`."""

from collections import Counter
from typing import Annotated

from typer import Option

from coevo.api.connection import load_task, open_client
from coevo.cli.box2d import Box2d, on_box2d, print_box2d
from coevo.cli.options import Db, Json, Seed, Server, TaskArgument
from coevo.cli.output import note, print_json, printable, progress
from coevo.core.episodes import CAUSES
from coevo.families.catalog import FAMILIES
from coevo.learners.ppo.settings import MAX_STEPS, PpoSettings
from coevo.records.content import JsonObject, field_values
from coevo.studies.training.settings import TrainSettings

DEFAULT_STEPS = 4_000_000
BOX2D_EPISODES = 20


def train(
    argument: TaskArgument,
    steps: Annotated[
        int, Option(min=1, max=MAX_STEPS, help="Steps in all, with those already done.")
    ] = DEFAULT_STEPS,
    run: Annotated[
        str | None, Option(metavar="NAME", help="The same name resumes.", show_default="from the settings")
    ] = None,
    box2d: Box2d = False,
    seed: Seed = 0,
    db: Db = None,
    server: Server = None,
    as_json: Json = False,
) -> None:
    """Train a policy on a task with PPO, and have the server evaluate it."""
    task = load_task(argument, db, server)
    if box2d:
        FAMILIES["walker"].check(task, "--box2d")

    from coevo.studies.training import run as training

    with open_client(db, server) as client:
        anneal = (run and training.first_budget(client, run)) or steps
        settings = TrainSettings(PpoSettings(anneal=anneal), seed=seed)
        name = (
            settings.request(task).usual_name("train", client.list_runs(kind="train")) if run is None else run
        )
        note(f"Run {name}: {steps:,} steps. If it is stopped, the same command resumes it.")
        with progress(name, steps) as advance:
            shown = 0

            def show(done: int, figures: JsonObject) -> None:
                nonlocal shown
                mean = figures["mean_return"]
                advance(done - shown, None if mean is None else f"return {mean:.1f}")
                shown = done

            policy, taken = training.train(client, name, task, settings, steps, show)
        evaluation = client.evaluate(task, policy, training.LEARNER, run=name)
    elsewhere = on_box2d(policy, BOX2D_EPISODES) if box2d else None
    if as_json:
        print_json({**field_values(evaluation), "steps": taken, "box2d": elsewhere})
        return
    print(f"Run {printable(name)}: {taken:,} steps, policy {evaluation.policy_id}.")
    print(f"Mean return on {len(evaluation.returns)} held-out starts: {evaluation.mean_return:.1f}.")
    if evaluation.causes is not None:
        causes = Counter(CAUSES[cause] for cause in evaluation.causes).most_common()
        ends = ", ".join(f"{cause}: {count}" for cause, count in causes)
        print(f"Endings: {ends}.")
    if evaluation.progress is not None:
        print(f"Progress: {evaluation.score:.1%}.")
    elif evaluation.score is None:
        print("The task is trivial, so there is no score.")
    else:
        print(f"Score: {evaluation.score:.3f} (0 is random, 1 is the reference controller).")
    print_box2d(elsewhere)
