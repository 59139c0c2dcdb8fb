"""Raced searches beside exact ones, on the same tasks and seeds: `racing.py [TASKS]`."""

import sys
import time

import numpy as np
from harness import header, row

from coevo.core.tic import time_in_convergence
from coevo.dynamics import Distribution
from coevo.dynamics.baselines import compute_baselines
from coevo.dynamics.rewards import simulator_for
from coevo.learners.elitist import RacedSettings, SearchJob, SearchSettings, run_searches
from coevo.studies import load_suite
from coevo.studies.statistics import bootstrap_interval

RUNS = 10


def measure(simulator, scale, settings):
    start = time.perf_counter()
    runs = run_searches([SearchJob(simulator, seed) for seed in range(RUNS)], settings)
    seconds, curves = time.perf_counter() - start, scale.scores(np.array([each.curve for each in runs]))
    return seconds, sum(each.steps for each in runs) / 1e6, curves[:, -1].mean(), time_in_convergence(curves)


def main(count=12):
    sampled = (Distribution().sample(2027, index) for index in range(50))
    tasks = [
        task
        for pair in zip((each.task for each in load_suite()[1::4]), sampled, strict=False)
        for task in pair
    ]
    results = []
    for simulator in map(simulator_for, tasks):
        scale = compute_baselines(simulator).search
        if len(results) < int(count) and not scale.trivial:
            run_searches([SearchJob(simulator, 0)], RacedSettings(generations=2))
            results.append(
                [measure(simulator, scale, settings) for settings in (SearchSettings(), RacedSettings())]
            )
    exact, raced = np.array(results).transpose(1, 2, 0)
    header("For each task", "Exact", "Raced", "Difference, with a 95% interval")
    for name, before, after in zip(
        ("Seconds", "Million steps", "Final score", "TIC"), exact, raced, strict=True
    ):
        change = "{:.3f} ({:.3f} to {:.3f})".format(
            np.mean(after - before), *bootstrap_interval(after - before)
        )
        row(name, f"{before.mean():.3f}", f"{after.mean():.3f}", change)
    print(
        "TIC by task, exact and raced:",
        *(f"{a:.2f}/{b:.2f}" for a, b in zip(exact[3], raced[3], strict=True)),
    )


if __name__ == "__main__":
    main(*sys.argv[1:])
