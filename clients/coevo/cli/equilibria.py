"""`coevo task equilibria`."""

from collections.abc import Iterator
from typing import TYPE_CHECKING

from coevo.api.connection import load_tasks
from coevo.cli.options import Db, Json, Server, TaskArguments
from coevo.cli.output import note, print_json, print_table, progress, short_id
from coevo.dynamics.task import DynamicsTask
from coevo.families.catalog import DYNAMICS

if TYPE_CHECKING:
    from coevo.dynamics.equilibria import Equilibria


def equilibria(arguments: TaskArguments, db: Db = None, server: Server = None, as_json: Json = False) -> None:
    """List the states at rest under the actions -1, -0.5, 0, 0.5 and 1, with their stability."""
    tasks = [DYNAMICS.check(task, "coevo task equilibria") for task in load_tasks(arguments, db, server)]

    from coevo.dynamics.equilibria import find_equilibria, treatment_actions

    jobs = [(task, action) for task in tasks for action in treatment_actions(task.shape)]
    results = []
    with progress("Finding equilibria", len(jobs)) as advance:
        for task, action in jobs:
            results.append((task, find_equilibria(task, action)))
            advance()
    if as_json:
        print_json([_json(task, found) for task, found in results])
        return
    print_table(
        {
            "task": task.name or short_id(task.id),
            "action": ", ".join(f"{value:g}" for value in found.action),
            "kind": kind,
            "where": where,
        }
        for task, found in results
        for kind, where in _lines(task, found)
    )
    if not all(found.complete for _, found in results):
        note("A task too large to solve exactly was searched numerically, so its list may be incomplete.")


def _json(task: DynamicsTask, found: Equilibria) -> dict[str, object]:
    return {
        "task": task.id,
        "action": found.action[0] if len(found.action) == 1 else found.action,
        "points": found.points,
        "curves": [{"states": curve.states} for curve in found.curves],
        "everywhere": found.everywhere,
        "complete": found.complete,
    }


def _lines(task: DynamicsTask, found: Equilibria) -> Iterator[tuple[str, str]]:
    names = task.shape.state_names
    for point in found.points:
        place = ", ".join(f"{name} = {value:.6f}" for name, value in zip(names, point.state, strict=True))
        yield point.kind, place + (" (held by a wall)" if point.clipped else "")
    for curve in found.curves:
        yield "curve", ", ".join(map(_extent, names, zip(*curve.states, strict=True), strict=True))
    if not found.points and not found.curves:
        yield ("at rest", "everywhere") if found.everywhere else ("none", "")


def _extent(name: str, values: tuple[float, ...]) -> str:
    low, high = min(values), max(values)
    return f"{name} = {low:.6f}" if high - low < 1e-6 else f"{name} from {low:.2f} to {high:.2f}"
