"""Fit the forecast of TIC, gain and score, and check it: `forecast.py RESULTS.jsonl [TASKS [DATABASE...]]`.

Of the first TASKS sampled tasks, those that leave a search much to gain, and some others, get eight raced
searches. Results are appended to the file, so a stopped run resumes. The tasks that were measured in each
DATABASE of `evolution.py` are added to them. A forecast is always set against the runs that it did not see.
"""

import json
import sys
from pathlib import Path

import numpy as np
from harness import header, row
from scipy.stats import spearmanr

import coevo
from coevo.core.forecast import features
from coevo.core.policy import Population
from coevo.core.tic import time_in_convergence
from coevo.dynamics import Distribution
from coevo.dynamics.baselines import compute_baselines
from coevo.dynamics.polynomial import Term
from coevo.dynamics.rewards import simulator_for
from coevo.dynamics.scoring import score
from coevo.dynamics.starts import evaluation_starts
from coevo.learners.elitist import RacedSettings, SearchJob, SearchSettings, run_searches

SEED, RUNS, FOLDS, RIDGE = 777, 8, 5, 0.002
# Tasks that begin above this score are hardly ever deep. The fit needs some of them, to learn that.
HIGH_FIRST_SCORE, KEPT_ONE_IN = 0.45, 7
# Terms in an equation, and the spread of their coefficients: evolution varies both.
KINDS = [(4, 1), (7, 1), (4, 1.8), (2, 1)]
# The runs and generations that a forecast sees.
PROBES = [(1, 1), (1, 4), (1, 12), (1, 25), (1, 50), (1, 100), (2, 25), (2, 100), (4, 100)]
# A run's best tasks did well in longer probes, so they would teach the fit to hope too much of short ones.
SHORTEST_FOR_EVOLVED = 25


def measure(index):
    terms, spread = KINDS[index % len(KINDS)]
    distribution = Distribution(terms=terms)
    rates = distribution.sample(SEED, index).rates
    scaled = [
        [Term(round(float(np.clip(size * spread, -3, 3)), 3), own) for size, own in rate] for rate in rates
    ]
    simulator = simulator_for(distribution.build(tuple(map(tuple, scaled))))
    baselines = compute_baselines(simulator)
    if baselines.evaluation.trivial:
        return {}
    [glance] = run_searches([SearchJob(simulator, 999)], SearchSettings(generations=1))
    if baselines.search.score(glance.curve[0]) >= HIGH_FIRST_SCORE and index % KEPT_ONE_IN:
        return {}
    runs = run_searches([SearchJob(simulator, seed) for seed in range(RUNS)], RacedSettings())
    held_out = score(
        simulator, Population.join([each.champion for each in runs]), evaluation_starts(simulator.task)
    )
    return {
        "curves": baselines.search.scores(np.array([each.curve for each in runs])).tolist(),
        "scores": baselines.evaluation.scores(held_out.mean_returns).tolist(),
    }


def evolved(database):
    with coevo.serve(database) as address, coevo.connect(address) as client:
        for each in client.list_assessments(curves=True):
            [baselines] = client.baselines([client.get_task(each.task_id)])
            scores = {found.id: found.score for found in client.list_evaluations(task=each.task_id)}
            curves = baselines.search.scores(each.curves)
            held_out = [scores[id] for id in each.evaluation_ids]
            yield {"curves": curves[:RUNS], "scores": held_out[:RUNS], "shortest": SHORTEST_FOR_EVOLVED}


def examples(tasks):
    """For each probe of each task: the task's number, the probe's size, its features and the true figures."""
    for number, task in enumerate(tasks):
        curves, scores = np.array(task["curves"]), np.array(task["scores"])
        for runs, generations in (probe for probe in PROBES if probe[1] >= task.get("shortest", 0)):
            for seen in np.arange(RUNS).reshape(-1, runs):
                others = np.delete(curves, seen, axis=0)
                tic, gain = time_in_convergence(others) or 1, np.median(others[:, -1] - others[:, 0])
                truth = np.log(max(tic, 0.03)), gain, np.median(np.delete(scores, seen))
                yield number, (runs, generations), features(curves[seen, :generations]), truth


def fit(inputs, truths):
    penalty = RIDGE * len(inputs) * np.diag([0, *[0.1] * (inputs.shape[1] - 1)])
    return np.linalg.solve(inputs.T @ inputs + penalty, inputs.T @ truths)


def main(path, count=300, *databases):
    results = Path(path)
    results.touch()
    for index in range(len(results.read_text().splitlines()), int(count)):
        with results.open("a") as file:
            print(json.dumps(measure(index)), file=file, flush=True)
    tasks = [task for task in map(json.loads, results.read_text().splitlines()) if task]
    tasks += [task for database in databases for task in evolved(database)]
    numbers, sizes, inputs, truths = map(np.array, zip(*examples(tasks), strict=True))
    unseen = np.empty_like(truths)
    for fold in range(FOLDS):
        # In tens, so that the related tasks of one run mostly stay together.
        held = numbers // 10 % FOLDS == fold
        unseen[held] = inputs[held] @ fit(inputs[~held], truths[~held])
    print(f"{len(tasks)} tasks. Each is forecast by weights that were fitted without it.\n")
    header("Runs", "Generations", "Rank correlation: TIC", "gain", "score")
    errors = []
    for probe in PROBES:
        own = (sizes == probe).all(axis=1)
        errors.append(np.sqrt(np.square(unseen - truths)[own].mean(axis=0)))
        row(*probe, *(spearmanr(*pair).statistic for pair in zip(unseen[own].T, truths[own].T, strict=True)))
    halves = [[time_in_convergence(task["curves"][half::2]) or 1 for task in tasks] for half in range(2)]
    print(f"\nTwo measurements of TIC, of {RUNS // 2} whole runs each: {spearmanr(*halves).statistic:.2f}")
    design = np.column_stack([np.ones(len(PROBES)), np.log(PROBES)[:, ::-1]])
    print("Weights:", fit(inputs, truths).T.round(3).tolist())
    # A probe of more runs leaves fewer to give the truth, which must not pass for a larger error.
    print("Errors:", np.linalg.lstsq(design, np.log(errors))[0].T.clip(max=0).round(3).tolist())


if __name__ == "__main__":
    main(*sys.argv[1:])
