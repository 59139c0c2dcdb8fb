from .course import Course as Course
from .course import Profile as Profile
from .sampling import TerrainDistribution as TerrainDistribution
from .task import TerrainTask as TerrainTask
