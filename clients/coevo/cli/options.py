"""Options and arguments that several commands take, as annotations: `db: Db = None`."""

import functools
import inspect
import json
from collections.abc import Callable
from pathlib import Path
from typing import Annotated, Any, NamedTuple

from typer import Argument, Option

from coevo.core.errors import InvalidArgument, check_choice, check_count, quote
from coevo.core.pool import set_threads
from coevo.core.seeds import MAX_SEED
from coevo.dynamics.polynomial import Shape
from coevo.dynamics.sampling import Distribution
from coevo.dynamics.task import INTEGRATORS, TREATMENTS, HitmapSettings
from coevo.families.catalog import BUILTIN, FAMILIES
from coevo.terrain.sampling import TerrainDistribution

DEFAULT_DB = Path("coevo.db")

_TASK_HELP = f"A task file, {', '.join(BUILTIN)}, or a stored id or a unique prefix of one."


def _apply_threads(count: int | None) -> int | None:
    if count is not None:
        set_threads(count)
    return count


def _check_seed(seed: int | None) -> int | None:
    if seed is not None:
        check_count("the seed", seed, 0, MAX_SEED)
    return seed


Db = Annotated[
    Path | None, Option("--db", metavar="FILE", help="The database.", show_default=str(DEFAULT_DB))
]
Server = Annotated[
    str | None, Option("--server", metavar="HOST:PORT", help="Use a running server instead of a database.")
]
# Takes effect as it is parsed, so a command only has to declare it.
Threads = Annotated[
    int | None,
    Option(
        "--threads",
        callback=_apply_threads,
        help="The most threads that compute in this process.",
        show_default="all cores",
    ),
]
Seed = Annotated[int, Option("--seed", callback=_check_seed, help="Fixes every random choice.")]
Device = Annotated[str, Option("--device", metavar="cpu|cuda", help="Where to simulate.")]
Json = Annotated[bool, Option("--json", help="Print one JSON value.")]
TaskArgument = Annotated[str, Argument(metavar="TASK", help=_TASK_HELP, show_default=False)]
TaskArguments = Annotated[list[str], Argument(metavar="TASK...", help=_TASK_HELP, show_default=False)]


def _sampling(help: str, *names: str, **settings: Any) -> Any:
    return Option(*names, help=help, rich_help_panel="Task distribution", **settings)


_Family = Annotated[str, _sampling(f"The kind of task: {', '.join(FAMILIES)}.")]
_EpisodeSteps = Annotated[
    int | None,
    _sampling(
        "Steps in an episode.",
        show_default=f"{Distribution.steps}; up to {TerrainDistribution.steps} on terrain",
    ),
]


def _distribution(
    family: _Family = "dynamics",
    cyclic: Annotated[int, _sampling("Cyclic state variables.")] = Shape.cyclic,
    bounded: Annotated[int, _sampling("Bounded state variables.")] = Shape.bounded,
    actions: Annotated[int, _sampling("Action variables.")] = Shape.actions,
    terms: Annotated[int, _sampling("Terms in each equation.")] = Distribution.terms,
    degree: Annotated[int, _sampling("The most factors in a term.")] = Distribution.degree,
    treatment: Annotated[
        str,
        _sampling(
            f"The reward: {', '.join(TREATMENTS)}, polynomial or custom-NAME.", "--treatment", "--reward"
        ),
    ] = Distribution.treatment,
    hitmap_resolution: Annotated[
        float | None,
        _sampling("Scales the grid of an empirical reward.", show_default=str(HitmapSettings.resolution)),
    ] = None,
    viability: Annotated[
        bool, _sampling("End an episode when the last bounded variable runs out.", "--viability")
    ] = Distribution.viability,
    dt: Annotated[float, _sampling("Seconds in a step.")] = Distribution.dt,
    episode_steps: _EpisodeSteps = None,
    integrator: Annotated[str, _sampling(" or ".join(INTEGRATORS) + ".")] = Distribution.integrator,
) -> Distribution:
    steps = Distribution.steps if episode_steps is None else episode_steps
    hitmap = None if hitmap_resolution is None else HitmapSettings(hitmap_resolution)
    shape = Shape(cyclic, bounded, actions)
    return Distribution(shape, terms, degree, treatment, hitmap, viability, dt, steps, integrator)


