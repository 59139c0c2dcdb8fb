"""The share of a run that each teacher's own computing takes: `curricula.py [bike|walker] [STEPS]`.

That is asking, telling, saving and restoring it, in CPU time on one core, with a checkpoint after each round.
"""

import sys
import time

from harness import header, row

from coevo.core import pool
from coevo.loop import RunSettings
from coevo.loop.run import play_round
from coevo.teachers import TEACHERS


class Timed:
    seconds = 0.0

    def __init__(self, make, settings):
        self.teacher = self.timed(make)(settings)

    def __getattr__(self, name):
        return self.timed(getattr(self.teacher, name))

    @staticmethod
    def timed(function):
        def call(*arguments):
            start = time.process_time()
            result = function(*arguments)
            Timed.seconds += time.process_time() - start
            return result

        return call


def main(body="bike", steps=None):
    pool.set_threads(1)
    make = RunSettings.make_teacher
    RunSettings.make_teacher = lambda settings: Timed(make, settings)
    # Loads the kernels.
    play_round("warm", RunSettings.of(body, "cnn", steps=20_000, pretraining=1, courses=1), None)
    header("teacher", "seconds", "thousand steps/s", "teacher's share, %")
    for teacher in TEACHERS:
        usual = RunSettings.of(body, teacher, seed=50)
        # Rounds keep their usual length, so that checkpoints are as frequent.
        rounds = usual.rounds if steps is None else max(1, int(steps) * usual.rounds // usual.steps)
        checkpoint, Timed.seconds, start = None, 0.0, time.process_time()
        for _ in range(rounds):
            report = play_round(teacher, usual, checkpoint).report
            checkpoint = report.checkpoint
        seconds = time.process_time() - start
        row(teacher, seconds, report.statistics["spent"] / seconds / 1000, 100 * Timed.seconds / seconds)


if __name__ == "__main__":
    main(*sys.argv[1:])
