"""The reference controller: from each start, the best of what several planners really earn."""

from collections.abc import Iterator

import numpy as np

from coevo.core.arrays import Floats
from coevo.dynamics.feedback import feedback_laws
from coevo.dynamics.planning import FINE, fits_grid, is_underpowered, planned_outcomes
from coevo.dynamics.reduction import Reduced, without_idle, without_weak
from coevo.dynamics.scoring import score
from coevo.dynamics.shooting import Effort, optimised_outcomes
from coevo.dynamics.simulator import Simulator
from coevo.dynamics.starts import search_starts
from coevo.dynamics.task import DynamicsTask
from coevo.dynamics.transitions import Outcomes

# A longer episode leaves time for manoeuvres that are too delicate for the usual grid.
SHORT_EPISODE = 200
# Looking far ahead finds detours, and looking near holds unstable states.
ACTION_LISTS = (Effort(100, 100, 600, 20), Effort(100, 25, 200, 30), Effort(400, 25, 100, 15))
CORRECTIONS = Effort(50, 50, 300, 12)
FINE_CORRECTIONS = Effort(64, 80, 1000, 20)


def reference_outcomes(simulator: Simulator, starts: Floats) -> tuple[Outcomes, str]:
    """The best episode from each start, whatever the other starts are, and the name of the method."""
    if simulator.task.system:
        found, small = list(_system_attempts(simulator, starts)), False
    else:
        core, states, _ = without_idle(simulator)
        found, small = list(_attempts(core, starts[:, states])), _is_small(core)
    returns, lengths = map(np.stack, zip(*found, strict=True))
    best = returns.argmax(axis=0), np.arange(len(starts))
    return Outcomes(returns[best], lengths[best]), "grid" if small else "trajectory"


def _is_small(simulator: Simulator) -> bool:
    return simulator.task.shape.states <= 2 and fits_grid(simulator.task.shape)


def _attempts(simulator: Simulator, starts: Floats) -> Iterator[Outcomes]:
    """Each planner's outcomes. A small, short task gets only a grid, as evolution needs thousands."""
    large = not _is_small(simulator)
    yield from _grid_attempts(simulator, without_idle(simulator), starts)
    if large and (approximation := without_weak(simulator)).simulator is not simulator:
        yield from _grid_attempts(simulator, approximation, starts)
    if large or simulator.task.steps > SHORT_EPISODE:
        laws = feedback_laws(simulator)
        episodes = score(simulator, laws, starts)
        yield from map(Outcomes, episodes.returns, episodes.lengths, strict=True)
    if large:
        yield optimised_outcomes(simulator, starts, CORRECTIONS, laws[-1:])
        yield from (optimised_outcomes(simulator, starts, effort) for effort in ACTION_LISTS)


def _system_attempts(simulator: Simulator, starts: Floats) -> Iterator[Outcomes]:
    """A system's states need have no bounds, so no grid can cover them."""
    task, laws = simulator.task, feedback_laws(simulator)
    episodes = score(simulator, laws, starts)
    yield from map(Outcomes, episodes.returns, episodes.lengths, strict=True)
    if _pays_for_time_alone(task) and (episodes.lengths.max(axis=0) == task.steps).all():
        return
    # Where episodes end early, the stages of a plan are fitted to how long they really last.
    lasting = np.percentile(score(simulator, laws[-1:], search_starts(task)).lengths, 90)
    stages = round(FINE_CORRECTIONS.stages * task.steps / lasting)
    yield optimised_outcomes(simulator, starts, FINE_CORRECTIONS._replace(stages=stages), laws[-1:])
    yield from (optimised_outcomes(simulator, starts, effort) for effort in ACTION_LISTS)


def _pays_for_time_alone(task: DynamicsTask) -> bool:
    """Whether nothing can earn more than lasting to the end."""
    assert task.system
    rate = task.system.tree(task.system.reward_rate).head
    return isinstance(rate, float) and task.system.end_reward == "0"


def _grid_attempts(simulator: Simulator, model: Reduced, starts: Floats) -> Iterator[Outcomes]:
    if fits_grid(model.simulator.task.shape):
        yield planned_outcomes(simulator, model, starts)
    if _is_small(model.simulator) and (
        simulator.task.steps > SHORT_EPISODE or is_underpowered(model.simulator)
    ):
        yield planned_outcomes(simulator, model, starts, FINE)
