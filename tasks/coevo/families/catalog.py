"""The one lookup of families, and what needs all of them."""

from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any

from coevo.core.errors import InvalidArgument, NotFound, check_choice
from coevo.core.tables import parse_toml
from coevo.core.textfiles import read_text_file
from coevo.dynamics import builtin as dynamics_tasks
from coevo.dynamics.resolved import ResolvedReward
from coevo.dynamics.stability import check_stable
from coevo.dynamics.task import DynamicsTask
from coevo.families.base import AnySimulator, Family, SimulatedFamily, Task
from coevo.families.dynamics import DynamicsFamily
from coevo.families.parameters import ParameterFamily
from coevo.families.terrain import TerrainFamily
from coevo.parameters.task import ParameterTask
from coevo.terrain import builtin as terrain_tasks
from coevo.terrain.task import BODIES

MAX_FILE_CHARACTERS = 4 * 2**20

DYNAMICS = DynamicsFamily()
SIMULATED: dict[str, SimulatedFamily[Any, Any]] = {
    "dynamics": DYNAMICS,
    **{body: TerrainFamily(body) for body in BODIES},
}
FAMILIES: dict[str, Family[Any]] = {**SIMULATED, ParameterFamily.name: ParameterFamily()}
BUILTIN: dict[str, Task] = {**dynamics_tasks.BUILTIN, **terrain_tasks.BUILTIN}


def family_named(name: str) -> Family[Any]:
    check_choice("family", name, FAMILIES)
    return FAMILIES[name]


def family_of(task: Task) -> Family[Any]:
    return FAMILIES[task.family]


def simulated_family(name: str) -> SimulatedFamily[Any, Any]:
    if name == ParameterFamily.name:
        raise InvalidArgument("coevo cannot simulate parameters; use coevo.curriculum or coevo teach --space")
    check_choice("family", name, SIMULATED)
    return SIMULATED[name]


def simulation_of(task: Task) -> SimulatedFamily[Any, Any]:
    """The family of a task that is to be simulated."""
    if isinstance(task, ParameterTask):
        task.refuse_simulation()
    return SIMULATED[task.family]


def calibrated(tasks: Sequence[Task]) -> list[DynamicsTask]:
    """Those of the tasks that have resolved rewards and baselines."""
    return [DYNAMICS.check(task, "a resolved reward") for task in tasks if family_of(task).calibrated]


def simulators_for(
    tasks: Sequence[Task], resolve: Callable[[Sequence[DynamicsTask]], list[ResolvedReward]]
) -> list[AnySimulator]:
    """Each task's simulator. `resolve` is asked once, for the rewards of the tasks that need them."""
    needy = calibrated(tasks)
    rewards = {task.id: reward for task, reward in zip(needy, resolve(needy), strict=True)}
    return [simulation_of(task).simulator(task, rewards.get(task.id)) for task in tasks]


def check_new(task: Task, find_stored: Callable[[str], Task] | None = None) -> Task:
    """Refuse a task that cannot be simulated faithfully, unless `find_stored` finds its id."""
    if isinstance(task, DynamicsTask):
        try:
            check_stable(task)
        except InvalidArgument as refusal:
            if not find_stored:
                raise
            try:
                find_stored(task.id)
            except NotFound:
                raise refusal from None
    return task


def parse_task(text: str) -> Task:
    """The task that a file's text describes. Without the key `family`, it is a dynamics task."""
    return check_new(_parse_unchecked(text))


def read_task(path: str | Path, checked: bool = True) -> Task:
    """The task in a file. One that may be stored already is left for the server to check."""
    return read_text_file(
        path, "a task file", MAX_FILE_CHARACTERS, parse_task if checked else _parse_unchecked
    )


def _parse_unchecked(text: str) -> Task:
    parsed = parse_toml(text)
    keys = {key.strip().lower(): key for key in parsed}
    if "course" in keys and "family" not in keys:
        raise InvalidArgument('a task with a course begins with family = "bike" or family = "walker"')
    name = str(parsed.pop(keys.get("family", "family"), DYNAMICS.name)).strip().lower()
    task: Task = family_named(name).from_table(parsed)
    return task
