"""How many distinct deep tasks does each teacher find for equal steps?

    python benchmarks/evolution.py DATABASE [--teachers neat,random] [--seeds 31,32] [--measure 20]

Each run has the default settings, and stops at the budget. Its best distinct tasks then get ten raced
searches each, on seeds that evolution never saw. Everything is stored, so the same command resumes.
"Promise" is the total fitness of the twenty best, which needs no measurement.
"""

import argparse
from collections import defaultdict

import numpy as np
from harness import header, row

import coevo
from coevo.core.forecast import DEEP_GAIN, DEEP_SCORE, DEEP_TIC
from coevo.dynamics import Distribution
from coevo.loop import Evolution, RunSettings, best_tasks
from coevo.spaces import EquationSpace
from coevo.studies import summarise_run
from coevo.studies.audit import summarise
from coevo.studies.statistics import bootstrap_interval
from coevo.teachers import TEACHERS, Recipe
from coevo.teachers.random import RandomTeacher

LISTED, AUDITED = 20, 10
CHECKPOINTS = (0.25, 0.5, 0.75, 1)
VARIANTS = {
    "neat": {},
    "mutation": {"teacher": "mutation"},
    "random": {"teacher": "random"},
    "neat-no-mating": {"mating": 0},
    "neat-no-founders": {"founders": 0},
    "neat-no-scouts": {"scouts": 0},
    "neat-no-archive": {"teacher": "neat-paper", "criterion": "tic", "tasks": 16},
    "one-task": {"teacher": "one-task"},
}


class OneTask(EquationSpace):
    """The control for novelty: single mutations of one task."""

    def sample(self, random):
        return self.mutate(self.simplest(random), random)


def perturbing(space, size, seed):
    return RandomTeacher(OneTask(**EquationSpace.around(Distribution().sample(777, 118))), size, seed)


def trial(client, variant, seed, budget, measure):
    name = f"{variant}-{seed}"
    evolution = Evolution(RunSettings.of(seed=seed, **VARIANTS[variant])).open(client, name)
    rounds = iter(evolution)
    while evolution.loop.spent < budget:
        next(rounds)
    summary = summarise_run(client, name, measure)
    best = best_tasks(client, name, LISTED)
    figures = {"Promise": sum(each.fitness for each in best), "Novel": summary.statistics["novel"]}
    if not measure:
        return figures
    deep = [
        each.id
        for each in summary.hardest
        if (each.tic or 1) <= DEEP_TIC and each.gain >= DEEP_GAIN and each.final_score >= DEEP_SCORE
    ]
    spent = [each.statistics["spent"] for each in client.list_rounds(name)]
    births = [next(client.list_members(name, task=id)) for id in deep]
    found = [spent[each.round - 1] / spent[-1] for each in births]
    measured = {each.task_id: each for each in client.list_assessments(name, group="summary")}
    tasks = [each.task for each in best[: min(measure, AUDITED)]]
    audit = summarise(tasks, [measured[task.id] for task in tasks])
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


def spread(values):
    interval = bootstrap_interval(values)
    return f"{np.mean(values):.2f}" + (f" ({interval[0]:.2f} to {interval[1]:.2f})" if interval else "")


def main():
    parser = argparse.ArgumentParser()
    parser.add_argument("database")
    parser.add_argument("--teachers", default="neat,mutation,random", help=", ".join(VARIANTS))
    parser.add_argument("--seeds", default="31,32,33,34,35")
    parser.add_argument("--steps", type=float, default=4.5e9)
    parser.add_argument("--measure", type=int, default=LISTED)
    options = parser.parse_args()
    TEACHERS["one-task"] = Recipe(perturbing)
    results = defaultdict(list)
    with coevo.serve(options.database) as address, coevo.connect(address) as client:
        for seed in map(int, options.seeds.split(",")):
            for variant in options.teachers.split(","):
                figures = trial(client, variant, seed, options.steps, options.measure)
                results[variant].append(figures)
                print(variant, seed, *(f"{name} {value:.3g};" for name, value in figures.items()), flush=True)
    header("Teacher", *figures)
    for variant, own in results.items():
        row(variant, *(spread([each[name] for each in own]) for name in figures))


if __name__ == "__main__":
    main()
