"""Queries on a made-up record: their answers against plain Python, and their work against its size."""

from contextlib import closing
from datetime import timedelta
from operator import attrgetter, itemgetter

import history_data as data
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from sqlalchemy import event

from coevo.server.history import HistoryService
from coevo.storage import listing
from coevo.storage.store import Store


@pytest.fixture(scope="module")
def records(tmp_path_factory):
    """A store with 200 tasks, and one with ten times as many."""
    paths = [tmp_path_factory.mktemp("history") / "coevo.db" for _ in range(2)]
    for path, tasks in zip(paths, (200, 2000), strict=True):
        data.fill(path, tasks)
    with closing(Store(paths[0])) as small, closing(Store(paths[1])) as large:
        yield small, large


def page(store, method, **fields):
    paging = {"page_size": 1000, "page_token": ""} | (
        {"curves": False} if method == "list_assessments" else {}
    )
    return getattr(HistoryService(store), method)(**paging | fields)


def everything(store, method, **fields):
    found, token = page(store, method, **fields)
    while token:
        more, token = page(store, method, **fields, page_token=token)
        found += more
    return found


def work(store, call):
    """The instructions that SQLite runs during a call, which count the rows that it visits."""
    steps, watched = [], []

    def watch(connection, *_):
        watched.append(connection)
        connection.set_progress_handler(lambda: steps.append(None), 1)

    # The first call also reads the schema.
    call()
    event.listen(store.database._readers, "checkout", watch)
    try:
        call()
    finally:
        event.remove(store.database._readers, "checkout", watch)
        for connection in watched:
            connection.set_progress_handler(None, 1)
    return len(steps)


@pytest.mark.parametrize("name", data.queries(data.Landmarks("", "", ["", ""])))
def test_a_first_page_takes_no_more_work_on_ten_times_the_data(records, name, monkeypatch):
    monkeypatch.setattr(listing, "FEW", 25)

    def first_page(store):
        method, fields = data.queries(data.landmarks(store.database.path))[name]
        if method == "rank_learners":
            return work(store, lambda: HistoryService(store).rank_learners(**fields))
        return work(store, lambda: page(store, method, **fields | {"page_size": 8}))

    small, large = map(first_page, records)
    assert 0 < large < 2.5 * small


@pytest.mark.parametrize(
    "fields", [{}, {"sort": "-score"}, {"sort": "score", "min_score": 0}, {"since": data.START}]
)
def test_a_deep_page_takes_no_more_work_than_an_early_one(records, fields):
    store = records[0]
    tokens = [page(store, "list_evaluations", **fields, page_size=size)[1] for size in (5, 1000)]
    early, deep = (
        work(store, lambda: page(store, "list_evaluations", **fields, page_size=5, page_token=token))  # noqa: B023
        for token in tokens
    )
    assert deep < 1.5 * early


@pytest.fixture(scope="module")
def plain(records):
    methods = ("list_tasks", "list_members", "list_evaluations", "list_assessments")
    return {method: everything(records[0], method) for method in methods}


def requests(*figures):
    times = st.integers(0, 40).map(lambda step: data.START + step * timedelta(days=1.25))
    optional = {
        "run": st.sampled_from([*data.RUNS]),
        "family": st.sampled_from(["dynamics", "bike"]),
        "learner": st.sampled_from(["learner0", "learner1", "rare"]),
        "since": times,
        "until": times.map(lambda time: time + data.SPAN / 2),
        **{f"min_{name}": st.floats(0, 0.5) for name in figures},
        **{f"max_{name}": st.floats(0.5, 1) for name in figures},
    }
    chosen = st.lists(st.sampled_from([*optional]), max_size=3, unique=True)
    sorts = st.sampled_from([sign + name for name in ("time", *figures) for sign in ("", "-")])
    return chosen.flatmap(
        lambda names: st.fixed_dictionaries({"sort": sorts} | {each: optional[each] for each in names})
    )


def passes(row, name, value):
    match name.split("_", 1):
        case ["min", figure]:
            return row[figure] is not None and row[figure] >= value
        case ["max", figure]:
            return row[figure] is not None and row[figure] <= value
        case ["since"]:
            return row["create_time"] >= value
        case ["until"]:
            return row["create_time"] < value
    return name == "sort" or row[name] == value


def expected(rows, request):
    rows = [row for row in rows if all(passes(row, *each) for each in request.items())]
    if (key := request["sort"].lstrip("-")) != "time":
        rows = sorted((row for row in rows if row[key] is not None), key=lambda row: row[key])
    return rows[::-1] if request["sort"].startswith("-") else rows


def answer(store, method, request, few):
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(listing, "FEW", few)
        return everything(store, method, **request, page_size=37)


FEW = st.sampled_from([0, 50, 10_000])


@settings(derandomize=True, deadline=None, max_examples=40)
@given(requests("score"), FEW)
def test_scores_are_filtered_and_sorted_whichever_index_is_read(records, plain, asked, few):
    wanted = expected(map(vars, plain["list_evaluations"]), asked)
    assert [each.id for each in answer(records[0], "list_evaluations", asked, few)] == [
        row["id"] for row in wanted
    ]


@settings(derandomize=True, deadline=None, max_examples=80)
@given(requests("difficulty", "estimated_tic", "tic", "gain"), FEW)
def test_tasks_have_their_latest_figures_in_the_run_and_of_the_learner(records, plain, asked, few):
    def latest(method):
        scope = [name for name in ("run", "learner") if name in asked]
        rows = (
            vars(each) | {"run": "first" if each.run == data.AUDIT else each.run} for each in plain[method]
        )
        within = (row for row in rows if all(row.get(key, asked[key]) == asked[key] for key in scope))
        return {row["task_id"]: row for row in within}

    members, assessments, evaluations = map(latest, ("list_members", "list_assessments", "list_evaluations"))
    rows = [
        {"id": each.id, "family": each.task.family, "create_time": each.create_time, "run": asked.get("run")}
        | {"learner": (assessments.get(each.id) or evaluations.get(each.id, {})).get("learner")}
        | {name: members[each.id][name] for name in ("difficulty", "estimated_tic")}
        | {name: assessments.get(each.id, {}).get(name) for name in ("tic", "gain")}
        for each in plain["list_tasks"]
        if each.id in members
    ]
    names = ("id", "difficulty", "estimated_tic", "tic", "gain")
    found = answer(records[0], "list_tasks", asked, few)
    assert list(map(attrgetter(*names), found)) == list(map(itemgetter(*names), expected(rows, asked)))


def test_many_assessments_of_one_task_do_not_make_a_list_read_every_task(db, monkeypatch):
    monkeypatch.setattr(listing, "FEW", 5)
    data.fill(db, 500)
    with closing(Store(db)) as store:
        with store.database.write() as connection:
            first = "(SELECT task_id FROM assessments WHERE position = 1)"
            connection.exec_driver_sql(
                f"UPDATE assessments SET gain = 9, task_id = {first} WHERE position < 20"
            )
        assert [each.gain for each in page(store, "list_tasks", min_gain=9)[0]] == [9]
        assert work(store, lambda: page(store, "list_tasks", min_gain=9)) < 1000
