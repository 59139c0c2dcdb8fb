"""A server, a teacher and a worker, each in a process of its own, and each killed in turn."""

import socket
import subprocess
import sys
import time
from contextlib import ExitStack
from pathlib import Path

from coevo.client import connect

SPACE = Path(__file__).parents[2] / "examples" / "curricula" / "sums.toml"
WORKER = """
import sys, coevo
with coevo.connect(sys.argv[1], patience=60) as client:
    while True:
        trials = client.ask_trials("run", 8)
        client.tell_trials("run", [(each.id, each.parameters["digits"] < 5, 1) for each in trials])
        print(*(each.id for each in trials), flush=True)
"""


def test_no_acknowledged_result_is_lost_or_doubled(db, tmp_path, monkeypatch):
    monkeypatch.setenv("COEVO_TOKEN", "a-token-that-outlives-the-server")
    with socket.create_server(("127.0.0.1", 0)) as held:
        address = f"127.0.0.1:{held.getsockname()[1]}"
    commands = {
        "server": ["-m", "coevo.cli", "serve", "--db", db, "--listen", address],
        "teacher": ["-m", "coevo.cli", "teach", "--space", SPACE, "--run", "run", "--server", address],
        "worker": ["-c", WORKER, address],
    }
    processes = {}

    def start(name):
        log = stack.enter_context((tmp_path / name).open("a"))
        size = log.tell()
        processes[name] = subprocess.Popen([sys.executable, *commands[name]], stdout=log, stderr=log)
        stack.callback(processes[name].wait)
        stack.callback(processes[name].kill)
        wait_for(lambda: (tmp_path / name).stat().st_size > size)

    def wait_for(condition):
        while not condition():
            for name, process in processes.items():
                assert process.poll() is None, (tmp_path / name).read_text()[-2000:]
            time.sleep(0.02)

    with ExitStack() as stack:
        for name in commands:
            start(name)
        client = stack.enter_context(connect(address, patience=60))
        for name in commands:
            processes[name].kill()
            processes[name].wait()
            start(name)
            target = client.get_run("run").rounds + 3
            wait_for(lambda: client.get_run("run").rounds >= target)  # noqa: B023
        processes["worker"].kill()
        processes["worker"].wait()
        processes["teacher"].kill()
        stored = [each.id for each in client.list_trials("run")]
        taught = [each.statistics["trials"] for each in client.list_rounds("run")]
    acknowledged = set(map(int, (tmp_path / "worker").read_text().split()))
    assert len(stored) == len(set(stored)) >= taught[-1]
    assert acknowledged <= set(stored)
    # Each of the two workers may have been killed between an answer and its line.
    assert len(stored) - len(acknowledged) <= 16
    assert taught == sorted(set(taught))
