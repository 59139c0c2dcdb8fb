from .run import Evolution as Evolution
from .selection import best_tasks as best_tasks
from .settings import RunSettings as RunSettings
