"""What the server answers and keeps. Records compare equal whatever their timestamps."""

from dataclasses import dataclass, field
from datetime import UTC, datetime
from functools import partial

from coevo.core.arrays import Doubles, Ints
from coevo.core.episodes import Longs
from coevo.families.base import Task
from coevo.records.changes import Change
from coevo.records.content import JsonObject, content_id, field_values


@dataclass(frozen=True, eq=False, kw_only=True)
class Record:
    """Something stored, with the time at which it was."""

    create_time: datetime = field(default_factory=partial(datetime.now, UTC))

    def __eq__(self, other: object) -> bool:
        return type(other) is type(self) and _content(other) == _content(self)


def _content(record: object) -> str:
    return content_id(field_values(record) | {"create_time": None})


@dataclass(frozen=True, eq=False, kw_only=True)
class TaskRecord(Record):
    """A stored task. `parents` are the task ids of the parents of the first genome that decoded to it.

    `difficulty` and `estimated_tic` are the latest that a teacher reported, and `tic` and `gain` are the
    latest assessment's: within the run and its audits, and of the learner, that the list asked for. Two of
    them rest on a version of the scale.
    """

    task: Task
    parents: tuple[str, ...] = ()
    difficulty: float | None = None
    estimated_tic: float | None = None
    tic: float | None = None
    gain: float | None = None
    difficulty_scale_version: int | None = None
    gain_scale_version: int | None = None

    @property
    def id(self) -> str:
        return self.task.id


@dataclass(frozen=True, eq=False, kw_only=True)
class Evaluation(Record):
    """One policy's episodes from a task's held-out starts, run by the server. Trivial tasks give no score.

    There is no `policy_id` where the learner sent its actions over a stream. On terrain, each episode has
    its `progress` and its cause, and the score is the mean progress. Scores can be compared only where their
    `scale_version` is the same. Terrain has no scale, and so no version.

    `standard_error` is the score's, over the episodes. `training_steps` are as the learner reported them.
    In a contest the starts are drawn afresh, from `starts_seed`.
    """

    id: str
    task_id: str
    family: str
    treatment: str | None = None
    policy_id: str | None = None
    learner: str
    device: str
    run: str | None = None
    round: int | None = None
    returns: Doubles
    mean_return: float
    score: float | None = None
    progress: Doubles | None = None
    causes: Ints | None = None
    scale_version: int | None = None
    standard_error: float | None = None
    training_steps: int | None = None
    starts_seed: int | None = None


@dataclass(frozen=True, eq=False, kw_only=True)
class Assessment(Record):
    """An `AssessmentReport`, with what the server made of it.

    `gain` is the median run's rise in score from its first assessment to its last, and `final_score` is the
    median score of the champions' evaluations. `confirmed` says whether every champion reproduced the end of
    its curve, and is None where that could not be tried. Lists leave `curves` out unless asked.
    """

    id: str
    task_id: str
    family: str
    treatment: str | None = None
    learner: str
    settings: JsonObject
    seeds: tuple[int, ...]
    steps: int
    episodes: int | None = None
    device: str
    run: str | None = None
    group: str | None = None
    metrics: JsonObject
    tic: float | None = None
    gain: float | None = None
    final_score: float | None = None
    trivial: bool
    confirmed: bool | None = None
    evaluation_ids: tuple[str, ...] = ()
    curves: Doubles | None = None
    scale_version: int | None = None

    @property
    def reported(self) -> bool:
        """Whether the curves, and so TIC and gain, rest on the client's word alone."""
        return not self.confirmed


@dataclass(frozen=True, eq=False, kw_only=True)
class Run(Record):
    """A named piece of work with fixed settings. `rounds` counts the rounds done.

    Only its `owner` writes it: the name of a token, or None for the server's own. If `steered_by` names
    learners, the results of others do not change what its teacher offers.
    """

    name: str
    kind: str
    settings: JsonObject
    rounds: int = 0
    owner: str | None = None
    note: str = ""
    steered_by: tuple[str, ...] = ()


@dataclass(frozen=True, eq=False, kw_only=True)
class Round(Record):
    """A recorded round, with its reported steps and statistics."""

    run: str
    number: int
    steps: int
    statistics: JsonObject


@dataclass(frozen=True, eq=False, kw_only=True)
class Member(Record):
    """A `MemberReport` as stored, with the task id of each parent and the evaluation of its champion."""

    run: str
    round: int
    key: int
    task_id: str
    parent_keys: tuple[int, ...]
    parent_ids: tuple[str, ...]
    species: int
    status: str
    fitness: float
    difficulty: float | None = None
    score: float | None = None
    estimated_tic: float | None = None
    evaluation_id: str | None = None
    scale_version: int | None = None


@dataclass(frozen=True, eq=False, kw_only=True)
class EpisodeLog(Record):
    """The training episodes of one stream on one task that were committed together, in their order.

    Episodes that the learner simulated for itself have the number of the `report` that brought them.
    """

    stream: str
    task_id: str
    learner: str
    run: str | None = None
    seeds: Longs
    lengths: Ints
    returns: Doubles
    mean_return: float
    progress: Doubles | None = None
    causes: Ints | None = None
    report: int | None = None

    @property
    def reported(self) -> bool:
        """Whether the episodes rest on the learner's word."""
        return self.report is not None


@dataclass(frozen=True, eq=False, kw_only=True)
class Assignment(Record):
    """Tasks to train on for `steps` in all. `task_id` is the first of `task_ids`.

    An evaluation with the run, round and learner completes one task, and so do reported `Returns`.
    """

    run: str
    round: int
    learner: str
    task_id: str
    steps: int
    task_ids: tuple[str, ...] = ()

    def __post_init__(self) -> None:
        object.__setattr__(self, "task_ids", (self.task_id, *self.task_ids[1:]))


@dataclass(frozen=True, eq=False, kw_only=True)
class Descent(Record):
    """A genome and one of its parents, with what differs between their tasks, in its first `round`."""

    run: str
    round: int
    key: int
    task_id: str
    parent_key: int
    parent_id: str
    changes: tuple[Change, ...]


@dataclass(frozen=True, kw_only=True)
class Standing:
    """A learner's mean score over a whole suite, and its rank among those with the same `scale_version`.

    It has `evaluations` on so many `tasks`, and left some of them `unfinished`. `variant` tells apart the
    runs of a built-in learner, and assessments with different settings. `low` and `high` are the score's
    95% interval, and `steps` is the training on the suite that was reported or that the server ran.
    """

    rank: int
    learner: str
    score: float
    tasks: int
    skipped: int
    evaluations: int
    unfinished: int
    scale_version: int | None = None
    variant: str | None = None
    low: float | None = None
    high: float | None = None
    steps: int | None = None


@dataclass(frozen=True, kw_only=True)
class Replay:
    """A stored evaluation and its recomputation: `identical` bit for bit, and `matches` within rounding."""

    stored: Evaluation
    again: Evaluation
    identical: bool
    matches: bool


# The figures by which each list can be sorted and bounded. Every list can also be by time.
SORTS: dict[type, tuple[str, ...]] = {
    TaskRecord: ("difficulty", "estimated_tic", "tic", "gain"),
    Member: ("difficulty", "estimated_tic", "fitness"),
    Evaluation: ("score",),
    Assessment: ("tic", "gain", "final_score"),
}
# Those of them that rest on the scale of scores.
SCALED_FIGURES = ("score", "final_score", "gain", "difficulty", "fitness")
