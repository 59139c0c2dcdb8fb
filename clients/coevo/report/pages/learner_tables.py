"""The training episodes that remote learners played in a run."""

from collections import defaultdict
from dataclasses import dataclass, field
from itertools import islice

from coevo.client import Client, Run
from coevo.report import wording
from coevo.report.pages.page import Section, Table

MAX_LOGS = 10_000
MAX_LEARNERS = 30


@dataclass
class _Tally:
    tasks: set[str] = field(default_factory=set)
    episodes: int = 0
    steps: int = 0
    returns: float = 0.0


def learners_section(client: Client, run: Run) -> Section | None:
    tallies: dict[str, _Tally] = defaultdict(_Tally)
    logs = client.list_episode_logs(run.name)
    for log in islice(logs, MAX_LOGS):
        tally = tallies[log.learner]
        tally.tasks.add(log.task_id)
        tally.episodes += len(log.returns)
        tally.steps += int(log.lengths.sum())
        tally.returns += float(log.returns.sum())
    if not tallies:
        return None
    caption = "Returns are on each task's own scale, so compare learners by their scores instead."
    if next(logs, None):
        caption += (
            f" Only the run's first {sum(each.episodes for each in tallies.values()):,} episodes are counted."
        )
    if len(tallies) > MAX_LEARNERS:
        caption += f" These are the {MAX_LEARNERS} most active of {len(tallies):,} learners."
    rows = [
        (
            name,
            f"{len(own.tasks):,}",
            f"{own.episodes:,}",
            f"{own.steps:,}",
            wording.number(own.returns / own.episodes),
        )
        for name, own in sorted(tallies.items(), key=lambda item: -item[1].steps)[:MAX_LEARNERS]
    ]
    table = Table(caption, ("learner", "tasks", "episodes", "steps", "mean return"), rows)
    return Section("Training episodes", "What remote learners played on the server.", tables=[table])
