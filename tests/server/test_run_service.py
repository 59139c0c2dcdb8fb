from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace

import numpy as np
import pytest

from coevo.client import AssessmentReport, MemberReport, RoundReport, connect
from coevo.core import pool
from coevo.core.errors import Conflict, InvalidArgument, NotFound
from coevo.records.reports import MAX_CHECKPOINT_BYTES
from coevo.server import serve


def member(key, task, *parents, champion=None):
    return MemberReport(
        key=key, task_id=task.id, parent_keys=parents, status="kept", fitness=0.5, champion=champion
    )


def round_of(number, *members, run="run"):
    return RoundReport(run=run, number=number, steps=10, members=members, checkpoint=b"state %d" % number)


@pytest.fixture(autouse=True)
def run(client):
    return client.open_run("run", "evolve", {"seed": 1, "search": {"elites": 20, "layers": (50, 20)}})


def test_opening_a_run_again_finds_it_with_its_latest_checkpoint(client, run):
    assert (run.rounds, client.get_checkpoint("run")) == (0, None)
    for number in (1, 2):
        client.record_round(round_of(number))
    again = client.open_run("run", "evolve", {"search": {"layers": [50, 20], "elites": 20}, "seed": 1})
    assert again == client.get_run("run") == replace(run, rounds=2)
    assert client.get_checkpoint("run") == b"state 2"


def test_other_settings_are_refused_with_each_difference(client, run):
    with pytest.raises(Conflict) as refusal:
        client.open_run("run", "evolve", {"search": {"elites": 10, "layers": [50, 20]}, "extra": None})
    assert str(refusal.value).endswith(
        ": extra was unset and is now None; search.elites was 20 and is now 10; seed was 1 and is now unset"
    )
    with pytest.raises(Conflict, match="evolve, not audit"):
        client.open_run("run", "audit", run.settings)
    assert list(client.list_runs()) == [run]


def test_only_the_next_round_or_an_identical_retry_is_accepted(client, tasks, policies, dump):
    first = round_of(1, member(1, tasks[0], champion=policies[0]))
    recorded = client.record_round(first)
    client.record_round(round_of(2))
    before = dump()
    assert client.record_round(first) == recorded
    for other in (
        replace(first, checkpoint=b"other"),
        round_of(1, member(1, tasks[0], champion=policies[1])),
    ):
        with pytest.raises(Conflict, match="other content"):
            client.record_round(other)
    with pytest.raises(Conflict, match="is 3, not 4"):
        client.record_round(round_of(4))
    with pytest.raises(NotFound):
        client.record_round(round_of(1, run="unopened"))
    assert dump() == before


def test_of_two_servers_racing_for_a_round_one_wins(client, db):
    reports = [replace(round_of(1), checkpoint=state) for state in (b"a", b"b")]
    with serve(db) as address, connect(address) as rival, ThreadPoolExecutor(2) as threads:
        calls = [
            threads.submit(each.record_round, sent)
            for each, sent in zip([client, rival], reports, strict=True)
        ]
        lost = [isinstance(call.exception(), Conflict) for call in calls]
    assert sorted(lost) == [False, True]
    assert client.get_checkpoint("run") == reports[lost.index(False)].checkpoint


def test_a_round_that_fails_midway_leaves_nothing(client, tasks, policies, dump):
    client.baselines(tasks)
    client.record_round(round_of(1, member(1, tasks[0])))
    before, good = dump(), member(2, tasks[1], 1, champion=policies[0])
    with pytest.raises(InvalidArgument, match="parent 9"):
        client.record_round(round_of(2, good, member(3, tasks[2], 9)))
    with pytest.raises(Conflict, match="genome 1 is already recorded"):
        client.record_round(round_of(2, good, member(1, tasks[2])))
    assert dump() == before


def test_the_largest_checkpoint_goes_both_ways(client):
    state = bytes(range(256)) * (MAX_CHECKPOINT_BYTES // 256)
    client.record_round(replace(round_of(1), checkpoint=state))
    assert client.get_checkpoint("run") == state
    with pytest.raises(InvalidArgument, match="checkpoint's size"):
        replace(round_of(2), checkpoint=state + b"!")


def test_lineage_is_kept_by_key_and_by_task(client, tasks):
    a, b, c, _ = tasks
    assessed = AssessmentReport(task_id=c.id, learner="x", seeds=[0], steps=0, curves=[[0.0]], run="run")
    client.record_round(round_of(1, member(1, a), member(2, b)))
    client.record_assessments([assessed])
    client.record_round(round_of(2, member(1, a), member(3, c, 2, 2, 1), member(4, a, 3)))
    assert [
        (each.key, each.parent_keys, each.parent_ids) for each in client.list_members("run", round=2)
    ] == [
        (1, (), ()),
        (3, (2, 2, 1), (b.id, b.id, a.id)),
        (4, (3,), (c.id,)),
    ]
    expected = [(a.id, ()), (b.id, ()), (c.id, (b.id, a.id))]
    assert [(each.id, each.parents) for each in client.list_tasks("run")] == expected
    assert [(each.id, each.parents) for each in client.list_tasks()] == [*expected, (tasks[3].id, ())]
    assert [each.round for each in client.list_members("run", key=1)] == [1, 2]


def test_champions_are_evaluated_on_their_own_tasks(client, tasks, policies):
    members = [member(0, tasks[0]), *(member(key, tasks[key], champion=policies[key]) for key in (2, 1))]
    client.record_round(round_of(1, *members))
    direct = [client.evaluate(tasks[key], policies[key], "elitist", run="run", round=1) for key in (2, 1)]
    assert [each.evaluation_id for each in client.list_members()] == [None, *(each.id for each in direct)]
    assert list(client.list_evaluations("run", round=1)) == direct


def test_numpy_numbers_are_stored_as_numbers(client, tasks, dump):
    reported = replace(member(np.int64(2**62), tasks[0]), fitness=np.float32(0.25), species=np.int32(3))
    client.record_round(round_of(np.int64(1), reported))
    [row] = dump("members")["members"]
    assert {2**62, 0.25, 3} <= set(row)


def test_history_and_its_order_do_not_depend_on_the_thread_count(tmp_path, tasks, policies, monkeypatch):
    histories = []
    for threads in (1, 4):
        monkeypatch.setattr(pool, "_threads", threads)
        with serve(tmp_path / f"{threads}.db") as address, connect(address) as client:
            client.open_run("run", "evolve", {})
            client.create_tasks(tasks)
            members = [member(key, tasks[key % 4], champion=policies[key % 3]) for key in range(20)]
            client.record_round(round_of(1, *members))
            histories.append([*client.list_tasks("run"), *client.list_members(), *client.list_evaluations()])
    assert len(histories[0]) == 4 + 20 + 12
    assert histories[0] == histories[1]
