"""The states at which a task rests under a fixed action, and their stability."""

from coevo.dynamics.equilibria.actions import treatment_actions
from coevo.dynamics.equilibria.find import find_equilibria
from coevo.dynamics.equilibria.result import Curve, Equilibria, Kind, Point

__all__ = ["Curve", "Equilibria", "Kind", "Point", "find_equilibria", "treatment_actions"]
