import threading
from concurrent.futures import ThreadPoolExecutor
from datetime import datetime

import grpc
import pytest

from coevo.client import AssessmentReport, MemberReport, RoundReport
from coevo.core.breeding import random_population
from coevo.core.errors import InvalidArgument, NotFound
from coevo.dynamics.builtin import PENDULUM
from coevo.dynamics.sampling import Distribution
from coevo.server.shares import QUERIES
from coevo.storage import listing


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


def assess(client, tics, **report):
    """Record a TIC, in tenths, for each task."""
    return client.record_assessments(
        AssessmentReport(
            **{"task_id": task.id, "learner": "x", "seeds": [0], "steps": 1} | report,
            curves=[[0] * 2 * (10 - tic) + [1] * 2 * tic],
        )
        for task, tic in tics
    )


@pytest.mark.parametrize("sort", ["tic", "-tic"])
def test_a_task_that_is_assessed_again_while_paging_is_neither_skipped_nor_repeated(client, tasks, raw, sort):
    assess(client, zip(tasks, [4, 5, 5, 6], strict=True))
    seen, token = [], ""
    while not seen or token:
        page = raw("list_tasks", sort=sort, page_size=1, page_token=token)
        seen += [(record.task.id, record.tic) for record in page.tasks]
        token = page.next_page_token
        assess(client, zip(tasks, [9, 3, 9, 3], strict=True), steps=len(seen) + 1)
    before = [(task.id, tic) for task, tic in zip(tasks, [0.4, 0.5, 0.5, 0.6], strict=True)]
    assert seen == (before if sort == "tic" else before[::-1])
    assert [each.tic for each in client.list_tasks(sort="tic")] == [0.3, 0.3, 0.9, 0.9]


@pytest.mark.parametrize(
    "asked", [{"sort": "tic"}, {"sort": "-tic"}, {"sort": "-time"}, {"since": {"seconds": 1}}]
)
def test_sorted_pages_with_ties_hold_what_there_was_at_the_first(client, tasks, raw, asked):
    stored = assess(client, zip(tasks, [5, 5, 5, 4], strict=True))
    seen, token = [], ""
    while not seen or token:
        page = raw("list_assessments", **asked, page_size=1, page_token=token)
        seen += [each.id for each in page.assessments]
        token = page.next_page_token
        assess(client, zip(tasks, [3, 5, 9], strict=False), steps=len(seen) + 1)
    assert sorted(seen) == sorted(each.id for each in stored)


def test_a_tasks_tic_history_lists_every_assessment_and_the_task_shows_the_latest(client, tasks):
    for learner, tic in [("x", 4), ("y", 8), ("x", 6)]:
        assess(client, [(tasks[0], tic), (tasks[1], 3)], learner=learner)
    assert [each.tic for each in client.list_assessments(task=tasks[0])] == [0.4, 0.8, 0.6]
    assert [each.tic for each in client.list_tasks()] == [0.6, 0.3, None, None]
    assert [each.tic for each in client.list_tasks(learner="y")] == [0.8, 0.3]


def judge(client, run, *figures):
    """Record a round with a task, a difficulty and an estimate of TIC for each member."""
    number = client.open_run(run, "evolve", {}).rounds + 1
    members = [
        MemberReport(
            key=100 * number + place,
            task_id=task.id,
            status="kept",
            fitness=0,
            difficulty=difficulty,
            estimated_tic=estimate,
        )
        for place, (task, difficulty, estimate) in enumerate(figures)
    ]
    client.record_round(RoundReport(run=run, number=number, steps=1, members=members))


def test_a_task_has_its_latest_estimate_even_from_another_round_than_its_difficulty(client, tasks):
    first, second, third = tasks[:3]
    judge(client, "a", (first, 0.1, 0.9), (second, 0.2, 0.5), (third, 0.3, None))
    judge(client, "a", (first, None, 0.0), (second, 0.8, None))
    judge(client, "b", (first, 0.4, 0.7))

    def listed(run, **selection):
        return [(each.difficulty, each.estimated_tic) for each in client.list_tasks(run, **selection)]

    assert listed("a") == [(0.1, 0.0), (0.8, 0.5), (0.3, None)]
    assert listed("a", sort="estimated_tic") == [(0.1, 0.0), (0.8, 0.5)]
    assert listed("a", sort="estimated_tic", min_difficulty=0.5) == [(0.8, 0.5)]
    assert listed("a", sort="-difficulty", max_estimated_tic=0.6) == [(0.8, 0.5), (0.1, 0.0)]
    assert listed(None, sort="-estimated_tic") == [(0.4, 0.7), (0.8, 0.5)]
    members = client.list_members("a", sort="-estimated_tic", max_estimated_tic=0.5)
    assert [each.estimated_tic for each in members] == [0.5, 0.0]


@pytest.mark.parametrize("estimate", [-0.1, 1.1, float("nan"), "low"])
def test_an_estimate_of_tic_is_a_share(client, tasks, estimate):
    with pytest.raises(InvalidArgument, match="estimated_tic must be a number from 0 to 1"):
        judge(client, "a", (tasks[0], None, estimate))


