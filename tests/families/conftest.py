import pytest

from coevo.core.breeding import random_population
from coevo.terrain.course import Course
from coevo.terrain.task import TerrainTask


@pytest.fixture(params=["bike", "walker"])
def task(request):
    return TerrainTask(request.param, Course(cells=40, noise=1), steps=120, name="short")


@pytest.fixture
def policies(task):
    return random_population((task.observations, 8, task.actions), 3, seed=0)
