"""`coevo tic`."""

from pathlib import Path
from typing import Annotated

from typer import Argument, Option

from coevo.cli.options import Json
from coevo.cli.output import note, print_json
from coevo.core.errors import InvalidArgument, quote
from coevo.core.tic import STREAK, THRESHOLD, performance_range, time_in_convergence
from coevo.studies.curve_files import Layout, read_curves


def tic(
    files: Annotated[list[Path], Argument(metavar="CURVES.csv...", help="The runs; higher is better.")],
    threshold: Annotated[float, Option(help="The share of the gain that counts as converged.")] = THRESHOLD,
    columns: Annotated[
        str | None,
        Option(metavar="2-5,NAME", help="The columns of results.", show_default="from their names"),
    ] = None,
    by: Annotated[
        str | None,
        Option(
            metavar="NAMES|none",
            help="The columns that tell a long table's runs apart.",
            show_default="seed or run",
        ),
    ] = None,
    truncate: Annotated[bool, Option("--truncate", help="Cut all runs to the shortest.")] = False,
    header: Annotated[
        bool | None, Option("--header/--no-header", help="Whether a first row of numbers names the runs.")
    ] = None,
    decimal: Annotated[str | None, Option(metavar=".|,", help="The decimal mark.")] = None,
    transpose: Annotated[bool, Option("--transpose", help="Each row is a run.")] = False,
    as_json: Json = False,
) -> None:
    """Compute the time in convergence of any learner's curves."""
    read = read_curves(*files, layout=Layout(columns, header, decimal, transpose, by, truncate))
    value = time_in_convergence(read.curves, threshold)
    runs, assessments = read.curves.shape
    random, optimal = performance_range(read.curves) or (None, None)
    if runs > assessments and len(files) == 1 and not transpose:
        doubt = "there are more runs than assessments; if each row is a run, give --transpose"
        if assessments < STREAK <= runs:
            raise InvalidArgument(
                f"TIC needs {STREAK} assessments, but {doubt}, or if the rows are one run, --by none"
            )
        note(f"Note that {doubt}.")
    if any(read.names):
        note(f"Read {', '.join(map(quote, read.names[:3]))}{' and others' if len(read.names) > 3 else ''}.")
    if as_json:
        size = {"runs": runs, "assessments": assessments}
        print_json({"tic": value, "threshold": threshold, **size, "random": random, "optimal": optimal})
        return
    if value is not None:
        print(
            f"TIC {value:.4g} at the threshold {threshold:g}, from random {random:g} to optimal {optimal:g}"
        )
    elif assessments < STREAK:
        print(f"TIC is undefined: it needs at least {STREAK} assessments")
    else:
        print(f"TIC is undefined: no {STREAK} assessments in a row average above the mean first one")
    print(f"Runs: {runs}; assessments in each: {assessments}")
