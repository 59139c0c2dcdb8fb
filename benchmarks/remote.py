"""The server under load, killed under load, and teaching PPO. Name parts to run only those: load, kills, ppo.

The tests run the same functions at a smaller size.
"""

import multiprocessing
import random
import runpy
import sqlite3
import sys
import tempfile
import time
from collections import Counter
from concurrent.futures import ProcessPoolExecutor, ThreadPoolExecutor
from contextlib import ExitStack, closing, suppress
from pathlib import Path

import grpc
import numpy as np
import psutil
from grpc_health.v1 import health_pb2, health_pb2_grpc
from harness import header, row
from serving import server_process

from coevo.client import connect
from coevo.core.errors import Cancelled
from coevo.dynamics.builtin import PENDULUM
from coevo.dynamics.sampling import Distribution
from coevo.loop import Evolution, RunSettings
from coevo.wire.transport import client_options

SLOTS = 64
LOAD_PROCESSES = 2


def rest(observations):
    return np.zeros(len(observations))


def train(client, task, learner):
    """One stream's episodes, as (learner, seed, return), once the server has acknowledged them."""
    episodes = []
    with client.play([task], SLOTS, learner, seed=random.getrandbits(52)) as batch:
        while len(episodes) < SLOTS:
            if ended := batch.step(np.random.uniform(-1, 1, SLOTS)):
                episodes += [(learner, *each) for each in zip(ended.seeds, ended.returns, strict=True)]
    return episodes


def compare(client, acknowledged):
    """How many episodes were lost, and how many were stored more than once."""
    logs = client.list_episode_logs()
    stored = Counter(
        (log.learner, *each) for log in logs for each in zip(log.seeds, log.returns, strict=True)
    )
    return len(set(acknowledged) - stored.keys()), stored.total() - len(stored)


def fill_history(client):
    """More than a page of logs, so that reading costs as much at the start as at the end."""
    client.create_tasks([PENDULUM])
    tasks = [Distribution(steps=1).sample(0, index) for index in range(100)]
    with client.play(tasks, SLOTS * len(tasks), "earlier", autoreset="same-step") as batch:
        for _ in range(11):
            batch.step(rest(batch.observations))
            batch.flush()


def active_learners(address, names, seconds):
    def learner(name):
        episodes, until = [], time.monotonic() + seconds
        with connect(address) as client:
            while time.monotonic() < until:
                episodes += train(client, PENDULUM.id, name)
        return episodes

    with ThreadPoolExecutor(len(names)) as pool:
        return [episode for each in pool.map(learner, names) for episode in each]


def bystanders(address, idle, seconds):
    """Hold idle streams, and read history without a pause. Gives the number of rows read."""
    with connect(address) as client, ExitStack() as stack:
        for _ in range(idle):
            stack.enter_context(client.play([PENDULUM.id], SLOTS, "idle"))
        rows, until = 0, time.monotonic() + seconds
        while time.monotonic() < until:
            rows += len(list(client.list_episode_logs()))
        return rows


def load(db, learners=64, idle=200, seconds=60):
    """Any learner's error is raised here."""
    spawn, names = multiprocessing.get_context("spawn"), [f"learner {each}" for each in range(learners)]
    with (
        server_process(db, "--quiet") as (server, address),
        connect(address) as client,
        grpc.insecure_channel(address, client_options("127.0.0.1", 60)) as channel,
        ProcessPoolExecutor(LOAD_PROCESSES + 1, spawn) as pool,
    ):
        fill_history(client)
        episodes = []
        reader = pool.submit(bystanders, address, idle, seconds)
        jobs = [
            pool.submit(active_learners, address, names[each::LOAD_PROCESSES], seconds)
            for each in range(LOAD_PROCESSES)
        ]
        health, delays, memory = health_pb2_grpc.HealthStub(channel), [], []
        while not all(job.done() for job in (reader, *jobs)):
            start = time.perf_counter()
            health.Check(health_pb2.HealthCheckRequest())
            delays.append(time.perf_counter() - start)
            memory.append(psutil.Process(server.pid).memory_info().rss / 2**20)
            time.sleep(0.02)
        episodes += [episode for job in jobs for episode in job.result()]
        lost, doubled = compare(client, episodes)
        thirds = [float(each.max()) for each in np.array_split(memory, 3)]
        return {
            "Learners served": len({learner for learner, _, _ in episodes}),
            "Episodes": len(episodes),
            "Lost": lost,
            "Doubled": doubled,
            "History rows read": reader.result(),
            "Health check, 99th percentile, ms": 1e3 * float(np.percentile(delays, 99)),
            **{
                f"MiB, {name} third": each
                for name, each in zip(("first", "second", "last"), thirds, strict=True)
            },
        }


