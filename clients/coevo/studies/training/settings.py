"""The settings of a run of PPO on one task."""

from dataclasses import asdict, dataclass, field

from coevo.core.episodes import MAX_SLOTS
from coevo.core.errors import check_count
from coevo.core.seeds import MAX_SEED
from coevo.families.base import Task
from coevo.learners.ppo.settings import PpoSettings
from coevo.loop.resuming import RunRequest


@dataclass(frozen=True)
class TrainSettings:
    """A round is `updates` rollouts, or as many more as let each slot finish two episodes."""

    ppo: PpoSettings = field(default_factory=PpoSettings)
    num_envs: int = 32
    updates: int = 32
    seed: int = 0

    def __post_init__(self) -> None:
        check_count("num_envs", self.num_envs, 1, MAX_SLOTS)
        check_count("the updates in a round", self.updates, 1, 10**6)
        check_count("the seed", self.seed, 0, MAX_SEED)

    def request(self, task: Task) -> RunRequest:
        return RunRequest("train", {"task": task.id, **asdict(self)})
