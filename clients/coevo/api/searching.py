"""`coevo.search`."""

from collections.abc import Callable, Sequence
from concurrent.futures import Executor
from dataclasses import dataclass, replace
from pathlib import Path

from coevo.api.connection import load_task, open_client
from coevo.core.arrays import Doubles
from coevo.core.errors import InvalidArgument
from coevo.core.policy import Population
from coevo.core.scale import Scale
from coevo.dynamics.simulator import Simulator
from coevo.families.base import Task
from coevo.families.catalog import family_of
from coevo.learners.elitist.search import check_device
from coevo.learners.elitist.settings import TERRAIN_EPISODES, RacedSettings, SearchSettings, usual_elites
from coevo.records.results import Assessment
from coevo.studies.assessing import Protocol, search_scale, search_tasks

TERRAIN_RUNS = 3


@dataclass(frozen=True, eq=False, kw_only=True)
class Searches(Assessment):
    """A stored assessment with its `curves`, each run's last policy, and the scale on the searches' starts.

    Terrain has no scale, since its score is the share of the distance.
    """

    curves: Doubles
    champions: Population | None
    scale: Scale | None


def search(
    task: Task | str | Path,
    *,
    runs: int | None = None,
    generations: int = SearchSettings.generations,
    population: int = SearchSettings.population,
    elites: int | None = None,
    episodes: int | None = None,
    hidden: Sequence[int] = SearchSettings.hidden,
    mutation: float = SearchSettings.mutation,
    race: bool = False,
    learner: str = "elitist",
    seed: int = 0,
    device: str = "cpu",
    db: str | Path | None = None,
    server: str | None = None,
    executor: Executor | None = None,
    advance: Callable[[int], None] = lambda generations: None,
) -> Searches:
    """Run independent searches for a policy on a task, and record them with their time in convergence.

    The keywords are the options of `coevo search`. By default there are 10 `runs` on 25 `episodes`, or 3 on 4
    for terrain, and a tenth of the `population` are `elites`. An `executor` runs the searches elsewhere, and
    `advance` hears of generations as they finish.

    Raises:
        InvalidArgument: A setting is out of range.
        NotFound: There is no such task.

    Examples:
        >>> found = coevo.search("pendulum", runs=2, generations=10)
        >>> found.curves.shape, len(found.champions)
        ((2, 10), 2)
    """
    task = load_task(task, db=db, server=server)
    check_device(task, device)
    if episodes is None:
        episodes = SearchSettings.episodes if family_of(task).calibrated else TERRAIN_EPISODES
    elites = usual_elites(population) if elites is None else elites
    if race and (device, learner) != ("cpu", "elitist"):
        raise InvalidArgument("only the elitist search on the CPU can race")
    settings = (RacedSettings if race else SearchSettings)(
        population, elites, generations, episodes, tuple(hidden), mutation
    )
    protocol = Protocol(settings, run_count(task, runs), seed)
    with open_client(db, server, device=device) as client:
        [simulator] = client.simulators([task])
        [report] = search_tasks([simulator], protocol, device, advance, executor, learner)
        [assessment] = client.record_assessments([report])
        scale = search_scale(client, simulator, episodes) if isinstance(simulator, Simulator) else None
    fields = vars(replace(assessment, curves=report.curves))
    return Searches(**fields, champions=report.champions, scale=scale)


def run_count(task: Task, runs: int | None) -> int:
    """The number of runs that was asked for, or else the usual one."""
    usual = Protocol.runs if family_of(task).calibrated else TERRAIN_RUNS
    return usual if runs is None else runs
