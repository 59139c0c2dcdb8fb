"""`coevo task plot`."""

from contextlib import suppress
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

from typer import Option

from coevo.api.connection import load_task, open_client
from coevo.cli.options import Db, Json, Seed, Server, TaskArgument
from coevo.cli.output import print_result, short_id
from coevo.core.errors import InvalidArgument, NotFound, check_choice, quote
from coevo.core.policy import Population
from coevo.dynamics.starts import checked_starts
from coevo.dynamics.task import DynamicsTask
from coevo.families.base import Task
from coevo.parameters.task import ParameterTask
from coevo.report.files import DPI, file_stem, prepare_path, save_figure
from coevo.terrain.task import TerrainTask

if TYPE_CHECKING:
    from matplotlib.figure import Figure

KINDS = ("overview", "phase", "hitmaps", "reward", "episode")
TERRAIN_KINDS = ("course", "episode")
_WITHOUT_POLICY = ("phase", "hitmaps", "course")


def plot(
    argument: TaskArgument,
    output: Annotated[
        Path | None,
        Option(
            "--output",
            "-o",
            metavar="FILE",
            help="A .png, .svg or .pdf; on terrain, also a .gif.",
            show_default="NAME-KIND.png",
        ),
    ] = None,
    kind: Annotated[
        str | None,
        Option(
            help=f"{', '.join(KINDS)}; on terrain, {' or '.join(TERRAIN_KINDS)}.",
            show_default="the first that fits",
        ),
    ] = None,
    champion: Annotated[
        bool, Option("--champion", help="Draw the best stored policy instead of 25 random ones.")
    ] = False,
    policy: Annotated[
        str | None, Option(metavar="ID", help="Draw this stored policy: an evaluation's policy_id.")
    ] = None,
    start: Annotated[
        str | None, Option(metavar="C1,B1", help="Where the episode starts.", show_default="a search start")
    ] = None,
    dpi: Annotated[int, Option(min=30, max=600, help="Pixels to an inch.")] = DPI,
    seed: Seed = 0,
    db: Db = None,
    server: Server = None,
    as_json: Json = False,
) -> None:
    """Draw a task: its flow, equilibria, hitmaps and reward, or its course; or an episode on it."""
    task = load_task(argument, db, server)
    if isinstance(task, ParameterTask):
        task.refuse_simulation()
    if champion and policy is not None:
        raise InvalidArgument("give --champion or --policy, not both")
    named, animated = champion or policy is not None, output is not None and output.suffix.lower() == ".gif"
    if isinstance(task, TerrainTask):
        if start is not None:
            raise InvalidArgument(f"a {task.family} starts from --seed, and takes no --start")
        kind, state = kind or ("episode" if named or animated else "course"), None
        check_choice("kind of picture", kind, TERRAIN_KINDS)
        animated, needed = animated and kind == "episode", kind == "episode"
    else:
        kind = kind or ("overview" if task.shape.states == 2 and not task.system else "episode")
        check_choice("kind of picture", kind, KINDS)
        state, animated, needed = None if start is None else _parse_start(task, start), False, False
    if kind in _WITHOUT_POLICY and (named or start):
        raise InvalidArgument(
            f"--kind {kind} shows no policy, so it takes no --champion, --policy or --start"
        )
    stored = _stored_policy(task, policy, db, server) if named or needed else None
    name = file_stem(task.name) or short_id(task.id)
    output = output or Path(f"{name}-{kind}.png")
    if not animated:
        prepare_path(output)
    if isinstance(task, TerrainTask):
        _draw_terrain(task, stored, seed, output, dpi)
    else:
        save_figure(_dynamics_figure(task, kind, stored, state, seed), output, dpi)
    print_result(as_json, {"id": task.id, "kind": kind, "file": str(output)}, str(output))


def _draw_terrain(task: TerrainTask, policy: Population | None, seed: int, output: Path, dpi: int) -> None:
    from coevo.report.figures.terrain import course_figure, save_gif, strip_figure
    from coevo.terrain.scoring import record

    if policy is None:
        save_figure(course_figure(task, seed), output, dpi)
    elif output.suffix.lower() == ".gif":
        save_gif(record(task, policy, seed), output)
    else:
        save_figure(strip_figure(task, record(task, policy, seed)), output, dpi)


def _dynamics_figure(
    task: DynamicsTask, kind: str, policy: Population | None, state: list[float] | None, seed: int
) -> Figure:
    from coevo.dynamics.rewards import simulator_for
    from coevo.report.figures import tasks as draw

    if kind in _WITHOUT_POLICY:
        return draw.phase_figure(task) if kind == "phase" else draw.hitmap_figure(task)
    kinds = {"overview": draw.overview_figure, "reward": draw.reward_figure, "episode": draw.episode_figure}
    return kinds[kind](simulator_for(task), policy, state, seed)


def _parse_start(task: DynamicsTask, text: str) -> list[float]:
    names = task.state_names
    try:
        state = [float(value) for value, _ in zip(text.split(","), names, strict=True)]
    except ValueError:
        raise InvalidArgument(
            f"--start takes a number for each of {','.join(names)}, not {quote(text)}"
        ) from None
    checked_starts(task, [state])
    return state


def _stored_policy(task: Task, policy_id: str | None, db: Path | None, server: str | None) -> Population:
    """The policy with this id, or else the one with the task's best evaluation."""
    from coevo.report.pages.reading import best_policy

    with open_client(db, server, create=False) as client:
        if policy_id is not None:
            return client.get_policy(policy_id)
        with suppress(NotFound):
            if best := best_policy(client.list_evaluations(task=task.id)):
                return client.get_policy(best.policy_id)
    raise NotFound("no policy is stored for this task; train one with coevo search or coevo train")
