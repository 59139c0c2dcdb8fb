"""`coevo study generalist`."""

from typing import Annotated

from typer import Option

from coevo.api.connection import open_client
from coevo.cli.cluster import Dask, open_executor
from coevo.cli.options import Db, Json, Seed, Server, given, listed
from coevo.cli.output import note, print_json, print_table, progress
from coevo.records.content import JsonObject, field_values
from coevo.report.wording import counted


def generalist(
    quick: Annotated[bool, Option("--quick", help="A small study, in under a minute.")] = False,
    teachers: Annotated[
        list[str] | None,
        Option(metavar="A,B", help="With commas between.", show_default="neat,value-loss,random"),
    ] = None,
    seeds: Annotated[int | None, Option(help="Runs of each teacher.", show_default="3; quick 1")] = None,
    steps: Annotated[
        int | None, Option(help="Each run's budget, with the planner's steps.", show_default="3 billion")
    ] = None,
    rounds: Annotated[int | None, Option(help="The tests in a run.", show_default="up to 20")] = None,
    run: Annotated[
        str | None, Option(metavar="NAME", help="The study to start or resume.", show_default="by settings")
    ] = None,
    seed: Seed = 0,
    dask: Dask = None,
    db: Db = None,
    server: Server = None,
    as_json: Json = False,
) -> None:
    """Compare teachers of one agent for all tasks, at equal steps, on tasks that it never met.

    The same command resumes an interrupted study, and prints a finished one again.
    """
    from coevo.compute.processes import open_processes
    from coevo.learners.generalist import agent  # noqa: F401 (names a missing torch before anything is stored)
    from coevo.studies.generalist.study import QUICK, GeneralistStudy, complete

    named = tuple(map(str.lower, listed(teachers))) or None
    sizes: JsonObject = (QUICK | ({"rounds": None} if steps else {})) if quick else {}
    study = GeneralistStudy(
        seed=seed, **sizes | given(teachers=named, seeds=seeds, steps=steps, rounds=rounds)
    )
    name = study.name if run is None else run
    total = sum(settings.usual_rounds for runs in study.runs.values() for settings in runs.values())
    with open_executor(dask) if dask else open_processes() as executor, open_client(db, server) as client:
        note(f"Run {name}: {counted(total, 'round')} in all. If it is stopped, the same command resumes it.")
        with progress("Training", total) as advance:
            results = complete(client, name, study, executor, advance)
    if as_json:
        fields = {
            key: {teacher: getattr(each, key) for teacher, each in results.items()}
            for key in field_values(results[study.teachers[0]])
        }
        print_json({"run": name, "settings": study.to_json(), **fields})
        return
    print("Scores on tasks that the agent never met: means over seeds, with 95% intervals\n")
    tests = results[study.teachers[0]].scores
    rows = [
        {
            "test": test.replace("_", " "),
            **{teacher: _shown(each.scores[test], each.intervals[test]) for teacher, each in results.items()},
        }
        for test in tests
    ]
    for curve in results[study.teachers[0]].steps_to_match:
        shares = {teacher: each.steps_to_match[curve] for teacher, each in results.items()}
        cells = {teacher: "never" if share is None else f"{share:.0%}" for teacher, share in shares.items()}
        rows.append({"test": f"steps to random's {curve.replace('_', ' ')}", **cells})
    print_table(rows)


def _shown(mean: float, interval: tuple[float, float] | None) -> str:
    return f"{mean:.2f} ({interval[0]:.2f} to {interval[1]:.2f})" if interval else f"{mean:.2f}"
