"""A teacher's own server stops with its run. Its learners must end cleanly all the same."""

import math
import re
import subprocess
import sys
import threading
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack
from dataclasses import replace

import numpy as np
import pytest

from coevo.client import Offer, RoundReport, connect, heartbeat
from coevo.core.errors import Unavailable
from coevo.dynamics.builtin import PENDULUM
from coevo.server import attendance, serve

TASK = replace(PENDULUM, steps=20)


def rest(observations):
    return np.zeros(len(observations))


@pytest.fixture
def teacher(db, monkeypatch):
    """A client of a run with one round and one task. Its `stop` stops the server."""
    monkeypatch.setattr(heartbeat, "HEARTBEAT_SECONDS", 0.02)
    with ExitStack() as server, connect(server.enter_context(serve(db))) as client:
        client.open_run("run", "teach", {})
        client.offer_tasks(
            Offer(run="run", round=1, task_ids=client.create_tasks([TASK]), steps=1, last=True)
        )
        client.stop = server.close
        yield client


@pytest.fixture
def learner(teacher):
    """Starts a learner, and gives its evaluations to come once it has its assignment."""

    def start(train, patience=math.inf):
        def learn(assignment):
            assigned.set()
            train(client)
            return rest

        assigned, client = (
            threading.Event(),
            clients.enter_context(connect(teacher.address, patience=patience)),
        )
        work = threads.submit(list, client.work("run", "learner", learn))
        assigned.wait(60)
        return work

    with ThreadPoolExecutor(1) as threads, ExitStack() as clients:
        yield start


def finish(teacher):
    teacher.evaluate(TASK, rest, "another", run="run", round=1)
    teacher.record_round(RoundReport(run="run", number=1, steps=0))
    teacher.stop()


def test_a_waiting_learner_hears_that_the_run_is_over(teacher, learner):
    work = learner(lambda client: None)
    while not list(teacher.list_evaluations()):
        time.sleep(0.01)
    finish(teacher)
    assert len(work.result(30)) == 1


def test_a_learner_that_is_still_training_may_finish(teacher, learner, monkeypatch):
    monkeypatch.setattr(attendance, "SILENT_SECONDS", 1)
    work = learner(lambda client: time.sleep(2))
    finish(teacher)
    assert len(work.result(30)) == 1


@pytest.mark.parametrize("next_call", [lambda client: None, lambda client: client.play([TASK], 1, "learner")])
def test_a_learner_that_outlasts_the_server_ends_without_waiting(teacher, learner, monkeypatch, next_call):
    monkeypatch.setattr(attendance, "LINGER_SECONDS", 0.5)
    stopped = threading.Event()
    work = learner(lambda client: (stopped.wait(), next_call(client)))
    finish(teacher)
    stopped.set()
    assert work.result(30) == []


def test_a_server_that_goes_before_the_end_of_the_run_is_still_missed(teacher, learner):
    stopped = threading.Event()
    work = learner(lambda client: stopped.wait(), patience=0.2)
    teacher.stop()
    stopped.set()
    with pytest.raises(Unavailable):
        work.result(30)


def test_a_dead_learner_does_not_keep_the_server(teacher, monkeypatch):
    monkeypatch.setattr(attendance, "SILENT_SECONDS", 0.2)
    monkeypatch.setattr(attendance, "LINGER_SECONDS", math.inf)
    teacher.next_assignment("run", "dead")
    finish(teacher)
    with connect(teacher.address) as late, pytest.raises(Unavailable):
        late.get_run("run")


def test_the_learners_of_a_teachers_own_server_all_end_with_the_run(db):
    def work(name):
        def learn(assignment):
            if name not in begun:
                begun.add(name)
                assigned.wait(120)
            time.sleep(1 if name == "slow" else 0)
            return rest

        with connect(address, patience=5) as client:
            return list(client.work("run", name, learn))

    begun = set()
    options = "teach --run run --rounds 1 --tasks 2 --random-policies 2 --episode-steps 100"
    command, assigned = (
        [sys.executable, "-m", "coevo.cli", *options.split(), "--db", db],
        threading.Barrier(3),
    )
    with (
        subprocess.Popen(command, stderr=subprocess.PIPE, text=True) as teacher,
        ThreadPoolExecutor(3) as threads,
    ):
        address = re.search(r"Learners ask (\S+)", teacher.stderr.readline())[1]
        assert all(threads.map(work, ["one", "another", "slow"]))
    assert teacher.returncode == 0