def test_audits_show_under_their_run_and_their_controls_are_not_its_tasks(client, tasks):
    first, second, control = tasks[:3]
    judge(client, "run", (first, 0.5, 0.5), (second, 0.5, 0.5))
    assess(client, [(first, 6), (second, 5)], run="run", group="summary")
    for audit, tic in (("audit", 3), ("again", 4)):
        client.open_run(audit, "audit", {"audited": "run"})
        assess(client, [(first, tic)], run=audit, group="evolved")
        assess(client, [(control, tic + 5)], run=audit, group="sampled")
    client.evaluate(control, random_population((control.observations, control.actions), 1, 0), "x")

    def tics(listed):
        return [each.tic for each in listed]

    assert [(each.run, each.group) for each in client.list_assessments("run")] == [
        *[("run", "summary")] * 2,
        *((audit, group) for audit in ("audit", "again") for group in ("evolved", "sampled")),
    ]
    assert tics(client.list_assessments("run", group="sampled", sort="-tic")) == [0.9, 0.8]
    assert tics(client.list_assessments("audit")) == [0.3, 0.8]
    assert tics(client.list_assessments("again", group="evolved", sort="tic")) == [0.4]
    for selection in ({}, {"sort": "tic"}, {"min_tic": 0}, {"sort": "tic", "learner": "x"}):
        assert tics(client.list_tasks("run", **selection)) == [0.4, 0.5]
        assert tics(client.list_tasks("audit", **selection)) == [0.3, 0.8]
    assert not list(client.leaderboard(run="run"))


@pytest.mark.parametrize(
    ("kind", "audited"), [("study", "run"), ("audit", "later"), ("audit", ["run"]), ("audit", "other")]
)
def test_only_an_audit_of_an_earlier_run_shows_under_it(client, tasks, kind, audited):
    client.open_run("run", "evolve", {})
    client.open_run("other", kind, {"audited": audited})
    client.open_run("later", "evolve", {})
    assess(client, [(tasks[0], 5)], run="other")
    assert [len(list(client.list_assessments(run))) for run in ("run", "other", "later")] == [0, 1, 0]


@pytest.mark.parametrize(
    ("selection", "message"),
    [
        ({"sort": "score"}, "unknown sort 'score'"),
        ({"sort": "tic; DROP TABLE tasks"}, "unknown sort"),
        ({"min_tic": float("nan")}, "min_tic must be a number"),
        ({"min_tic": 0.6, "max_tic": 0.5}, "above max_tic"),
        ({"min_gian": 0.4}, "did you mean 'min_gain'"),
        ({"since": "yesterday"}, "must be a datetime"),
        ({"since": datetime(2031, 1, 1), "until": datetime(2030, 1, 1)}, "later than"),
        ({"limit": -1}, "the limit must be"),
    ],
)
def test_a_bad_selection_is_explained(client, selection, message):
    with pytest.raises(InvalidArgument, match=message):
        list(client.list_tasks(**selection))


def test_a_page_token_continues_only_its_own_list(tasks, raw):
    token = raw("list_tasks", page_size=1).next_page_token
    for method, fields in [("list_tasks", {"sort": "-time"}), ("list_runs", {})]:
        with pytest.raises(grpc.RpcError, match="not a page token of this list"):
            raw(method, page_token=token, **fields)


def test_a_list_becomes_a_data_frame_with_its_columns_even_when_empty(client, tasks):
    assess(client, [(tasks[2], 7), (tasks[1], 4)])
    frame = client.list_tasks(sort="tic").to_frame()
    assert frame[["id", "tic"]].to_numpy().tolist() == [[tasks[1].id, 0.4], [tasks[2].id, 0.7]]
    assert str(frame["create_time"].dt.tz) == "UTC"
    assert list(client.list_tasks(family="bike").to_frame()) == list(frame)


def test_queries_that_take_forever_hold_up_no_run(client, tasks, policies, monkeypatch):
    reading, release = threading.Semaphore(0), threading.Event()

    def stuck(found, size):
        next(iter(found))
        reading.release()
        release.wait()
        return [], False

    monkeypatch.setattr(listing, "fitting_rows", stuck)
    with ThreadPoolExecutor(QUERIES) as readers:
        try:
            for _ in range(QUERIES):
                readers.submit(list, client.list_tasks())
                reading.acquire()
            client.open_run("run", "evolve", {})
            client.record_round(RoundReport(run="run", number=1, steps=1))
            assert client.evaluate(tasks[0].id, policies[0], "x", run="run").run == "run"
            assert client.get_run("run").rounds == 1
        finally:
            release.set()


def test_results_that_share_a_commit_each_reach_their_own_caller(client, tasks):
    def record(steps):
        return assess(client, [(task, 5) for task in tasks[: steps % 3]], steps=steps)

    with ThreadPoolExecutor(16) as callers:
        answers = list(callers.map(record, range(48)))
    assert [[each.steps for each in answer] for answer in answers] == [[n] * (n % 3) for n in range(48)]
    assert len(list(client.list_assessments())) == 48
