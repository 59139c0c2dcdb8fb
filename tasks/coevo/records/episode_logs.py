"""From the episodes that a batch has ended to what is stored of them."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from itertools import chain
from typing import Any

import numpy as np

from coevo.core.arrays import finite_array
from coevo.core.episodes import CAUSES, MAX_TIME_LIMIT, EndedEpisodes, whole_numbers
from coevo.core.errors import InvalidArgument
from coevo.core.seeds import MAX_SEED
from coevo.records.reports import MAX_FIGURE

# A batch with this many episodes that are not on disk waits for them, which bounds its memory.
MAX_UNRECORDED = 100_000

_LOGGED = ("seeds", "lengths", "returns", "progress", "causes")
_HIGHEST = {"seeds": MAX_SEED, "lengths": MAX_TIME_LIMIT, "causes": len(CAUSES) - 1}


def by_task(steps: Sequence[EndedEpisodes]) -> Iterator[dict[str, Any]]:
    """Each task's id, and the arrays of its episodes."""
    places: dict[str, list[int]] = defaultdict(list)
    for place, task_id in enumerate(chain.from_iterable(each.task_ids for each in steps)):
        places[task_id].append(place)
    names = [name for name in _LOGGED if vars(steps[0])[name] is not None]
    arrays = {name: np.concatenate([vars(each)[name] for each in steps]) for name in names}
    for task_id, chosen in places.items():
        yield {"task_id": task_id} | {name: array[chosen] for name, array in arrays.items()}


def check_reported(episodes: dict[str, Any]) -> None:
    """Refuse arrays that no batch could have given."""
    arrays = {name: episodes[name] for name in _LOGGED if name in episodes}
    if {array.shape for array in arrays.values()} != {(max(episodes["returns"].size, 1),)}:
        raise InvalidArgument("reported episodes need lists of one length, with at least one entry")
    for name, array in arrays.items():
        if name in _HIGHEST:
            whole_numbers(name, array, _HIGHEST[name])
        elif np.abs(finite_array(name, array, np.float64)).max() > MAX_FIGURE:
            raise InvalidArgument(f"reported {name} may be at most {MAX_FIGURE:g} in size")
    if not arrays["lengths"].all():
        raise InvalidArgument("a reported episode has at least one step")
