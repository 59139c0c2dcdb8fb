"""A generator of problems that are passed or failed, with integer levels: `python sums.py [BATCHES]`.

The student stands in for your model. It slips now and then in each column, and less with each sum that it
gets right and could have got wrong.
"""

import random
import sys
from pathlib import Path

import coevo


class Student:
    def __init__(self):
        self.slip, self.dice = 0.3, random.Random(0)

    def add(self, numbers):
        columns = len(str(max(numbers))) * (len(numbers) - 1)
        chance = (1 - self.slip) ** columns
        if self.dice.random() > chance:
            return sum(numbers) + 10
        self.slip *= 1 - 0.01 * (1 - chance)
        return sum(numbers)


def passes(student, trial):
    dice, digits = random.Random(trial.seed), trial.parameters["digits"]
    numbers = [dice.randrange(10 ** (digits - 1), 10**digits) for _ in range(trial.parameters["terms"])]
    return student.add(numbers) == sum(numbers)


student = Student()
with coevo.curriculum(Path(__file__).with_name("sums.toml"), run="sums") as curriculum:
    for batch in range(int(sys.argv[1]) + 1 if len(sys.argv) > 1 else 101):
        if batch % 25 == 0:
            tests = curriculum.held_out()
            results = [passes(student, trial) for trial in tests]
            curriculum.tell(tests, results)
            print(f"batch {batch}: passed {sum(results)} of {len(tests)} held-out sums")
        trials = curriculum.ask(32)
        curriculum.tell(trials, [passes(student, trial) for trial in trials])
