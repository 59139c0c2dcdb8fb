"""`coevo search`."""

from typing import Annotated

from typer import Option

from coevo.cli.cluster import Dask, open_executor
from coevo.cli.connection import open_client, resolve_task
from coevo.cli.options import Db, Device, Json, Seed, Server, TaskArgument, Threads
from coevo.cli.output import print_json, print_table, progress, short_id
from coevo.core.errors import InvalidArgument, quote
from coevo.core.scale import Scale
from coevo.families.catalog import family_of
from coevo.learners.search import SearchSettings, usual_elites

# The default runs and episodes. An episode on terrain costs hundreds of those of a dynamics task.
_EFFORT = {"dynamics": (10, SearchSettings.episodes), "terrain": (3, 4)}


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
    learner: Annotated[
        str, Option(metavar="NAME", help="The kind of search: elitist, or one that you added.")
    ] = "elitist",
    seed: Seed = 0,
    device: Device = "cpu",
    threads: Threads = None,
    dask: Dask = None,
    db: Db = None,
    server: Server = None,
    as_json: Json = False,
) -> None:
    """Run elitist searches on a task, and record their curves, champions and time in convergence."""
    from coevo.dynamics.simulator import Simulator
    from coevo.experiments.assessing import Protocol, search_scale, search_tasks
    from coevo.learners.elitist import check_device

    task = resolve_task(argument, db, server)
    check_device(task, device)
    usual_runs, usual_episodes = _EFFORT[family_of(task).genome]
    runs, episodes = usual_runs if runs is None else runs, usual_episodes if episodes is None else episodes
    survivors = usual_elites(population) if elites is None else elites
    settings = SearchSettings(population, survivors, generations, episodes, _sizes(hidden), mutation)
    protocol = Protocol(settings, runs, seed)
    with open_executor(dask, device) as executor, open_client(db, server, device=device) as client:
        (simulator,) = client.simulators([task])
        with progress(task.name or short_id(task.id), runs * generations) as advance:
            (report,) = search_tasks([simulator], protocol, device, advance, executor, learner)
        (assessment,) = client.record_assessments([report])
        scale = search_scale(client, simulator, episodes) if isinstance(simulator, Simulator) else None
    if as_json:
        returns = {name: scale and getattr(scale, name) for name in ("random_return", "reference_return")}
        print_json({**vars(assessment), "curves": report.curves, **returns})
        return
    print_table(
        {"run": run, "first return": curve[0], "last return": curve[-1]}
        | ({"score": scale.score(curve[-1])} if scale else {})
        for run, curve in enumerate(report.curves, 1)
    )
    print(f"\nTask {short_id(task.id)}: {_outcome(scale, assessment.final_score)}")
    print(f"Time in convergence: {'undefined' if assessment.tic is None else f'{assessment.tic:.1%}'}.")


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
