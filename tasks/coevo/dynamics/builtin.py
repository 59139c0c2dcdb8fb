"""The two worked tasks of Leite and Izquierdo, and three classic systems, by name."""

from importlib.resources import files

from coevo.core.tables import parse_toml
from coevo.dynamics.taskfile import parse_task, task_from_table

PENDULUM = parse_task("""
name = "pendulum"
[dynamics]
C1 = "8*B1"
B1 = "6/8*A1 - 15/8*cos(C1)"
[reward]
rate = "sin(C1) * (1 - B1^2)"
""")

TASK15 = parse_task("""
name = "task15"
[dynamics]
C1 = "(1.46*A1*B1 - 0.46*A1^2 + 1.43*B1^2) * cos(C1) + 0.90*B1^2"
B1 = "(0.57 - 0.85)*A1*B1 - 0.91*sin(C1) - 0.05*A1*cos(C1)"
[reward]
treatment = "empirical-stable"
""")

SYSTEMS = ("cart-pole", "mountain-car", "acrobot")
BUILTIN = {task.name: task for task in (PENDULUM, TASK15)} | {
    name: task_from_table(parse_toml((files("coevo.dynamics.systems") / f"{name}.toml").read_text("utf-8")))
    for name in SYSTEMS
}
