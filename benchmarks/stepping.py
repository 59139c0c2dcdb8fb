"""Stepping the pendulum through Gymnasium's interface, beside EnvPool and Gymnasium's own."""

import math
import os
import tempfile
import time
import warnings
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, closing
from functools import partial
from queue import SimpleQueue

import envpool
import gymnasium as gym
import numpy as np
from harness import best_times, header, row
from serving import PLAY, plain_channel, server_process

from coevo.client import connect
from coevo.core.breeding import random_population
from coevo.dynamics.builtin import PENDULUM
from coevo.dynamics.rewards import simulator_for
from coevo.dynamics.scoring import score
from coevo.dynamics.starts import search_starts

ENV = "coevo.envs:coevo/Dynamics-v0"
# Whole episodes and the steps that reset them, so that resets are paid for.
STEPS = 201
# A time is taken over so long, so that it includes several reports.
SECONDS = 1.0
CORES = len(os.sched_getaffinity(0))


def episodes(env, actions):
    for each in actions:
        env.step(each)


def sustained_times(runs):
    """Each run's mean time over a while, in the best of three turns."""
    best = dict.fromkeys(runs, math.inf)
    for _ in range(3):
        for name, run in runs.items():
            run()
            start, count = time.perf_counter(), 0
            while (spent := time.perf_counter() - start) < SECONDS:
                run()
                count += 1
            best[name] = min(best[name], spent / count)
    return best


def vector(size, address):
    actions = np.random.default_rng(0).uniform(-1, 1, (STEPS, size, 1)).astype(np.float32)
    with ExitStack() as stack:
        envs = {
            "local": stack.enter_context(closing(gym.make_vec(ENV, size, task="pendulum"))),
            "remote": stack.enter_context(closing(gym.make_vec(ENV, size, task="pendulum", server=address))),
            "streamed": stack.enter_context(
                closing(gym.make_vec(ENV, size, task="pendulum", server=address, simulate="server"))
            ),
        }
        for threads in {1, CORES}:
            envs[threads] = envpool.make("Pendulum-v1", "gymnasium", num_envs=size, num_threads=threads)
        for env in envs.values():
            env.reset()
        times = sustained_times({name: partial(episodes, env, actions) for name, env in envs.items()})
    own = [times.pop(name) for name in ("local", "remote", "streamed")]
    peer = min(times.values())
    row(f"{size:,}", *(size * STEPS / 1e6 / each for each in (peer, *own)), *(peer / each for each in own))


def single(address):
    actions = np.random.default_rng(0).uniform(-1, 1, (200, 1)).astype(np.float32)

    def episode(env):
        env.reset()
        episodes(env, actions)

    with gym.make(ENV, server=address) as recorded:
        envs = {"Gymnasium": gym.make("Pendulum-v1"), "Local": gym.make(ENV), "Recorded": recorded}
        times = sustained_times({name: partial(episode, env) for name, env in envs.items()})
    header("One environment", "Thousand steps/s", "Ratio")
    for name, each in times.items():
        row(name, len(actions) / 1e3 / each, times["Gymnasium"] / each)


def rollouts(address, steps=200):
    """What a learner in another language can do: plain messages, a step at a time or many at once."""
    policy = random_population((3, 64, 64, 1), 1, 0)
    header("Environments", "A step a request, million steps/s", f"{steps} steps of a 64-64 policy", "Ratio")
    with plain_channel(address) as channel:
        for size in (1, 64):
            requests = SimpleQueue()
            responses = channel.stream_stream(PLAY.path, None, PLAY.response.FromString)(
                iter(requests.get, None)
            )

            def send(request, count=1, requests=requests, responses=responses):
                for _ in range(count):
                    requests.put(request)
                    next(responses)

            training = {"task_ids": [PENDULUM.id], "slots": size, "learner": "x", "autoreset": "same-step"}
            send(PLAY.write_request({"training": training}))
            one = PLAY.write_request({"actions": bytes(4 * size)})
            many = PLAY.write_request({"rollout": {"policy": policy, "steps": steps, "noise": 0.5}})
            times = sustained_times({"one": partial(send, one, steps), "many": partial(send, many)})
            requests.put(None)
            row(size, *(size * steps / 1e6 / each for each in times.values()), times["one"] / times["many"])


def scoring(address, calls=24):
    population = random_population((3, 50, 20, 1), 200, 0)
    local = partial(score, simulator_for(PENDULUM), population, search_starts(PENDULUM))
    header("Scoring 200 policies: calls in flight", "Local, ms", "Remote, ms", "Share of the local rate")
    with connect(address) as client:
        remote = partial(client.score, client.create_tasks([PENDULUM])[0], population)
        for flight in (1, 4):
            with ThreadPoolExecutor(flight) as pool:
                runs = {
                    each: lambda each=each, pool=pool: list(pool.map(lambda _: each(), range(calls)))
                    for each in (local, remote)
                }
                times = best_times(runs, 1.0)
            row(
                flight,
                *(1e3 * each / calls for each in times.values()),
                f"{times[local] / times[remote]:.0%}",
            )


def main():
    warnings.filterwarnings("ignore", module="gymnasium.spaces")
    with (
        tempfile.TemporaryDirectory() as folder,
        server_process(f"{folder}/coevo.db", "--quiet") as (_, address),
    ):
        single(address)
        header(
            "Environments",
            "EnvPool, million steps/s",
            "Local",
            "Recorded",
            "Stepped on the server",
            "Local ratio",
            "Recorded ratio",
            "Server ratio",
        )
        for size in (1, 64, 1024, 8192):
            vector(size, address)
        rollouts(address)
        scoring(address)


if __name__ == "__main__":
    main()
