from .base import Learner as Learner
from .base import LearnerSettings as LearnerSettings
from .base import Lesson as Lesson
from .base import RunContext as RunContext
from .catalog import LEARNERS as LEARNERS
