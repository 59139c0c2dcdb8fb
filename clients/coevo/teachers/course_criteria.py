"""What makes a course good. Adding an entry to `COURSE_CRITERIA` makes one available on terrain."""

from collections.abc import Callable
from dataclasses import dataclass

from coevo.core.arrays import Doubles
from coevo.teachers.criteria import Outcome, difficulty


@dataclass(frozen=True)
class Rides:
    """The `progress` of each episode on one task, and the learner's mean positive advantage if known."""

    progress: Doubles
    surprise: float | None = None

    @property
    def score(self) -> float:
        return float(self.progress.mean())

    @property
    def finished(self) -> float:
        return float((self.progress >= 1).mean())


COURSE_CRITERIA: dict[str, Callable[[Rides], float | None]] = {
    # The paper's rule, which a wall just past the floor wins.
    "difficulty": lambda rides: difficulty(Outcome(rides.score)),
    # A wall stops every episode at one place, so it earns nothing under these two.
    "spread": lambda rides: float(rides.progress.std()),
    "learnability": lambda rides: rides.finished * (1 - rides.finished),
    "advantage": lambda rides: rides.surprise,
    "progress": lambda rides: rides.score,
}
