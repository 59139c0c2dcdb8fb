"""Teachers say what to try next, and criteria say what is good.

A `Teacher` proposes tasks from a space, each as a `Candidate`, and is told their fitness. A `Criterion`
makes that fitness from a learner's outcome. An entry in `TEACHERS`, as a `Recipe`, or in `CRITERIA` makes
yours available to every command. `PointTeacher` is a frame for teachers that pick points of a box, and
`SamplingTeacher` for those that keep a distribution over one.
"""

import lazy_loader

__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)
