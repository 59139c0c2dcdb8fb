"""Options and arguments that several commands take, as annotations: `db: Db = None`."""

import functools
import inspect
from collections.abc import Callable
from pathlib import Path
from typing import Annotated, Any

from typer import Argument, Option

from coevo.core.errors import check_count
from coevo.core.pool import set_threads
from coevo.core.seeds import MAX_SEED
from coevo.dynamics.polynomial import Shape
from coevo.dynamics.sampling import Distribution
from coevo.dynamics.task import INTEGRATORS, TREATMENTS, HitmapSettings

DEFAULT_DB = Path("coevo.db")

_TASK_HELP = "A task file, pendulum, task15, or a stored id or a unique prefix of one."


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


def _distribution(
    cyclic: Annotated[int, _sampling("Cyclic state variables.")] = Shape.cyclic,
    bounded: Annotated[int, _sampling("Bounded state variables.")] = Shape.bounded,
    actions: Annotated[int, _sampling("Action variables.")] = Shape.actions,
    terms: Annotated[int, _sampling("Terms in each equation.")] = Distribution.terms,
    degree: Annotated[int, _sampling("The most factors in a term.")] = Distribution.degree,
    treatment: Annotated[
        str, _sampling(f"The reward: {', '.join(TREATMENTS)} or polynomial.", "--treatment", "--reward")
    ] = Distribution.treatment,
    hitmap_resolution: Annotated[
        float | None,
        _sampling("Scales the grid of an empirical reward.", show_default=str(HitmapSettings.resolution)),
    ] = None,
    viability: Annotated[
        bool, _sampling("End an episode when the last bounded variable runs out.", "--viability")
    ] = Distribution.viability,
    dt: Annotated[float, _sampling("Seconds in a step.")] = Distribution.dt,
    episode_steps: Annotated[int, _sampling("Steps in an episode.")] = Distribution.steps,
    integrator: Annotated[str, _sampling(" or ".join(INTEGRATORS) + ".")] = Distribution.integrator,
) -> Distribution:
    hitmap = None if hitmap_resolution is None else HitmapSettings(hitmap_resolution)
    shape = Shape(cyclic, bounded, actions)
    return Distribution(shape, terms, degree, treatment, hitmap, viability, dt, episode_steps, integrator)


def takes_distribution(command: Callable[..., None]) -> Callable[..., None]:
    """Replace a command's parameter `distribution` with the options that build one."""
    options = inspect.signature(_distribution).parameters
    own = [each for each in inspect.signature(command).parameters.values() if each.name != "distribution"]
    parameters = [each.replace(kind=each.KEYWORD_ONLY) for each in (*own, *options.values())]

    @functools.wraps(command)
    def with_options(**given: Any) -> None:
        distribution = _distribution(**{name: given.pop(name) for name in options})
        command(distribution=distribution, **given)

    with_options.__signature__ = inspect.Signature(parameters)  # type: ignore[attr-defined]
    with_options.__annotations__ = {each.name: each.annotation for each in parameters}
    return with_options
