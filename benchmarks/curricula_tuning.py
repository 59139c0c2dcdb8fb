"""Teachers' trials on the validation suite: `curricula_tuning.py bike|walker RESULTS.jsonl [TEACHER...]`.

Every teacher of a body has as many trials, on the same seeds, which no study uses. A trial's figure is the
mean validation progress of its last three rounds. Results are appended to the file, so a stopped run resumes.
"""

import json
import sys
from pathlib import Path
from statistics import fmean

from coevo.core import pool
from coevo.learners import RunContext
from coevo.loop import RunSettings
from coevo.loop.run import Loop

SEEDS = {"bike": (100, 101), "walker": (100,)}
STEPS = {"bike": 3_000_000, "walker": 10_000_000}
ROUNDS = 5


def grid(names, *rows):
    return [dict(zip(names.split(), row, strict=True)) for row in rows]


THIRDS = grid("reach medium hard", (1.5, 0.4, 0.4), (2.0, 0.4, 0.4), (2.0, 0.5, 0.1), (1.5, 0.3, 0.6))
TRIALS = {
    "bike": {
        "random": grid("reach", (1.25,), (1.5,), (1.75,), (2.0,)),
        "neat": grid(
            "criterion reach growth mutation",
            ("spread", 1.5, 2.0, 0.2),
            ("spread", 2.0, 2.0, 0.15),
            ("learnability", 1.5, 2.0, 0.2),
            ("difficulty", 1.5, 2.0, 0.2),
        ),
        "neat-paper": grid("reach mutation", (1.5, 0.1), (1.5, 0.25), (1.0, 0.25), (1.25, 0.4)),
        "plr": grid(
            "fresh replay reach", (False, 0.5, 1.5), (False, 0.8, 1.25), (True, 0.8, 1.25), (True, 0.8, 1.75)
        ),
        "accel": grid(
            "fresh stride breed reach",
            (False, 0.6, 0.5, 1.5),
            (True, 0.6, 1.0, 1.5),
            (True, 1.0, 0.5, 1.5),
            (True, 1.0, 0.25, 1.75),
        ),
        "alp-gmm": grid("reach window", (1.25, 250), (1.5, 250), (2.0, 250), (1.75, 500)),
        "labelling": THIRDS,
        "cnn": THIRDS,
        "gan": THIRDS,
    },
    "walker": {
        "random": grid("reach", (0.45,), (0.6,), (0.8,), (1.0,), (1.3,)),
        "neat": grid(
            "growth mutation rehearsal",
            (2.0, 0.1, 0.33),
            (1.0, 0.05, 0.33),
            (1.0, 0.1, 0.0),
            (0.5, 0.15, 0.15),
            (0.25, 0.25, 0.15),
        ),
        "accel": grid(
            "fresh stride breed reach",
            (False, 0.3, 0.5, 1.0),
            (True, 0.3, 0.5, 1.0),
            (True, 0.6, 0.25, 0.6),
            (True, 1.0, 0.25, 0.8),
            (False, 1.0, 0.1, 1.0),
        ),
    },
}


def trial(body, teacher, changes, seed):
    settings = RunSettings.of(body, teacher, seed=seed, steps=STEPS[body], rounds=ROUNDS, **changes)
    loop = Loop(settings, RunContext())
    rounds = [loop.play_round().report.statistics["validation"] for _ in range(ROUNDS)]
    # The bike's nine levels alone leave most trials tied near 100%.
    return [fmean(each["levels"] + [each["beyond"]] * (body == "bike")) for each in rounds]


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
