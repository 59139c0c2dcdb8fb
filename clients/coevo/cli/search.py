"""`coevo search`."""

from typing import Annotated

from typer import Option

from coevo.cli.cluster import Dask, open_executor
from coevo.cli.options import Db, Device, Json, Seed, Server, TaskArgument, given
from coevo.cli.output import print_json, print_table, progress, short_id
from coevo.core.errors import InvalidArgument, quote
from coevo.core.scale import Scale
from coevo.learners.elitist.settings import SearchSettings


def search(
    argument: TaskArgument,
    runs: Annotated[int | None, Option(help="Independent searches.", show_default="10; 3 on terrain")] = None,
    generations: Annotated[int, Option(help="Generations in each.")] = SearchSettings.generations,
    population: Annotated[int, Option(help="Policies in a generation.")] = SearchSettings.population,
    elites: Annotated[
        int | None, Option(help="Policies that survive a generation.", show_default="a tenth")
    ] = None,
    episodes: Annotated[
        int | None, Option(help="Starts that each policy is scored on.", show_default="25; 4 on terrain")
    ] = None,
    hidden: Annotated[str, Option(metavar="N,N,...", help="Hidden layer sizes.")] = "50,20",
    mutation: Annotated[
        float, Option(help="Noise, as a share of the initial scales.")
    ] = SearchSettings.mutation,
    race: Annotated[bool, Option("--race", help="Stop children early that cannot become elites.")] = False,
    learner: Annotated[
        str, Option(metavar="NAME", help="The kind of search: elitist, or one that you added.")
    ] = "elitist",
    seed: Seed = 0,
    device: Device = "cpu",
    dask: Dask = None,
    db: Db = None,
    server: Server = None,
    as_json: Json = False,
) -> None:
    """Run elitist searches on a task, and record their curves, champions and time in convergence."""
    from coevo.api import searching
    from coevo.api.connection import load_task

    task, sizes = load_task(argument, db=db, server=server), _sizes(hidden)
    with (
        open_executor(dask, device) as executor,
        progress(task.name or short_id(task.id), searching.run_count(task, runs) * generations) as advance,
    ):
        found = searching.search(
            task,
            **given(
                runs=runs, generations=generations, population=population, elites=elites, episodes=episodes
            ),
            **given(hidden=sizes, mutation=mutation, race=race, learner=learner, seed=seed),
            **given(device=device, db=db, server=server, executor=executor, advance=advance),
        )
    scale = found.scale
    if as_json:
        fields = {name: value for name, value in vars(found).items() if name not in ("champions", "scale")}
        print_json(
            fields | {name: scale and getattr(scale, name) for name in ("random_return", "reference_return")}
        )
        return
    print_table(
        {"run": run, "first return": curve[0], "last return": curve[-1]}
        | ({"score": scale.score(curve[-1])} if scale else {})
        for run, curve in enumerate(found.curves, 1)
    )
    print(f"\nTask {short_id(task.id)}: {_outcome(scale, found.final_score)}")
    print(f"Time in convergence: {'undefined' if found.tic is None else f'{found.tic:.1%}'}.")


def _outcome(scale: Scale | None, score: float | None) -> str:
    if not scale:
        return f"the median champion covers {score:.1%} of the distance on held-out starts."
    returns = f"random return {scale.random_return:.3f}, reference return {scale.reference_return:.3f}."
    if scale.trivial:
        return (
            f"{returns}\nThe task is trivial, so it has no score: the two are too close, "
            "its episodes end at once, or its step is unstable."
        )
    return (
        returns if score is None else f"{returns}\nThe median champion scores {score:.3f} on held-out starts."
    )


def _sizes(text: str) -> tuple[int, ...]:
    try:
        return tuple(map(int, text.replace(",", " ").split()))
    except ValueError:
        raise InvalidArgument(f"--hidden takes layer sizes such as 50,20, not {quote(text)}") from None
