"""Choose between the exact solver and the numerical search."""

from collections.abc import Sequence

from coevo.core.errors import InvalidArgument, check_number
from coevo.core.pool import check_cancelled
from coevo.dynamics.equilibria.actions import rates_at
from coevo.dynamics.equilibria.exact import solve
from coevo.dynamics.equilibria.result import Equilibria
from coevo.dynamics.task import DynamicsTask


def find_equilibria(task: DynamicsTask, action: Sequence[float]) -> Equilibria:
    """The states that stay still while `action` is held, inside the space and against its walls."""
    task.need_polynomials("finding equilibria")
    shape = task.shape
    if len(action) != shape.actions:
        raise InvalidArgument(f"this task takes {shape.actions} action values, not {len(action)}")
    for value in action:
        check_number("an action", value, -1, 1)
    check_cancelled()
    action = tuple(map(float, action))
    rates = rates_at(task, action)
    viability = None if task.viability is None else shape.cyclic + task.viability
    found = exact = solve(shape, rates, viability)
    if found is None:
        # Only the search needs scipy, which is slow to import.
        from coevo.dynamics.equilibria.search import search

        found = search(shape, rates, viability)
    return Equilibria(
        action, tuple(sorted(found.points)), tuple(sorted(found.curves)), found.everywhere, exact is not None
    )
