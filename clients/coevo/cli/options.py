"""Options and arguments that several commands take, as annotations: `db: Db = None`."""

import functools
import inspect
from collections.abc import Callable
from pathlib import Path
from typing import Annotated, Any

from typer import Argument, Option

from coevo.api.connection import DEFAULT_DB
from coevo.core.errors import InvalidArgument, check_choice, check_count, quote
from coevo.core.pool import set_threads
from coevo.core.seeds import MAX_SEED
from coevo.dynamics.polynomial import Shape
from coevo.dynamics.sampling import Distribution
from coevo.dynamics.task import INTEGRATORS, TREATMENTS, HitmapSettings
from coevo.families.catalog import BUILTIN, SIMULATED
from coevo.terrain.sampling import TerrainDistribution

_TASK_HELP = f"A task file, {', '.join(BUILTIN)}, or a stored task's id, prefix of an id or name."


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
# Takes effect as it is parsed, so no command has to declare it.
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


_Family = Annotated[str, _sampling(f"The kind of task: {', '.join(SIMULATED)}.")]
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


def _equation_space(distribution: Distribution) -> dict[str, Any]:
    return {} if distribution == Distribution() else {"distribution": distribution}


def _course_space(family: _Family = "dynamics", episode_steps: _EpisodeSteps = None) -> dict[str, Any]:
    return given(family=family, episode_steps=episode_steps)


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

    return declaring(with_options, [*own.values(), *added.values()])


def given(**options: object) -> dict[str, Any]:
    """The options that were given."""
    return {name: value for name, value in options.items() if value is not None}


def listed(values: list[str] | None) -> tuple[str, ...]:
    """The words of an option that may be repeated, or hold several with commas between."""
    return tuple(" ".join(values or ()).replace(",", " ").split())


def takes_distribution(command: Callable[..., None]) -> Callable[..., None]:
    """Replace a command's parameter `distribution` with the options that build one to sample from."""
    return _with_options(command, "distribution", _terrain_distribution, lambda built: built)


def takes_space(command: Callable[..., None]) -> Callable[..., None]:
    """Likewise a parameter `space`, which gets the family and its settings as `RunSettings.of` takes them."""
    return _with_options(command, "space", _course_space, _equation_space)


def _with_options(
    command: Callable[..., None],
    replaced: str,
    for_terrain: Callable[..., object],
    for_dynamics: Callable[[Distribution], object],
) -> Callable[..., None]:
    options = {**inspect.signature(_distribution).parameters, **inspect.signature(for_terrain).parameters}
    own = [each for each in inspect.signature(command).parameters.values() if each.name != replaced]
    parameters = [each.replace(kind=each.KEYWORD_ONLY) for each in (*own, *options.values())]

    @functools.wraps(command)
    def with_options(**given: Any) -> None:
        values = {name: given.pop(name) for name in options}
        check_choice("family", family := values["family"], SIMULATED)
        build: Callable[..., Any] = _distribution if family == "dynamics" else for_terrain
        taken = inspect.signature(build).parameters
        for name in options:
            if name not in taken and values[name] != options[name].default:
                raise InvalidArgument(f"--{name.replace('_', '-')} does not apply to --family {family}")
        built = build(**{name: values[name] for name in taken})
        command(**{replaced: for_dynamics(built) if family == "dynamics" else built}, **given)

    return declaring(with_options, parameters)


def declaring(command: Callable[..., None], parameters: list[inspect.Parameter]) -> Callable[..., None]:
    """The command, with these parameters for Typer to find."""
    command.__signature__ = inspect.Signature(parameters)  # type: ignore[attr-defined]
    command.__annotations__ = {each.name: each.annotation for each in parameters}
    return command
