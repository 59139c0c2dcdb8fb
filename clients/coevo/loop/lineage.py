"""Which genomes a long curriculum records. It tries a hundred thousand, and all would fill the database."""

from collections.abc import Collection, Iterable
from dataclasses import replace

from coevo.records.content import JsonObject
from coevo.records.reports import MemberReport

# The members that a run with a budget records, in even parts for its rounds.
RECORDED_MEMBERS = 5000


class Lineage:
    """A parent that was left out of the record is replaced by its nearest recorded ancestor."""

    def __init__(self) -> None:
        self._parents: dict[int, list[int]] = {}
        self._stand_ins: dict[int, int | None] = {}

    def thin(self, members: Iterable[MemberReport], kept: Collection[int]) -> list[MemberReport]:
        """Those members that are `kept`, with recorded parents. Parents must come before their children."""
        recorded = []
        for member in members:
            key = member.key
            parents = self._parents[key] if key in self._parents else self._ancestors(member)
            if key in kept:
                self._parents[key] = parents
                self._stand_ins.pop(key, None)
                recorded.append(replace(member, parent_keys=parents))
            elif key not in self._parents:
                self._stand_ins[key] = parents[0] if parents else None
        return recorded

    def save(self) -> JsonObject:
        return {"parents": list(self._parents.items()), "stand_ins": list(self._stand_ins.items())}

    def restore(self, state: JsonObject) -> None:
        self._parents, self._stand_ins = dict(state["parents"]), dict(state["stand_ins"])

    def _ancestors(self, member: MemberReport) -> list[int]:
        found = (self._stand_ins.get(key, key) for key in member.parent_keys)
        return [key for key in dict.fromkeys(found) if key is not None]
