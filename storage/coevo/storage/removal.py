"""Deleting runs and pruning. What goes is first gathered in temporary tables, which a preview only counts."""

import json
from collections.abc import Sequence
from datetime import UTC, datetime

from sqlalchemy import Connection

from coevo.core.errors import Conflict, quote
from coevo.records.sharing import Removal
from coevo.storage.runs import STUDY_PARTS, run_head, study_of
from coevo.storage.schema import NAMING_RUNS, metadata

_GONE = "(SELECT name FROM gone_runs)"
_OF_RUNS = f"run IN {_GONE}"
_ELSEWHERE = f"ifnull(run, '') NOT IN {_GONE}"
_OF_CURRICULA = "run_position IN (SELECT position FROM gone_runs)"

_NAMING_TASKS = [name for name in NAMING_RUNS if "task_id" in metadata.tables[name].c]

# A task that has a name, or that is older than the runs, was stored for its own sake.
_OWN_TASKS = " UNION ".join(f"SELECT task_id FROM {name} WHERE {_OF_RUNS}" for name in _NAMING_TASKS)
_UNUSED_TASKS = " EXCEPT ".join(
    [
        f"""SELECT id FROM tasks WHERE name = '' AND create_time >= (SELECT min(create_time) FROM gone_runs)
        AND id IN ({_OWN_TASKS})""",
        *(f"SELECT task_id FROM {name} WHERE {_ELSEWHERE}" for name in _NAMING_TASKS),
        f"SELECT value FROM offers, json_each(task_ids) WHERE {_ELSEWHERE}",
        f"SELECT atom FROM runs, json_tree(settings) WHERE name NOT IN {_GONE}",
    ]
)
_UNUSED_POLICIES = """
SELECT policy_id AS id FROM evaluations WHERE id IN gone_evaluations AND policy_id IS NOT NULL
EXCEPT SELECT policy_id FROM evaluations WHERE id NOT IN gone_evaluations
"""
_OLD = "create_time < :before AND (:run IS NULL OR run = :run)"
# Reports and studies read the policies that this leaves out.
_OLD_EVALUATIONS = f"""
SELECT id FROM evaluations WHERE {_OLD} AND (run IS NULL OR round < (
    SELECT rounds FROM runs WHERE name = run AND name NOT IN (SELECT part FROM ({STUDY_PARTS}))
))
EXCEPT SELECT id FROM (
    SELECT id, max(ifnull(score, mean_return)) FROM evaluations WHERE run IS NULL
    GROUP BY task_id, learner, scale_version
)
EXCEPT SELECT value FROM assessments, json_each(evaluation_ids)
"""


def delete_runs(connection: Connection, names: Sequence[str], preview: bool) -> Removal:
    for name in names:
        run_head(connection, name)
        if study := study_of(connection, name, besides=names):
            raise Conflict(f"run {quote(name)} is part of the study {quote(study)}; delete them together")
    chosen = (
        "SELECT position, name, create_time FROM runs WHERE name IN (SELECT value FROM json_each(:names))"
    )
    _gather(connection, "runs", chosen, names=json.dumps(list(names)))
    _gather(connection, "evaluations", f"SELECT id FROM evaluations WHERE {_OF_RUNS}")
    _gather(connection, "policies", _UNUSED_POLICIES)
    _gather(connection, "tasks", _UNUSED_TASKS)
    if not preview:
        _unlink_runs(connection)
    conditions = {
        "actions": "evaluation_id IN gone_evaluations",
        "curves": f"assessment_id IN (SELECT id FROM assessments WHERE {_OF_RUNS})",
        "policies": "id IN gone_policies",
        **dict.fromkeys(NAMING_RUNS, _OF_RUNS),
        **dict.fromkeys(("point_offers", "trial_counts", "trials"), _OF_CURRICULA),
        **dict.fromkeys(("rewards", "baselines"), "task_id IN gone_tasks"),
        "tasks": "id IN gone_tasks",
        "runs": f"name IN {_GONE}",
    }
    return _remove(connection, conditions, preview)


def prune(connection: Connection, before: datetime, run: str | None, preview: bool) -> Removal:
    bounds = {"before": before.astimezone(UTC).isoformat(timespec="microseconds"), "run": run}
    _gather(connection, "logs", f"SELECT position FROM episode_logs WHERE {_OLD}", **bounds)
    _gather(connection, "evaluations", _OLD_EVALUATIONS, **bounds)
    _gather(connection, "policies", _UNUSED_POLICIES)
    if not preview:
        connection.exec_driver_sql("UPDATE evaluations SET policy_id = NULL WHERE policy_id IN gone_policies")
    conditions = {
        "episode_logs": "position IN gone_logs",
        "actions": "evaluation_id IN gone_evaluations",
        "policies": "id IN gone_policies",
    }
    return _remove(connection, conditions, preview)


def _gather(connection: Connection, name: str, query: str, **values: object) -> None:
    connection.exec_driver_sql(f"CREATE TEMP TABLE gone_{name} AS {query}", values)


def _unlink_runs(connection: Connection) -> None:
    """Mend what other rows say of the runs. An audit outlives the run that it audited."""
    connection.exec_driver_sql(f"UPDATE assessments SET main_run = run WHERE main_run IN {_GONE}")
    pairs = "SELECT learner, task_id FROM {} WHERE {}"
    own, others = (
        [pairs.format(table, condition) for table in ("evaluations", "assessments")]
        for condition in (_OF_RUNS, _ELSEWHERE)
    )
    unused = " EXCEPT ".join([" UNION ".join(own), *others])
    connection.exec_driver_sql(
        f"DELETE FROM learner_tasks WHERE (learner, task_id) IN (SELECT * FROM ({unused}))"
    )


def _remove(connection: Connection, conditions: dict[str, str], preview: bool) -> Removal:
    counts = {
        table: connection.exec_driver_sql(f"SELECT count(*) FROM {table} WHERE {condition}").scalar_one()
        for table, condition in conditions.items()
        if table in Removal.__dataclass_fields__
    }
    if not preview:
        for table, condition in conditions.items():
            connection.exec_driver_sql(f"DELETE FROM {table} WHERE {condition}")
    return Removal(**counts)
