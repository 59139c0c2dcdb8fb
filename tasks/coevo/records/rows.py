"""Records as flat rows, for CSV and data frames."""

from collections.abc import Callable
from dataclasses import fields
from operator import attrgetter
from typing import Any

from coevo.families.catalog import family_of
from coevo.records.results import Assessment, EpisodeLog, TaskRecord

Columns = dict[str, Callable[[Any], Any]]

# The fields that hold an array or a whole task, and one that a derived column stands for.
_BULKY = ("task", "returns", "progress", "causes", "curves", "lengths", "seeds", "report")
_DERIVED: dict[type, Columns] = {
    TaskRecord: {
        **{name: attrgetter(f"task.{name}") for name in ("id", "name", "family")},
        "treatment": lambda record: family_of(record.task).treatment(record.task),
        "summary": lambda record: family_of(record.task).summary(record.task),
    },
    Assessment: {"runs": lambda record: len(record.seeds), "reported": attrgetter("reported")},
    EpisodeLog: {
        "episodes": lambda log: len(log.returns),
        "steps": lambda log: int(log.lengths.sum()),
        "reported": attrgetter("reported"),
    },
}


def columns_of(kind: type) -> Columns:
    """How to read each column of a kind of record. Arrays are left out, and the time comes last."""
    stored: Columns = {each.name: attrgetter(each.name) for each in fields(kind) if each.name not in _BULKY}
    derived = _DERIVED.get(kind, {})
    columns = derived | stored if kind is TaskRecord else stored | derived
    return dict(sorted(columns.items(), key=lambda column: column[0] == "create_time"))
