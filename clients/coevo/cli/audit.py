"""`coevo audit`."""

from typing import Annotated

from typer import Argument, Option

from coevo.api.connection import open_client
from coevo.cli.cluster import Dask, open_executor
from coevo.cli.options import Db, Device, Json, Seed, Server
from coevo.cli.output import print_json, print_table, printable, progress
from coevo.learners.elitist.settings import SearchSettings
from coevo.records.content import JsonObject
from coevo.report.wording import AUDIT_FIGURES


def audit(
    name: Annotated[str, Argument(metavar="NAME", help="A run of coevo evolve.", show_default=False)],
    tasks: Annotated[int, Option(help="Tasks on each side.")] = 10,
    runs: Annotated[int, Option(help="Searches on each task.")] = 10,
    generations: Annotated[int, Option(help="Generations in each.")] = SearchSettings.generations,
    seed: Seed = 0,
    device: Device = "cpu",
    dask: Dask = None,
    db: Db = None,
    server: Server = None,
    as_json: Json = False,
) -> None:
    """Compare a run's best tasks with sampled ones, by fresh searches. The same command resumes."""
    from coevo.studies import audit as auditing
    from coevo.studies.assessing import Protocol

    settings = auditing.AuditSettings(tasks, Protocol(SearchSettings(generations=generations), runs, seed))
    with (
        open_executor(dask, device) as executor,
        open_client(db, server, device=device, create=False) as client,
        progress(f"audit of {name}", 2 * tasks * runs * generations) as advance,
    ):
        summary = auditing.audit(client, name, settings, device, advance, executor)
    if as_json:
        print_json(summary)
        return
    groups = {f"{len(summary[group]['tasks'])} {group}": summary[group] for group in ("evolved", "sampled")}
    print_table(
        {
            "median over tasks (95% interval)": label,
            **{title: _cell(group, figure) for title, group in groups.items()},
        }
        for figure, label in AUDIT_FIGURES.items()
    )
    print(f"\nStored as the run {printable(summary['audit'])}.")


def _cell(group: JsonObject, figure: str) -> str | None:
    value, interval = group[figure], group.get(f"{figure}_interval")
    if value is None:
        return None
    return f"{value:.2f}" + (f" ({interval[0]:.2f} to {interval[1]:.2f})" if interval else "")
