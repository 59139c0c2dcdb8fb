"""The standard terrain tasks, by name. Each episode has a new course."""

from coevo.terrain.course import Course
from coevo.terrain.task import TerrainTask

SMOOTH = Course(cells=240, amplitude=1.5, spacing=(25, 40))

BIKE = TerrainTask("bike", SMOOTH, steps=1500, name="bike")
WALKER = TerrainTask("walker", Course(noise=1), steps=1600, name="walker")
WALKER_FLAT = TerrainTask("walker", Course(), steps=1600, name="walker-flat")
WALKER_HARDCORE = TerrainTask(
    "walker", Course(noise=1, gaps=(2, 3), stumps=(1, 2), stairs=(1, 1)), name="walker-hardcore"
)

BUILTIN = {task.name: task for task in (BIKE, WALKER, WALKER_FLAT, WALKER_HARDCORE)}
