"""`coevo replay`."""

from typing import Annotated

import numpy as np
from typer import Argument, Option

from coevo.api.connection import open_client
from coevo.cli.options import Db, Json, Server
from coevo.cli.output import print_json_list, print_table, progress, short_id
from coevo.core.errors import Conflict, InvalidArgument
from coevo.records.results import Replay


def replay(
    evaluations: Annotated[
        list[str] | None,
        Argument(metavar="[EVALUATION]...", help="Ids from coevo history scores.", show_default=False),
    ] = None,
    run: Annotated[str | None, Option(metavar="NAME", help="Replay every evaluation of this run.")] = None,
    db: Db = None,
    server: Server = None,
    as_json: Json = False,
) -> None:
    """Recompute stored evaluations, and say whether they match. The exit status is 1 if any does not."""
    if bool(evaluations) == (run is not None):
        raise InvalidArgument("name some evaluations, or a run with --run")
    rows, different = [], []
    with open_client(db, server, create=False) as client:
        ids = evaluations or [each.id for each in client.list_evaluations(run)]
        with progress("replay", len(ids)) as advance:
            for each in map(client.replay, ids):
                rows.append({"id": each.stored.id, **vars(each)} if as_json else _row(each))
                if not each.matches:
                    different.append(each.stored.id)
                advance()
    if as_json:
        print_json_list(rows)
    else:
        print_table(rows, "That run has no evaluations.")
    if different:
        raise Conflict(
            f"the replay differs from {len(different):,} of the records, first from {different[0]}"
        )


def _row(replay: Replay) -> dict[str, object]:
    stored, again = replay.stored, replay.again
    return {
        "id": short_id(stored.id),
        "task": short_id(stored.task_id),
        "learner": stored.learner,
        "from": "policy" if stored.policy_id else "actions",
        "stored return": stored.mean_return,
        "replayed return": again.mean_return,
        "largest difference": f"{np.abs(again.returns - stored.returns).max():.2g}",
        "result": "identical" if replay.identical else "matches" if replay.matches else "DIFFERENT",
    }
