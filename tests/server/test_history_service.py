import pytest

from coevo.client import AssessmentReport
from coevo.core.errors import InvalidArgument, NotFound
from coevo.dynamics.builtin import PENDULUM
from coevo.dynamics.sampling import Distribution


def test_paging_during_inserts_skips_and_repeats_nothing(client, tasks, raw):
    expected, seen, token = [task.id for task in tasks], [], ""
    while True:
        page = raw("list_tasks", page_size=3, page_token=token)
        seen += [record.task.id for record in page.tasks]
        if not (token := page.next_page_token):
            break
        expected += client.create_tasks(Distribution().sample(len(seen), index) for index in range(2))
    assert len(seen) > len(tasks)
    assert seen == expected


def test_large_records_come_in_pages_that_a_default_client_can_take(client, raw):
    for index in range(80):
        client.open_run(f"run {index}", "study", {"text": "x" * 60_000})
    page = raw("list_runs")
    assert 0 < len(page.runs) < 80
    assert [run.name for run in client.list_runs()] == [f"run {index}" for index in range(80)]


def test_filters_combine(client, tasks, policies):
    quoted = "a'; DROP TABLE runs; --"
    client.create_tasks([PENDULUM])
    client.open_run(quoted, "audit", {})
    client.open_run("b", "study", {})
    rows = [
        (PENDULUM, "x", quoted, "evolved"),
        (tasks[0], "x", quoted, "sampled"),
        (tasks[0], "y", "b", None),
    ]
    common = {"seeds": [0], "steps": 1, "curves": [[0.0]], "champions": policies[0]}
    assessments = client.record_assessments(
        AssessmentReport(task_id=task.id, learner=learner, run=run, group=group, **common)
        for task, learner, run, group in rows
    )
    for filters, chosen in [
        ({"run": quoted}, [0, 1]),
        ({"task": tasks[0].id[:8]}, [1, 2]),
        ({"learner": "y"}, [2]),
        ({"treatment": "polynomial"}, [0]),
        ({"run": quoted, "treatment": "uniform", "learner": "x"}, [1]),
        ({"run": "b", "learner": "x"}, []),
    ]:
        assert list(client.list_assessments(**filters)) == [assessments[row] for row in chosen]
        evaluated = [(each.id,) for each in client.list_evaluations(**filters)]
        assert evaluated == [assessments[row].evaluation_ids for row in chosen]
    assert list(client.list_assessments(quoted, group="sampled")) == [assessments[1]]
    assert [each.task for each in client.list_tasks(quoted, treatment="uniform")] == [tasks[0]]
    assert [each.name for each in client.list_runs(kind="audit")] == [quoted]


def test_a_mistaken_filter_is_an_error_rather_than_an_empty_list(client):
    with pytest.raises(NotFound, match="no run named 'typo'"):
        list(client.list_rounds("typo"))
    with pytest.raises(NotFound, match="no stored task"):
        list(client.list_members(task="abc"))
    with pytest.raises(InvalidArgument, match="did you mean 'uniform'"):
        list(client.list_tasks(treatment="unifrom"))
    with pytest.raises(InvalidArgument, match="name the run"):
        list(client.list_evaluations(round=1))
