"""What passes between a teacher and a learner: candidates one way, and outcomes back."""

import math
from dataclasses import dataclass, field

import numpy as np

from coevo.core.arrays import Doubles
from coevo.core.forecast import DEEP_GAIN
from coevo.core.policy import Population
from coevo.families.base import Task

# What a criterion may need of a learner, in the words of a refusal.
CURVES = "the learning curves of fresh searches"
ADVANTAGES = "the learner's advantages"
VARIETY = "episodes that differ"


@dataclass(frozen=True)
class Candidate:
    """A proposed task. Its `key` is unique within a run, even where two genomes decode to one task.

    Without `train`, an agent that is shared by all tasks only plays it, and learns nothing there.
    """

    key: int
    task: Task
    parents: tuple[int, ...] = ()
    species: int = 0
    train: bool = True


@dataclass(frozen=True, eq=False)
class Outcome:
    """How a learner did on one task, in scores.

    Attributes:
        score: The mean score after training.
        episode_scores: The score of each episode. One of `solved_score` or more is a success.
        chance: The best score of some untrained policies, where the learner tried any.
        policy: The policy that earned the score, for the server to evaluate.
        trained: Whether the learner learned from the task, and did not only play it.
        curves: The curves (runs, generations) of searches from scratch, if the criterion needs them.
            They are more and longer for a task whose shorter ones earned a high fitness.
        gain_floor: The gain in score that the run wants of a full search.
        positive_value_loss: The mean positive advantage, where the learner has a value function.
    """

    score: float
    episode_scores: Doubles = field(default_factory=lambda: np.empty(0))
    solved_score: float = 1.0
    chance: float = -math.inf
    policy: Population | None = None
    trained: bool = True
    curves: Doubles = field(default_factory=lambda: np.empty((0, 0)))
    gain_floor: float = DEEP_GAIN
    positive_value_loss: float | None = None

    @property
    def best_score(self) -> float:
        """A task on which luck beats the learner is not hard: it only fools the learner."""
        return max(self.score, self.chance)

    @property
    def success_rate(self) -> float:
        return float((self.episode_scores >= self.solved_score).mean())
