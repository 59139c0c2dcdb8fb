"""Learners attempt tasks, and say how it went.

A `Learner` takes a `Lesson`, and gives an outcome for each candidate. `LEARNERS` holds the `LearnerSettings`
of each kind: a search for each task, one shared PPO, and remote learners. The algorithms themselves are in
`coevo.learners.elitist` and `coevo.learners.ppo`.
"""

import lazy_loader

__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)
