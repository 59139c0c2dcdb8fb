"""History at scale: first pages, exports, recording, and recording during an export.

    python benchmarks/history.py [queries] [export] [reading] [recording] [--folder DIR]

The large database takes 3 GB and a few minutes to write. With --folder, it is kept there for the next time.
"""

import argparse
import statistics
import subprocess
import sys
import tempfile
import time
from contextlib import ExitStack, suppress
from functools import partial
from pathlib import Path

import psutil
from harness import best_times, header, row
from history_data import SCORES_PER_TASK, fill, landmarks, queries
from history_recording import CLIENTS, coevo_recorder, recording_rates
from serving import METHODS, plain_channel, server_process

from coevo.wire.codec import decode

SIZES = (1000, 100_000)


def database(folder, tasks):
    db = folder / f"{tasks}.db"
    if not db.exists():
        fill(folder / "unfinished.db", tasks)
        (folder / "unfinished.db").rename(db)
    return db


def call(channel, method, fields):
    return decode(method.response.FromString(channel.unary_unary(method.path)(method.write_request(fields))))


def first_pages(folder):
    """Through gRPC, with the default page of 100 records."""
    with ExitStack() as stack:
        calls = {}
        for size in SIZES:
            db = database(folder, size)
            _, address = stack.enter_context(server_process(db, "--quiet"))
            channel = stack.enter_context(plain_channel(address))
            for name, (method, fields) in queries(landmarks(db)).items():
                calls.setdefault(name, {})[size] = partial(call, channel, METHODS[method], fields)
        header("coevo history ...", *(f"{size:,} tasks, ms" for size in SIZES), "ratio")
        ratios = []
        for name, contenders in calls.items():
            small, large = best_times(contenders, seconds=0.3).values()
            ratios.append(large / small)
            row(name, small * 1000, large * 1000, large / small)
        row("the worst", "", "", max(ratios))


def start_export(*options):
    return psutil.Popen([sys.executable, "-m", "coevo.cli", "history", *options], stdout=subprocess.DEVNULL)


def exports(folder):
    """One process holds the command and its server."""
    header("Export", "Rows", "Peak memory, MiB", "Rows a second")
    for options, per_task in ((("scores", "--csv"), SCORES_PER_TASK), (("tasks", "--json"), 1)):
        for size in SIZES:
            db = database(folder, size)
            start, peak = time.perf_counter(), 0
            process = start_export(*options, "--db", db)
            while process.poll() is None:
                with suppress(psutil.NoSuchProcess):
                    peak = max(peak, process.memory_info().rss)
                time.sleep(0.02)
            assert process.returncode == 0
            rows = size * per_task
            row(" ".join(options), f"{rows:,}", peak / 2**20, rows / (time.perf_counter() - start))


def recording_while_reading(folder):
    """One client's calls, alone and while another exports from the same server."""
    header("One client records a result", "Median, ms", "Slowest, ms")
    # This part writes, so it has a database of its own.
    db = database(folder, 20_000)
    with server_process(db, "--quiet") as (_, address):
        record, seed = coevo_recorder(address, 0), time.time_ns() // 1000
        record(seed)
        for options in ((), ("scores", "--csv"), ("tasks", "--csv")):
            with ExitStack() as stack:
                if options:
                    stack.callback(start_export(*options, "--server", address).kill)
                    time.sleep(2)
                times, until = [], time.perf_counter() + 4
                while (start := time.perf_counter()) < until:
                    record(seed := seed + 1)
                    times.append(1000 * (time.perf_counter() - start))
            row(
                f"during history {' '.join(options)}" if options else "alone",
                statistics.median(times),
                max(times),
            )


def recording(folder):
    with tempfile.TemporaryDirectory(dir=folder) as fresh:
        rates = recording_rates(Path(fresh))
    header(f"{CLIENTS} clients, a result a call", "Results a second", "coevo's lead")
    for name, rate in rates.items():
        row(name, rate, next(iter(rates.values())) / rate)


PARTS = {
    "queries": first_pages,
    "export": exports,
    "reading": recording_while_reading,
    "recording": recording,
}

if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("parts", nargs="*", metavar="|".join(PARTS))
    parser.add_argument("--folder", type=Path)
    arguments = parser.parse_args()
    # Not the system's temporary folder, which may be in memory and so never wait for a disk.
    with tempfile.TemporaryDirectory(dir=".") as passing:
        for part in arguments.parts or PARTS:
            PARTS[part]((arguments.folder or Path(passing)).resolve())
