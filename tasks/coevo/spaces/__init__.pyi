from .base import Box as Box
from .base import Mating as Mating
from .base import Space as Space
from .courses import CourseSpace as CourseSpace
from .equations import EquationSpace as EquationSpace
from .networks import NetworkSpace as NetworkSpace
from .parameters import ParameterSpace as ParameterSpace
from .systems import SystemSpace as SystemSpace
