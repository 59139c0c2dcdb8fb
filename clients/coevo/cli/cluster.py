"""From --dask to an executor."""

from concurrent.futures import Executor
from contextlib import AbstractContextManager, nullcontext
from typing import Annotated

from typer import Option

from coevo.core.errors import InvalidArgument

Dask = Annotated[
    str | None,
    Option(
        "--dask",
        metavar="ADDRESS|local",
        help="Spread the work over a Dask scheduler's workers, or over a new process for each thread.",
    ),
]


def open_executor(dask: str | None, device: str = "cpu") -> AbstractContextManager[Executor | None]:
    """The cluster that --dask names, or None without it. Open it first, so that a refusal stores nothing."""
    if dask is None:
        return nullcontext()
    if device != "cpu":
        raise InvalidArgument("give --dask or --device, not both: workers compute on their CPUs")
    from coevo.compute.cluster import open_cluster

    return open_cluster(dask)
