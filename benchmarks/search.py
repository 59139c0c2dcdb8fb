"""What a whole search and a whole co-evolution cost, beside the bare scoring kernel."""

import tempfile
import time
from pathlib import Path

from harness import best_times, command, header, on_cores, row

from coevo.client import connect
from coevo.core.breeding import random_population
from coevo.dynamics.builtin import PENDULUM
from coevo.dynamics.rewards import simulator_for
from coevo.dynamics.scoring import score
from coevo.dynamics.starts import search_starts
from coevo.server import serve
from coevo.studies.assessing import Protocol, search_tasks


def through_python(runs):
    """Steps and seconds on a new database, from storing the task to recording the assessment."""
    with (
        tempfile.TemporaryDirectory() as folder,
        serve(Path(folder, "a.db")) as address,
        connect(address) as client,
    ):
        start = time.perf_counter()
        reports = search_tasks(client.simulators([PENDULUM]), Protocol(runs=runs))
        return client.record_assessments(reports)[0].steps, time.perf_counter() - start


def main(cores):
    command("evolve", "--rounds", "1", "--measure", "0")
    command("search", "pendulum", "--runs", "1")
    through_python(1)
    inputs = (simulator_for(PENDULUM), random_population((3, 50, 20, 1), 200, 0), search_starts(PENDULUM))
    kernel = 1e6 / best_times({"kernel": lambda: score(*inputs)}, 1)["kernel"]
    header("Job", "Cores", "Seconds", "Million steps/s", "Share of the kernel's rate", "Peak MB")

    def report(name, steps, seconds, peak=""):
        row(name, cores, seconds, steps / seconds / 1e6, f"{steps / seconds / kernel:.0%}", peak)

    report("The kernel, one generation", 1e6, 1e6 / kernel)
    for runs in (1, 10):
        report(f"Python, {runs} searches", *through_python(runs))
    for line in (
        ["search", "pendulum"],
        ["search", "pendulum", "--runs", "30"],
        *([["evolve", "--measure", "0"]] if cores > 1 else []),
    ):
        result, seconds, peak = command(*line, "--json")
        report(f"`coevo {' '.join(line)}`", result["steps"], seconds, peak)


if __name__ == "__main__":
    on_cores(main)
