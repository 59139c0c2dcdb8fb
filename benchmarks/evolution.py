"""How many distinct deep tasks does each teacher find for equal steps?

    python benchmarks/evolution.py FOLDER [--teachers neat,random] [--seeds 301,302]

Each run has the default settings, and stops at the budget. Its best distinct tasks then get ten raced
searches each. A run has a database of its own in the folder, so the same command resumes.
"Expected" is the total fitness of those tasks, which is the count that the estimate promises.
"""

import argparse
from collections import defaultdict
from contextlib import contextmanager, nullcontext
from pathlib import Path
from unittest.mock import patch

import numpy as np
from harness import header, row
from scipy.stats import spearmanr

import coevo
from coevo.core.forecast import DEEP_GAIN, DEEP_SCORE, DEEP_TIC
from coevo.core.tic import time_in_convergence
from coevo.dynamics import Distribution
from coevo.learners.elitist import RacedSettings
from coevo.loop import Evolution, RunSettings, best_tasks
from coevo.spaces import EquationSpace
from coevo.studies.assessing import Protocol
from coevo.studies.audit import assess_group, summarise
from coevo.studies.statistics import bootstrap_interval
from coevo.teachers import TEACHERS, Recipe
from coevo.teachers.neat import archive
from coevo.teachers.random import RandomTeacher

STEPS, LISTED, AUDITED, GROUP = 4.5e9, 15, 10, "best"
CHECKPOINTS = (0.25, 0.5, 0.75, 1)
VARIANTS = {
    "neat": {},
    "random": {"teacher": "random"},
    "mutation": {"teacher": "mutation"},
    "neat-no-mating": {"mating": 0},
    "neat-no-scouts": {"scouts": 0},
    "neat-no-founders": {"founders": 0},
    "neat-no-sharing": {},
    "neat-no-archive": {"teacher": "neat-paper", "criterion": "tic", "tasks": 16},
    "one-task": {"teacher": "one-task"},
}
# Parts that are no settings. Without these two, species breed by their rank alone.
CONSTANTS = {"neat-no-sharing": {"KINSHIP": 0, "YOUTH": 1e9}}


class OneTask(EquationSpace):
    """The control for novelty: single mutations of one task."""

    def sample(self, random):
        return self.mutate(self.simplest(random), random)


def perturbing(space, size, seed):
    return RandomTeacher(OneTask(**EquationSpace.around(Distribution().sample(777, 118))), size, seed)


TEACHERS["one-task"] = Recipe(perturbing)


@contextmanager
def database(folder, variant, seed):
    with coevo.serve(Path(folder, f"{variant}-{seed}.db")) as address, coevo.connect(address) as client:
        yield client


def evolve(client, variant, seed, budget):
    """Yield each round that the run still has to play."""
    evolution = Evolution(RunSettings.of(seed=seed, **VARIANTS[variant])).open(client, variant)
    rounds = iter(evolution)
    with patch.multiple(archive, **CONSTANTS[variant]) if variant in CONSTANTS else nullcontext():
        while evolution.loop.spent < budget:
            yield next(rounds)


def deep(assessment):
    tic, gain, score = assessment.tic or 1, assessment.gain, assessment.final_score
    return tic <= DEEP_TIC and gain >= DEEP_GAIN and score >= DEEP_SCORE


def figures_of(client, name, measure):
    best, rounds = best_tasks(client, name, measure or LISTED), list(client.list_rounds(name))
    figures = {"Expected": sum(each.fitness for each in best), "Novel": rounds[-1].statistics["novel"]}
    if not measure:
        return figures
    tasks = [each.task for each in best]
    measured = assess_group(client, name, GROUP, tasks, Protocol(RacedSettings()))
    births = [next(client.list_members(name, task=each.task_id)) for each in measured if deep(each)]
    found = [rounds[each.round - 1].statistics["spent"] / rounds[-1].statistics["spent"] for each in births]
    audit = summarise(tasks[:AUDITED], measured[:AUDITED])
    return {
        **{f"Deep by {share:.0%}": sum(each <= share for each in found) for share in CHECKPOINTS},
        **{
            f"With {count} parents": sum(len(each.parent_keys) == count for each in births)
            for count in range(3)
        },
        "TIC": audit["mean_tic"],
        "Gain": audit["median_gain"],
        "Score": audit["median_final_score"],
        "Diversity": audit["diversity"],
        **figures,
    }


def tics_of(client, name):
    """For each measured task: its estimate, its TIC, and the TIC of each half of its searches."""
    estimates = {each.id: each.estimated_tic for each in client.list_tasks(name)}
    for each in client.list_assessments(name, group=GROUP, curves=True):
        halves = (time_in_convergence(each.curves[half::2]) or 1 for half in range(2))
        yield estimates[each.task_id], each.tic or 1, *halves


def spread(values):
    interval = bootstrap_interval(values)
    return f"{np.mean(values):.2f}" + (f" ({interval[0]:.2f} to {interval[1]:.2f})" if interval else "")


def main():
    parser = argparse.ArgumentParser()
    parser.add_argument("folder", type=Path)
    parser.add_argument("--teachers", default="neat,random,mutation", help=", ".join(VARIANTS))
    parser.add_argument("--seeds", default="301,302,303,304,305")
    parser.add_argument("--steps", type=float, default=STEPS)
    parser.add_argument("--measure", type=int, default=LISTED)
    options = parser.parse_args()
    options.folder.mkdir(exist_ok=True)
    results, tics = defaultdict(list), []
    for seed in map(int, options.seeds.split(",")):
        for variant in options.teachers.split(","):
            with database(options.folder, variant, seed) as client:
                list(evolve(client, variant, seed, options.steps))
                figures = figures_of(client, variant, options.measure)
                tics += tics_of(client, variant)
            results[variant].append(figures)
            print(variant, seed, *(f"{name} {value:.3g};" for name, value in figures.items()), flush=True)
    header("Teacher", *figures)
    for variant, own in results.items():
        row(variant, *(spread([each[name] for each in own]) for name in figures))
    if tics:
        ranks = spearmanr(tics).statistic
        print(
            f"\nRank correlations of TIC on {len(tics)} tasks: estimate and measurement {ranks[0, 1]:.2f}, "
        )
        print(f"estimate and half of it {ranks[0, 2:].mean():.2f}, the two halves {ranks[2, 3]:.2f}")


if __name__ == "__main__":
    main()
