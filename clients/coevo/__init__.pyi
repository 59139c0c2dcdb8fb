from .api.arrays import array_step as array_step
from .api.connection import load_task as load_task
from .api.curricula import curriculum as curriculum
from .api.evolving import evolve as evolve
from .api.searching import search as search
from .client import connect as connect
from .core.errors import CoevoError as CoevoError
from .core.policy import Population as Population
from .server import serve as serve

__version__: str
