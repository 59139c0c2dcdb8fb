"""`coevo run`, `coevo prune` and `coevo compact`."""

from collections.abc import Callable
from datetime import UTC, datetime, timedelta
from functools import partial
from typing import Annotated

import typer
from typer import Argument, Option

from coevo.api.connection import open_client
from coevo.cli.options import Db, Json, Server
from coevo.cli.output import note, print_result
from coevo.core.errors import Conflict, check_number, quote
from coevo.records.sharing import Removal
from coevo.report.wording import counted

MAX_DAYS = 36_500

RunName = Annotated[str, Argument(metavar="RUN", help="A stored run.")]
Yes = Annotated[bool, Option("--yes", "-y", help="Do not ask first.")]

_NOUNS = {"policies": ("policy", "policies"), "actions": ("recording of actions", "recordings of actions")}


def rename(
    old: Annotated[str, Argument(metavar="OLD")],
    new: Annotated[str, Argument(metavar="NEW")],
    db: Db = None,
    server: Server = None,
    as_json: Json = False,
) -> None:
    """Rename a run. Its records and its audits follow it."""
    with open_client(db, server, create=False) as client:
        print_result(as_json, client.update_run(old, new_name=new), f"Run {old} is now {new}.")


def annotate(
    run: RunName,
    text: Annotated[str, Argument(metavar="TEXT", help="Replaces the run's note. Empty text removes it.")],
    db: Db = None,
    server: Server = None,
    as_json: Json = False,
) -> None:
    """Keep a note with a run."""
    with open_client(db, server, create=False) as client:
        print_result(as_json, client.update_run(run, note=text), f"Run {run}: {text or 'no note.'}")


def steer(
    run: RunName,
    learners: Annotated[list[str] | None, Argument(metavar="[LEARNER]...", help="None means all.")] = None,
    db: Db = None,
    server: Server = None,
    as_json: Json = False,
) -> None:
    """Say whose results steer a taught run from now on."""
    with open_client(db, server, create=False) as client:
        changed = client.update_run(run, steered_by=learners or ())
    print_result(
        as_json, changed, f"Run {run} is steered by {', '.join(changed.steered_by) or 'all learners'}."
    )


def undo(run: RunName, yes: Yes = False, db: Db = None, server: Server = None, as_json: Json = False) -> None:
    """Take back a run's latest round, so that it resumes from the checkpoint before."""
    with open_client(db, server, create=False) as client:
        if not (latest := client.get_run(run).rounds):
            raise Conflict(f"run {quote(run)} has no round to take back")
        _confirm(f"This deletes round {latest} of run {run}, with its members and its checkpoint.", yes)
        print_result(
            as_json, client.undo_round(run, latest), f"Run {run} has {counted(latest - 1, 'round')}."
        )


def delete(
    runs: Annotated[list[str], Argument(metavar="RUN...", help="Stored runs.")],
    yes: Yes = False,
    db: Db = None,
    server: Server = None,
    as_json: Json = False,
) -> None:
    """Delete runs, with the tasks and policies that nothing else uses."""
    with open_client(db, server, create=False) as client:
        _remove(partial(client.delete_runs, runs), yes, as_json)


def prune(
    days: Annotated[float, Option("--older-than", metavar="DAYS", help="Leave what is newer.")] = 30,
    run: Annotated[str | None, Option(metavar="NAME", help="Prune only this run.")] = None,
    yes: Yes = False,
    db: Db = None,
    server: Server = None,
    as_json: Json = False,
) -> None:
    """Delete old episode logs, and old policies that no report needs. Every score stays."""
    check_number("--older-than", days, 0, MAX_DAYS)
    with open_client(db, server, create=False) as client:
        _remove(partial(client.prune, datetime.now(UTC) - timedelta(days), run), yes, as_json)


def compact(db: Db = None, server: Server = None, as_json: Json = False) -> None:
    """Give the database's free space back, and empty its write-ahead log."""
    with open_client(db, server, create=False) as client:
        freed = client.compact()
    print_result(as_json, {"freed_bytes": freed}, f"Freed {freed / 1e6:,.1f} MB.")


def _remove(remove: Callable[..., Removal], yes: bool, as_json: bool) -> None:
    removal = remove(preview=True)
    if removal != Removal():
        _confirm(f"This deletes {_described(removal)}.", yes)
        removal = remove()
    print_result(as_json, removal, f"Deleted {_described(removal)}.")


def _confirm(warning: str, yes: bool) -> None:
    if not yes:
        note(warning)
        typer.confirm("Go on?", abort=True, err=True)


def _described(removal: Removal) -> str:
    parts = []
    for name, count in vars(removal).items():
        plural = name.replace("_", " ")
        one, several = _NOUNS.get(name, (plural[:-1], plural))
        if count:
            parts.append(f"{count:,} {one if count == 1 else several}")
    return ", ".join(parts) or "nothing"
