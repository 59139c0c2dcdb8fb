"""Timing and tables for the benchmarks."""

import itertools
import json
import os
import re
import subprocess
import sys
import tempfile
import time
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

# Long enough for the mix of fresh and fallen bodies to settle, and for every bike to be reset.
WARM_UP = 300
# A process reads its own peak, since the one that `wait4` gives starts from its parent's size.
_MEASURED = """import atexit, sys
atexit.register(lambda: print(open("/proc/self/status").read(), file=sys.stderr))
"""


class Finished(NamedTuple):
    """A process's output, its seconds from start to exit, and its peak memory in MiB."""

    output: Any
    seconds: float
    peak: float


def best_times(contenders, seconds=0.5, rounds=3, warm_up=True):
    """The shortest time of each callable. They take turns, so that a slow spell hits all alike."""
    best = dict.fromkeys(contenders, float("inf"))
    for run in contenders.values() if warm_up else ():
        run()
    for _ in range(rounds):
        for name, run in contenders.items():
            until = time.perf_counter() + seconds / rounds
            while True:
                start = time.perf_counter()
                run()
                end = time.perf_counter()
                best[name] = min(best[name], end - start)
                if end > until:
                    break
    return best


def on_cores(main, counts=(1, 2)):
    """Call `main(cores)` in a process pinned to each number of cores, which binds every library's threads."""
    if "BENCHMARK_CORES" in os.environ:
        return main(int(os.environ["BENCHMARK_CORES"]))
    usable = sorted(os.sched_getaffinity(0))
    for count in counts:
        # An OpenBLAS core type that is forced from outside would slow NumPy.
        environment = {name: value for name, value in os.environ.items() if not name.startswith("OPENBLAS")}
        os.sched_setaffinity(0, usable[:count])
        subprocess.run(
            [sys.executable, *sys.argv], env={**environment, "BENCHMARK_CORES": str(count)}, check=True
        )
    return os.sched_setaffinity(0, usable)


def stepper(step, task, slots, steps):
    """A callable that takes `steps` steps, on from where it last stopped, and their number in all slots."""
    actions = np.random.default_rng(0).uniform(-1, 1, (WARM_UP, slots, task.actions)).astype(np.float32)
    turns = itertools.cycle(actions)

    def run(count=steps):
        for each in itertools.islice(turns, count):
            step(each)

    run(WARM_UP)
    return run, slots * steps


def program(code, *arguments, folder=None):
    """Run Python code in a new process, by default in an empty folder."""
    # An installed package has its bytecode. Without it, a start takes twice as long.
    environment = {name: value for name, value in os.environ.items() if name != "PYTHONDONTWRITEBYTECODE"}
    with tempfile.TemporaryDirectory() as empty:
        line, start = [sys.executable, "-c", _MEASURED + code, *map(str, arguments)], time.perf_counter()
        done = subprocess.run(line, cwd=folder or empty, env=environment, capture_output=True, text=True)
        seconds = time.perf_counter() - start
    if done.returncode:
        raise RuntimeError(f"{code} {arguments} failed:\n{done.stderr}")
    return Finished(done.stdout, seconds, peak_memory(status=done.stderr))


def command(*arguments, folder=None):
    """Run `coevo`. With --json, the output is parsed."""
    done = program("from coevo.cli.main import main; main()", *arguments, folder=folder)
    return done._replace(output=json.loads(done.output)) if "--json" in arguments else done


def peak_memory(pid="self", status=None):
    """The most MiB that a process has held."""
    return int(re.search(r"VmHWM:\s*(\d+)", status or Path(f"/proc/{pid}/status").read_text())[1]) / 1024


def row(*cells):
    """Print a row of a Markdown table."""
    shown = [
        f"{cell:,.{0 if abs(cell) >= 100 else 1 if abs(cell) >= 10 else 2}f}"
        if isinstance(cell, float)
        else str(cell)
        for cell in cells
    ]
    print("| " + " | ".join(shown) + " |", flush=True)


def header(*names):
    print()
    row(*names)
    row(*["---"] * len(names))
