"""Teachers' trials on the validation suite: `curricula_tuning.py bike|walker RESULTS.jsonl [TEACHER...]`.

The seeds are ones that no study uses. A trial's figure is the validation progress of its last round.
Results are appended to the file, so a stopped run resumes.
"""

import json
import sys
from pathlib import Path
from statistics import fmean

from coevo.core import pool
from coevo.learners import RunContext
from coevo.loop import RunSettings
from coevo.loop.run import Loop

SEEDS = (100, 101)
STEPS = {"bike": 5_000_000, "walker": 20_000_000}


def grid(names, *rows):
    return [dict(zip(names.split(), row, strict=True)) for row in rows]


TRIALS = {
    "bike": {
        "neat": grid("criterion", ("advantage",), ("spread",), ("learnability",)),
        "accel": grid("fresh stride breed", (True, 1.0, 0.25), (True, 0.4, 0.25), (False, 0.4, 0.5)),
        "random-tuned": grid("extent", (0.3,), (0.4,), (0.5,)),
    },
    "walker": {
        "neat": grid("breadth replay", (0.0, 0.25), (1.5, 0.5), (3.0, 0.25)),
        "accel": grid("fresh stride breed", (False, 0.3, 0.5), (True, 0.15, 0.5), (True, 0.6, 0.5)),
        "random-tuned": grid("extent", (0.42,), (0.5,), (0.6,)),
    },
}


def trial(body, teacher, changes, seed):
    settings = RunSettings.of(body, teacher, seed=seed, steps=STEPS[body], rounds=10, **changes)
    loop = Loop(settings, RunContext())
    return [loop.play_round().report.statistics["validation"]["progress"] for _ in range(settings.rounds)]


def main(body, path, *teachers):
    pool.set_threads(1)
    results = Path(path)
    results.touch()
    known = {json.dumps(case): curve for case, curve in map(json.loads, results.read_text().splitlines())}
    for teacher in teachers or TRIALS[body]:
        for changes in TRIALS[body][teacher]:
            figures = []
            for seed in SEEDS:
                case = [body, teacher, changes, seed]
                if not (curve := known.get(json.dumps(case))):
                    curve = trial(*case)
                    with results.open("a") as file:
                        print(json.dumps([case, curve]), file=file)
                figures.append(curve[-1])
            print(f"{teacher:12}{fmean(figures):.4f}  {changes}", flush=True)


if __name__ == "__main__":
    main(*sys.argv[1:])
