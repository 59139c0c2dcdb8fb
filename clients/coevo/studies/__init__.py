"""Measurements that are built on the loop and the learners, and recorded through the server.

`score_learner` scores your learner on the suite that `load_suite` gives. `summarise_run` gives a run's
`RunSummary`. The modules hold the audit of a run, the two papers' studies, the comparison of learners, and
training on one task.
"""

import lazy_loader

__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)
