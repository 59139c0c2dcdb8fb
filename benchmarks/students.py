"""Teachers of parameters on simulated students: `students.py RESULTS.jsonl [--teachers frontier,adr]`.

A student passes or fails. Its chance falls with the distance from an easy corner, and rises around the tasks
that it has practised, by the rule of a policy gradient. What it has learned fades. The five kinds of
difficulty are those of TeachMyAgent (Romac et al., 2021). Results are appended, so a stopped run resumes.
"""

import argparse
import json
import tempfile
from collections import defaultdict
from itertools import product
from pathlib import Path

import numpy as np
from harness import header, row
from scipy.special import expit

import coevo
from coevo.studies.statistics import bootstrap_interval

KINDS = ("impossible", "trivial", "forgetting", "rugged", "diverse")
# The dimensions of a space, and how many of them matter to the student.
RELEVANT = {2: 2, 6: 4, 20: 6}
TEACHERS = "frontier,random,adr,sfl,alp-gmm,accel,plr,neat,mutation"
TRIALS, BATCH, TESTS, MASTERED = 3200, 16, 400, 0.75
FIRST_SEED, PIECES, FADING = 100, 4, 1 / 3000


class Student:
    """A task's `level` is its place in the student's own cube, whose origin is the easy corner."""

    def __init__(self, kind, dimensions, seed):
        self.kind, self.dimensions, self.random = kind, dimensions, np.random.default_rng([seed, dimensions])
        relevant = RELEVANT[dimensions]
        self.axes, self.flipped = (
            self.random.permutation(dimensions)[:relevant],
            self.random.random(relevant) < 0.5,
        )
        self.order = np.array([self.random.permutation(PIECES) for _ in range(relevant)])
        self.tests = self.random.random((TESTS, relevant))
        ability = np.exp(self.random.uniform(-0.5, 0.5, 2)) if kind == "diverse" else (1, 1)
        self.rate, self.width = 0.5 * ability[0], 0.16 * ability[1]
        self.practised, self.gains, self.trials = np.empty((0, relevant)), np.empty(0), 0

    def easy(self):
        corner = np.argmin(self.order, axis=1) / PIECES + 1e-3 if self.kind == "rugged" else 0
        return dict(zip(self.axes.tolist(), np.where(self.flipped, 1 - corner, corner).tolist(), strict=True))

    def levels(self, points):
        levels = np.where(self.flipped, 1 - points[:, self.axes], points[:, self.axes])
        if self.kind == "impossible":
            return levels / 0.2 ** (1 / len(self.axes))
        if self.kind == "trivial":
            levels[:, 0] = (levels[:, 0] - 0.8) / 0.2
        if self.kind == "rugged":
            pieces = np.minimum(levels * PIECES, PIECES - 1).astype(int)
            levels += (self.order[np.arange(len(self.axes)), pieces] - pieces) / PIECES
        return levels

    def chance(self, levels):
        gaps = np.square(levels).sum(axis=1)[:, None] + np.square(self.practised).sum(axis=1)
        gaps -= 2 * levels @ self.practised.T
        skill = np.exp(-gaps / (2 * len(self.axes) * self.width**2)) @ self.gains
        chance = expit(2 - 16 * np.sqrt(np.square(levels).mean(axis=1)) + skill)
        return np.where(levels.min(axis=1) < 0, 1, np.where(levels.max(axis=1) > 1, 0, chance))

    def practise(self, points):
        if self.kind == "forgetting" and self.trials in (TRIALS // 4, TRIALS // 2):
            self.gains *= 0
        levels = self.levels(points)
        chance = self.chance(levels)
        passed = self.random.random(len(points)) < chance
        gains = self.rate * (passed - chance) ** 2
        self.practised = np.vstack([self.practised, levels[gains > 1e-3]])
        self.gains = np.append(self.gains * (1 - FADING) ** len(points), gains[gains > 1e-3])
        self.trials += len(points)
        return passed

    def mastered(self):
        return float((self.chance(self.tests) >= MASTERED).mean())


def space_of(student, hinted):
    easy = student.easy() if hinted else {}
    parameters = {
        f"x{axis:02}": {"low": 0, "high": 1} | ({"easy": easy[axis]} if axis in easy else {})
        for axis in range(student.dimensions)
    }
    return {"parameters": parameters, "score": {"low": 0, "high": 1}}


def teach(address, teacher, kind, dimensions, hinted, seed):
    student = Student(kind, dimensions, seed)
    name = f"{teacher} {kind} {dimensions} {hinted} {seed}"
    with coevo.curriculum(space_of(student, hinted), name, teacher, seed, server=address) as curriculum:
        while student.trials < TRIALS:
            trials = curriculum.ask(BATCH)
            points = np.array([list(trial.parameters.values()) for trial in trials])
            curriculum.tell(trials, student.practise(points), wait=False)
    return student.mastered()


def tables(results, teachers):
    for title, place in (("Kind", 0), ("Dimensions", 1), ("Hint", 2)):
        groups = defaultdict(list)
        for case in results[teachers[0]]:
            groups[case[place]].append(case)
        header(title, *teachers, f"Lead of {teachers[0]} over the best other")
        for group, cases in groups.items():
            shares = np.array([[results[teacher][case] for case in cases] for teacher in teachers])
            leads = shares[0] - shares[1 + shares[1:].mean(axis=1).argmax()]
            low, high = bootstrap_interval(leads.tolist())
            means = (f"{each:.0%}" for each in shares.mean(axis=1))
            row(group, *means, f"{100 * leads.mean():.0f} ({100 * low:.0f} to {100 * high:.0f})")


def main():
    parser = argparse.ArgumentParser()
    parser.add_argument("results", type=Path)
    parser.add_argument("--teachers", default=TEACHERS)
    parser.add_argument("--seeds", type=int, default=3)
    options = parser.parse_args()
    teachers, results = options.teachers.split(","), defaultdict(dict)
    options.results.touch()
    done = {tuple(line[:-1]): line[-1] for line in map(json.loads, options.results.read_text().splitlines())}
    seeds = range(FIRST_SEED, FIRST_SEED + options.seeds)
    with tempfile.TemporaryDirectory() as folder, coevo.serve(Path(folder) / "students.db") as address:
        for seed, kind, dimensions, hinted, teacher in product(
            seeds, KINDS, RELEVANT, (True, False), teachers
        ):
            if (key := (teacher, kind, dimensions, hinted, seed)) not in done:
                done[key] = teach(address, *key)
                with options.results.open("a") as file:
                    print(json.dumps([*key, done[key]]), file=file)
            results[teacher][key[1:]] = done[key]
    tables(results, teachers)


if __name__ == "__main__":
    main()
