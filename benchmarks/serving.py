"""A server in a process of its own, as users run it. The tests use this too."""

import json
import subprocess
import sys
from contextlib import contextmanager


@contextmanager
def server_process(db, *options, listen="127.0.0.1:0", **settings):
    """Give the process and its address, and kill it on leaving."""
    command = [sys.executable, "-m", "coevo.cli", "serve", "--db", db, "--listen", listen, "--json", *options]
    with subprocess.Popen(command, stdout=subprocess.PIPE, **settings) as process:
        try:
            yield process, json.loads(process.stdout.readline())["address"]
        finally:
            process.kill()
