import threading
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace
from itertools import pairwise

import pytest

from coevo.client import connect
from coevo.core.errors import Cancelled, InvalidArgument, NotFound
from coevo.dynamics import baselines, rewards
from coevo.dynamics.builtin import PENDULUM
from coevo.dynamics.sampling import Distribution
from coevo.dynamics.task import HitmapSettings
from coevo.server import serve
from coevo.server import tasks as task_service
from coevo.server.once import ComputedOnce


def test_generated_tasks_are_the_seeds_own_across_batches_and_are_not_stored(client):
    distribution = Distribution(terms=1, degree=1)
    generated = client.generate_tasks(distribution, 7, 1003)
    assert generated == [distribution.sample(7, index) for index in range(1003)]
    assert list(client.list_tasks()) == []


def test_creating_tasks_keeps_their_order_and_never_doubles_one(client, tasks):
    assert client.create_tasks([PENDULUM, tasks[2], PENDULUM]) == [PENDULUM.id, tasks[2].id, PENDULUM.id]
    assert [record.task for record in client.list_tasks()] == [*tasks, PENDULUM]


def test_a_task_keeps_the_first_name_that_it_is_given(client):
    for name in ("", "first", "second", ""):
        client.create_tasks([replace(PENDULUM, name=name)])
    assert client.get_task(PENDULUM.id).name == "first"


def test_a_task_is_found_by_a_unique_prefix_only(client):
    ids = sorted(client.create_tasks(Distribution().sample(0, index) for index in range(17)))
    shared = next(one[0] for one, other in pairwise(ids) if one[0] == other[0])
    assert client.get_task(ids[3][:8].upper()).id == ids[3]
    with pytest.raises(InvalidArgument, match="several task ids"):
        client.get_task(shared)
    for unknown in ("", "%", "_" * 32, ids[0] + "0"):
        with pytest.raises(NotFound):
            client.get_task(unknown)


def test_served_rewards_are_the_local_ones_even_when_responses_are_cut_short(client, monkeypatch):
    monkeypatch.setattr(task_service, "PAGE_BYTES", 1)
    empirical = Distribution(treatment="empirical-stable", hitmap=HitmapSettings(0.05))
    chosen = [PENDULUM, empirical.sample(1), Distribution(treatment="analytic-stable").sample(1)]
    for task, served in zip(chosen, client.simulators(chosen), strict=True):
        assert served.words.tobytes() == rewards.simulator_for(task).words.tobytes()
    assert client.generate_tasks(empirical, 1, 3) == [empirical.sample(1, index) for index in range(3)]


def test_rewards_and_baselines_are_computed_once_for_all_callers_and_servers(client, db, tasks, monkeypatch):
    expected = [baselines.compute_baselines(rewards.simulator_for(task)) for task in tasks]
    calls = []

    def counted(function):
        return lambda *arguments: calls.append(function.__name__) or function(*arguments)

    monkeypatch.setattr(rewards, "resolve_reward", counted(rewards.resolve_reward))
    monkeypatch.setattr(baselines, "compute_baselines", counted(baselines.compute_baselines))
    with ThreadPoolExecutor(4) as threads:
        answers = list(threads.map(client.baselines, [tasks, tasks[::-1], tasks * 2, tasks]))
    assert answers == [expected, expected[::-1], expected * 2, expected]
    with serve(db) as address, connect(address) as second:
        assert second.baselines(tasks) == expected
        assert all(each.reward.rate for each in second.simulators(tasks))
    assert sorted(calls) == ["compute_baselines"] * 4 + ["resolve_reward"] * 4


def test_work_that_one_caller_abandons_is_taken_over_by_the_next():
    stored, started, waiting = {}, threading.Event(), threading.Event()

    def load(ids):
        if started.is_set():
            waiting.set()
        return {id: stored[id] for id in ids if id in stored}

    def compute(tasks):
        if started.is_set():
            return ["second"]
        started.set()
        waiting.wait()
        raise Cancelled

    once = ComputedOnce(load, compute, stored.update)
    with ThreadPoolExecutor(1) as threads:
        first = threads.submit(once.get, [PENDULUM])
        started.wait()
        assert once.get([PENDULUM]) == ["second"]
        assert isinstance(first.exception(), Cancelled)
