"""`coevo compare`."""

from pathlib import Path
from typing import Annotated

from typer import Argument, Option

from coevo.api.connection import open_client
from coevo.cli.options import Db, Json, Seed, Server, given
from coevo.cli.output import note, print_json, print_table, progress
from coevo.core.errors import check_count
from coevo.report.files import prepare_path, save_figure
from coevo.studies.suites.files import V1

DEFAULT_LEARNERS = ("elitist", "ppo")


def compare(
    learners: Annotated[
        list[str] | None,
        Argument(
            metavar="[LEARNER]...",
            help="ppo, a kind of search, or a learner of your own that was scored on the suite.",
            show_default=" ".join(DEFAULT_LEARNERS),
        ),
    ] = None,
    steps: Annotated[
        int | None, Option(help="The budget for each task and seed.", show_default="1,000,000, quick 200,000")
    ] = None,
    seeds: Annotated[
        int | None, Option(help="Runs of each built-in learner on each task.", show_default="3, quick 2")
    ] = None,
    population: Annotated[
        int | None, Option(help="Policies in a generation of each search.", show_default="from the budget")
    ] = None,
    suite: Annotated[
        Path | None,
        Option(metavar="FILE", help="A suite from coevo suite freeze.", show_default="the shipped suite"),
    ] = None,
    tasks: Annotated[
        int | None, Option(help="Take only so many of its first tasks.", show_default="all, quick 6")
    ] = None,
    quick: Annotated[bool, Option("--quick", help="A small comparison, in under a minute.")] = False,
    figure: Annotated[
        Path | None, Option(metavar="FILE", help="Draw the curves and scores there, as PNG, SVG or PDF.")
    ] = None,
    run: Annotated[
        str | None, Option(metavar="NAME", help="The run to start or resume.", show_default="by settings")
    ] = None,
    seed: Seed = 0,
    db: Db = None,
    server: Server = None,
    as_json: Json = False,
) -> None:
    """Compare learners on a suite of tasks, at one budget of steps.

    The same command resumes an interrupted comparison, and prints a finished one again.
    """
    from coevo.studies.compare.study import QUICK, QUICK_TASKS, Comparison, ComparisonRun
    from coevo.studies.compare.summary import result_rows
    from coevo.studies.suites.scoring import checked_suite, load_suite

    whole = checked_suite(load_suite(suite or V1))
    if tasks is not None:
        check_count("--tasks", tasks, 1, len(whole))
    chosen = whole[: tasks or (QUICK_TASKS if quick else None)]
    sizes = (QUICK if quick else {}) | given(steps=steps, seeds=seeds)
    comparison = Comparison(learners or DEFAULT_LEARNERS, chosen, seed=seed, population=population, **sizes)
    if figure is not None:
        prepare_path(figure)
    with open_client(db, server, create=len(comparison.built_in) == len(comparison.learners)) as client:
        opened = ComparisonRun(client, comparison, run)
        total = len(comparison.built_in) * len(chosen)
        stored = total - len(opened.pending())
        note(f"Run {opened.name}: {stored:,} of the built-in learners' {total:,} results are stored.")
        with progress("Training", total, stored) as advance:
            results = opened.complete(advance)
    if as_json:
        print_json({"run": opened.name, "settings": comparison.to_json(), "learners": results})
    else:
        print(f"Tasks: {len(chosen):,}. Budget: {comparison.steps:,} steps for each task and seed.")
        print("Brackets hold 95% intervals over the tasks.\n")
        print_table(result_rows(results))
    if figure is not None:
        from coevo.report.figures.compare import comparison_figure

        save_figure(comparison_figure(results, len(chosen), comparison.steps), figure)
        note(f"Drew {figure}")