def kills(db, times=20, learners=4):
    """Each server is killed at a random moment, after every learner has completed another assignment."""
    settings = RunSettings.of(
        learner="remote", episode_steps=50, tasks=8, budget=SLOTS * 50, random_policies=8
    )
    episodes, rounds, evaluations = [], [], {f"learner {each}": [] for each in range(learners)}

    def teacher():
        with suppress(Cancelled):
            for each in Evolution(settings).open(client, "run"):
                rounds.append(each)

    def learner(name):
        def learn(assignment):
            episodes.extend(train(client, assignment.task_id, name))
            return rest

        with suppress(Cancelled):
            for each in client.work("run", name, learn):
                evaluations[name].append(each.id)

    def wait_for_progress():
        # The first may have been on its way before the kill.
        goals = {name: len(done) + 2 for name, done in evaluations.items()}
        while any(len(evaluations[name]) < goal for name, goal in goals.items()):
            for job in jobs:
                if job.done():
                    raise RuntimeError("a client stopped") from job.exception()
            time.sleep(0.01)

    with ThreadPoolExecutor(learners + 1) as pool, ExitStack() as stack:
        server, address = stack.enter_context(server_process(db, "--quiet"))
        with connect(address) as client:
            client.open_run("run", "teach", settings.to_json())
            jobs = [pool.submit(teacher), *(pool.submit(learner, name) for name in evaluations)]
            for _ in range(times):
                wait_for_progress()
                time.sleep(random.uniform(0, 0.3))
                server.kill()
                server.wait()
                server, _ = stack.enter_context(server_process(db, "--quiet", listen=address))
            wait_for_progress()
        pool.shutdown()
        with connect(address) as checker, closing(sqlite3.connect(db)) as file:
            lost, doubled = compare(checker, episodes)
            ids = {id for done in evaluations.values() for id in done}
            stored = list(checker.list_rounds("run"))
            return {
                "Kills": times,
                "Episodes": len(episodes),
                "Evaluations": len(ids),
                "Rounds": len(rounds),
                "Lost": lost
                + len(ids - {each.id for each in checker.list_evaluations("run")})
                + sum(each not in stored for each in rounds),
                "Doubled": doubled,
                "Integrity": file.execute("PRAGMA integrity_check").fetchone()[0],
            }


def ppo(db, steps=200_000, seed=0):
    """The example's PPO on the pendulum, through a server. A score of 1 is the reference controller's."""
    example = runpy.run_path(str(Path(__file__).parents[1] / "examples/sb3_ppo.py"))
    with server_process(db, "--quiet") as (_, address), connect(address) as client:
        with closing(example["CoevoVecEnv"](example["ENVIRONMENTS"], task="pendulum", server=client)) as env:
            start = time.perf_counter()
            policy = example["train"](env, steps, seed)
            seconds = time.perf_counter() - start
        return {"Steps": steps, "Seconds": seconds, "Score": client.evaluate(PENDULUM, policy, "ppo").score}


if __name__ == "__main__":
    parts = {part.__name__: part for part in (load, kills, ppo)}
    for name in sys.argv[1:] or parts:
        with tempfile.TemporaryDirectory() as folder:
            figures = parts[name](f"{folder}/coevo.db")
        header(*figures)
        row(*figures.values())
