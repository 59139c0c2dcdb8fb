"""One scale for scores: 0 is a random policy's return, and 1 is a reference controller's."""

from dataclasses import dataclass

from coevo.core.arrays import Doubles

# A change that alters any task's baselines raises this. Scores of two versions are never compared.
SCALE_VERSION = 2


@dataclass(frozen=True)
class Scale:
    """A task's random and reference returns on one set of starts."""

    random_return: float
    reference_return: float
    trivial: bool

    @property
    def gap(self) -> float:
        """The return that one unit of score stands for."""
        return self.reference_return - self.random_return

    def score(self, mean_return: float) -> float | None:
        """The unclipped score of a mean return on the same starts. A trivial task gives no score."""
        if self.trivial:
            return None
        return (mean_return - self.random_return) / self.gap

    def scores(self, returns: Doubles) -> Doubles:
        """The score of each return, on a task that is not trivial."""
        return (returns - self.random_return) / self.gap


@dataclass(frozen=True)
class Baselines:
    """A task's scales on its search starts and on its held-out evaluation starts.

    `method` says where the reference came from: "grid" (dynamic programming) or "trajectory" (an optimiser).
    """

    search: Scale
    evaluation: Scale
    method: str
    version: int = SCALE_VERSION

    @property
    def trivial(self) -> bool:
        return self.search.trivial
