"""Which genomes and tasks a run holds, and where each came from."""

from collections.abc import Iterable, Mapping, Sequence

from sqlalchemy import Connection, func, literal_column, select
from sqlalchemy.dialects.sqlite import insert

from coevo.core.errors import Conflict, InvalidArgument
from coevo.records.reports import RoundReport
from coevo.records.results import Evaluation, Member
from coevo.storage.rows import insert_new, select_among
from coevo.storage.schema import members, run_tasks

_LINK = insert(run_tasks).on_conflict_do_update(
    ["run", "task_id"],
    set_={"parents": literal_column("excluded.parents")},
    where=run_tasks.c.parents.is_(None),
)


def add_members(
    connection: Connection,
    report: RoundReport,
    evaluations: Mapping[int, Evaluation],
    scale_versions: Mapping[str, int],
) -> None:
    """Store a round's members, given their champions' evaluations by genome key and the versions by task."""
    genomes = _known_genomes(connection, report)
    records = []
    for member in report.members:
        if unknown := [key for key in member.parent_keys if key not in genomes]:
            raise InvalidArgument(
                f"genome {member.key} has the parent {unknown[0]}, which is no earlier member"
            )
        genome = (member.task_id, tuple(member.parent_keys))
        if genomes.setdefault(member.key, genome) != genome:
            raise Conflict(f"genome {member.key} is already recorded with another task or other parents")
        records.append(
            Member(
                **{name: value for name, value in vars(member).items() if name != "champion"},
                run=report.run,
                round=report.number,
                parent_ids=tuple(genomes[key][0] for key in member.parent_keys),
                evaluation_id=evaluations[member.key].id if member.champion else None,
                scale_version=scale_versions.get(member.task_id),
            )
        )
    insert_new(connection, members, map(vars, records))
    link_tasks(
        connection, ((each.run, each.task_id, list(dict.fromkeys(each.parent_ids))) for each in records)
    )


def link_tasks(connection: Connection, links: Iterable[tuple[str, str, Sequence[str] | None]]) -> None:
    """Note (run, task id, parents). A task keeps the first parents that it is given in a run."""
    if rows := [{"run": run, "task_id": task_id, "parents": parents} for run, task_id, parents in links]:
        connection.execute(_LINK, rows)


def _known_genomes(connection: Connection, report: RoundReport) -> dict[int, tuple[str, tuple[int, ...]]]:
    keys = {key for member in report.members for key in (member.key, *member.parent_keys)}
    # Every row of a genome has the same task and parents.
    query = (
        select(members.c.key, func.min(members.c.task_id), func.min(members.c.parent_keys))
        .where(members.c.run == report.run)
        .group_by(members.c.key)
    )
    rows = select_among(connection, query, members.c.key, list(keys))
    return {key: (task_id, parent_keys) for key, task_id, parent_keys in rows}
