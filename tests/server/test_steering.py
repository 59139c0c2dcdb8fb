"""Whose results steer a run, and workers that share a name."""

import threading
from concurrent.futures import ThreadPoolExecutor

import pytest

import coevo
from coevo.client import Offer, PermissionDenied, connect
from coevo.core.errors import Conflict, NotFound
from coevo.core.policy import Population
from coevo.loop import Evolution
from coevo.loop.settings import RunSettings

GOOD, IDLE = Population((3, 1), [[0.3, -1, 2, 0]]), Population((3, 1), [[0] * 4])


@pytest.fixture
def offer(client, tasks):
    client.open_run("taught", "teach", {})
    offered = Offer(run="taught", round=1, task_ids=[task.id for task in tasks], steps=10)
    client.offer_tasks(offered)
    return offered


def test_a_smoke_test_takes_no_work_from_the_learner_that_steers(client, offer):
    assert client.update_run("taught", steered_by=["ada"]).steered_by == ("ada",)
    smoked = []
    for _ in offer.task_ids:
        smoked += client.submit(client.next_assignment("taught", "smoke"), IDLE)

    assert [each.task_id for each in smoked] == client.offer_tasks(offer) == list(offer.task_ids)
    for _ in offer.task_ids:
        client.submit(client.next_assignment("taught", "ada"), GOOD)
    assert not client.offer_tasks(offer)


def test_a_smoke_test_does_not_change_the_curriculum(client):
    settings = RunSettings.of("dynamics", "neat", "remote", 1, tasks=4, random_policies=2)

    def taught(name, smoke):
        evolution = Evolution(settings, 2).open(client, name)
        client.update_run(name, steered_by="ada")

        def learn(assignment):
            if smoke:
                client.evaluate(assignment.task_id, IDLE, "smoke", run=name, round=assignment.round)
            return GOOD

        with ThreadPoolExecutor(1) as threads:
            teaching = threads.submit(list, evolution)
            list(client.work(name, "ada", learn))
            teaching.result()
        return [(each.task_id, each.fitness, each.score) for each in client.list_members(name)]

    assert taught("disturbed", True) == taught("alone", False) != []


def test_workers_with_one_name_get_different_work_and_a_new_one_takes_over_from_a_dead_one(
    client, address, offer
):
    own = client.next_assignment("taught", "ada")
    with connect(address) as other:
        left = other.next_assignment("taught", "ada")
        client.submit(own, GOOD)
        own = client.next_assignment("taught", "ada")
        assert own.task_id != left.task_id

    with connect(address) as restarted:
        assert restarted.next_assignment("taught", "ada") == left
    assert client.next_assignment("taught", "ada") == own


def test_threads_that_work_under_one_name_get_different_tasks(client, offer):
    together, given = threading.Barrier(4), []

    def learn(assignment):
        given.append(assignment.task_id)
        together.wait(60)
        return GOOD

    with ThreadPoolExecutor(4) as threads:
        list(threads.map(lambda _: next(client.work("taught", "ada", learn)), range(4)))
    assert sorted(given) == sorted(offer.task_ids)


def test_a_curriculum_takes_results_only_from_those_who_steer_it(client, member):
    client.open_run("own", "curriculum", {"space": {"parameters": {"x": {"low": 0, "high": 1}}}})
    client.offer_points("own", 1, [[0.5]])
    client.update_run("own", steered_by=["ada"])
    ada, smoke = member("ada"), member("smoke")

    with pytest.raises(PermissionDenied, match="other learners than 'smoke'"):
        smoke.tell_trials("own", [(smoke.ask_trials("own", 1)[0].id, 0.0, 1)])
    assert ada.tell_trials("own", [(ada.ask_trials("own", 1)[0].id, 1.0, 1)]).total == 1


def test_only_a_run_with_remote_learners_is_steered(client):
    client.open_run("evolved", "evolve", {})
    with pytest.raises(Conflict, match="no learner steers"):
        client.update_run("evolved", steered_by=["ada"])


def test_a_learners_token_joins_a_curriculum_without_teaching_it(client, address, monkeypatch):
    space = {"parameters": {"x": {"low": 0, "high": 1}}}
    with coevo.curriculum(space, "own", server=address):
        monkeypatch.setenv("COEVO_TOKEN", client.create_token("ada"))
        with coevo.curriculum(space, "own", server=address) as joined:
            joined.tell(joined.ask(3), [0, 1, 1])
        with pytest.raises(NotFound, match="no run named 'new'"):
            coevo.curriculum(space, "new", server=address)

    assert [each.episode_return for each in client.list_trials("own")] == [0, 1, 1]
    assert [each.learner for each in client.list_learners()] == ["ada"]
