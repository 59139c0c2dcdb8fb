"""Open-endedness after Enhanced POET: novelty by how a panel of agents ranks on a task, and an archive."""

from dataclasses import astuple, dataclass, field

import numpy as np

from coevo.core.arrays import Doubles
from coevo.records.content import JsonObject

PANEL_SIZE = 16
NEIGHBOURS = 5
# The root mean square change of rank, with ranks in [0, 1]. Unrelated rankings differ by about 0.43.
NOVEL_DISTANCE = 0.15
UNRELATED_DISTANCE = 0.43
SOLVED_SCORE = 0.8


@dataclass
class Entry:
    """A task that was novel when it appeared. `policy_id` names the champion that it had then."""

    task_id: str
    policy_id: str
    doubled_ranks: list[int]
    solved: bool


def describe(panel_scores: Doubles) -> list[int]:
    """Twice each panel agent's rank by clipped score, with ties averaged."""
    clipped = np.clip(panel_scores, -1, 1)
    return [int(2 * (clipped < each).sum() + (clipped == each).sum() - 1) for each in clipped]


@dataclass
class Archive:
    """The panel never changes, so no archived task has to be described again."""

    entries: list[Entry] = field(default_factory=list)

    @property
    def solved(self) -> int:
        """The count of novel tasks that were solved later (ANNECS)."""
        return sum(entry.solved for entry in self.entries)

    def distances(self, doubled_ranks: list[int]) -> Doubles:
        """The distances to the nearest archived tasks, from the nearest up."""
        if not self.entries:
            return np.array([UNRELATED_DISTANCE])
        gaps = (np.array([entry.doubled_ranks for entry in self.entries]) - doubled_ranks) / (
            2 * (PANEL_SIZE - 1)
        )
        return np.sort(np.sqrt(np.square(gaps).mean(axis=1)))[:NEIGHBOURS]

    def novelty(self, doubled_ranks: list[int]) -> float:
        """From 0, for a task like its archived neighbours, to 1."""
        return min(1.0, float(self.distances(doubled_ranks).mean()) / UNRELATED_DISTANCE)

    def offer(self, entry: Entry, arrival_score: float) -> None:
        """Admit a task that is unlike all archived ones, and that no agent at hand solved on arrival."""
        if arrival_score < SOLVED_SCORE and self.distances(entry.doubled_ranks)[0] >= NOVEL_DISTANCE:
            self.entries.append(entry)

    def mark_solved(self, task_ids: set[str]) -> None:
        for entry in self.entries:
            entry.solved |= entry.task_id in task_ids

    def save(self) -> JsonObject:
        return {"entries": [astuple(entry) for entry in self.entries]}

    @staticmethod
    def restore(state: JsonObject) -> "Archive":
        return Archive([Entry(*entry) for entry in state["entries"]])
