from .advisor import Advisor as Advisor
from .endless import EndlessTasks as EndlessTasks
from .polynomial import Shape as Shape
from .sampling import Distribution as Distribution
from .task import DynamicsTask as DynamicsTask
from .task import Reward as Reward
from .taskfile import format_task as format_task
from .taskfile import parse_task as parse_task
