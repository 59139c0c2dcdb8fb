"""Which of a learner's evaluations share a row of the leaderboard."""

import json
import re
from functools import cached_property

from sqlalchemy import Connection, select

from coevo.core.errors import MAX_NAME
from coevo.records.content import content_id, flatten
from coevo.records.reports import SHARED_KINDS
from coevo.storage.schema import runs

# These name an algorithm, which every run of the commands shares, and not one contestant.
BUILT_IN_LEARNERS = ("elitist", "generalist", "ppo")

_UNNAMED_TRAINING = re.compile("train-[0-9a-f]{6}")


class Variants:
    def __init__(self, connection: Connection) -> None:
        self._connection = connection

    def of(self, learner: str, run: str, settings: str) -> str:
        """The run of a built-in learner, or else the settings of an assessment, if there are any."""
        # The learners of a taught run or a contest are remote, whatever they call themselves.
        if run and learner in BUILT_IN_LEARNERS and self._kind(run) not in SHARED_KINDS:
            return f"run {self._series.get(run, run)}"
        if not settings:
            return ""
        values = sorted(flatten(json.loads(settings)).items())
        text = " ".join(f"{name}={json.dumps(value, separators=(',', ':'))}" for name, value in values)
        return text if len(text) <= MAX_NAME else f"{text[:MAX_NAME]}... {content_id(values)[:8]}"

    def _kind(self, run: str) -> str:
        return str(self._connection.scalar(select(runs.c.kind).filter_by(name=run)))

    @cached_property
    def _series(self) -> dict[str, str]:
        """For each training run that nobody named, the first such run that differs only in its task."""
        trainings = select(runs.c.name, runs.c.settings).filter_by(kind="train").order_by(runs.c.position)
        firsts: dict[str, str] = {}
        return {
            name: firsts.setdefault(content_id(settings | {"task": None}), name)
            for name, settings in self._connection.execute(trainings)
            if _UNNAMED_TRAINING.fullmatch(name)
        }
