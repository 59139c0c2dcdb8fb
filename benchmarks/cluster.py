"""A study on one Dask worker, on two and on threads, and the costs that bound a larger cluster.

`python benchmarks/cluster.py [TREATMENTS]` takes about three minutes on two cores with the default six.
Fewer treatments give the cluster's start a larger share of the time.
"""

import sys
import tempfile
import time
from dataclasses import replace
from pathlib import Path
from statistics import fmean, median

from harness import command, header, on_cores, row

from coevo.client import connect
from coevo.compute.cluster import open_cluster
from coevo.core import pool
from coevo.learners.elitist.settings import SearchSettings
from coevo.server import serve
from coevo.studies.assessing import Protocol, search_tasks
from coevo.studies.rewards.study import Study, StudyRun

TREATMENTS = "analytic-stable,analytic-saddle,empirical-stable,empirical-antistable,analytic-unstable,uniform"
WAYS = {
    "One worker": ["--dask=local", "--threads=1"],
    "Two workers": ["--dask=local", "--threads=2"],
    "Two threads": ["--threads=2"],
}
JOBS = 300


def study(*options):
    """The seconds of a whole command on a new database, starting the cluster included, and its output."""
    done = command("study", "rewards", "--tasks=1", "--json", *options)
    return done.seconds, done.output


def speeds(treatments):
    study("--quick", "--runs=1")  # Compiles the kernels.
    results = {name: study(f"--treatments={treatments}", *options) for name, options in WAYS.items()}
    slowest, expected = results["One worker"]
    header(
        f"One task, {len(expected['conditions'])} treatments, whole command",
        "Seconds",
        "Speed",
        "Same result",
    )
    for name, (seconds, result) in results.items():
        row(name, seconds, f"{slowest / seconds:.2f}x", result == expected)


def seconds_each(function, items, average=fmean):
    seconds = []
    for item in items:
        start = time.perf_counter()
        function(item)
        seconds.append(time.perf_counter() - start)
    return average(seconds)


def server_costs(db):
    """Seconds for each condition at the paper's size, on one thread, and the simulators that were used."""
    # Curves and champions of the full size, from searches that cost little.
    cheap = Protocol(SearchSettings(population=4, elites=1))
    with serve(db) as address, connect(address) as client:
        warm = Study(1, protocol=Protocol(SearchSettings(4, 1, 5), runs=1, seed=1))
        StudyRun(client, warm).complete()
        tasks = [each.task for each in StudyRun(client, Study(3, protocol=cheap)).conditions]
        pool.set_threads(1)
        costs = {"P": seconds_each(lambda task: (client.simulators([task]), client.baselines([task])), tasks)}
        pool.set_threads(2)
        simulators = client.simulators(tasks)
        reports = search_tasks(simulators, cheap)
        pool.set_threads(1)
        # Medians, since one slow flush of a shared disk outweighs many commits.
        costs["R"] = seconds_each(lambda report: client.record_assessments([report]), reports, median)
        bare = [replace(report, champions=None) for report in reports]
        costs["C"] = seconds_each(lambda report: client.record_assessments([report]), bare, median)
    costs["S"] = seconds_each(lambda each: search_tasks([each], Protocol(runs=1)), simulators[::3])
    return costs, simulators


def dispatch_cost(simulators):
    """This process's seconds for each job that carries a task. It holds the scheduler too."""
    with open_cluster("local") as executor:
        executor.submit(bool, simulators[0]).result()
        start = time.process_time()
        list(executor.map(bool, (simulators[index % len(simulators)] for index in range(JOBS))))
        return (time.process_time() - start) / JOBS


def limits():
    with tempfile.TemporaryDirectory() as folder:
        costs, simulators = server_costs(Path(folder, "costs.db"))
    costs["D"] = dispatch_cost(simulators)
    meanings = {
        "S": "a search",
        "P": "a condition's reward and baselines",
        "R": "recording a condition, champions scored",
        "C": "a call that only commits its curves",
        "D": "dispatching a search",
    }
    header("Cost on one thread", "Of", "Milliseconds")
    for name, meaning in meanings.items():
        row(name, meaning, 1000 * costs[name])
    runs = Protocol.runs
    work, serial = runs * costs["S"], costs["R"] + runs * costs["D"]
    header("Limit", "Worker threads kept busy")
    for threads in (1, 2, 16):
        row(f"One command, server threads: {threads}", work / (costs["P"] / threads + serial))
    row("One SQLite file, at three commits a condition", work / (3 * costs["C"]))


def main(cores):
    speeds(sys.argv[1] if sys.argv[1:] else TREATMENTS)
    limits()


if __name__ == "__main__":
    on_cores(main, counts=(2,))
