"""The store. Each method that writes is one transaction, and all but the logs are safe to repeat."""

from collections.abc import Container, Mapping, Sequence
from dataclasses import asdict
from datetime import UTC, datetime
from pathlib import Path
from typing import Any

from sqlalchemy import Connection, Table, TextualSelect, delete, or_, select, update
from sqlalchemy.dialects.sqlite import insert

from coevo.core.arrays import Floats
from coevo.core.errors import InvalidArgument, NotFound, quote
from coevo.core.policy import Population
from coevo.core.scale import SCALE_VERSION, Baselines, Scale
from coevo.dynamics.polynomial import Term
from coevo.dynamics.resolved import ResolvedReward
from coevo.families.base import Task
from coevo.families.catalog import family_of
from coevo.records.content import dump_json
from coevo.records.reports import SHARED_KINDS, Offer, RoundReport
from coevo.records.results import (
    Assessment,
    Assignment,
    Descent,
    EpisodeLog,
    Evaluation,
    Record,
    Round,
    Run,
    Standing,
)
from coevo.storage import assignments, runs, schema
from coevo.storage.database import Database
from coevo.storage.editing import rename_run
from coevo.storage.entries import Attempt, count_attempts, count_streamed_steps
from coevo.storage.leaderboard import standings
from coevo.storage.lineage import add_members, link_tasks
from coevo.storage.listing import Cursor, Listing, Query
from coevo.storage.relatives import relatives
from coevo.storage.rows import insert_new, select_among, to_record, to_task

# An evaluation and what replays it: a policy, or the actions (steps, episodes, actions) that a learner sent.
Evaluated = tuple[Evaluation, Population | Floats]
# An assessment, and its champions with their evaluations.
Judged = tuple[Assessment, list[Evaluated]]

_FIND_REPORT = "SELECT 1 FROM episode_logs WHERE stream = ? AND report = ? AND +learner = ?"
_SAVE_CHECKPOINT = insert(schema.checkpoints).on_conflict_do_update(
    ["run"], set_={"previous": schema.checkpoints.c.data, "data": insert(schema.checkpoints).excluded.data}
)


