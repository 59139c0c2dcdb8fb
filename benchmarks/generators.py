"""The CNN and the GAN with an agent that has much left to learn, and that is frozen as in the paper.

The bike trains for a million steps. Then it stops learning, and labels courses for three million more.
"""

import numpy as np
from harness import header, row

from coevo.core import pool
from coevo.loop import RunSettings
from coevo.loop.run import play_round
from coevo.studies.curricula.generators import check_generator

SEEDS = range(3)
COURSES = 300


def check(teacher, seed):
    chosen = {"seed": seed, "steps": 4_000_000, "rounds": 4, "suites": ()}
    played = play_round("frozen", RunSettings.of("bike", teacher, **chosen), None)
    settings = RunSettings.of("bike", teacher, **chosen, **{"ppo.learning_rate": 0})
    for _ in range(settings.rounds - 1):
        played = play_round("frozen", settings, played.report.checkpoint)
    [(_, policy)] = played.examinations
    return check_generator(settings, played.report.checkpoint, policy, COURSES)


if __name__ == "__main__":
    pool.set_threads(1)
    header("Method", "Figure", "Mean", "By seed")
    for teacher in ("cnn", "gan"):
        checks = [check(teacher, seed) for seed in SEEDS]
        for method, figures in checks[0].items():
            for figure in figures:
                values = [each[method][figure] for each in checks]
                row(method, figure, f"{np.mean(values):.3f}", " ".join(f"{each:.2f}" for each in values))
