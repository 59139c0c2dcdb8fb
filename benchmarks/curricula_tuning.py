"""Teachers' trials on the validation suite: `curricula_tuning.py bike|walker RESULTS.jsonl [TEACHER...]`.

Every teacher of a body has as many trials, on the same seeds, which no study uses. A trial's figure is the
mean validation progress of its last three rounds. Results are appended to the file, so a stopped run resumes.
"""

import json
import sys
from pathlib import Path
from statistics import fmean

from coevo.core import pool
from coevo.experiments.curriculum import Curriculum
from coevo.experiments.curriculum_settings import CurriculumSettings, Tuition

SEEDS = {"bike": (100, 101), "walker": (100,)}
STEPS = {"bike": 3_000_000, "walker": 10_000_000}
ROUNDS = 5

THIRDS = [
    {"reach": reach, "medium": medium, "hard": hard}
    for reach, medium, hard in (
        (1.5, 0.4, 0.4),
        (1.5, 0.3, 0.7),
        (1.2, 0.3, 0.7),
        (2.0, 0.5, 0.1),
        (1.2, 0.4, 0.4),
    )
]
TRIALS = {
    "bike": {
        "random": [{"reach": reach} for reach in (1.0, 1.25, 1.5, 1.75, 2.0)],
        "neat": [
            {"criterion": "spread", "fresh": False, "rewards": 1.0, "growth": 0.0, "mutation": 0.1},
            {"criterion": "difficulty", "fresh": True, "rewards": 0.3, "growth": 0.0, "mutation": 0.1},
            {"criterion": "learnability", "fresh": True, "rewards": 0.3, "growth": 0.0, "mutation": 0.2},
            {"criterion": "spread", "fresh": True, "rewards": 0.3, "growth": 0.0, "mutation": 0.2},
            {"criterion": "spread", "fresh": True, "rewards": 0.3, "growth": 1.0, "mutation": 0.2},
        ],
        "neat-paper": [
            {"reach": reach, "mutation": mutation}
            for reach, mutation in ((1.5, 0.1), (1.5, 0.25), (1.0, 0.1), (1.0, 0.25), (1.25, 0.4))
        ],
        "plr": [
            {"criterion": criterion, "fresh": fresh, "replay": replay, "reach": reach}
            for criterion, fresh, replay, reach in (
                ("advantage", False, 0.5, 1.5),
                ("advantage", True, 0.5, 1.5),
                ("advantage", True, 0.8, 1.5),
                ("advantage", True, 0.8, 1.25),
                ("advantage", False, 0.8, 1.25),
            )
        ],
        "accel": [
            {"fresh": fresh, "stride": stride, "breed": breed, "reach": reach}
            for fresh, stride, breed, reach in (
                (False, 0.3, 1.0, 1.5),
                (True, 0.3, 1.0, 1.5),
                (True, 0.6, 1.0, 1.5),
                (True, 0.6, 0.5, 2.0),
                (True, 1.0, 0.5, 1.5),
            )
        ],
        "alp-gmm": [
            {"reach": reach, "window": window}
            for reach, window in ((1.0, 250), (1.25, 250), (1.5, 250), (2.0, 250), (1.25, 500))
        ],
        "labelling": THIRDS,
        "cnn": THIRDS,
        "gan": THIRDS,
    },
    "walker": {},
}


def trial(body, teacher, changes, seed):
    settings = CurriculumSettings.of(Tuition.of(body, teacher, seed, **changes), STEPS[body], rounds=ROUNDS)
    curriculum = Curriculum(settings)
    return [curriculum.play("trial").report.statistics["validation"]["progress"] for _ in range(ROUNDS)]


def main(body, path, *teachers):
    pool.set_threads(1)
    results = Path(path)
    results.touch()
    known = {json.dumps(case): curve for case, curve in map(json.loads, results.read_text().splitlines())}
    for teacher in teachers or TRIALS[body]:
        for changes in TRIALS[body][teacher]:
            figures = []
            for seed in SEEDS[body]:
                case = [body, teacher, changes, seed]
                if not (curve := known.get(json.dumps(case))):
                    curve = trial(*case)
                    with results.open("a") as file:
                        print(json.dumps([case, curve]), file=file)
                figures.append(fmean(curve[-3:]))
            print(f"{teacher:12}{fmean(figures):.4f}  {changes}", flush=True)


if __name__ == "__main__":
    main(*sys.argv[1:])
