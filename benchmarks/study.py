"""The reward study at the paper's settings on a few tasks, beside the scoring kernel's own rate.

`python benchmarks/study.py [TASKS [RUNS]]`. A task takes about a minute on two cores. Fewer runs than the
paper's 10 are quicker, but give the rewards and baselines a larger share of the time.
"""

import resource
import sys
import tempfile
import time
from dataclasses import replace
from pathlib import Path

from harness import header, on_cores, row

from coevo.client import connect
from coevo.core import pool
from coevo.core.breeding import random_population
from coevo.dynamics.rewards import simulator_for
from coevo.dynamics.scoring import score
from coevo.dynamics.starts import search_starts
from coevo.dynamics.task import Reward
from coevo.learners.elitist.settings import SearchSettings
from coevo.server import serve
from coevo.studies.assessing import Protocol
from coevo.studies.rewards.study import QUICK, Study, StudyRun
from coevo.studies.rewards.summary import summarise

KERNEL_GENERATIONS = 40


def kernel_rate(simulators):
    """Steps a second with every core scoring whole generations, and nothing else."""
    task, settings = simulators[0].task, SearchSettings()
    population = random_population(settings.layers(task.shape), settings.population, 1)
    starts, jobs = search_starts(task), simulators * -(-KERNEL_GENERATIONS // len(simulators))
    start = time.perf_counter()
    pool.parallel_map(lambda simulator: score(simulator, population, starts), jobs)
    return len(jobs) * len(population) * len(starts) * task.steps / (time.perf_counter() - start)


def main(cores):
    tasks, runs = (*map(int, sys.argv[1:]), *(2, 10)[len(sys.argv) - 1 :])
    with tempfile.TemporaryDirectory() as folder, serve(Path(folder) / "study.db") as address:
        client = connect(address)
        # Another seed, so that this compiles the kernels but leaves no hitmap behind.
        StudyRun(client, replace(QUICK, tasks=1, protocol=replace(QUICK.protocol, runs=1, seed=1))).complete()
        start, processor = time.perf_counter(), time.process_time()
        run = StudyRun(client, Study(tasks, protocol=Protocol(runs=runs)))
        run.complete()
        outcomes = run.assessed()
        summarise(outcomes, seed=0)
        seconds, processor = time.perf_counter() - start, time.process_time() - processor
        same = client.simulators([outcome.task for outcome in outcomes])
        client.close()
    megabytes = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1024
    uniform = [simulator_for(replace(simulator.task, reward=Reward())) for simulator in same]
    rate = sum(outcome.assessment.steps for outcome in outcomes) / seconds
    header(
        f"{tasks} tasks x 9 treatments x {runs} runs on {cores} cores", "Million steps/s", "The study's share"
    )
    row(
        f"The study: {seconds:.0f} s, {processor / seconds / cores:.0%} busy, {megabytes:.0f} MB",
        rate / 1e6,
        "",
    )
    for name, simulators in (("the same rewards", same), ("the uniform reward", uniform)):
        kernel = max(kernel_rate(simulators) for _ in range(5))
        row(f"The kernel with {name}", kernel / 1e6, f"{rate / kernel:.0%}")


if __name__ == "__main__":
    on_cores(main, counts=(2,))