def _terrain_distribution(
    family: _Family = "dynamics",
    episode_steps: _EpisodeSteps = None,
    difficulty: Annotated[
        str, _sampling("On terrain: from 0 (smooth) to 2, or a range to draw from.", metavar="D|LOW,HIGH")
    ] = "0,1",
    new_courses: Annotated[
        bool,
        _sampling("On terrain: give each episode a new course of the task's difficulty.", "--new-courses"),
    ] = False,
) -> TerrainDistribution:
    try:
        low, high = map(float, difficulty.split(",") if "," in difficulty else [difficulty] * 2)
    except ValueError:
        raise InvalidArgument(f"--difficulty takes 0.3 or 0.2,0.6, say, not {quote(difficulty)}") from None
    steps = TerrainDistribution.steps if episode_steps is None else episode_steps
    return TerrainDistribution(family, (low, high), not new_courses, steps=steps)


class Courses(NamedTuple):
    """A body, and the settings of its teacher that the options change."""

    body: str
    changes: dict[str, Any]


def _courses(
    family: _Family = "dynamics",
    episode_steps: _EpisodeSteps = None,
    assignments: Annotated[
        list[str] | None,
        _sampling("On terrain: a setting of the teacher, such as reach=1.2.", "--set", metavar="NAME=VALUE"),
    ] = None,
) -> Courses:
    changes = {} if episode_steps is None else {"episode_steps": episode_steps}
    for assignment in assignments or ():
        name, _, value = assignment.partition("=")
        try:
            changes[name.strip().lower().replace("-", "_")] = json.loads(value.lower())
        except (ValueError, RecursionError):
            raise InvalidArgument(
                f"--set takes a number, true, false or a list, as in reach=1.2, not {quote(assignment)}"
            ) from None
    return Courses(family, changes)


# A command that does not declare one of these has nothing to do about it.
_COMMON = {"seed": (Seed, 0), "threads": (Threads, None), "as_json": (Json, False)}


def with_common_options(command: Callable[..., None]) -> Callable[..., None]:
    """Let a command take the common options that it does not declare."""
    own = inspect.signature(command).parameters
    added = {
        name: inspect.Parameter(name, inspect.Parameter.KEYWORD_ONLY, default=default, annotation=annotation)
        for name, (annotation, default) in _COMMON.items()
        if name not in own
    }

    @functools.wraps(command)
    def with_options(**given: Any) -> None:
        command(**{name: given[name] for name in own})

    return _declaring(with_options, [*own.values(), *added.values()])


def given(**options: object) -> dict[str, Any]:
    """The options that were given."""
    return {name: value for name, value in options.items() if value is not None}


def listed(values: list[str] | None) -> tuple[str, ...]:
    """The words of an option that may be repeated, or hold several with commas between."""
    return tuple(" ".join(values or ()).replace(",", " ").split())


def refuse_options(family: str, **changed: bool) -> None:
    """Refuse the first option that was changed, since the family has no use for it."""
    for name in filter(changed.__getitem__, changed):
        option = "set" if name == "assignments" else name.replace("_", "-")
        raise InvalidArgument(f"--{option} does not apply to --family {family}")


def takes_distribution(command: Callable[..., None]) -> Callable[..., None]:
    """Replace a command's parameter `distribution` with the options that build one to sample from."""
    return _with_distribution(command, _terrain_distribution)


def takes_teachers_distribution(command: Callable[..., None]) -> Callable[..., None]:
    """The same for a command with a teacher, which on terrain gets `Courses`."""
    return _with_distribution(command, _courses)


def _with_distribution(
    command: Callable[..., None], for_terrain: Callable[..., object]
) -> Callable[..., None]:
    options = {**inspect.signature(_distribution).parameters, **inspect.signature(for_terrain).parameters}
    own = [each for each in inspect.signature(command).parameters.values() if each.name != "distribution"]
    parameters = [each.replace(kind=each.KEYWORD_ONLY) for each in (*own, *options.values())]

    @functools.wraps(command)
    def with_options(**given: Any) -> None:
        values = {name: given.pop(name) for name in options}
        check_choice("family", family := values["family"], FAMILIES)
        build: Callable[..., object] = _distribution if family == "dynamics" else for_terrain
        taken = inspect.signature(build).parameters
        refuse_options(
            family, **{name: values[name] != options[name].default for name in options if name not in taken}
        )
        command(distribution=build(**{name: values[name] for name in taken}), **given)

    return _declaring(with_options, parameters)


def _declaring(command: Callable[..., None], parameters: list[inspect.Parameter]) -> Callable[..., None]:
    """The command, with these parameters for Typer to find."""
    command.__signature__ = inspect.Signature(parameters)  # type: ignore[attr-defined]
    command.__annotations__ = {each.name: each.annotation for each in parameters}
    return command