class Store:
    """Threads may share a store, and processes a file."""

    def __init__(self, path: str | Path) -> None:
        self.database = Database(path)

    def close(self) -> None:
        self.database.close()

    def add_tasks(self, tasks: Sequence[Task]) -> None:
        """Store the new tasks, and name the stored ones that had no name."""
        with self.database.read() as connection:
            query = select(schema.tasks.c.id, schema.tasks.c.name)
            names = dict(select_among(connection, query, schema.tasks.c.id, [task.id for task in tasks]))
        now = datetime.now(UTC)
        rows = [
            {
                "id": task.id,
                "name": task.name,
                "family": task.family,
                "treatment": family_of(task).treatment(task),
            }
            | {"definition": task.definition, "create_time": now}
            for task in tasks
            if task.id not in names or (task.name and not names[task.id])
        ]
        if rows:
            statement = insert(schema.tasks)
            naming = {"name": statement.excluded.name}
            statement = statement.on_conflict_do_update(["id"], set_=naming, where=schema.tasks.c.name == "")
            with self.database.write() as connection:
                connection.execute(statement, rows)

    def tasks(self, prefixes: Sequence[str]) -> list[Task]:
        """The task for each id, unique prefix of one, or unique name."""
        with self.database.read() as connection:
            exact = {row.id: row for row in _among(connection, schema.tasks, "id", prefixes)}
            rows = {
                each: exact.get(each) or _by_prefix(connection, schema.tasks, "task", each)
                for each in prefixes
            }
        found = {each: to_task(row) for each, row in rows.items()}
        return [found[prefix] for prefix in prefixes]

    def rewards(self, task_ids: Sequence[str]) -> dict[str, ResolvedReward]:
        """Those of the tasks' rewards that are stored."""
        with self.database.read() as connection:
            return {
                row.task_id: ResolvedReward(
                    tuple(Term(coefficient, tuple(factors)) for coefficient, factors in row.rate),
                    row.bumps,
                    row.table,
                )
                for row in _among(connection, schema.rewards, "task_id", task_ids)
            }

    def add_rewards(self, rewards: Mapping[str, ResolvedReward]) -> None:
        with self.database.write() as connection:
            insert_new(
                connection, schema.rewards, ({"task_id": id} | vars(each) for id, each in rewards.items())
            )

    def baselines(self, task_ids: Sequence[str], version: int = SCALE_VERSION) -> dict[str, Baselines]:
        """Those of the tasks' baselines that are stored for a version of the scale."""
        with self.database.read() as connection:
            return {
                row.task_id: Baselines(Scale(**row.search), Scale(**row.evaluation), row.method, version)
                for row in _among(connection, schema.baselines, "task_id", task_ids)
                if row.version == version
            }

    def add_baselines(self, baselines: Mapping[str, Baselines]) -> None:
        rows = [{"task_id": id} | asdict(each) for id, each in baselines.items()]
        with self.database.write() as connection:
            insert_new(connection, schema.baselines, rows)

    def policy(self, policy_id: str) -> Population:
        """The policy with an id, or a unique prefix of one."""
        with self.database.read() as connection:
            row = _by_prefix(connection, schema.policies, "policy", policy_id)
        return Population(row.layers, row.weights)

    def is_policy_of(self, policy_id: str, name: str) -> bool:
        """Whether a policy was evaluated under a name, or in a run of that name's that has no entrants."""
        evaluations, run = schema.evaluations.c, schema.runs.c
        own_runs = select(run.name).where(run.owner == name, run.kind.not_in(SHARED_KINDS))
        own = or_(evaluations.learner == name, evaluations.run.in_(own_runs))
        query = select(evaluations.id).where(own, evaluations.policy_id == policy_id).limit(1)
        with self.database.read() as connection:
            return connection.scalar(query) is not None

    def evaluated(self, evaluation_id: str) -> Evaluated:
        """The evaluation with an id, or a unique prefix of one, and what replays it."""
        with self.database.read() as connection:
            row = _by_prefix(connection, schema.evaluations, "evaluation", evaluation_id)
            streamed = _among(connection, schema.actions, "evaluation_id", [row.id])
        if not streamed and not row.policy_id:
            raise NotFound(f"evaluation {row.id} cannot be replayed: its policy or actions were pruned")
        return to_record(Evaluation, row), streamed[0].actions if streamed else self.policy(row.policy_id)

    def add_evaluations(self, evaluated: Sequence[Evaluated]) -> list[Evaluation]:
        """Each evaluation as it is stored: the earlier one, if it is not new."""
        with self.database.write() as connection:
            return _add_evaluations(connection, evaluated)

    def open_evaluation(self, task_id: str, scale_version: int | None, **origin: object) -> int:
        """Count a streamed evaluation as unfinished, and give its position among those."""
        row = {"task_id": task_id, "scale_version": scale_version, "create_time": datetime.now(UTC)}
        with self.database.write() as connection:
            return connection.execute(insert(schema.unfinished), row | origin).lastrowid

    def finish_evaluation(self, position: int, evaluated: Evaluated) -> Evaluation:
        """Store an opened evaluation. Its place among the learner's attempts is where it was opened."""
        with self.database.write() as connection:
            opened = connection.scalar(select(schema.unfinished.c.create_time).filter_by(position=position))
            connection.execute(delete(schema.unfinished).filter_by(position=position))
            return _add_evaluations(connection, [evaluated], opened=opened)[0]

    def score_unfinished(self, position: int, played: Evaluation) -> None:
        figures = {"score": played.score, "standard_error": played.standard_error}
        with self.database.write() as connection:
            connection.execute(update(schema.unfinished).filter_by(position=position).values(figures))

    def add_assessments(self, judged: Sequence[Judged]) -> list[Assessment]:
        """The assessments as they are stored, without their curves."""
        assessments = [assessment for assessment, _ in judged]
        evaluated = [each for _, champions in judged for each in champions]
        settings = [
            text for each, champions in judged for text in [dump_json(each.settings)] * len(champions)
        ]
        mains = {run: self.main_run(run) for run in {each.run for each in assessments} if run}
        filed = [vars(each) | {"main_run": each.run and mains[each.run]} for each in assessments]
        with self.database.write() as connection:
            _add_evaluations(connection, evaluated, settings)
            insert_new(connection, schema.assessments, filed)
            curves = ({"assessment_id": each.id, "curves": each.curves} for each in assessments)
            insert_new(connection, schema.curves, curves)
            link_tasks(connection, ((each.run, each.task_id, None) for each in assessments if each.run))
            rows = _among(connection, schema.assessments, "id", [each.id for each in assessments])
        stored = {row.id: to_record(Assessment, row) for row in rows}
        return [stored[each.id] for each in assessments]

    def add_run(self, run: Run, suite: Sequence[str] = ()) -> Run:
        """The stored run of this name, which is `run` unless there was one. A contest has a `suite`."""
        with self.database.write() as connection:
            stored = runs.add_run(connection, run)
            if stored.create_time == run.create_time:
                link_tasks(connection, ((run.name, task_id, None) for task_id in suite))
            return stored

    def run(self, name: str) -> Run:
        with self.database.read() as connection:
            return runs.stored_run(connection, name)

    def run_head(self, name: str) -> runs.RunHead:
        with self.database.read() as connection:
            return runs.run_head(connection, name)

    def main_run(self, name: str) -> str:
        """The run that this one audits, or else itself."""
        with self.database.read() as connection:
            return runs.main_run(connection, name)

    def update_run(self, name: str, new_name: str | None, **fields: object) -> Run:
        with self.database.rewrite() as connection:
            runs.run_head(connection, name)
            if fields:
                connection.execute(update(schema.runs).filter_by(name=name).values(fields))
            if new_name not in (None, name):
                rename_run(connection, name, name := str(new_name))
            return runs.stored_run(connection, name)

    def foreign_tasks(self, run: str, task_ids: Sequence[str]) -> set[str]:
        """Those of the tasks that a run neither holds nor offers."""
        linked = schema.run_tasks.c.task_id
        with self.database.read() as connection:
            held = select_among(connection, select(linked).filter_by(run=run), linked, task_ids)
            offer = assignments.current_offer(connection, run)
            return set(task_ids) - {row.task_id for row in held} - set(offer.task_ids if offer else ())

    def checkpoint(self, run: str) -> bytes | None:
        with self.database.read() as connection:
            runs.stored_run(connection, run)
            return next((row.data for row in _among(connection, schema.checkpoints, "run", [run])), None)

    def recorded_round(self, report: RoundReport, digest: str) -> Round | None:
        """The round if this very report is stored, or None if it is the next one. Otherwise a `Conflict`."""
        with self.database.read() as connection:
            return runs.recorded_round(connection, report, digest)

    def add_round(
        self,
        report: RoundReport,
        digest: str,
        evaluated: Mapping[int, Evaluated],
        scale_versions: Mapping[str, int],
    ) -> Round:
        """Store the next round, with its champions' evaluations by genome key, and its checkpoint."""
        record = Round(run=report.run, number=report.number, steps=report.steps, statistics=report.statistics)
        with self.database.write() as connection:
            if recorded := runs.recorded_round(connection, report, digest):
                return recorded
            insert_new(connection, schema.rounds, [vars(record) | {"digest": digest}])
            _add_evaluations(connection, list(evaluated.values()))
            evaluations = {key: evaluation for key, (evaluation, _) in evaluated.items()}
            add_members(connection, report, evaluations, scale_versions)
            connection.execute(_SAVE_CHECKPOINT, {"run": report.run, "data": report.checkpoint})
            connection.execute(update(schema.runs).filter_by(name=report.run).values(rounds=report.number))
        return record

    def add_episode_logs(self, logs: Sequence[EpisodeLog]) -> None:
        """Store logs, but none from a report that is already stored."""
        with self.database.write() as connection:
            reports = {(log.stream, log.report, log.learner) for log in logs if log.reported}
            repeated = {each for each in reports if connection.exec_driver_sql(_FIND_REPORT, each).first()}
            logs = [log for log in logs if (log.stream, log.report, log.learner) not in repeated]
            insert_new(connection, schema.episode_logs, map(vars, logs))
            count_streamed_steps(connection, logs)

    def offer(self, offer: Offer) -> list[str]:
        """Make this the run's offer, and give its tasks that are still waiting for an evaluation."""
        with self.database.read() as connection:
            if assignments.current_offer(connection, offer.run) == offer:
                return assignments.waiting_tasks(connection, offer)
        with self.database.write() as connection:
            assignments.replace_offer(connection, offer, runs.stored_run(connection, offer.run).rounds)
            return assignments.waiting_tasks(connection, offer)

    def reopen(self, run: str, rounds: int | None) -> None:
        with self.database.write() as connection:
            assignments.reopen(connection, runs.stored_run(connection, run), rounds)

    def is_over(self, run: str) -> bool:
        with self.database.read() as connection:
            return assignments.is_over(connection, run)

    def assign(
        self, worker: assignments.Worker, max_tasks: int, living: Container[str]
    ) -> tuple[Assignment | None, bool]:
        """A worker's assignment if there is one, and whether the run is finished."""
        # Waiting learners ask often, and need not take the write lock to hear that there is nothing.
        with self.database.read() as connection:
            if pending := assignments.pending_assignment(connection, worker, max_tasks):
                return pending, False
            offer = assignments.current_offer(connection, worker.run)
            waits = not offer or not assignments.tasks_for(connection, offer, worker.learner)
            if waits and assignments.predecessor(connection, worker, living) is None:
                return None, (not offer or offer.last) and assignments.is_over(connection, worker.run)
        with self.database.write() as connection:
            pending = assignments.pending_assignment(connection, worker, max_tasks)
            if not pending and (gone := assignments.predecessor(connection, worker, living)) is not None:
                assignments.take_over(connection, worker, gone)
                pending = assignments.pending_assignment(connection, worker, max_tasks)
            if offer and not pending:
                pending = assignments.add_assignment(connection, offer, worker, max_tasks)
            return pending, False

    def page[Kept: Record](
        self, listing: Listing[Kept], query: Query, cursor: Cursor | None, size: int
    ) -> tuple[list[Kept], Cursor | None]:
        with self.database.read() as connection:
            return listing.page(connection, query, cursor, size)

    def relatives(
        self, walk: TextualSelect, task_id: str, run: str | None, cursor: Cursor | None, size: int
    ) -> tuple[list[Descent], Cursor | None]:
        with self.database.read() as connection:
            return relatives(connection, walk, task_id, run, cursor, size)

    def run_task_ids(self, run: str, limit: int) -> list[str]:
        with self.database.read() as connection:
            runs.stored_run(connection, run)
            return list(
                connection.scalars(select(schema.run_tasks.c.task_id).filter_by(run=run).limit(limit))
            )

    def standings(self, task_ids: Sequence[str], attempt: str, contest: str | None = None) -> list[Standing]:
        with self.database.read() as connection:
            return standings(connection, task_ids, attempt, contest)


