"""`coevo study rewards`."""

from concurrent.futures import Executor
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

from typer import Option

from coevo.api.connection import open_client
from coevo.cli.cluster import Dask, open_executor
from coevo.cli.options import Db, Device, Json, Seed, Server, given, listed
from coevo.cli.output import note, print_json, print_table, progress
from coevo.core.devices import device_name
from coevo.core.errors import InvalidArgument, check_count
from coevo.core.tic import STREAK
from coevo.learners.elitist.settings import SearchSettings, usual_elites
from coevo.records.content import field_values
from coevo.records.reports import MAX_CURVE_VALUES
from coevo.report.files import prepare_path, save_figure

if TYPE_CHECKING:
    from coevo.studies.rewards.study import Assessed, StudyRun
    from coevo.studies.rewards.summary import Summary


def _setting(help: str, default: str, **more: Any) -> Any:
    return Option(help=help, show_default=default, rich_help_panel="Settings", **more)


def rewards(
    quick: Annotated[bool, Option("--quick", help="A small study, in under a minute.")] = False,
    run: Annotated[
        str | None, Option(metavar="NAME", help="The run to start or resume.", show_default="by settings")
    ] = None,
    tasks: Annotated[int | None, _setting("Sampled dynamics.", "25, quick 6")] = None,
    treatments: Annotated[
        list[str] | None, _setting("Reward treatments, with commas between.", "all nine", metavar="A,B")
    ] = None,
    runs: Annotated[int | None, _setting("Searches on each task and treatment.", "10, quick 4")] = None,
    generations: Annotated[int | None, _setting("Generations in a search.", "100, quick 30")] = None,
    population: Annotated[int | None, _setting("Policies in a generation.", "200, quick 50")] = None,
    elites: Annotated[int | None, _setting("Policies that are kept.", "a tenth of the population")] = None,
    episodes: Annotated[int | None, _setting("Starts that each policy is scored on.", "25")] = None,
    mutation: Annotated[
        float | None, _setting("Noise, as a share of the initial scales.", str(SearchSettings.mutation))
    ] = None,
    hitmap_resolution: Annotated[
        float | None, _setting("Scales the grid of the empirical rewards.", "1, quick 0.4")
    ] = None,
    figures: Annotated[Path | None, Option(metavar="FOLDER", help="Draw the study's figures there.")] = None,
    figure_task: Annotated[
        int | None, Option(help="The task that they show, from 1.", show_default="the least trivial")
    ] = None,
    seed: Seed = 0,
    device: Device = "cpu",
    dask: Dask = None,
    db: Db = None,
    server: Server = None,
    as_json: Json = False,
) -> None:
    """Compare reward treatments by time in convergence, as Leite and Izquierdo did.

    The same command resumes an interrupted study, and prints a finished one again.
    """
    from coevo.studies.rewards.study import QUICK, Study, StudyRun
    from coevo.studies.rewards.summary import summarise

    base = QUICK if quick else Study()
    if elites is None and population is not None:
        elites = usual_elites(population)
    if generations is not None:
        check_count("generations (TIC needs a streak)", generations, STREAK, MAX_CURVE_VALUES)
    sizes = given(population=population, elites=elites, generations=generations, episodes=episodes)
    search = replace(base.protocol.search, **sizes, **given(mutation=mutation))
    named = listed(treatments) if treatments else None
    study = replace(
        base,
        **given(tasks=tasks, treatments=named),
        protocol=replace(base.protocol, search=search, seed=seed, **given(runs=runs)),
        hitmap=replace(base.hitmap, **given(resolution=hitmap_resolution)),
    )
    device_name(device)
    if figure_task is not None:
        check_count("--figure-task", figure_task, 1, study.tasks)
        if figures is None:
            raise InvalidArgument("--figure-task needs --figures")
    if figures is not None:
        prepare_path(figures / "tic.png")
    with open_executor(dask, device) as executor, open_client(db, server, device=device) as client:
        opened = StudyRun(client, study, run)
        _complete(opened, device, executor)
        assessed = opened.assessed()
        summary, unfiltered = (summarise(assessed, seed, keep_trivial) for keep_trivial in (False, True))
        if as_json:
            about = {"run": opened.name, "settings": study}
            details = {"with_trivial": unfiltered, "conditions": list(map(_condition, assessed))}
            print_json(about | field_values(summary) | details)
        else:
            _print_summary("Without trivial tasks and undefined TIC", summary)
            print()
            _print_summary("By the paper's rule, with trivial tasks", unfiltered)
        if figures is not None:
            from coevo.report.figures.searches import study_figures

            for name, figure in study_figures(client, assessed, summary, figure_task, seed):
                save_figure(figure, figures / f"{name}.png")
                note(f"Drew {figures / name}.png")


def _complete(run: StudyRun, device: str, executor: Executor | None) -> None:
    protocol, total = run.study.protocol, len(run.conditions)
    stored = [total - len(run.pending())]
    note(f"Run {run.name}: {stored[0]} of {total} conditions are stored.")
    generations = protocol.runs * protocol.search.generations
    with progress("Searching", total * generations, stored[0] * generations) as advance:

        def recorded(conditions: int) -> None:
            stored.append(conditions)
            advance(0, f"{sum(stored)} of {total} conditions stored")

        run.complete(device, advance, recorded, executor)


def _condition(condition: Assessed) -> dict[str, object]:
    names = ("task_id", "treatment", "tic", "trivial", "gain", "final_score")
    return {"task": condition.number} | {name: getattr(condition.assessment, name) for name in names}


def _print_summary(title: str, summary: Summary) -> None:
    print(f"{title}\n")
    print_table(
        {
            "treatment": treatment,
            "mean TIC": mean,
            "95% interval": interval and "{:.3f} to {:.3f}".format(*interval),
            "tasks": len(summary.tic[treatment]),
            "left out": f"{summary.left_out[treatment]:8.0%}",
        }
        | {f"at {threshold}": means[treatment] for threshold, means in summary.mean_tic_by_threshold.items()}
        for (treatment, mean), interval in zip(
            summary.mean_tic.items(), summary.interval.values(), strict=True
        )
    )
    print()
    print_table(
        {
            "ANOVA": source,
            "sum of squares": effect.sum_of_squares,
            "df": effect.degrees_of_freedom,
            "F": effect.f,
            "p": None if effect.p is None else f"{effect.p:.2g}",
        }
        for source, effect in summary.anova.items()
    )
