from .suites.scoring import load_suite as load_suite
from .suites.scoring import score_learner as score_learner
