"""Every feature through every interface, at a small, the usual and ten times the usual size, in one table.

    python benchmarks/overview.py [PART...] [--seed N]

Tasks come from a new seed each time, which is printed. Each part runs in a process of its own, on two cores.
Peak memory is taken before any peer is loaded, and over gRPC it is the client's and the server's together.
"""

import argparse
import multiprocessing
import os
import pkgutil
import random
import tempfile
import time
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path

from harness import Finished, best_times, header, peak_memory, row
from overview_bench import CORES, Bench

PARTS = {
    "start": "overview_commands:start",
    "tasks": "overview_commands:tasks",
    "scoring": "overview_simulation:scoring",
    "rewards": "overview_simulation:rewards",
    "stepping": "overview_simulation:stepping",
    "terrain": "overview_simulation:terrain",
    "ppo": "overview_simulation:ppo",
    "evolve": "overview_commands:evolve",
    "studies": "overview_commands:studies",
    "history": "overview_commands:history",
}


def first_run(bench, case):
    """A case's result, seconds and peak memory."""
    processes = ["self", *([bench.server[0].pid] if "gRPC" in case.interface else [])]
    for pid in processes:
        Path(f"/proc/{pid}/clear_refs").write_text("5")  # Resets the peak.
    start = time.perf_counter()
    result = case.run()
    if isinstance(result, Finished):
        return result
    return result, time.perf_counter() - start, sum(map(peak_memory, processes))


def measure(part, seed, shared):
    with Bench(part, seed, shared) as bench:
        for case, (result, seconds, peak) in [
            (case, first_run(bench, case)) for case in pkgutil.resolve_name(PARTS[part])(bench)
        ]:
            if not case.once:
                seconds = min(seconds, best_times({"": case.run}, 0.4, 2, warm_up=False)[""])
            peer, theirs = case.peer(result) if case.peer else ("", None)
            compared = (1000 * theirs, theirs / seconds) if theirs else ("", "")
            row(case.feature, case.size, case.interface, 1000 * seconds, peer, *compared, round(peak))


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("parts", nargs="*", metavar="PART", help=", ".join(PARTS))
    parser.add_argument("--seed", type=int, default=random.randrange(10**6, 10**9))
    arguments = parser.parse_args()
    if unknown := set(arguments.parts) - PARTS.keys():
        parser.error(f"no part is named {unknown.pop()}; choose from {', '.join(PARTS)}")
    os.sched_setaffinity(0, sorted(os.sched_getaffinity(0))[:CORES])
    print(f"Seed {arguments.seed}")
    header("Feature", "Size", "Interface", "ms", "Peer", "Peer's ms", "Ratio", "Peak MiB")
    start = time.perf_counter()
    # Not the system's temporary folder, which may be in memory and so never wait for a disk.
    with tempfile.TemporaryDirectory(dir=".", prefix=".overview-") as shared:
        for part in arguments.parts or PARTS:
            with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as process:
                process.submit(measure, part, arguments.seed, Path(shared).resolve()).result()
    print(f"\n{time.perf_counter() - start:.0f} s in all")


if __name__ == "__main__":
    main()
