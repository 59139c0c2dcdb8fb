"""A server's memory, threads and open files under a long mixed load, with careless callers among the others.

Usage: python benchmarks/soak.py [--minutes 20] [--cores 0.25]
"""

import argparse
import itertools
import tempfile
import time
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from pathlib import Path

import grpc
import numpy as np
import psutil
from harness import header, row
from serving import METHODS, plain_channel, server_process

from coevo.client import AssessmentReport, MemberReport, RoundReport, connect
from coevo.core.errors import NotFound
from coevo.core.policy import Population, parameter_count
from coevo.dynamics.sampling import Distribution
from coevo.terrain.sampling import TerrainDistribution

RUN = "soak"
CALLERS = 3
SAMPLES = 20
SLOTS = 16
SOURCES = (
    Distribution(steps=40),
    Distribution(treatment="polynomial", steps=40),
    TerrainDistribution("bike", steps=40),
    TerrainDistribution("walker", steps=10),
)


class Visit:
    """One new connection and one new task, so that the server's caches keep turning over."""

    def __init__(self, client, number):
        self.client, self.number, self.random = client, number, np.random.default_rng(number)
        [self.task] = client.generate_tasks(SOURCES[number % len(SOURCES)], number, 1)
        client.create_tasks([self.task])
        layers = (self.task.observations, 16, self.task.actions)
        self.policies = Population(layers, self.random.normal(size=(4, parameter_count(layers))))

    def score(self):
        self.client.score(self.task, self.policies)

    def evaluate_and_replay(self):
        evaluation = self.client.evaluate(self.task, self.policies[0], f"learner {self.number % 7}", run=RUN)
        assert self.client.replay(evaluation).matches

    def assess(self):
        curves = self.random.normal(size=(4, 100)).cumsum(1)
        report = AssessmentReport(
            task_id=self.task.id, learner="soak", seeds=range(4), steps=1, curves=curves, run=RUN
        )
        self.client.record_assessments([report])

    def record_round(self):
        member = MemberReport(key=0, task_id=self.task.id, status="kept", fitness=0.5)
        name = self.client.open_run(f"run {self.number}", "evolve", {}).name
        checkpoint = self.random.bytes(2**16)
        self.client.record_round(
            RoundReport(run=name, number=1, steps=1, members=[member], checkpoint=checkpoint)
        )
        assert self.client.get_checkpoint(name) == checkpoint

    def stream(self):
        with self._stepped() as batch:
            assert batch.flush() >= SLOTS

    def abandon_a_stream(self):
        self.abandoned = self._stepped()

    def read_history(self):
        list(self.client.list_tasks(sort="-time", limit=50))
        list(self.client.list_evaluations(RUN, sort="-score", limit=50))
        list(self.client.list_episode_logs(task=self.task))
        self.client.leaderboard(run=RUN)

    def ask_for_what_is_missing(self):
        with suppress(NotFound):
            self.client.get_run(f"missing {self.number}")

    def send_garbage_and_give_up_early(self):
        scoring = METHODS["score_population"]
        long = scoring.write_request({"task": self.task, "population": Population.join([self.policies] * 8)})
        with plain_channel(self.client.address) as channel:
            for request, seconds in ((self.random.bytes(2**16), None), (long, 0.002)):
                with suppress(grpc.RpcError):
                    channel.unary_unary(scoring.path)(request, timeout=seconds)

    def _stepped(self):
        batch = self.client.play([self.task], SLOTS, "stepper", run=RUN, autoreset="same-step")
        for _ in range(self.task.steps):
            batch.step(self.random.uniform(-1, 1, (SLOTS, self.task.actions)))
        return batch


ACTS = [name for name in vars(Visit) if not name.startswith("_")]


def visit(address, number):
    with connect(address) as client:
        visitor = Visit(client, number)
        for act in ACTS:
            getattr(visitor, act)()
    return ACTS


def soak(folder, seconds, cores):
    """Print a row for each sample, and give their minutes and megabytes, and the count of each act."""
    db, copy = folder / "coevo.db", folder / "copy.db"
    with (
        server_process(db, "--quiet") as (process, address),
        connect(address) as client,
        ThreadPoolExecutor(CALLERS) as callers,
    ):
        server, numbers, done, samples = psutil.Process(process.pid), itertools.count(), Counter(), []
        client.open_run(RUN, "study", {})

        def load(count):
            for acts in callers.map(visit, [address] * count, itertools.islice(numbers, count)):
                done.update(acts)

        def busy():
            return sum(server.cpu_times()[:2]) + time.process_time()

        load(len(SOURCES))  # Loads each family's kernels before the clock starts.
        start, busy_before = time.monotonic(), busy()
        header("Minute", "Visits", "Resident MiB", "Threads", "Open files", "Database MiB", "Cores used")
        for sample in range(1, SAMPLES + 1):
            while time.monotonic() - start < seconds * sample / SAMPLES:
                load(CALLERS)
                time.sleep(max(0, (busy() - busy_before) / cores - (time.monotonic() - start)))
            client.back_up(copy)
            copy.unlink()
            done["back_up"] += 1
            elapsed = time.monotonic() - start
            samples.append((elapsed / 60, server.memory_info().rss / 2**20))
            row(
                *(samples[-1][0], done[ACTS[0]], samples[-1][1], server.num_threads(), server.num_fds()),
                *(db.stat().st_size / 2**20, (busy() - busy_before) / elapsed),
            )
        assert sum(1 for _ in client.list_assessments(RUN)) == done["assess"]
    return samples, done


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--minutes", type=float, default=20)
    parser.add_argument("--cores", type=float, default=0.25, help="of the server and its callers together")
    options = parser.parse_args()
    with tempfile.TemporaryDirectory() as folder:
        samples, done = soak(Path(folder), options.minutes * 60, options.cores)
    minutes, megabytes = np.array(samples[SAMPLES // 2 :]).T
    print(f"\nMemory in the second half: {np.polyfit(minutes, megabytes, 1)[0]:+.2f} MiB a minute.")
    print(", ".join(f"{act.replace('_', ' ')}: {count:,}" for act, count in done.items()))


if __name__ == "__main__":
    main()
