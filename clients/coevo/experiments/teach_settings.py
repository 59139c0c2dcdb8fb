"""The settings of a taught run."""

from dataclasses import asdict, dataclass

from coevo.core.errors import check_choice, check_count
from coevo.core.seeds import MAX_SEED
from coevo.dynamics.sampling import Distribution
from coevo.records.content import JsonObject
from coevo.records.reports import MAX_BATCH, MAX_INTEGER
from coevo.teachers.criteria import CRITERIA

# Probes are searches of the teacher's own, and say nothing about a remote learner.
TEACHING_CRITERIA = [name for name, criterion in CRITERIA.items() if not criterion.needs_probes]


@dataclass(frozen=True)
class TeachSettings:
    """`tasks` per round, each with a training `budget` in steps, and checked against `random_policies`."""

    distribution: Distribution = Distribution()
    teacher: str = "neat"
    criterion: str = "difficulty"
    tasks: int = 16
    budget: int = 100_000
    random_policies: int = 200
    seed: int = 0

    def __post_init__(self) -> None:
        from coevo.teachers.catalog import TEACHERS

        check_choice("teacher", self.teacher, TEACHERS)
        check_choice("criterion for remote learners", self.criterion, TEACHING_CRITERIA)
        check_count("tasks per round", self.tasks, 2, MAX_BATCH)
        check_count("the training budget", self.budget, 1, MAX_INTEGER)
        check_count("random policies", self.random_policies, 1, 5000)
        check_count("the seed", self.seed, 0, MAX_SEED)

    def to_json(self) -> JsonObject:
        return {"family": "dynamics", **asdict(self)}
