"""How often a search passes the reference return, which is meant to be near the optimum.

`python benchmarks/reference.py SEED [FILE]` takes tasks as people write them, and then sampled ones. FILE
keeps the searches' returns, which take most of the time and do not depend on the reference.
"""

import itertools
import json
import sys
import time
from functools import partial
from pathlib import Path

import numpy as np
from harness import header, row
from written_tasks import written_task

from coevo.dynamics.baselines import compute_baselines
from coevo.dynamics.polynomial import Shape
from coevo.dynamics.rewards import simulator_for
from coevo.dynamics.sampling import Distribution
from coevo.learners.elitist.search import run_searches
from coevo.learners.elitist.settings import SearchJob, SearchSettings

SEARCHES = (SearchSettings(100, 10, 100, hidden=(16, 8)), SearchSettings(50, 5, 30))


def main(seed="2", file=None):
    searched = json.loads(Path(file).read_text()) if file and Path(file).exists() else {}
    header("Tasks", "With a score", "Trivial", "Over 1.02", "Over 1.05", "Median", "Highest", "Median ms")
    measure("As people write them", partial(written_task, int(seed)), 100, searched)
    for shape in (Shape(), Shape(1, 2, 1), Shape(2, 3, 2)):
        label = f"Sampled: {shape.cyclic} cyclic, {shape.bounded} bounded, {shape.actions} action(s)"
        measure(label, partial(Distribution(shape).sample, int(seed)), 20, searched)
    if file:
        Path(file).write_text(json.dumps(searched))


def measure(label, numbered_task, count, searched):
    """Print the scores of the better search on the first `count` tasks that are not trivial."""
    scores, seconds, indices = [], [], itertools.count()
    while len(scores) < count:
        simulator = simulator_for(task := numbered_task(next(indices)))
        start = time.process_time()
        scale = compute_baselines(simulator).search
        seconds.append(time.process_time() - start)
        if scale.trivial:
            continue
        if task.id not in searched:
            results = [run_searches([SearchJob(simulator, 0)], settings)[0] for settings in SEARCHES]
            searched[task.id] = max(result.curve[-1] for result in results)
        scores.append(scale.score(searched[task.id]))
    over = [sum(score > limit for score in scores) for limit in (1.02, 1.05)]
    row(label, count, len(seconds) - count, *over, np.median(scores), max(scores), 1e3 * np.median(seconds))


if __name__ == "__main__":
    main(*sys.argv[1:])
