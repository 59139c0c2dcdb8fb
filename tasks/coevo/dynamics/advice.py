"""What the planner says of some states. This loads no kernel, so that clients can read it."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from coevo.core.arrays import Floats
from coevo.core.episodes import Longs, whole_numbers
from coevo.dynamics.task import MAX_STEPS

# In one call of a server.
MAX_ADVISED = 4096


def listed_steps(steps: Any) -> Longs:
    """One number of steps, or several, as a list."""
    listed: Any = [steps] if np.isscalar(steps) else steps
    return whole_numbers("steps_left", listed, MAX_STEPS)


@dataclass(frozen=True, eq=False)
class Advice:
    """Values and regrets are in the units of the task's returns.

    Attributes:
        choices: The actions that the planner chooses from, as (choices, actions).
        values: As (states, choices): the return of holding a choice for `hold` steps, and then following the
            planner to the episode's end.
        regrets: By how much each given action, held as long, falls short of the best.
    """

    choices: Floats
    values: Floats
    hold: int
    regrets: Floats | None = None

    @property
    def best_actions(self) -> Floats:
        return np.asarray(self.choices[self.values.argmax(axis=1)])
