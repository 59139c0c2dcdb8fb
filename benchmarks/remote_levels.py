"""Do a weak and a strong remote learner get different tasks, each near its own limit?"""

import tempfile
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np
from harness import header, row

import coevo
from coevo.learners.elitist import RacedSettings, SearchJob, run_searches
from coevo.loop import Evolution, RunSettings, best_tasks

SEEDS, ROUNDS, SHOWN = (11, 12, 13, 14, 15), 8, 5


def weak(client, task):
    return coevo.Population((3, 1), np.zeros((1, 4)))


def strong(client, task):
    settings = RacedSettings(population=60, elites=6, generations=12)
    return run_searches([SearchJob(client.simulators([task])[0], 0)], settings)[0].champion


def taught(client, learn, seed):
    name = f"{learn.__name__}-{seed}"
    evolution = Evolution(RunSettings.of(learner="remote", seed=seed), ROUNDS).open(client, name)
    with ThreadPoolExecutor(1) as pool:
        pool.submit(list, client.work(name, name, lambda each: learn(client, client.get_task(each.task_id))))
        list(evolution)
    last = {each.task_id for each in client.list_members(name, round=ROUNDS)}
    return last, [each.task for each in best_tasks(client, name, SHOWN)]


def main():
    header(
        "Seed",
        "Shared in the last round",
        *(f"{who} on {whose}'s" for whose in ("weak", "strong") for who in ("weak", "strong")),
    )
    with (
        tempfile.TemporaryDirectory() as folder,
        coevo.serve(Path(folder, "a.db")) as address,
        coevo.connect(address) as client,
    ):
        for seed in SEEDS:
            (first, easy), (second, hard) = (taught(client, learn, seed) for learn in (weak, strong))
            scores = [
                np.mean([client.evaluate(task, learn(client, task), "check").score for task in tasks])
                for tasks in (easy, hard)
                for learn in (weak, strong)
            ]
            row(seed, len(first & second), *scores)


if __name__ == "__main__":
    main()
