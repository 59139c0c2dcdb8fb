"""The settings of a co-evolution run. With the number of rounds, they fix its whole history."""

from dataclasses import asdict, dataclass

from coevo.core.errors import check_choice, check_count, check_number
from coevo.core.policy import parameter_count
from coevo.core.seeds import MAX_SEED
from coevo.dynamics.polynomial import Shape
from coevo.dynamics.sampling import Distribution
from coevo.dynamics.task import HitmapSettings
from coevo.learners.search import SearchSettings
from coevo.records.content import JsonObject
from coevo.records.reports import MAX_CHECKPOINT_BYTES
from coevo.teachers.criteria import CRITERIA, GAIN_FLOOR

DEFAULT_ROUNDS = 24
MAX_TASKS = 1000


@dataclass(frozen=True)
class EvolveSettings:
    """`tasks` per round. `agents` is the search that trains each task's own agents in each round.

    A criterion may ask for `probes` fresh searches of the kind `probe`. `novelty` is the largest share by
    which novelty raises a task's fitness.
    """

    distribution: Distribution = Distribution()
    teacher: str = "neat"
    criterion: str = "tic"
    tasks: int = 16
    agents: SearchSettings = SearchSettings(population=48, elites=4, generations=6)
    probe: SearchSettings = SearchSettings(population=100, elites=10, generations=10)
    probes: int = 1
    gain_floor: float = GAIN_FLOOR
    novelty: float = 0.05
    seed: int = 0

    def __post_init__(self) -> None:
        from coevo.teachers.catalog import TEACHERS

        check_choice("teacher", self.teacher, TEACHERS)
        check_choice("criterion", self.criterion, CRITERIA)
        # Every task's elites must fit in a checkpoint, with room left for the rest of it.
        elites = 4 * self.agents.elites * parameter_count(self.agents.layers(self.distribution.shape))
        check_count("tasks per round", self.tasks, 2, min(MAX_TASKS, MAX_CHECKPOINT_BYTES // (2 * elites)))
        check_count("probes", self.probes, 1, 100)
        check_number("the floor on gain", self.gain_floor, 0.01, 1)
        check_number("the weight of novelty", self.novelty, 0, 100)
        check_count("the seed", self.seed, 0, MAX_SEED)
        for search in (self.agents, self.probe):
            check_count(
                "episodes during evolution", search.episodes, SearchSettings.episodes, SearchSettings.episodes
            )

    def to_json(self) -> JsonObject:
        return {"family": "dynamics", **asdict(self)}


def stored_distribution(settings: JsonObject) -> Distribution:
    """The distribution in a run's stored settings."""
    saved = settings["distribution"]
    hitmap = saved["hitmap"] and HitmapSettings(**saved["hitmap"])
    return Distribution(**{**saved, "shape": Shape(**saved["shape"]), "hitmap": hitmap})
