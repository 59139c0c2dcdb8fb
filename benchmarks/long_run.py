"""A run of ten times the default length: do novel tasks keep coming, at a steady cost?"""

import resource
import tempfile
import time
from pathlib import Path

from harness import header, row

from coevo.client import connect
from coevo.loop import Evolution, RunSettings
from coevo.loop.defaults import DEFAULT_ROUNDS
from coevo.server import serve


def main():
    header("Rounds", "Novel", "Novel and solved", "CPU seconds a round", "Peak MB")
    with (
        tempfile.TemporaryDirectory() as folder,
        serve(Path(folder, "a.db")) as address,
        connect(address) as client,
    ):
        start = time.process_time()
        for played in Evolution(RunSettings.of(), 10 * DEFAULT_ROUNDS).open(client):
            if played.number % DEFAULT_ROUNDS == 0:
                seconds, start = (time.process_time() - start) / DEFAULT_ROUNDS, time.process_time()
                peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1024
                row(
                    played.number,
                    played.statistics["novel"],
                    played.statistics["novel_solved"],
                    seconds,
                    peak,
                )


if __name__ == "__main__":
    main()
