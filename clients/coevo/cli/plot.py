"""`coevo task plot`."""

import re
from pathlib import Path
from typing import Annotated

from typer import Option

from coevo.cli.connection import open_client, resolve_task
from coevo.cli.options import Db, Json, Seed, Server, TaskArgument, Threads
from coevo.cli.output import print_json, printable, short_id
from coevo.core.errors import InvalidArgument, NotFound, check_choice, quote
from coevo.core.policy import Population
from coevo.dynamics.starts import checked_starts
from coevo.dynamics.task import DynamicsTask
from coevo.report.files import DPI, prepare_path, save_figure

KINDS = ("overview", "phase", "hitmaps", "reward", "episode")


def plot(
    argument: TaskArgument,
    output: Annotated[
        Path | None,
        Option("--output", "-o", metavar="FILE", help="A .png, .svg or .pdf.", show_default="NAME-KIND.png"),
    ] = None,
    kind: Annotated[
        str | None,
        Option(help=f"{', '.join(KINDS)}.", show_default="overview; episode without two state variables"),
    ] = None,
    champion: Annotated[
        bool, Option("--champion", help="Draw the best stored policy instead of 25 random ones.")
    ] = False,
    start: Annotated[
        str | None, Option(metavar="C1,B1", help="Where the episode starts.", show_default="a search start")
    ] = None,
    dpi: Annotated[int, Option(min=30, max=600, help="Pixels to an inch.")] = DPI,
    seed: Seed = 0,
    threads: Threads = None,
    db: Db = None,
    server: Server = None,
    as_json: Json = False,
) -> None:
    """Draw a task: its flow and equilibria, hitmaps, reward and trajectories."""
    task = resolve_task(argument, db, server)
    kind = kind or ("overview" if task.shape.states == 2 else "episode")
    check_choice("kind of picture", kind, KINDS)
    if kind in ("phase", "hitmaps") and (champion or start):
        raise InvalidArgument(f"--kind {kind} shows no policy, so it takes neither --champion nor --start")
    state = None if start is None else _parse_start(task, start)
    stored = _champion(task, db, server) if champion else None
    name = re.sub(r"[^\w-]+", "-", task.name).strip("-")[:40] or short_id(task.id)
    output = output or Path(f"{name}-{kind}.png")
    prepare_path(output)

    from coevo.dynamics.rewards import simulator_for
    from coevo.report import task_figures

    if kind in ("phase", "hitmaps"):
        figure = (task_figures.phase_figure if kind == "phase" else task_figures.hitmap_figure)(task)
    else:
        draw = {
            "overview": task_figures.overview_figure,
            "reward": task_figures.reward_figure,
            "episode": task_figures.episode_figure,
        }[kind]
        figure = draw(simulator_for(task), stored, state, seed)
    save_figure(figure, output, dpi)
    if as_json:
        print_json({"id": task.id, "kind": kind, "file": str(output)})
    else:
        print(printable(str(output)))


def _parse_start(task: DynamicsTask, text: str) -> list[float]:
    names = task.shape.state_names
    try:
        state = [float(value) for value, _ in zip(text.split(","), names, strict=True)]
    except ValueError:
        raise InvalidArgument(
            f"--start takes a number for each of {','.join(names)}, not {quote(text)}"
        ) from None
    checked_starts(task, [state])
    return state


def _champion(task: DynamicsTask, db: Path | None, server: str | None) -> Population:
    with open_client(db, server, create=False) as client:
        evaluations = client.list_evaluations(task=task.id)
        try:
            best = max(evaluations, key=lambda evaluation: evaluation.mean_return)
        except (NotFound, ValueError):
            raise NotFound("no policy is stored for this task; train one with coevo search") from None
        return client.get_policy(best.policy_id)
