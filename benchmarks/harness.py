"""Timing and tables for the benchmarks."""

import os
import subprocess
import sys
import time


def best_times(contenders, seconds=0.5, rounds=3):
    """The shortest time of each callable. They take turns, so that a slow spell hits all alike."""
    best = dict.fromkeys(contenders, float("inf"))
    for run in contenders.values():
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
