"""The cost of a sampled task's equilibria at all treatment actions, beside one search run on one core."""

import time

import numpy as np
from harness import best_times, header, on_cores, row

from coevo.dynamics.builtin import TASK15
from coevo.dynamics.equilibria import find_equilibria, treatment_actions
from coevo.dynamics.polynomial import Shape
from coevo.dynamics.rewards import simulator_for
from coevo.dynamics.sampling import Distribution
from coevo.learners.elitist.search import run_searches
from coevo.learners.elitist.settings import SearchJob, SearchSettings

SAMPLES = {Shape(1, 1): 1000, Shape(0, 2): 200, Shape(2, 0): 100, Shape(1, 2): 20, Shape(2, 2): 10}


def measure(task):
    """Seconds, and whether every result is complete."""
    start = time.perf_counter()
    found = [find_equilibria(task, action) for action in treatment_actions(task.shape)]
    return time.perf_counter() - start, all(each.complete for each in found)


def main(cores):
    job = SearchJob(simulator_for(TASK15), seed=0)
    search = best_times({"search": lambda: run_searches([job], SearchSettings())})["search"]
    print(f"One search run of task 15 on {cores} core: {search:.2f} s")
    header(
        "cyclic + bounded", "tasks", "complete", "mean ms", "median ms", "worst ms", "mean, % of the search"
    )
    for shape, count in SAMPLES.items():
        tasks = [Distribution(shape).sample(0, index) for index in range(count)]
        measure(tasks[0])
        seconds, complete = zip(*map(measure, tasks), strict=True)
        times = [1000 * summary(seconds) for summary in (np.mean, np.median, np.max)]
        row(
            f"{shape.cyclic} + {shape.bounded}", count, sum(complete), *times, 100 * np.mean(seconds) / search
        )


if __name__ == "__main__":
    on_cores(main, counts=(1,))
