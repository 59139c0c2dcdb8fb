"""The dashboard in Chromium, beside a million scores: opening each page, a new round, and a watched run.

    python benchmarks/dashboard.py [pages] [rounds] [watched] [--folder DIR]

The database is that of history.py. With --folder, it is kept there for the next time, and this adds to it.
"""

import argparse
import json
import os
import random
import statistics
import subprocess
import sys
import tempfile
import time
from contextlib import contextmanager, suppress
from pathlib import Path

import psutil
from browser import open_chromium
from harness import command, header, row
from history import SIZES, database

from coevo.client import MemberReport, RoundReport, connect
from coevo.core.breeding import random_population
from coevo.server import serve

NEW_ROUNDS, WATCHED_ROUNDS, REPEATS = 20, 4, 2


@contextmanager
def dashboard(db):
    """The command, with a server of its own, so that the server's work is counted too."""
    line = [sys.executable, "-m", "coevo.cli", "dashboard", "--json", f"--db={db}"]
    with subprocess.Popen(line, stdout=subprocess.PIPE) as process:
        try:
            root, key = json.loads(process.stdout.readline())["url"].split("/?")
            yield process.pid, lambda path: f"{root}{path}{'&' if '?' in path else '?'}{key}"
        finally:
            process.terminate()


def cpu_seconds(pid):
    total, process = 0.0, psutil.Process(pid)
    for each in (process, *process.children(recursive=True)):
        with suppress(psutil.NoSuchProcess):
            total += sum(each.cpu_times()[:4])
    return total


def wait_until(browser, condition):
    while not browser.execute_script(f"return {condition}"):
        time.sleep(0.03)


def wait_until_whole(browser):
    wait_until(
        browser, "!document.querySelector('[data-later]') && !document.body.innerText.includes('fill in')"
    )


def pages(browser, db):
    """Each page's first opening, in a dashboard that has just started."""
    paths = {
        "runs": "/",
        "a run of 2,000 rounds": "/run?name=second",
        "five such runs, overlaid": "/overlay?name=first&name=second&name=bikes&name=fourth&name=walkers",
        "tasks": "/tasks",
        "tasks by TIC, with a bound on gain": "/tasks?sort=tic&min_gain=0.4",
        "a run's tasks by difficulty, last page": "/tasks?run=walkers&sort=-difficulty&page=10",
    }
    with serve(db) as address, connect(address) as client:
        for run, name in (("first", "equations"), ("bikes", "a course")):
            [task] = (each.task for each in client.list_tasks(run, sort="-time", limit=1))
            policy = random_population((task.observations, 8, task.actions), 1, 0)
            evaluation = client.evaluate(task, policy, "benchmark")
            paths[f"a task with {name}"] = f"/task/{task.id}"
            paths[f"an episode with {name}"] = f"/task/{task.id}/policy/{evaluation.policy_id}"
    paths |= {"learners": "/learners", "a run's report": "/report?name=second"}
    header("page", "seconds to open", "CPU seconds to open", "seconds until whole", "CPU seconds until whole")
    with dashboard(db) as (pid, url):
        for name, path in paths.items():
            start, before = time.perf_counter(), cpu_seconds(pid)
            browser.get(url(path))
            opened = time.perf_counter() - start, cpu_seconds(pid) - before
            wait_until_whole(browser)
            row(name, *opened, time.perf_counter() - start, cpu_seconds(pid) - before)


def rounds(browser, db):
    """From a round's recording, at a random moment, to its number on the page of a run of 2,000 rounds."""
    delays = []
    with serve(db) as address, connect(address) as client, dashboard(db) as (pid, url):
        done, tasks = client.get_run("fourth").rounds, list(client.list_tasks("fourth", limit=10))
        browser.get(url("/run?name=fourth"))
        wait_until_whole(browser)
        before = cpu_seconds(pid)
        for number in range(done + 1, done + 1 + NEW_ROUNDS):
            time.sleep(random.random())
            members = [
                MemberReport(key=10**6 + 10 * number + place, task_id=each.id, status="kept", fitness=0.5)
                for place, each in enumerate(tasks)
            ]
            client.record_round(RoundReport(run="fourth", number=number, steps=1, members=members))
            start = time.perf_counter()
            wait_until(browser, f"document.querySelector('.headlines strong').innerText == '{number:,}'")
            delays.append(time.perf_counter() - start)
        header("new rounds", "median seconds to appear", "longest", "CPU seconds for each")
        row(NEW_ROUNDS, statistics.median(delays), max(delays), (cpu_seconds(pid) - before) / NEW_ROUNDS)


def watched(browser, db):
    """The default run, alone and watched in turn. Each continues a run whose first round is done."""
    header("run", "seconds", "its CPU seconds", "dashboard's", "browser's", "those two, % of the run's")
    with dashboard(db) as (pid, url):
        # The first of these stores what all of them need, and so is not shown.
        for turn, watching in enumerate([False, *[False, True] * REPEATS]):
            evolve = ["evolve", f"--run=watched-{time.time()}", "--measure=0", f"--db={db}"]
            command(*evolve, "--rounds=1")
            browser.get(url(f"/run?name={evolve[1].removeprefix('--run=')}") if watching else "about:blank")
            pids = (pid, browser.service.process.pid)
            before, own = list(map(cpu_seconds, pids)), sum(os.times()[2:4])
            seconds = command(*evolve, f"--rounds={1 + WATCHED_ROUNDS}").seconds
            own = sum(os.times()[2:4]) - own
            spent = [cpu_seconds(each) - earlier for each, earlier in zip(pids, before, strict=True)]
            if turn:
                row("watched" if watching else "alone", seconds, own, *spent, 100 * sum(spent) / own)


if __name__ == "__main__":
    parts = {each.__name__: each for each in (pages, rounds, watched)}
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("parts", nargs="*", choices=list(parts))
    parser.add_argument("--folder", type=Path)
    arguments = parser.parse_args()
    with (
        tempfile.TemporaryDirectory(dir=".") as made,
        open_chromium() or sys.exit("this needs Chromium") as chromium,
    ):
        large = database(arguments.folder or Path(made), SIZES[-1]).resolve()
        for name in arguments.parts or parts:
            parts[name](chromium, large)
            print(f"\nLoad average: {os.getloadavg()[0]:.1f} on {os.process_cpu_count()} cores.")
