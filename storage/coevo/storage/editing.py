"""Changes to a stored run: its name, and taking back a round."""

from sqlalchemy import Connection, delete, select, update

from coevo.core.errors import Conflict, quote
from coevo.storage import schema
from coevo.storage.runs import main_run, stored_run, study_of


def rename_run(connection: Connection, name: str, new_name: str) -> None:
    """Needs foreign keys off. The run's audits follow it."""
    runs = schema.runs
    if connection.scalar(select(runs.c.position).filter_by(name=new_name)):
        raise Conflict(f"there already is a run named {quote(new_name)}")
    if study := study_of(connection, name):
        raise Conflict(f"run {quote(name)} is part of the study {quote(study)}, which knows it by that name")
    for audit, settings in connection.execute(
        select(runs.c.name, runs.c.settings).filter_by(kind="audit")
    ).all():
        if settings.get("audited") == name and audit != name == main_run(connection, audit):
            connection.execute(
                update(runs).filter_by(name=audit).values(settings=settings | {"audited": new_name})
            )
    for table in schema.NAMING_RUNS:
        connection.execute(update(schema.metadata.tables[table]).filter_by(run=name).values(run=new_name))
    connection.execute(update(schema.assessments).filter_by(main_run=name).values(main_run=new_name))
    connection.execute(update(runs).filter_by(name=name).values(name=new_name))


def undo_round(connection: Connection, name: str, number: int) -> None:
    """The round's evaluations stay, since they are true whoever asked for them."""
    done = stored_run(connection, name).rounds
    if number == done + 1:
        return
    if number != done:
        raise Conflict(f"the latest round of run {quote(name)} is {done}, not {number}")
    checkpoints, links = schema.checkpoints, schema.run_tasks
    if number == 1:
        connection.execute(delete(checkpoints).filter_by(run=name))
    elif connection.scalar(select(checkpoints.c.previous.is_(None)).filter_by(run=name)):
        raise Conflict(f"run {quote(name)} has no checkpoint from before round {number}")
    else:
        connection.execute(
            update(checkpoints).filter_by(run=name).values(data=checkpoints.c.previous, previous=None)
        )
    connection.execute(delete(schema.rounds).filter_by(run=name, number=number))
    for table in (schema.members, schema.descents):
        connection.execute(delete(table).filter_by(run=name, round=number))
    connection.execute(
        delete(schema.offers).where(schema.offers.c.run == name, schema.offers.c.round >= number)
    )
    held = (select(table.c.task_id).filter_by(run=name) for table in (schema.members, schema.assessments))
    connection.execute(delete(links).filter_by(run=name).where(*map(links.c.task_id.not_in, held)))
    connection.execute(update(schema.runs).filter_by(name=name).values(rounds=number - 1))
