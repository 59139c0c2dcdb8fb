"""The one loop, in which a space, a teacher, a learner and a criterion meet.

`RunSettings.of` chooses the four. Iterating over an opened `Evolution` plays and records its rounds,
and `best_tasks` ranks its tasks. `coevo.evolve` does all this in one call.
"""

import lazy_loader

__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)
