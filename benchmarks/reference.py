"""How often a full search passes the reference return, which is meant to be near the optimum."""

import sys
import time

import numpy as np
from harness import header, row

from coevo.dynamics.baselines import compute_baselines
from coevo.dynamics.polynomial import Shape
from coevo.dynamics.rewards import simulator_for
from coevo.dynamics.sampling import Distribution
from coevo.learners.elitist import run_searches
from coevo.learners.search import SearchJob, SearchSettings


def main(device="cpu", runs="3"):
    header(
        "Cyclic, bounded, actions", "Method", "ms", "Not trivial", "Within 2%", "Median best score", "Highest"
    )
    for shape in (Shape(), Shape(1, 2, 1), Shape(2, 3, 2)):
        simulators = [simulator_for(Distribution(shape).sample(2027, index)) for index in range(50)]
        compute_baselines(simulators[0])
        start = time.perf_counter()
        baselines = [compute_baselines(simulator) for simulator in simulators]
        milliseconds = (time.perf_counter() - start) * 1e3 / len(simulators)
        jobs = [SearchJob(simulator, seed) for simulator in simulators for seed in range(int(runs))]
        ends = np.reshape([each.curve[-1] for each in run_searches(jobs, SearchSettings(), device)], (50, -1))
        scores = [each.search.score(end) for each, end in zip(baselines, ends.max(axis=1), strict=True)]
        best = np.array([score for score in scores if score is not None])
        label = f"{shape.cyclic}, {shape.bounded}, {shape.actions}"
        row(
            label,
            baselines[0].method,
            milliseconds,
            len(best),
            (best <= 1.02).sum(),
            np.median(best),
            best.max(),
        )


if __name__ == "__main__":
    main(*sys.argv[1:])
