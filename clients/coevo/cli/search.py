"""`coevo search`."""

from typing import Annotated

from typer import Option

from coevo.cli.connection import open_client, resolve_task
from coevo.cli.options import Db, Device, Json, Seed, Server, TaskArgument, Threads
from coevo.cli.output import print_json, print_table, progress, short_id
from coevo.core.errors import InvalidArgument, quote
from coevo.learners.search import SearchSettings


def search(
    argument: TaskArgument,
    runs: Annotated[int, Option(help="Independent searches.")] = 10,
    generations: Annotated[int, Option(help="Generations in each.")] = SearchSettings.generations,
    population: Annotated[int, Option(help="Policies in a generation.")] = SearchSettings.population,
    elites: Annotated[
        int | None, Option(help="Policies that survive a generation.", show_default="a tenth")
    ] = None,
    episodes: Annotated[int, Option(help="Starts that each policy is scored on.")] = SearchSettings.episodes,
    hidden: Annotated[str, Option(metavar="N,N,...", help="Hidden layer sizes.")] = "50,20",
    mutation: Annotated[
        float, Option(help="Noise, as a share of the initial scales.")
    ] = SearchSettings.mutation,
    seed: Seed = 0,
    device: Device = "cpu",
    threads: Threads = None,
    db: Db = None,
    server: Server = None,
    as_json: Json = False,
) -> None:
    """Run elitist searches on a task, and record their curves, champions and time in convergence."""
    from coevo.dynamics.baselines import compute_scale
    from coevo.dynamics.starts import search_starts
    from coevo.experiments.assessing import Protocol, search_tasks

    survivors = max(1, population // 10) if elites is None else elites
    settings = SearchSettings(population, survivors, generations, episodes, _sizes(hidden), mutation)
    protocol, task = Protocol(settings, runs, seed), resolve_task(argument, db, server)
    with open_client(db, server, device=device) as client:
        (simulator,) = client.simulators([task])
        with progress(task.name or short_id(task.id), runs * generations) as advance:
            (report,) = search_tasks([simulator], protocol, device, advance)
        (assessment,) = client.record_assessments([report])
        scale = client.baselines([task])[0].search
    if episodes != SearchSettings.episodes:
        scale = compute_scale(simulator, search_starts(task, episodes))
    if as_json:
        returns = {"random_return": scale.random_return, "reference_return": scale.reference_return}
        print_json({**vars(assessment), "curves": report.curves, **returns})
        return
    print_table(
        {"run": run, "first return": curve[0], "last return": curve[-1], "score": scale.score(curve[-1])}
        for run, curve in enumerate(report.curves, 1)
    )
    print(
        f"\nTask {short_id(task.id)}: random return {scale.random_return:.3f}, reference return {scale.reference_return:.3f}."
    )
    if scale.trivial:
        print("The task is trivial: the two are too close to give a score.")
    elif assessment.final_score is not None:
        print(f"The median champion scores {assessment.final_score:.3f} on held-out starts.")
    print(f"Time in convergence: {'undefined' if assessment.tic is None else f'{assessment.tic:.1%}'}.")


def _sizes(text: str) -> tuple[int, ...]:
    try:
        return tuple(map(int, text.replace(",", " ").split()))
    except ValueError:
        raise InvalidArgument(f"--hidden takes layer sizes such as 50,20, not {quote(text)}") from None
