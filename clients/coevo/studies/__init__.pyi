from .generalist.study import load_generalist as load_generalist
from .suites.scoring import load_suite as load_suite
from .suites.scoring import score_learner as score_learner
from .summary import RunSummary as RunSummary
from .summary import summarise_run as summarise_run
