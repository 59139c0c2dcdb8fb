"""A new teacher. Run this file as you would `coevo`, with `evolve --teacher halving`."""

from coevo.cli.main import main
from coevo.teachers.base import Candidate
from coevo.teachers.catalog import TEACHERS


class Halving:
    """Keeps the fitter half of its tasks, and fills up with new samples."""

    def __init__(self, distribution, size, seed):
        self.distribution, self.size, self.seed = distribution, size, seed
        self.keys = list(range(1, size + 1))

    def ask(self):
        return [Candidate(key, self.distribution.sample(self.seed, key)) for key in self.keys]

    def tell(self, fitness):
        kept = sorted(fitness, key=lambda key: (-fitness[key], key))[: self.size // 2]
        new = max(self.keys) + 1
        self.keys = [*kept, *range(new, new + self.size - len(kept))]

    def save(self):
        return {"keys": self.keys}

    def restore(self, state):
        self.keys = state["keys"]


TEACHERS["halving"] = Halving

if __name__ == "__main__":
    main()
