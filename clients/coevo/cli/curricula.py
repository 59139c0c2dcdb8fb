"""`coevo study curricula`."""

from dataclasses import replace
from pathlib import Path
from typing import Annotated, Any

from typer import Option

from coevo.api.connection import open_client
from coevo.cli.cluster import Dask, open_executor
from coevo.cli.options import Db, Json, Seed, Server, given, listed
from coevo.cli.output import note, print_json, print_table, progress
from coevo.report.files import prepare_path, save_figure
from coevo.report.wording import counted


def curricula(
    quick: Annotated[bool, Option("--quick", help="A small study, in about a minute.")] = False,
    family: Annotated[str, Option(help="bike or walker.")] = "bike",
    teachers: Annotated[
        list[str] | None,
        Option(metavar="A,B", help="With commas between.", show_default="neat,accel,random,random-tuned"),
    ] = None,
    seeds: Annotated[
        int | None, Option(help="Runs of each teacher.", show_default="5; walker 3; quick 2")
    ] = None,
    steps: Annotated[
        int | None, Option(help="Each run's budget.", show_default="10 million; walker 30; quick 0.4")
    ] = None,
    run: Annotated[
        str | None, Option(metavar="NAME", help="The study to start or resume.", show_default="by settings")
    ] = None,
    figures: Annotated[Path | None, Option(metavar="FOLDER", help="Draw the study's figures there.")] = None,
    seed: Seed = 0,
    dask: Dask = None,
    db: Db = None,
    server: Server = None,
    as_json: Json = False,
) -> None:
    """Compare teachers of courses under one budget, on frozen levels.

    The same command resumes an interrupted study, and prints a finished one again.
    """
    from coevo.compute.processes import open_processes
    from coevo.studies.curricula.study import QUICK, CurriculumStudy, complete
    from coevo.studies.curricula.summary import check_rows, result_rows, summarise

    sizes: dict[str, Any] = {"seeds": 3} if family == "walker" else {}
    if quick:
        sizes = QUICK | {"seeds": 2, "steps": 400_000}
    named = tuple(map(str.lower, listed(teachers)))
    study = CurriculumStudy(family, named, seed=seed, **(sizes | given(seeds=seeds, steps=steps)))
    if figures is not None:
        prepare_path(figures / "levels.png")
    with open_executor(dask) if dask else open_processes() as executor, open_client(db, server) as client:
        study = replace(study, teachers=named, stored=list(client.list_runs()))
        name = study.name if run is None else run
        total = sum(settings.usual_rounds for runs in study.runs.values() for settings in runs.values())
        note(f"Run {name}: {counted(total, 'round')} in all. If it is stopped, the same command resumes it.")
        with progress("Training", total) as advance:
            complete(client, name, study, executor, advance)
        summary = summarise(client, name)
    if as_json:
        means = {teacher: result.test.mean for teacher, result in summary.results.items()}
        print_json({"run": name, "settings": study.to_json(), "test_progress": means, **vars(summary)})
    else:
        print("Percent of the distance on the test suite: means over seeds, with 95% intervals\n")
        print_table(result_rows(summary))
        if summary.checks:
            print("\nThe CNN and the GAN on fresh courses\n")
            print_table(check_rows(summary))
    if figures is not None:
        from coevo.report.figures.curricula import curriculum_figures

        for title, figure in curriculum_figures(summary):
            save_figure(figure, figures / f"{title}.png")
            note(f"Drew {figures / title}.png")