def _among(connection: Connection, table: Table, column: str, keys: Sequence[str]) -> list[Any]:
    return list(select_among(connection, select(table), table.c[column], keys))


def _by_prefix(connection: Connection, table: Table, what: str, prefix: str) -> Any:
    start, id = prefix.lower(), table.c.id
    # Ids are hexadecimal, so all that begin with `start` sort below `start + "g"`.
    rows = connection.execute(select(table).where(id >= start, id < f"{start}g").limit(2)).all()
    if prefix and table is schema.tasks and len(rows) != 1:
        named = connection.execute(select(table).where(table.c.name == prefix).limit(2)).all()
        if len(named) > 1:
            raise InvalidArgument(
                f"several tasks are named {quote(prefix)}, such as {named[0].id} and {named[1].id}"
            )
        rows = named or rows
    if not prefix or not rows:
        raise NotFound(f"there is no stored {what} {quote(prefix)}")
    if len(rows) > 1:
        raise InvalidArgument(
            f"{quote(prefix)} begins several {what} ids, such as {rows[0].id} and {rows[1].id}"
        )
    return rows[0]


def _add_evaluations(
    connection: Connection,
    evaluated: Sequence[Evaluated],
    settings: Sequence[str] = (),
    opened: datetime | None = None,
) -> list[Evaluation]:
    """Each evaluation as it is stored. Champions come with their assessments' `settings`."""
    rows = _among(connection, schema.evaluations, "id", [each.id for each, _ in evaluated])
    stored = {row.id: to_record(Evaluation, row) for row in rows}
    attempts = []
    for (each, _), text in zip(evaluated, settings or [""] * len(evaluated), strict=True):
        new = each.id not in stored
        attempts.append(Attempt(stored.setdefault(each.id, each), opened or datetime.now(UTC), new, text))
    policies = {each.policy_id: replay for each, replay in evaluated if each.policy_id}
    actions = (
        {"evaluation_id": each.id, "actions": replay} for each, replay in evaluated if not each.policy_id
    )
    insert_new(connection, schema.policies, ({"id": id} | vars(each) for id, each in policies.items()))
    insert_new(connection, schema.evaluations, (vars(each.evaluation) for each in attempts if each.new))
    insert_new(connection, schema.actions, actions)
    count_attempts(connection, attempts)
    return [each.evaluation for each in attempts]
