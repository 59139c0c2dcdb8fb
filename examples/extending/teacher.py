"""A new teacher, for any space and learner. Run this file as you would `coevo`, with `--teacher halving`."""

import numpy as np

from coevo.cli.main import main
from coevo.teachers import TEACHERS, Candidate, Recipe


class Halving:
    """Keeps the fitter half of its tasks, and fills up with new samples."""

    def __init__(self, space, size, seed):
        self.space, self.size, self.seed = space, size, seed
        self.keys = list(range(1, size + 1))

    def ask(self):
        genes = (self.space.sample(np.random.default_rng([self.seed, key])) for key in self.keys)
        return [Candidate(key, self.space.task(own)) for key, own in zip(self.keys, genes, strict=True)]

    def tell(self, fitness):
        kept = sorted(fitness, key=lambda key: (-fitness[key], key))[: self.size // 2]
        new = max(self.keys) + 1
        self.keys = [*kept, *range(new, new + self.size - len(kept))]

    def save(self):
        return {"keys": self.keys}

    def restore(self, state):
        self.keys = state["keys"]


TEACHERS["halving"] = Recipe(Halving)

if __name__ == "__main__":
    main()
