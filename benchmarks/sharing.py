"""How long one caller's small calls take while another caller saturates the server.

Usage: python benchmarks/sharing.py [SECONDS]
"""

import multiprocessing
import sys
import tempfile
import threading
import time
from itertools import count

import numpy as np
from serving import server_process

from coevo.client import Credentials, connect
from coevo.core.policy import Population, parameter_count
from coevo.dynamics.sampling import Distribution

TASK = Distribution().sample(1)
LAYERS = (3, 16, 16, 1)
CALLS_AT_ONCE = 16


def policies(size):
    return Population(LAYERS, np.random.default_rng(0).normal(size=(size, parameter_count(LAYERS))))


def load_calls(client):
    """What the busy caller does, by name."""
    large, seeds = policies(10_000), count(10)
    return {
        "none": lambda: time.sleep(1),
        "large scores": lambda: client.score(TASK.id, large),
        "baselines": lambda: client.baselines(client.generate_tasks(Distribution(), next(seeds), 100)),
        "long lists": lambda: list(client.list_tasks()),
    }


def saturate(address, token, name, ready):
    with connect(address, Credentials(token)) as client:
        call = load_calls(client)[name]

        def repeat():
            while True:
                call()

        for _ in range(CALLS_AT_ONCE):
            threading.Thread(target=repeat, daemon=True).start()
        ready.set()
        threading.Event().wait()


def small_calls(client, batch):
    one, names = policies(1), count()
    return {
        "get_task": lambda: client.get_task(TASK.id),
        "score": lambda: client.score(TASK.id, one),
        "evaluate": lambda: client.evaluate(TASK.id, one, "small", training_steps=next(names)),
        "list": lambda: list(client.list_evaluations(limit=10)),
        "step": lambda: batch.step(np.zeros((8, 1))),
    }


def time_calls(calls, seconds):
    times, end = {name: [] for name in calls}, time.monotonic() + seconds
    while time.monotonic() < end:
        for name, call in calls.items():
            start = time.perf_counter()
            call()
            times[name].append(1000 * (time.perf_counter() - start))
    return times


def main(seconds):
    spawn = multiprocessing.get_context("spawn")
    with (
        tempfile.TemporaryDirectory() as folder,
        server_process(f"{folder}/coevo.db", "--quiet") as (_, address),
        connect(address) as owner,
        connect(address, Credentials(owner.create_token("small"))) as client,
    ):
        token = owner.create_token("busy")
        owner.create_tasks([TASK, *owner.generate_tasks(Distribution(), 2, 2000)])
        calls = small_calls(client, client.play([TASK], 8, "small", autoreset="same-step"))
        time_calls(calls, 1)
        print("| Load | Calls of each | " + " | ".join(f"{name}, median / p99 ms" for name in calls) + " |")
        for name in load_calls(owner):
            busy = spawn.Process(target=saturate, args=(address, token, name, ready := spawn.Event()))
            busy.start()
            ready.wait()
            time.sleep(1)
            times = time_calls(calls, seconds)
            busy.kill()
            busy.join()
            cells = [f"{np.median(each):.1f} / {np.percentile(each, 99):.0f}" for each in times.values()]
            print(f"| {name} | {len(times['score'])} | {' | '.join(cells)} |", flush=True)


if __name__ == "__main__":
    main(float(sys.argv[1]) if len(sys.argv) > 1 else 20)
