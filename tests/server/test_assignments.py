from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace
from datetime import timedelta

import grpc
import numpy as np
import pytest

from coevo.client import Offer, Returns, RoundReport
from coevo.core.errors import Conflict, InvalidArgument, NotFound
from coevo.dynamics.sampling import Distribution
from coevo.families.catalog import BUILTIN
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


def test_an_assignment_of_many_tasks_has_one_budget_and_one_call_completes_it(client, offer, policies, dump):
    given = client.next_assignment("run", "a", "all")
    assert (list(given.task_ids), given.task_id, given.steps) == (offer.task_ids, offer.task_ids[0], 500)
    assert client.next_assignment("run", "a", "all") == given
    assert sum(steps for *_, steps, _, _ in dump("assignments")["assignments"]) == 500
    evaluations = client.submit(given, policies[0])
    assert client.offer_tasks(offer) == []
    assert evaluations == client.submit(given, policies[0]) == list(client.list_evaluations("run"))
    assert evaluations == [client.evaluate(id, policies[0], "a", run="run", round=1) for id in given.task_ids]


def test_learners_of_many_tasks_and_of_one_share_a_round(client, offer):
    first, second, third, fourth = offer.task_ids
    assert client.next_assignment("run", "a").task_ids == (first,)
    assert client.next_assignment("run", "b", 2).task_ids == (second, third)
    assert client.next_assignment("run", "c", 2).task_ids == (fourth, first)


def test_what_is_left_of_an_assignment_stays_pending_in_a_later_round(client, offer, complete, policies):
    given = client.next_assignment("run", "a", 3)
    complete(given)
    client.record_round(RoundReport(run="run", number=1, steps=0))
    client.offer_tasks(replace(offer, round=2))
    assert client.next_assignment("run", "a").task_ids == given.task_ids[1:2]
    rest = client.next_assignment("run", "a", "all")
    assert (rest.round, rest.task_id, rest.task_ids) == (1, given.task_ids[1], given.task_ids[1:])
    client.submit(rest, Returns(dict.fromkeys(rest.task_ids, 1.5)))
    following = client.next_assignment("run", "a", "all")
    assert (following.round, list(following.task_ids)) == (2, offer.task_ids)


def test_a_function_or_a_policy_for_each_task_completes_an_assignment(client, offer, policies):
    given = client.next_assignment("run", "a", 2)
    streamed = client.submit(given, lambda observations: policies[0].act(observations)[0])
    assert [(each.task_id, each.policy_id) for each in streamed] == [(id, None) for id in given.task_ids]
    given = client.next_assignment("run", "a", 2)
    evaluations = client.submit(given, {id: policies[row] for row, id in enumerate(given.task_ids)})
    assert [each.policy_id for each in evaluations] == [policies[0].id, policies[1].id]
    assert client.offer_tasks(offer) == []


def test_a_mistaken_submission_stores_nothing(client, raw, offer, policies, dump):
    given = client.next_assignment("run", "a", 2)
    first, second = given.task_ids
    wider = Distribution(replace(Distribution.shape, actions=2), steps=5).sample(0)
    wider_id, bike_id = client.create_tasks([wider, BUILTIN["bike"]])
    for message, assignment, result in [
        (f"policies lack the assignment's task {second}", given, {first: policies[0]}),
        ("'other', which is no task", given, Returns({first: 1, second: 1, "other": 1})),
        (f"returns on task {second}", given, Returns({first: 1, second: [np.nan]})),
        ("1 to 10,000 returns", given, Returns({first: 1, second: []})),
        ("one policy", given, policies),
        ("2 actions", replace(given, task_ids=(first, wider_id)), policies[0]),
        ("1 to 1,000", replace(given, task_ids=(first,) * 1001), policies[0]),
        ("on terrain", replace(given, task_id=bike_id, task_ids=()), Returns({bike_id: 1})),
    ]:
        with pytest.raises(InvalidArgument, match=message):
            client.submit(assignment, result)
    assert dump("evaluations", "assessments") == {"evaluations": [], "assessments": []}
    for max_tasks in (0, 1001, "every"):
        with pytest.raises(InvalidArgument, match="max_tasks"):
            client.next_assignment("run", "a", max_tasks)
    with pytest.raises(grpc.RpcError, match="max_tasks"):
        raw("request_assignment", run="run", learner="a", max_tasks=0)
