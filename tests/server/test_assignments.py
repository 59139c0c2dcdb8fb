from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace
from datetime import timedelta

import pytest

from coevo.client import Offer, RoundReport
from coevo.core.errors import Conflict, InvalidArgument, NotFound
from coevo.storage import assignments


@pytest.fixture
def offer(client, tasks):
    client.open_run("run", "teach", {})
    offered = Offer(run="run", round=1, task_ids=[task.id for task in tasks], steps=500)
    client.offer_tasks(offered)
    return offered


@pytest.fixture
def complete(client, policies):
    return lambda each: client.evaluate(
        each.task_id, policies[0], each.learner, run=each.run, round=each.round
    )


def test_learners_that_ask_together_share_the_tasks_and_get_their_own_again(client, offer):
    def ask(learner):
        return client.next_assignment("run", learner)

    with ThreadPoolExecutor(8) as pool:
        given = list(pool.map(ask, "abcdabcd"))
    assert given[:4] == given[4:] == list(map(ask, "abcd"))
    assert {(each.task_id, each.round, each.steps) for each in given} == {
        (id, 1, 500) for id in offer.task_ids
    }


def test_a_dead_learners_task_is_offered_again_after_the_others(client, offer, complete):
    abandoned, done = client.next_assignment("run", "dead"), []
    while client.offer_tasks(offer):
        done.append(complete(client.next_assignment("run", "alive")).task_id)
    assert done == [*offer.task_ids[1:], abandoned.task_id]


def test_a_slow_learner_keeps_its_assignment_when_the_round_moves_on(client, offer, complete):
    slow = client.next_assignment("run", "slow")
    client.record_round(RoundReport(run="run", number=1, steps=0))
    client.offer_tasks(replace(offer, round=2))
    assert client.next_assignment("run", "slow") == slow
    complete(slow)
    assert client.offer_tasks(replace(offer, round=2)) == offer.task_ids
    assert client.next_assignment("run", "slow").round == 2


@pytest.fixture
def hears(raw):
    """What a learner that asks is told."""

    def ask():
        response = raw("request_assignment", run="run", learner="a")
        return "over" if response.finished else "work" if response.HasField("assignment") else "wait"

    return ask


@pytest.fixture
def last_round(client, offer, complete):
    """The report of a last round whose tasks are all evaluated."""
    client.offer_tasks(replace(offer, last=True))
    for _ in offer.task_ids:
        complete(client.next_assignment("run", "a"))
    return RoundReport(run="run", number=1, steps=0)


def test_learners_wait_between_rounds(client, offer, last_round, hears):
    client.offer_tasks(offer)
    client.record_round(last_round)
    assert hears() == "wait"
    client.open_run("run", "teach", {}, rounds=1)
    assert hears() == "over"


def test_a_run_is_over_only_once_its_last_round_is_stored(client, last_round, hears):
    assert hears() == "wait"
    client.record_round(last_round)
    assert client.next_assignment("run", "a") is None


@pytest.mark.parametrize("goal", [{}, {"rounds": 2}])
def test_learners_wait_for_a_teacher_that_extends_a_finished_run(client, offer, last_round, hears, goal):
    client.record_round(last_round)
    assert hears() == "over"
    client.open_run("run", "teach", {}, **goal)
    assert hears() == "wait"
    client.offer_tasks(replace(offer, round=2))
    assert hears() == "work"


def test_a_finished_run_that_is_only_looked_at_stays_over(client, last_round, hears, monkeypatch):
    client.record_round(last_round)
    client.open_run("run", "teach", {}, rounds=1)
    assert hears() == "over"
    monkeypatch.setattr(assignments, "TEACHER_AWAITED", timedelta(seconds=0.1))
    client.open_run("run", "teach", {})
    assert client.next_assignment("run", "a") is None


def test_a_mistaken_offer_or_request_is_refused(client, offer):
    client.open_run("local", "evolve", {})
    for error, message, call in [
        (Conflict, "is 1, not 2", lambda: client.offer_tasks(replace(offer, round=2))),
        (
            Conflict,
            "another teacher",
            lambda: client.offer_tasks(replace(offer, task_ids=offer.task_ids[1:])),
        ),
        (NotFound, "no stored task", lambda: client.offer_tasks(replace(offer, task_ids=["nothing"]))),
        (NotFound, "no run", lambda: client.next_assignment("typo", "a")),
        (Conflict, "only coevo teach", lambda: client.next_assignment("local", "a")),
        (InvalidArgument, "learner's name", lambda: client.next_assignment("run", "")),
    ]:
        with pytest.raises(error, match=message):
            call()
    assert client.offer_tasks(offer) == offer.task_ids
